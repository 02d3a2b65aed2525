"""Everything that a report is made from, read from a study, a tree of runs or one run."""

from dataclasses import dataclass, field
from pathlib import Path

from sensorium.errors import UserError
from sensorium.report.runs import Run, read_run
from sensorium.storage.run import RunFolder
from sensorium.storage.study import Compare, StudyFolder, StudyRecord, Tuning


@dataclass
class Evidence:
    folder: Path
    study: StudyRecord | None
    runs: list[Run]
    tuning: Tuning = field(default_factory=Tuning)

    @property
    def name(self) -> str:
        return self.study.name if self.study else self.folder.resolve().name

    @property
    def compare(self) -> Compare:
        return self.study.compare if self.study else Compare()

    @property
    def counted(self) -> list[Run]:
        """The runs that belong to the comparison, finished or not."""
        return [run for run in self.runs if run.status not in ("duplicate", "not in the plan")]


def read_evidence(path: Path) -> Evidence:
    if not path.is_dir():
        raise UserError(f"{path} is not a folder." if path.exists() else f"There is no folder {path}.")
    folder = StudyFolder(path)
    study = folder.record()
    plans = study.runs if study else []
    runs = [read_run(RunFolder(path / plan.folder), plan.folder, plan) for plan in plans]
    planned = {run.folder.path for run in runs}
    for found in folder.run_folders():
        place = found.path.relative_to(path)
        if found.path not in planned and not any(part.startswith(".") for part in place.parts):
            runs.append(run := read_run(found, place.as_posix(), None))
            if study:
                run.notes.insert(0, f"It is {run.status}, and does not count.")
                run.status = "not in the plan"
    if study is None:
        if not any(run.plan for run in runs):
            reason = f"{runs[0].folder.path}: {runs[0].notes[-1]}" if runs else "It has no study.json and no run.json."
            raise UserError(f"{path} holds no study and no run to report on. {reason}")
        _mark_duplicates(runs)
    tuning_file = StudyFolder(path).tuning_file
    return Evidence(path, study, runs, Tuning.read(tuning_file) if tuning_file.is_file() else Tuning())


def _mark_duplicates(runs: list[Run]) -> None:
    """A second run with the same seed and settings is no new evidence, and would shrink the intervals."""
    originals: dict[str, Run] = {}
    for run in runs:
        if run.status == "done" and run.record and run.plan:
            identity = [run.record.config.get(key) for key in ("env", "input", "agent", "seed")]
            original = originals.setdefault(repr([identity, sorted(run.settings().items())]), run)
            if original is not run:
                run.status = "duplicate"
                run.notes.append(f"It has the seed and settings of {original.name}, which counts in its place.")
