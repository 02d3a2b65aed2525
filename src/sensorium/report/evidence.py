"""Everything that a report is made from, read from a study, a tree of runs or one run."""

from dataclasses import dataclass, field
from pathlib import Path

from sensorium.errors import UserError
from sensorium.report.runs import Run, read_run
from sensorium.storage.run import RunFolder
from sensorium.storage.study import Compare, PlannedRun, StudyFolder, StudyRecord, Tuning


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
    study, homes = _study_in(folder)
    runs = [_furthest(plan, homes, path) for plan in (study.runs if study else [])]
    copies = {home / plan.folder for home in homes for plan in (study.runs if study else [])}
    for found in folder.run_folders():
        place = found.path.relative_to(path)
        if found.path not in copies and not any(part.startswith(".") for part in place.parts):
            runs.append(run := read_run(found, place.as_posix(), None))
            if study:
                run.notes.insert(0, f"It is {run.status}, and does not count.")
                run.status = "not in the plan"
    if study is None:
        if not any(run.plan for run in runs):
            reason = f"{runs[0].folder.path}: {runs[0].notes[-1]}" if runs else "It has no study.json and no run.json."
            raise UserError(f"{path} holds no study and no run to report on. {reason}")
        _mark_duplicates(runs)
    tuning_file = StudyFolder(homes[0]).tuning_file
    return Evidence(path, study, runs, Tuning.read(tuning_file) if tuning_file.is_file() else Tuning())


def _study_in(folder: StudyFolder) -> tuple[StudyRecord | None, list[Path]]:
    """With the folders that hold its runs: its own, or those of its shards side by side."""
    if study := folder.record():
        return study, [folder.path]
    shards = {file.parent: StudyRecord.read(file) for file in sorted(folder.path.glob(f"*/{folder.record_file.name}"))}
    records = list(shards.values())
    if len(records) < 2 or any((r.spec, r.runs) != (records[0].spec, records[0].runs) for r in records):
        return None, [folder.path]
    return next((record for record in records if record.exploratory), records[0]), list(shards)


def _furthest(plan: PlannedRun, homes: list[Path], top: Path) -> Run:
    places = [RunFolder(home / plan.folder) for home in homes]
    begun = [place for place in places if place.record_file.exists()] or places[:1]
    copies = [read_run(place, place.path.relative_to(top).as_posix(), plan) for place in begun]
    return max(copies, key=lambda run: (run.status == "done", run.record.steps if run.record else 0))


def _mark_duplicates(runs: list[Run]) -> None:
    """A second run with the same seed and settings is no new evidence, and would shrink the intervals."""
    originals: dict[str, Run] = {}
    for run in runs:
        if run.status == "done" and run.record and run.plan:
            original = originals.setdefault(repr([run.identity(), sorted(run.settings().items())]), run)
            if original is not run:
                run.status = "duplicate"
                run.notes.append(f"It has the seed and settings of {original.name}, which counts in its place.")
