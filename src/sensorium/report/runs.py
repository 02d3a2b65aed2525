"""One run as the report sees it: its place in the study, its state, and the mean of each evaluation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sensorium.errors import UserError
from sensorium.report.statistics import Estimate, Floats, mean
from sensorium.settings import flatten
from sensorium.storage.run import BY_RELEASE, IDENTITY, Columns, RunFolder, RunRecord, TransferRecord
from sensorium.storage.study import PlannedRun

Status = Literal["done", "unfinished", "failed", "missing", "damaged", "duplicate", "not in the plan"]

MEND = "Restore its files, or move its folder out of the study and run the command again to train it anew."


@dataclass(eq=False)
class Run:
    folder: RunFolder
    name: str
    """Its folder, relative to the report's."""
    plan: PlannedRun | None
    """None for a run whose record cannot be read and that no study lists."""
    status: Status = "missing"
    record: RunRecord | None = None
    notes: list[str] = field(default_factory=list)
    curves: Columns = field(default_factory=dict)
    """`step`, and each measure's mean over the episodes of that step's evaluation."""
    seconds: Floats = field(default_factory=lambda: np.empty(0))
    """Training time at each evaluation."""
    floor: dict[str, Estimate] = field(default_factory=dict)
    """Each measure's mean over the episodes of random play."""
    transfers: list[TransferRecord] = field(default_factory=list)
    disputed: dict[str, str] = field(default_factory=dict)
    """Those of its `sources` of which another run on its environment has another version."""
    overlooked: frozenset[str] = BY_RELEASE
    """Those that no run of the report was given."""

    @property
    def scored(self) -> bool:
        return self.status == "done" and bool(self.curves)

    def final(self, measure: str) -> float:
        return float(self.curves[measure][-1])

    def identity(self) -> list[Any]:
        return [self.record.config.get(key) for key in IDENTITY] if self.record else []

    def sources(self) -> dict[str, str]:
        """The user's code and perception models. Only the inputs that need them have them."""
        if self.record is None:
            return {}
        table, input = self.record.config.get("perception", {}), self.record.config.get("input", "")
        models = {f"perception.{key}": table[key] for key in ("frames", "epochs") if key in table}
        used = (target for target in ("labels", "depth") if f"predicted_{target}" in input)
        models |= {f"perception.{target}": table.get(target, "each run's own")[:14] for target in used}
        return {f"code.{name}": digest[:12] for name, digest in self.record.code.items()} | models

    def settings(self) -> dict[str, Any]:
        """Everything that shapes the result, other than the environment, input, agent and seed."""
        if self.record is None:
            return {}
        apart = {*IDENTITY, "imports", "perception"}
        settings = dict(flatten({key: value for key, value in self.record.config.items() if key not in apart}))
        for key in self.overlooked:
            settings.pop(key, None)
        if self.record.task.map_sha256:
            settings["map_sha256"] = self.record.task.map_sha256
        return settings | self.disputed


def read_run(folder: RunFolder, name: str, plan: PlannedRun | None) -> Run:
    """Never raises for what is on disk: a run that cannot be read comes back as damaged, with the reason."""
    run = Run(folder, name, plan)
    if not folder.has_begun():
        return run
    try:
        record = folder.record()
        run.plan = plan or _plan_of(record, name)
        # A record says "running" also once its run has been stopped.
        run.record, run.status = record, "unfinished" if record.status == "running" else record.status
        run.notes = [*filter(None, [record.error]), *record.notes]
        _read_evaluations(run, record)
    except (UserError, OSError, UnicodeError) as error:
        run.status, run.curves = "failed" if run.status == "failed" else "damaged", {}
        run.notes.append(_reason(error, folder))
        return run
    # The score stands without these, so a fault in one costs only a note.
    extras: list[Callable[[Run], None]] = [_read_times, _read_floor]
    extras += (partial(_read_transfer, file) for file in sorted(folder.transfer_folder.glob("[!.]*.json")))
    for read_extra in extras:
        try:
            read_extra(run)
        except (UserError, OSError, UnicodeError) as error:
            run.notes.append(_reason(error, folder))
    return run


def _reason(error: Exception, folder: RunFolder) -> str:
    return str(error).replace(str(folder.record_file).removesuffix(folder.record_file.name), "")


def _plan_of(record: RunRecord, name: str) -> PlannedRun:
    try:
        return PlannedRun(folder=name, swept=record.swept, **{key: record.config[key] for key in IDENTITY})
    except KeyError, ValueError:
        raise UserError("run.json does not name the run's env, input, agent and seed.") from None


def _read_evaluations(run: Run, record: RunRecord) -> None:
    episodes = run.settings().get("evaluation.episodes", 0)
    columns = run.folder.evaluations.read()
    if columns:
        if not all(name in columns and np.isfinite(columns[name]).all() for name in ("step", "score")):
            raise UserError("evaluations.csv lacks a step or a score.")
        steps, evaluation, sizes = np.unique(columns.pop("step"), return_inverse=True, return_counts=True)
        whole = len(steps) - bool(sizes[-1] < episodes)
        means = {name: (np.bincount(evaluation, values) / sizes)[:whole] for name, values in columns.items()}
        if whole:
            run.curves = {name: curve for name, curve in means.items() if np.isfinite(curve).all()}
            run.curves["step"] = steps[:whole]
            # Right for a run of even speed, and replaced when progress.csv can be read.
            run.seconds = steps[:whole] * record.train_seconds / max(record.steps, 1)
    if episodes and record.status == "done" and not run.curves:
        raise UserError("evaluations.csv is missing or holds no whole evaluation.")
    # Every learner's last evaluation is numbered with the budget, whatever steps it really took.
    budget = record.config.get("steps", record.steps)
    if run.scored and (last := run.curves["step"][-1]) < budget:
        raise UserError(
            f"evaluations.csv is cut short: its last whole evaluation is at step {last:,.0f} of {budget:,}."
        )


def _read_times(run: Run) -> None:
    progress = run.folder.progress.read()
    if run.curves and {"step", "train_seconds"} <= progress.keys():
        known = np.isfinite(progress["step"] + progress["train_seconds"])
        steps, seconds = (np.concatenate([[0], progress[name][known]]) for name in ("step", "train_seconds"))
        run.seconds = np.interp(run.curves["step"], steps, seconds)


def _read_floor(run: Run) -> None:
    run.floor = {name: mean(row) for name, row in run.folder.floor.read().items() if np.isfinite(row).all()}


def _read_transfer(file: Path, run: Run) -> None:
    """Cut to the run's own episodes, with which every longer list of episodes begins."""
    episodes, transfer = run.settings().get("evaluation.episodes", 0), TransferRecord.read(file)
    scores = transfer.scores[:episodes]
    if len(scores) < episodes:
        run.notes.append(f"Its score on {transfer.input} is left out: it has {len(scores)} of {episodes} episodes.")
    elif scores and np.isfinite(scores).all():
        run.transfers.append(transfer.model_copy(update={"scores": scores, "score": float(np.mean(scores))}))
