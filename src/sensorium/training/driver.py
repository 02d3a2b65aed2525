"""The one driver: it spends a run's budget, and evaluates and saves on the way. It never asks which learner it has."""

import contextlib
import time

import torch

from sensorium.storage.checkpoints import Checkpoint, Checkpoints
from sensorium.storage.run import UNTRAINED, RunFolder, RunRecord
from sensorium.storage.tensors import write_tensors
from sensorium.system.cores import Seats
from sensorium.training.channel import Channel, Progress, StopRequestedError
from sensorium.training.config import RunConfig
from sensorium.training.evaluation import Candidate, Evaluation
from sensorium.training.journal import Journal
from sensorium.training.models import Shape
from sensorium.training.runtimes.base import Runtime, Setup, Yield, prepare_process
from sensorium.training.runtimes.known import runtime_for

SECONDS_BETWEEN_CHECKPOINTS = 120


def train(folder: RunFolder, config: RunConfig, record: RunRecord, channel: Channel, seats: Seats) -> float | None:
    """Gives the final score."""
    run, task = config.run, config.task
    prepare_process()
    checkpoints = Checkpoints(folder)
    checkpoint = checkpoints.restore()
    with contextlib.ExitStack() as stack:
        evaluation = None
        if config.evaluation.episodes:
            candidate = Candidate(config.source.task(str(task.input.deployed())), Shape.of(config), run.seed)
            evaluation = stack.enter_context(
                contextlib.closing(Evaluation(candidate, config.evaluation.episodes, run.cores))
            )
        runtime = stack.enter_context(contextlib.closing(runtime_for(Setup(config, folder.path, checkpoint is None))))
        seats.seat(evaluation.crew.pids if evaluation else [])
        seats.seat(runtime.pids)
        if run.device != "cpu":
            record.hardware["gpu"] = torch.cuda.get_device_name(run.device)
        record.parameters = runtime.model.count
        return Driver(folder, config, record, channel, seats, runtime, evaluation).run(checkpoints, checkpoint)


class Driver:
    def __init__(
        self,
        folder: RunFolder,
        config: RunConfig,
        record: RunRecord,
        channel: Channel,
        seats: Seats,
        runtime: Runtime,
        evaluation: Evaluation | None,
    ) -> None:
        self._folder, self._config, self._record, self._channel, self._seats = folder, config, record, channel, seats
        self._runtime, self._evaluation = runtime, evaluation
        budget = config.run.steps
        self._marks = [*range(0, budget, config.evaluation.every), budget] if evaluation else [budget]
        self._passed = 0
        self._journal = Journal(folder, budget, runtime.diagnostics)

    def run(self, checkpoints: Checkpoints, checkpoint: Checkpoint | None) -> float | None:
        self._checkpoints = checkpoints
        self._start(checkpoint)
        try:
            for mark in self._marks[self._passed :]:
                self._train_to(mark)
                self._evaluate(mark)
                self._passed += 1
                if self._passed < len(self._marks):
                    self._save()
        except StopRequestedError:
            self._save()
            self._folder.log(f"Stopped and saved at step {self._runtime.steps:,}.")
            raise
        if self._runtime.never_learned:
            self._record.notes.append(UNTRAINED)
        self._checkpoints.sync_tables()
        write_tensors(self._folder.policy_file, self._runtime.policy())
        self._record.status = "done"
        self._write_record()
        self._checkpoints.remove()
        self._folder.log("Done.")
        return self._journal.score

    def _start(self, checkpoint: Checkpoint | None) -> None:
        runtime, games = self._runtime, []
        if checkpoint:
            runtime.restore(checkpoint)
            self._passed, games = checkpoint.state["passed"], checkpoint.state["games"]
            self._journal.restore(checkpoint.state["journal"])
        if self._config.tensorboard:
            self._journal.copy_to_tensorboard(runtime.steps + 1 if checkpoint else 0)
        self._folder.log(f"Resuming at step {runtime.steps:,}." if checkpoint else "Starting.")
        self._report("starting")
        if lost := runtime.start(games, self._channel.check):
            self._note(f"{lost} games did not replay as they had gone, and began anew")
        if runtime.steps and runtime.loses_at_a_stop:
            self._note(runtime.loses_at_a_stop)
        self._write_record()
        self._clock = self._saved = time.monotonic()

    def _note(self, event: str) -> None:
        self._record.notes.append(note := f"At step {self._runtime.steps:,}, {event}.")
        self._folder.log(note)

    def _train_to(self, mark: int) -> None:
        """The policy that stands at step `mark` is the one after the last whole stride, so marks change no result."""
        runtime = self._runtime
        while runtime.steps + runtime.stride <= mark:
            self._channel.check()
            next_row = self._journal.next_row
            limit = max(next_row - 1 + runtime.stride, runtime.steps + runtime.shortest_turn)
            self._take(runtime.advance(min(mark, limit)))
            if runtime.steps >= next_row:
                self._journal.write_row(runtime.steps, runtime.updates)
            if time.monotonic() - self._saved > SECONDS_BETWEEN_CHECKPOINTS:
                self._save()
        if runtime.steps < mark == self._config.run.steps:
            self._take(runtime.finish())
        self._journal.write_row(runtime.steps, runtime.updates)

    def _take(self, result: Yield) -> None:
        now = time.monotonic()
        self._journal.add(result, now - self._clock)
        self._clock = now
        self._seats.claim_free_cores()
        self._report("training")

    def _evaluate(self, mark: int) -> None:
        if self._evaluation is None:
            return
        self._report("evaluating")
        if not self._folder.floor.size():
            self._folder.floor.append(self._evaluation.play(None, "random", self._channel.check))
        rows = self._evaluation.play(self._runtime.policy(), self._config.evaluation.actions, self._channel.check)
        self._journal.write_evaluation(mark, rows)
        self._clock = time.monotonic()

    def _report(self, activity: str) -> None:
        self._channel.send(Progress(self._runtime.steps, self._journal.training_score, self._journal.score, activity))

    def _save(self) -> None:
        state = {"games": self._runtime.states(), "passed": self._passed, "journal": self._journal.state()}
        self._checkpoints.save(self._runtime.save() | Checkpoint(state=state))
        self._write_record()
        self._saved = time.monotonic()

    def _write_record(self) -> None:
        self._record.steps, self._record.train_seconds = self._runtime.steps, round(self._journal.seconds, 3)
        self._record.write(self._folder.record_file)
