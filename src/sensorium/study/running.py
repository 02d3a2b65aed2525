"""Carrying out a study's plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sensorium.errors import DIVERGED, RunError
from sensorium.study.grid import assignments
from sensorium.study.plan import MOST_RUNS_ON_A_GPU, Plan
from sensorium.study.transfer import transfer_jobs
from sensorium.study.tuning import Tuner
from sensorium.system import cgroup
from sensorium.training.channel import Job
from sensorium.training.display import run_with_display
from sensorium.training.train_job import TrainJob, check_ready


@dataclass(frozen=True)
class StudyResult:
    folder: Path
    report: Path
    verdict: str
    failures: dict[str, str]
    """The cause for each run that failed."""


class Study:
    def __init__(self, plan: Plan, cores: int) -> None:
        self._plan, self._tuner = plan, Tuner(plan)
        self._memory = max(config.memory_bytes() for config in plan.configs)
        self._cores_per_run = max(config.run.cores for config in plan.configs)
        self._at_once = max(1, min(cores // self._cores_per_run, cgroup.memory_bytes() // self._memory))
        if any(config.run.device != "cpu" for config in plan.configs):
            self._at_once = min(self._at_once, MOST_RUNS_ON_A_GPU)
        self._tuning = _unfinished(self._tuner.jobs)

    def describe(self) -> str:
        plan = self._plan
        rows = [("environment", "input", "agent", "sweep", "encoders")] + [
            (
                cell.env,
                cell.input,
                cell.agent,
                " ".join(assignments(cell.swept)),
                "; ".join(f"{key}: {slot}" for key, slot in config.task.layout.items()),
            )
            for cell, config in zip(plan.grid.cells, plan.configs, strict=True)
        ]
        widths = {
            column: max(len(row[column]) for row in rows) for column in range(5) if column != 3 or plan.spec.sweep
        }
        lines = ["  ".join(row[column].ljust(width) for column, width in widths.items()).rstrip() for row in rows]
        jobs = plan.jobs(plan.configs)
        lines += [
            "",
            f"{len(plan.configs)} cells × {len(plan.spec.grid.seeds)} seeds = {len(jobs)} runs, "
            f"{sum(job.steps for job in jobs):,} steps in all. "
            f"{sum(job.folder.path in plan.done for job in jobs)} are finished in {plan.folder.path}.",
            f"Runs at once: {self._at_once}. Cores per run: {self._cores_per_run}. "
            f"Memory per run: up to {self._memory / 2**30:.1f} GB.",
        ]
        if tuning := self._tuner.jobs:
            lines.append(f"Tuning comes first: {len(tuning)} more runs, {sum(job.steps for job in tuning):,} steps.")
        return "\n".join(lines)

    def run(self, quiet: bool) -> StudyResult:
        plan = self._plan
        configs = plan.configs
        waiting = {id(job.config.task): job.config for job in plan.jobs(configs) if job.folder.path not in plan.done}
        for config in waiting.values():
            check_ready(config)
        plan.write()
        if plan.spec.tune:
            for label, cause in self._run(self._tuning, quiet).items():
                if not cause.startswith(DIVERGED):
                    raise RunError(f"No settings were chosen, since that would be unfair to {label}. {cause}")
            configs = [
                plan.config(cell, chosen) for cell, chosen in zip(plan.grid.cells, self._tuner.choose(), strict=True)
            ]
        jobs = plan.jobs(configs)
        failures = self._run(_unfinished(jobs), quiet)
        failures |= self._run(list(transfer_jobs(jobs, plan.spec.sweep)), quiet)
        from sensorium.report import (
            build_report,
        )  # Slow to import, and a mistake in the study file should show at once.

        report = build_report(plan.folder.path)
        return StudyResult(plan.folder.path, report.path, report.verdict, failures)

    def _run(self, jobs: Sequence[Job], quiet: bool) -> dict[str, str]:
        outcomes = run_with_display(jobs, self._at_once, quiet)
        return {
            job.label: outcome.result for job, outcome in zip(jobs, outcomes, strict=True) if outcome.status == "failed"
        }


def _unfinished(jobs: Sequence[TrainJob]) -> list[TrainJob]:
    return [job for job in jobs if (record := job.earlier()) is None or record.status != "done"]
