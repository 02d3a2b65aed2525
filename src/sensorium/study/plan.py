"""A study's grid laid over its folder: which runs there are to be, and whether they fit what is there already."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import filelock

from sensorium.envs import own_code
from sensorium.errors import UserError
from sensorium.settings import Table, override, parse
from sensorium.storage.files import check_unclaimed, check_writable
from sensorium.storage.run import RunFolder, RunRecord
from sensorium.storage.study import PlannedRun, StudyFolder, StudyRecord
from sensorium.study.grid import Cell, StudyGrid, assignments, combinations, is_setting
from sensorium.study.kept import Kept
from sensorium.study.paths import stored_base
from sensorium.study.restoring import restoring
from sensorium.study.spec import Spec
from sensorium.system.cluster import Cluster
from sensorium.training.config import MACHINE, MOST_CORES, MOST_RUNS_ON_A_GPU, RunConfig
from sensorium.training.continuity import check_same
from sensorium.training.defaults import followers
from sensorium.training.placing import check_new_run, check_size
from sensorium.training.resolving import Offer
from sensorium.training.train_job import TrainJob

RUNS, TUNING = "runs", ".tuning"


class OvertakenError(UserError):
    """The folder got another plan while this one was being made."""


class Plan:
    """Making one checks everything and writes nothing."""

    def __init__(self, spec: Spec, folder: StudyFolder, cores: int, cluster: Cluster | None = None) -> None:
        self.spec, self.folder, self.grid = spec, folder, StudyGrid(spec)
        self.compare = self.grid.compare()
        check_writable(folder.path)
        self.earlier = earlier = folder.record()
        started, tuning = (
            {run.path: run.record() for run in StudyFolder(folder.path / part).run_folders()} for part in (RUNS, TUNING)
        )
        if not (earlier or started):
            check_unclaimed([folder.results_file, folder.report_file, RunFolder(folder.path).record_file])
        self._offer = parse(Offer, earlier.fixed) if earlier else self._first_offer(cores, cluster)
        # The machine's part follows from the offer, unless the study has lost its own record and only has its runs'.
        self._kept, self._kept_in_tuning = (
            Kept(own.values(), others.values(), spec.sweep | spec.tune, MACHINE if earlier else ())
            for own, others in ((started, tuning), (tuning, started))
        )
        self.tuning_steps: int | None = next((record.config["steps"] for record in tuning.values()), None)
        """Of the tuning runs that have begun."""
        # A tuned setting stands at its first value here, so that everything else is checked before tuning starts.
        self.configs = [self.config(cell, combinations(spec.tune, cell.agent)[0]) for cell in self.grid.cells]
        by_env = {config.run.env: config for config in self.configs}
        self._code = {env: own_code.digests(config.source, config.task) for env, config in by_env.items()}
        begun = {(record.config["env"], record.config["input"]) for record in (started | tuning).values()}
        # What an earlier release accepted for a study that is under way must still be finished.
        accepted = {PurePosixPath(run.folder).parent for run in earlier.runs} if earlier and begun else set()
        for cell, config in zip(self.grid.cells, self.configs, strict=True):
            check_size(config, cluster)
            if (config.run.env, config.run.input) not in begun and RUNS / cell.folder not in accepted:
                check_new_run(config)
        if started:
            self._check_against(started)
        self.done = {path for path, record in started.items() if record.status == "done"}

    def config(self, cell: Cell, changes: Mapping[str, Any]) -> RunConfig:
        """Only a tuning run has `steps` among its `changes`."""
        kept = self._kept_in_tuning if "steps" in changes else self._kept
        return self.grid.config(
            cell, kept.settings(cell.env, cell.agent, {**cell.swept, **changes}), self._offer, changes
        )

    def _first_offer(self, cores: int, cluster: Cluster | None) -> Offer:
        offer, runs = Offer.of(cluster), len(self.grid.cells) * len(self.spec.grid.seeds)
        on_gpu = self.grid.config(self.grid.cells[0], {}, offer, {}).run.device != "cpu"
        share = cores // (min(runs, MOST_RUNS_ON_A_GPU) if on_gpu else runs)
        return offer.model_copy(update={"cores": max(1, min(share, offer.cores if cluster else MOST_CORES))})

    def jobs(self, configs: list[RunConfig]) -> list[TrainJob]:
        """The first seed of every cell comes first, so that an early report covers the whole grid."""
        return [
            self.job(_folder(cell, seed), config.with_seed(seed), self.label(cell, seed))
            for seed in self.spec.grid.seeds
            for cell, config in zip(self.grid.cells, configs, strict=True)
        ]

    def job(self, folder: str, config: RunConfig, label: str) -> TrainJob:
        return TrainJob(RunFolder(self.folder.path / folder), config, label, self._code[config.run.env])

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
            earlier, exploratory, fixed = folder.record(), None, self._offer.model_dump()
            changes: Table = {}
            if earlier and earlier != self.earlier and (earlier.spec, earlier.fixed) != (self.spec.table, fixed):
                raise OvertakenError(f"Another command has just started a study in {folder.path}. Run this one again.")
            if earlier:
                begun = [run for run in earlier.runs if RunFolder(folder.path / run.folder).has_begun()]
                exploratory = earlier.exploratory
                if begun and runs.keys() - {run.folder for run in earlier.runs}:
                    exploratory = exploratory or "it was grown after a look"
                if begun and {run.folder for run in earlier.runs} - runs.keys() - {run.folder for run in begun}:
                    exploratory = exploratory or "it was cut short after a look"
                if begun and earlier.compare != self.compare:
                    exploratory = exploratory or "its [compare] table was changed after a look"
                # A run that has begun stays in the study, whatever the file lists now.
                dropped = [run for run in begun if run.folder not in runs]
                changes = restoring(self.grid, dropped, earlier.whole_spec, folder.base(earlier))
                runs |= {run.folder: run for run in begun}
            StudyRecord(
                name=self.spec.name,
                spec=self.spec.table,
                restoring=changes,
                base=stored_base(override(self.spec.table, changes), self.spec.base, folder.path),
                compare=self.compare,
                runs=list(runs.values()),
                exploratory=exploratory,
                fixed=fixed,
            ).write(folder.record_file)

    def _check_against(self, started: Mapping[Path, RunRecord]) -> None:
        where, spec = self.folder.path, self.spec
        swept_before = {key for record in started.values() for key in record.swept}
        if self.earlier and self.earlier.spec.get("tune") != spec.table.get("tune"):
            raise UserError(f"{where} was made with another [tune] table. Restore it, or use a new folder.")
        if gone := swept_before - spec.sweep.keys():
            raise UserError(f"{where} was made with {gone.pop()} in [sweep]. Restore that, or use a new folder.")
        tuned = [key for axis in spec.tune for key in (axis, *followers(axis))]
        furthest_last = sorted(started.items(), key=lambda pair: pair[1].steps)
        for record in {path.parent: record for path, record in furthest_last}.values():
            env, inputs = record.config["env"], self.grid.inputs.get(record.config["env"], {})
            settings = {key: value for key, value in record.swept.items() if is_setting(key)}
            # Inputs differ in which models and code bear on them, so a run with either meets every input.
            for text in list(inputs)[: None if record.code or "perception" in record.config else 1]:
                config = self.config(Cell(env, text, record.config["agent"], settings), {})
                check_same(config, record, where, apart_from=("input", "seed", *tuned))
        planned = {self.folder.path / RUNS / cell.folder for cell in self.grid.cells}
        if (added := spec.sweep.keys() - swept_before) and any(path.parent not in planned for path in started):
            raise UserError(f"{where} was made without {added.pop()} in [sweep]. Remove that, or use a new folder.")


def _folder(cell: Cell, seed: int) -> str:
    return f"{RUNS}/{cell.folder}/seed-{seed}"
