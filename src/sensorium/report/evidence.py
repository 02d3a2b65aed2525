"""Everything that a report is made from, read from a study, a tree of runs or one run."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sensorium.errors import UserError
from sensorium.report.runs import Run, read_run
from sensorium.storage.run import RunFolder
from sensorium.storage.study import Compare, PlannedRun, StudyFolder, StudyRecord, Tuning


@dataclass
class Found:
    record: StudyRecord
    homes: list[Path]
    """The folders that hold its runs: its own, or those of its shards."""


@dataclass
class Evidence:
    folder: Path
    studies: list[Found]
    runs: list[Run]
    tuning: Tuning = field(default_factory=Tuning)
    closed: Sequence[str] = ()
    """Folders that cannot be read, and that no plan names."""

    @property
    def study(self) -> StudyRecord | None:
        """None for loose runs, and for the runs of several studies."""
        return self.studies[0].record if len(self.studies) == 1 else None

    @property
    def name(self) -> str:
        return self.study.name if self.study else self.folder.resolve().name

    @property
    def compare(self) -> Compare:
        """That of the studies, if they agree."""
        tables = {found.record.compare for found in self.studies}
        return tables.pop() if len(tables) == 1 else Compare()

    @property
    def counted(self) -> list[Run]:
        """The runs that belong to the comparison, finished or not."""
        return [run for run in self.runs if run.status not in ("duplicate", "not in the plan")]

    def place(self, found: Found) -> str:
        return found.homes[0].relative_to(self.folder).as_posix()


def read_evidence(path: Path) -> Evidence:
    if not path.is_dir():
        raise UserError(f"{path} is not a folder." if path.exists() else f"There is no folder {path}.")
    folder = StudyFolder(path)
    studies = _studies_in(folder)
    planned = [(plan, study.homes) for study in studies for plan in study.record.runs]
    runs = [_furthest(plan, homes, path) for plan, homes in planned]
    copies = {(home / plan.folder).resolve() for plan, homes in planned for home in homes}
    claimed = [path] if len(studies) == 1 else [home for study in studies for home in study.homes]
    closed = []
    for found in folder.run_folders():
        if found.path.resolve() in copies:
            continue
        if not os.access(found.path, os.R_OK | os.X_OK):
            closed.append(found.path.relative_to(path).as_posix())
        else:
            runs.append(run := read_run(found, found.path.relative_to(path).as_posix(), None))
            if any(map(found.path.is_relative_to, claimed)):
                run.notes.insert(0, f"It is {run.status}, and does not count.")
                run.status = "not in the plan"
    _mark_disputes(runs)
    given = {key for run in runs if run.record for key in (*run.record.given, *run.record.swept)}
    for run in runs:
        run.overlooked -= given
    if len(studies) == 1:
        files = [file for home in studies[0].homes if (file := StudyFolder(home).tuning_file).is_file()]
        return Evidence(path, studies, runs, Tuning.read(files[0]) if files else Tuning(), closed)
    if not any(run.plan for run in runs):
        reason = f"{runs[0].folder.path}: {runs[0].notes[-1]}" if runs else "It has no study.json and no run.json."
        reason = f"{path / closed[0]} cannot be read." if closed else reason
        raise UserError(f"{path} holds no study and no run to report on. {reason}")
    _mark_duplicates(runs)
    tuning = Tuning.read(folder.tuning_file) if folder.tuning_file.is_file() else Tuning()
    return Evidence(path, studies, runs, tuning, closed)


def _studies_in(folder: StudyFolder) -> list[Found]:
    """The folder's own, or else those below it. Folders with one and the same plan are shards of one study."""
    if record := folder.record():
        return [Found(record, [folder.path])]
    studies: list[Found] = []
    for home in folder.folders_with(folder.record_file.name):
        if record := StudyFolder(home).record():
            same = next((s for s in studies if (s.record.spec, s.record.runs) == (record.spec, record.runs)), None)
            if same is None:
                studies.append(Found(record, [home]))
            else:
                same.homes.append(home)
                same.record.exploratory = same.record.exploratory or record.exploratory
    return studies


def _furthest(plan: PlannedRun, homes: list[Path], top: Path) -> Run:
    places = [RunFolder(home / plan.folder) for home in homes]
    begun = [place for place in places if place.has_begun()] or places[:1]
    copies = [read_run(place, place.path.relative_to(top).as_posix(), plan) for place in begun]
    return max(copies, key=lambda run: (run.status == "done", run.record.steps if run.record else 0))


def _mark_disputes(runs: list[Run]) -> None:
    counted = [(run, run.plan.env) for run in runs if run.plan and run.status != "not in the plan"]
    versions = defaultdict(set)
    for run, env in counted:
        for name, version in run.sources().items():
            versions[env, name].add(version)
    for run, env in counted:
        run.disputed = {name: version for name, version in run.sources().items() if len(versions[env, name]) > 1}


def _mark_duplicates(runs: list[Run]) -> None:
    """A second run with the same seed and settings is no new evidence, and would shrink the intervals."""
    originals: dict[str, Run] = {}
    for run in runs:
        if run.status == "done" and run.record and run.plan:
            original = originals.setdefault(repr([run.identity(), sorted(run.settings().items())]), run)
            if original is not run:
                run.status = "duplicate"
                run.notes.append(f"It has the seed and settings of {original.name}, which counts in its place.")
