"""One training run as a job: its lock, its record and its files."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import filelock

from sensorium.envs import own_code
from sensorium.errors import UserError
from sensorium.features.predicted import Predicted
from sensorium.storage.checkpoints import Checkpoints
from sensorium.storage.files import remove_partial_files, write_atomically
from sensorium.storage.perception import PerceptionRecord
from sensorium.storage.run import UNREPEATABLE, RunFolder, RunRecord
from sensorium.system import machine
from sensorium.system.cores import Seats
from sensorium.training.channel import BusyError, Channel, Progress
from sensorium.training.config import RunConfig
from sensorium.training.continuity import check_same
from sensorium.training.first_look import first_look


@dataclass(frozen=True)
class TrainJob:
    folder: RunFolder
    config: RunConfig
    label: str
    code: Mapping[str, str] = field(default_factory=dict)
    """The digests of the user's files when its study started."""

    @property
    def steps(self) -> int:
        return self.config.run.steps

    @property
    def log_file(self) -> Path:
        self.folder.path.mkdir(parents=True, exist_ok=True)
        return self.folder.log_file

    def earlier(self) -> RunRecord | None:
        """The record in the folder, which must have been made with the same settings."""
        if not self.folder.has_begun():
            return None
        check_same(self.config, record := self.folder.record(), self.folder.path)
        return record

    def is_busy(self) -> bool:
        try:
            with self.lock() if self.folder.lock_file.exists() else contextlib.nullcontext():
                return False
        except BusyError:
            return True

    def run(self, channel: Channel) -> float | None:
        self.config.guard_process()
        with self.lock():
            earlier = self.earlier()
            if earlier and earlier.status == "done":
                return None
            self._check_code(own_code.digests(self.config.source, self.config.task))
            remove_partial_files(self.folder.path)
            if earlier and not earlier.steps and self.config.edited_since(earlier):
                # The user has mended a crash. What the first evaluation and the scales saw is of the code before.
                Checkpoints(self.folder).remove()
                self.folder.picture_file.unlink(missing_ok=True)
                earlier = None
            record = self._record_after(earlier)
            record.write(self.folder.record_file)
            seats = Seats(self.config.run.cores)
            if self.config.run.device == "cpu":
                machine.hide_gpus()
            from sensorium.training import driver

            config = self._with_models(record, channel)
            if not self.folder.picture_file.exists():
                self._take_first_look(config, record)
            return driver.train(self.folder, config, record, channel, seats)

    def note_failure(self, cause: str) -> None:
        with contextlib.suppress(BusyError, UserError), self.lock():
            record = self.earlier() or self._record_after(None).model_copy(update={"code": {}})
            if record.status != "done":
                record.status, record.error = "failed", cause
                record.write(self.folder.record_file)
                self.folder.log(f"Failed. {cause}")

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        lock = filelock.FileLock(self.folder.lock_file)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise BusyError from None
        try:
            yield
        finally:
            lock.release()

    def _take_first_look(self, config: RunConfig, record: RunRecord) -> None:
        look = config.task.safely(lambda: first_look(config))
        self._check_code(look.code)
        record.code |= look.code
        if not look.repeats and UNREPEATABLE not in record.notes:
            record.notes.append(UNREPEATABLE)
        record.write(self.folder.record_file)  # First, since the picture marks this as done.
        write_atomically(self.folder.picture_file, look.picture)

    def _check_code(self, digests: Mapping[str, str]) -> None:
        for name, digest in digests.items():
            if name.endswith(".py") and self.code.get(name, digest) != digest:
                raise UserError(f"{name} has changed since the study started. Restore it, and run the study again.")

    def _record_after(self, earlier: RunRecord | None) -> RunRecord:
        record = self.config.record().with_files(self.config.source.files, self.folder.path)
        if earlier:
            record.steps, record.train_seconds, record.notes = earlier.steps, earlier.train_seconds, earlier.notes
            record.code = earlier.code | record.code
            before, now = earlier.versions | earlier.hardware, record.versions | record.hardware
            if changes := [f"{key} was {before[key]}" for key in now if before.get(key, now[key]) != now[key]]:
                record.notes.append(f"Up to step {earlier.steps:,}, {', '.join(changes)}.")
        return record

    def _with_models(self, record: RunRecord, channel: Channel) -> RunConfig:
        from sensorium.training.perceive import train_perceiver

        config = self.config
        for name, feature in config.task.input.parts:
            if isinstance(feature, Predicted):
                file = self.folder.model_file(name)
                if not file.exists() and name in config.source.files:
                    write_atomically(file, Path(config.source.files[name]).read_bytes())
                elif not file.exists():
                    channel.send(Progress(0, activity=f"training {name}"))
                    train_perceiver(
                        config.source, feature.target.name, config.perception, config.run.seed, file, channel.check
                    )
                record.perception[name] = str(PerceptionRecord.of_model(file))
        return config.with_models_of(self.folder)
