"""Carrying out a study's plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import filelock

from sensorium.errors import DIVERGED, RunError
from sensorium.study.estimate import estimate
from sensorium.study.grid import assignments
from sensorium.study.plan import Plan
from sensorium.study.shard import Shard
from sensorium.study.transfer import transfer_jobs
from sensorium.study.tuning import Tuner
from sensorium.system import cgroup
from sensorium.system.cluster import Cluster
from sensorium.system.cores import usable_cores
from sensorium.training.channel import Job, Outcome
from sensorium.training.config import MOST_RUNS_ON_A_GPU
from sensorium.training.display import run_with_display
from sensorium.training.placing import check_place, train_all
from sensorium.training.sizing import memory_bytes
from sensorium.training.train_job import TrainJob


@dataclass(frozen=True)
class StudyResult:
    folder: Path
    report: Path
    verdict: str
    failures: dict[str, str]
    """The cause for each run that failed or is damaged."""


class Study:
    def __init__(self, plan: Plan, cores: int, cluster: Cluster | None, shard: Shard) -> None:
        self._plan, self._tuner, self._cores, self._cluster, self._shard = plan, Tuner(plan), cores, cluster, shard
        self._memory = max(memory_bytes(config) for config in plan.configs)
        self._cores_per_run = max(config.run.cores for config in plan.configs)
        self._at_once = max(1, min(cores // self._cores_per_run, cgroup.memory_bytes() // self._memory))
        if cluster:
            self._at_once = max(1, cores // self._cores_per_run)
        elif any(config.run.device != "cpu" for config in plan.configs):
            self._at_once = min(self._at_once, MOST_RUNS_ON_A_GPU)
        # In a plan, more cores than this machine has stand for a cluster, whose memory is not known.
        self._planned_at_once = max(1, cores // self._cores_per_run) if cores > usable_cores() else self._at_once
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
            f"Runs at once: {self._planned_at_once}. Cores per run: {self._cores_per_run}. "
            f"Memory per run: up to {self._memory / 2**30:.1f} GB.",
        ]
        lines += [f"Left out: {error}" for error in plan.grid.left_out.values()]
        if self._shard.count > 1:
            lines.append(f"Shard {self._shard} has {len(self._shard.of(jobs))} of the runs.")
        if tuning := self._tuner.jobs:
            lines.append(f"Tuning comes first: {len(tuning)} more runs, {sum(job.steps for job in tuning):,} steps.")
        return "\n".join(lines)

    def estimate(self) -> str:
        return estimate([*self._tuning, *self._waiting()], self._cores, self._planned_at_once)

    def run(self, quiet: bool) -> StudyResult:
        plan = self._plan
        configs = plan.configs
        for config in {id(job.config.task): job.config for job in self._waiting()}.values():
            check_place(config, self._cluster)
        plan.write()
        if plan.spec.tune:
            for label, cause in self._train(self._tuning, quiet).items():
                if not cause.startswith(DIVERGED):
                    raise RunError(f"No settings were chosen, since that would be unfair to {label}. {cause}")
            configs = [
                plan.config(cell, chosen) for cell, chosen in zip(plan.grid.cells, self._tuner.choose(), strict=True)
            ]
        planned = plan.jobs(configs)
        jobs = self._shard.of(planned)
        failures = self._train(_unfinished(jobs), quiet)
        transfers = list(transfer_jobs(jobs, plan.spec.sweep))
        at_once = max(1, usable_cores() // self._cores_per_run) if self._cluster else self._at_once
        failures |= _failures(transfers, run_with_display(transfers, at_once, quiet))
        # Slow to import, and a mistake in the study file should show at once.
        from sensorium.report import build_report

        with filelock.FileLock(plan.folder.lock_file):  # Or a shard could replace a later one's report with its own.
            report = build_report(plan.folder.path)
        labels, own = {job.folder.path: job.label for job in planned}, {job.folder.path for job in jobs}
        for name, cause in report.damaged.items():
            if (path := plan.folder.path / name) in own or path not in labels:
                failures[labels.get(path, name)] = f"{path} is damaged. {cause}"
        return StudyResult(plan.folder.path, report.path, report.verdict, failures)

    def _waiting(self) -> list[TrainJob]:
        plan = self._plan
        return [job for job in self._shard.of(plan.jobs(plan.configs)) if job.folder.path not in plan.done]

    def _train(self, jobs: Sequence[TrainJob], quiet: bool) -> dict[str, str]:
        return _failures(jobs, train_all(jobs, self._at_once, self._cluster, quiet))


def _failures(jobs: Sequence[Job], outcomes: Sequence[Outcome]) -> dict[str, str]:
    return {job.label: end.result for job, end in zip(jobs, outcomes, strict=True) if end.status == "failed"}


def _unfinished(jobs: Sequence[TrainJob]) -> list[TrainJob]:
    return [job for job in jobs if (record := job.earlier()) is None or record.status != "done"]
