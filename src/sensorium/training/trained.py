"""A finished run, made ready to play on its own input or on another of the same shape."""

import dataclasses
import os
import statistics
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from sensorium.agents.tabular.base import Tabular
from sensorium.envs.imports import notice_edits
from sensorium.errors import UserError
from sensorium.features.predicted import Predicted
from sensorium.layout import Arrays, counterparts
from sensorium.storage.files import sha256, slug
from sensorium.storage.run import RunFolder, TransferRecord
from sensorium.storage.tensors import read_tensors
from sensorium.system import machine
from sensorium.training.config import RunConfig

if TYPE_CHECKING:
    from sensorium.training.evaluation import Candidate


class Trained:
    def __init__(self, folder: RunFolder, input: str | None = None, models: Mapping[str, str] | None = None) -> None:
        record = folder.record()
        if not folder.policy_file.is_file():
            state = "has no policy.safetensors" if record.status == "done" else f"is not finished ({record.status})"
            raise UserError(f"The run in {folder.path} {state}.")
        notice_edits()
        self.folder, self.config = folder, RunConfig.of_run(folder).with_files(models or {})
        own = self.config.task
        if own.facts.map_sha256 != record.task.map_sha256:
            raise UserError(f"The files of {self.config.run.env} have changed since {folder.path} was trained.")
        self._edited = self.config.edited_since(record)
        self._deployed = own.input.deployed()
        offered = self.config.source.task(input).input.deployed() if input else self._deployed
        self.task = self.config.source.playable(str(offered))
        if input and (objection := self.task.objection()) and not own.objection():
            raise UserError(objection)
        self._other_models = [
            digest[:8]
            for name, part in self.task.input.parts
            if isinstance(part, Predicted)
            and (digest := sha256(self.config.source.files[name])) != _digest_of_own(folder, name)
        ]
        is_table = isinstance(self.config.learner, Tabular)
        keys = counterparts(own.layout, self.task.layout)
        needed = [(slot.kind, slot.shape, slot.factors * is_table) for slot in map(own.layout.__getitem__, keys)]
        fitting = [
            (slot.kind, slot.shape, slot.factors * is_table)
            for key in keys.values()
            if (slot := self.task.layout.get(key))
        ]
        if fitting != needed or len(self.task.layout) > len(needed):
            raise UserError(
                f"The agent was trained on {self._deployed}, and {offered} has other features or sizes. "
                "Only options such as noise can change."
            )

    def warn_of_edits(self) -> None:
        """It is no error, since the edit may be a comment, and the run must still open."""
        for name in self._edited:
            print(f"{name} has changed since this run was trained. Its scores stay out of the report.", file=sys.stderr)

    def weights(self) -> Arrays:
        return read_tensors(self.folder.policy_file)[0]

    def candidate(self) -> Candidate:
        from sensorium.training.evaluation import Candidate
        from sensorium.training.models import Shape

        run = self.config.run
        # Without the instructions for it, bfloat16 is emulated at many times the cost.
        precision = run.precision if machine.has_bfloat16() else "float32"
        return Candidate(self.task, dataclasses.replace(Shape.of(self.config), precision=precision), run.seed)

    @property
    def _seen(self) -> str:
        return " with model ".join([str(self.task.input), *self._other_models])

    @property
    def transfer_file(self) -> Path:
        return self.folder.transfer_folder / f"{slug(self._seen)}.json"

    def transfer_scores(self) -> list[float]:
        return TransferRecord.read(self.transfer_file).scores if self.transfer_file.exists() else []

    def keep_transfer(self, scores: list[float]) -> None:
        """Scores on another input go into the report. Those from more episodes are never replaced by fewer."""
        file = self.transfer_file
        if self._seen == str(self._deployed) or self._edited or not os.access(self.folder.path, os.W_OK):
            return
        scores = max(scores, self.transfer_scores(), key=len)
        own, met = self._deployed.options(), self.task.input.options()
        # With another model or feature, the scores are no point on the line of an option.
        changed = [] if self._other_models or own.keys() != met.keys() else [key for key in own if own[key] != met[key]]
        file.parent.mkdir(exist_ok=True)
        TransferRecord(
            input=self._seen,
            options={key: met[key] for key in changed},
            trained_with={key: own[key] for key in changed},
            score=statistics.fmean(scores),
            scores=scores,
        ).write(file)


def _digest_of_own(folder: RunFolder, feature: str) -> str | None:
    return sha256(file) if (file := folder.model_file(feature)).is_file() else None
