"""A study's grid laid over its folder: which runs there are to be, and whether they fit what is there already."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import filelock

from sensorium.errors import UserError
from sensorium.storage.files import check_unclaimed, check_writable
from sensorium.storage.run import RunFolder, RunRecord
from sensorium.storage.study import PlannedRun, StudyFolder, StudyRecord
from sensorium.study.grid import Cell, StudyGrid, assignments, combinations, group_of
from sensorium.study.spec import Spec
from sensorium.training.config import RunConfig
from sensorium.training.resolving import check_same, kept_settings
from sensorium.training.train_job import TrainJob

RUNS = "runs"
_CORES = "cores on offer to a run"


class Plan:
    """Making one checks everything and writes nothing."""

    def __init__(self, spec: Spec, folder: StudyFolder, cores: int) -> None:
        self.spec, self.folder, self.grid = spec, folder, StudyGrid(spec)
        self.compare = self.grid.compare()
        check_writable(folder.path)
        earlier = folder.record()
        started = {run.path: run.record() for run in StudyFolder(folder.path / RUNS).run_folders()}
        if not (earlier or started):
            check_unclaimed([folder.results_file, folder.report_file, RunFolder(folder.path).record_file])
        self._fixed = dict(earlier.fixed) if earlier else {}
        self._fixed.setdefault(_CORES, max(1, cores // (len(self.grid.cells) * len(spec.grid.seeds))))
        for record in started.values():
            self._fixed[_group(record)] = kept_settings(record.config, record.given)
        # A tuned setting stands at its first value here, so that everything else is checked before tuning starts.
        self.configs = [self.config(cell, combinations(spec.tune, cell.agent)[0]) for cell in self.grid.cells]
        for cell, config in zip(self.grid.cells, self.configs, strict=True):
            self._fixed.setdefault(cell.group, kept_settings(config.table(), config.given))
        if started:
            self._check_against(earlier, started)
        self.done = {path for path, record in started.items() if record.status == "done"}

    def config(self, cell: Cell, changes: Mapping[str, Any]) -> RunConfig:
        return self.grid.config(cell, self._fixed.get(cell.group, {}), self._fixed[_CORES], changes)

    def jobs(self, configs: list[RunConfig]) -> list[TrainJob]:
        """The first seed of every cell comes first, so that an early report covers the whole grid."""
        return [
            TrainJob(RunFolder(self.folder.path / _folder(cell, seed)), config.with_seed(seed), self.label(cell, seed))
            for seed in self.spec.grid.seeds
            for cell, config in zip(self.grid.cells, configs, strict=True)
        ]

    def label(self, cell: Cell, seed: int) -> str:
        """Only what tells the runs apart."""
        env, agent = [cell.env] * (len(self.grid.inputs) > 1), [cell.agent] * (len(self.grid.agents) > 1)
        return " ".join([*env, cell.input, *agent, *assignments(cell.swept), f"seed {seed}"])

    def write(self) -> None:
        folder = self.folder
        runs = {
            _folder(cell, seed): PlannedRun(folder=_folder(cell, seed), seed=seed, **vars(cell))
            for cell in self.grid.cells
            for seed in self.spec.grid.seeds
        }
        folder.path.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.lock_file):
            earlier, exploratory = folder.record(), None
            if earlier:
                begun = [run for run in earlier.runs if RunFolder(folder.path / run.folder).record_file.exists()]
                exploratory = earlier.exploratory
                if begun and runs.keys() - {run.folder for run in earlier.runs}:
                    exploratory = exploratory or "it was grown after a look"
                if begun and {run.folder for run in earlier.runs} - runs.keys() - {run.folder for run in begun}:
                    exploratory = exploratory or "it was cut short after a look"
                if begun and earlier.compare != self.compare:
                    exploratory = exploratory or "its [compare] table was changed after a look"
                # A run that has begun stays in the study, whatever the file lists now.
                runs |= {run.folder: run for run in begun}
            StudyRecord(
                name=self.spec.name,
                spec=self.spec.table,
                base=str(self.spec.base),
                compare=self.compare,
                runs=list(runs.values()),
                exploratory=exploratory,
                fixed=self._fixed,
            ).write(folder.record_file)

    def _check_against(self, earlier: StudyRecord | None, started: Mapping[Path, RunRecord]) -> None:
        where, spec = self.folder.path, self.spec
        swept_before = {key for record in started.values() for key in record.swept}
        if earlier and earlier.spec.get("tune") != spec.table.get("tune"):
            raise UserError(f"{where} was made with another [tune] table. Restore it, or use a new folder.")
        if gone := swept_before - spec.sweep.keys():
            raise UserError(f"{where} was made with {gone.pop()} in [sweep]. Restore that, or use a new folder.")
        cells = {(_group(record), *record.swept): record for record in started.values()}
        for record in cells.values():
            env, agent = record.config["env"], record.config["agent"]
            if env not in self.grid.inputs:
                continue
            settings = {key: value for key, value in record.swept.items() if key not in record.option_notes}
            cell = Cell(env, next(iter(self.grid.inputs[env])), agent, settings)
            check_same(self.config(cell, {}), record, where, apart_from=("input", "seed", *spec.tune))
        planned = {self.folder.path / RUNS / cell.folder for cell in self.grid.cells}
        if (added := spec.sweep.keys() - swept_before) and any(path.parent not in planned for path in started):
            raise UserError(f"{where} was made without {added.pop()} in [sweep]. Remove that, or use a new folder.")


def _folder(cell: Cell, seed: int) -> str:
    return f"{RUNS}/{cell.folder}/seed-{seed}"


def _group(record: RunRecord) -> str:
    return group_of(record.config["env"], record.config["agent"], record.swept)
