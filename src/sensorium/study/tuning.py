"""Equal tuning: every input tries the same settings, on seeds that the study does not report."""

import dataclasses
import statistics
from dataclasses import dataclass

from sensorium.errors import RunError, UserError
from sensorium.settings import Table, flatten
from sensorium.storage.files import slug
from sensorium.storage.study import Choice, Trial, Tuning
from sensorium.study.grid import Cell, assignments, combinations
from sensorium.study.plan import TUNING, Plan
from sensorium.training.defaults import followers
from sensorium.training.placing import check_new_run
from sensorium.training.train_job import TrainJob

_FIRST_SEED = 1_000_000


@dataclass(frozen=True)
class _Candidate:
    cell: Cell
    settings: Table
    jobs: list[TrainJob]

    def finals(self) -> list[dict[str, float]]:
        """Each seed's last evaluation, read as the report reads it. Nothing if a run diverged."""
        from sensorium.report.runs import MEND, read_run  # The report is slow to import.

        runs = [read_run(job.folder, job.label, None) for job in self.jobs]
        for run in runs:
            if run.status == "damaged":
                raise RunError(f"No settings were chosen, since {run.folder.path} is damaged. {run.notes[-1]} {MEND}")
        return [{name: run.final(name) for name in run.curves} for run in runs] if all(r.scored for r in runs) else []

    def respell(self, choice: Choice) -> None:
        """With each value as a run has it, such as 1000 for "1k", so that the report knows it for a tuned one."""
        resolved = dict(flatten(self.jobs[0].config.table()))
        for settings in (choice.chosen, *(trial.settings for trial in choice.trials)):
            if settings == self.settings:
                settings.update({key: resolved.get(key, value) for key, value in settings.items()})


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
        steps = spec.tuning.steps or (self._budget() if spec.tune else 0)
        self._candidates = [
            self._candidate(cell, settings, steps)
            for cell in cells.values()
            for settings in combinations(spec.tune, cell.agent)
        ]
        decided = self._stored()
        self.jobs = [
            job
            for candidate in self._candidates
            for job in candidate.jobs
            if _key(candidate.cell) not in decided or job.folder.has_begun()
        ]
        if plan.tuning_steps is None:
            for job in self.jobs:
                check_new_run(job.config)

    def choose(self) -> list[Table]:
        """Once the jobs have run: the settings for each cell of the grid."""
        # A choice stands once runs are made with it, also if a failed trial has since been finished.
        plan, choices = self._plan, self._stored()
        finals = [(c, c.finals()) for c in self._candidates if _key(c.cell) not in choices]
        for key in dict.fromkeys(_key(candidate.cell) for candidate, _ in finals):
            recorded = all(plan.compare.metric in run for c, runs in finals if c.cell.env == key[0] for run in runs)
            metric = plan.compare.metric if recorded else "score"
            trials = [
                Trial(settings=c.settings, score=statistics.fmean(run[metric] for run in runs) if runs else None)
                for c, runs in finals
                if _key(c.cell) == key
            ]
            best = max(trials, key=lambda trial: (trial.score is not None, trial.score or 0))
            choices[key] = Choice(
                env=key[0], input=key[1], agent=key[2], chosen=best.settings, trials=trials, metric=metric
            )
        for candidate in self._candidates:
            candidate.respell(choices[_key(candidate.cell)])
        for choice in choices.values():  # Also those of a release that did not store them.
            following = [follower for name in choice.chosen for follower in followers(name)]
            choice.followers = sorted({*choice.followers, *following} - choice.chosen.keys())
        Tuning(seeds=self._seeds, choices=tuple(choices.values())).write(plan.folder.tuning_file)
        return [choices[_key(cell)].chosen for cell in plan.grid.cells]

    def _stored(self) -> dict[tuple[str, str, str], Choice]:
        file = self._plan.folder.tuning_file
        return {(c.env, c.input, c.agent): c for c in (Tuning.read(file).choices if file.exists() else ())}

    def _budget(self) -> int:
        """The study's. If it only sweeps budgets, the longest."""
        plan = self._plan
        if "steps" in plan.spec.sweep and "steps" not in plan.spec.table:
            return plan.tuning_steps or max(config.run.steps for config in plan.configs)
        return plan.config(dataclasses.replace(plan.grid.cells[0], swept={}), {}).run.steps

    def _candidate(self, cell: Cell, settings: Table, steps: int) -> _Candidate:
        plan = self._plan
        config = plan.config(cell, settings | {"steps": steps, "evaluation.every": steps})
        folder = f"{TUNING}/{cell.folder}/{slug(','.join(assignments(settings)) or 'defaults')}"
        jobs = [
            plan.job(
                f"{folder}/seed-{seed}",
                config.with_seed(seed),
                " ".join(["tuning", plan.label(cell, seed), *assignments(settings)]),
            )
            for seed in self._seeds
        ]
        return _Candidate(cell, settings, jobs)


def _key(cell: Cell) -> tuple[str, str, str]:
    return cell.env, cell.input, cell.agent
