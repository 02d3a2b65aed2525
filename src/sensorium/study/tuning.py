"""Equal tuning: every input tries the same settings, on seeds that the study does not report."""

import dataclasses
import itertools
import statistics
from dataclasses import dataclass

from sensorium.errors import UserError
from sensorium.settings import Table
from sensorium.storage.files import slug
from sensorium.storage.run import RunFolder
from sensorium.storage.study import Choice, Trial, Tuning
from sensorium.study.grid import Cell, assignments, combinations
from sensorium.study.plan import TUNING, Plan
from sensorium.training.train_job import TrainJob

_FIRST_SEED = 1_000_000


@dataclass(frozen=True)
class _Candidate:
    cell: Cell
    settings: Table
    jobs: list[TrainJob]

    def score(self, metric: str) -> float | None:
        """The mean over seeds of the last evaluation. Settings under which a run diverged are not chosen."""
        if any(not job.folder.record_file.exists() or job.folder.record().status != "done" for job in self.jobs):
            return None
        return statistics.fmean(job.folder.final(metric) or 0 for job in self.jobs)


class Tuner:
    """A swept study is tuned once for each input, without the sweep."""

    def __init__(self, plan: Plan) -> None:
        self._plan, spec = plan, plan.spec
        self._seeds = tuple(range(_FIRST_SEED, _FIRST_SEED + spec.tuning.seeds))
        cells = {_key(cell): dataclasses.replace(cell, swept={}) for cell in plan.grid.cells} if spec.tune else {}
        if spec.tune and (shared := set(self._seeds) & set(spec.grid.seeds)):
            raise UserError(f"The seed {shared.pop()} is one of those kept for tuning. Report on another.")
        if spec.tune and not plan.configs[0].evaluation.episodes:
            raise UserError("[tune] chooses by evaluation, so evaluation.episodes cannot be 0.")
        self._candidates = [
            self._candidate(cell, settings)
            for cell in cells.values()
            for settings in combinations(spec.tune, cell.agent)
        ]
        self.jobs = [job for candidate in self._candidates for job in candidate.jobs]

    def choose(self) -> list[Table]:
        """Once the jobs have run: the settings for each cell of the grid."""
        plan, choices = self._plan, {}
        for key, candidates in itertools.groupby(self._candidates, lambda candidate: _key(candidate.cell)):
            trials = [Trial(settings=c.settings, score=c.score(plan.compare.metric)) for c in candidates]
            best = max(trials, key=lambda trial: (trial.score is not None, trial.score or 0))
            choices[key] = Choice(env=key[0], input=key[1], agent=key[2], chosen=best.settings, trials=trials)
        file = plan.folder.tuning_file
        # A choice stands once runs are made with it, also if a failed trial has since been finished.
        choices |= {(c.env, c.input, c.agent): c for c in (Tuning.read(file).choices if file.exists() else ())}
        Tuning(seeds=self._seeds, choices=tuple(choices.values())).write(file)
        return [choices[_key(cell)].chosen for cell in plan.grid.cells]

    def _candidate(self, cell: Cell, settings: Table) -> _Candidate:
        plan = self._plan
        steps = plan.spec.tuning.steps or plan.config(cell, settings).run.steps
        config = plan.config(cell, settings | {"steps": steps, "evaluation.every": steps})
        folder = plan.folder.path / TUNING / cell.folder / slug(",".join(assignments(settings)) or "defaults")
        jobs = [
            TrainJob(
                RunFolder(folder / f"seed-{seed}"),
                config.with_seed(seed),
                " ".join(["tuning", plan.label(cell, seed), *assignments(settings)]),
            )
            for seed in self._seeds
        ]
        return _Candidate(cell, settings, jobs)


def _key(cell: Cell) -> tuple[str, str, str]:
    return cell.env, cell.input, cell.agent
