"""The folder of a study: its plan, and a folder for each run."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from sensorium.settings import Settings, override
from sensorium.storage.files import Record
from sensorium.storage.run import RECORD, RunFolder


class Compare(Settings):
    """The `[compare]` table: how the report judges."""

    baseline: str | None = None
    margin: float | None = Field(default=None, gt=0)
    metric: str = "score"
    target: float | None = None
    """The score for "steps needed to reach"."""


class PlannedRun(BaseModel):
    folder: str
    """Relative to the study's folder."""
    env: str
    input: str
    agent: str
    seed: int
    swept: dict[str, Any] = {}


class StudyRecord(Record):
    """`study.json`."""

    name: str
    spec: dict[str, Any]
    """The study file's content, with `--set` applied."""
    restoring: dict[str, Any] = {}
    """The changes to `spec`, by dotted key, that bring back the begun runs which it no longer lists."""
    base: str = "."
    """The folder from which the paths in `spec` start, relative to the study's. Earlier releases made it absolute."""
    compare: Compare = Compare()
    runs: list[PlannedRun]
    exploratory: str | None = None
    """Why the verdict needs confirming although every run finished, such as "it was grown after a look"."""
    fixed: dict[str, Any] = {}
    """What the study settled when it first started: a run's share of cores, and the use of a GPU and bfloat16."""

    @property
    def whole_spec(self) -> dict[str, Any]:
        """A study file that covers every run."""
        return override(self.spec, self.restoring)


class Trial(BaseModel):
    settings: dict[str, Any]
    score: float | None = None


class Choice(BaseModel):
    env: str
    input: str
    agent: str
    chosen: dict[str, Any]
    trials: list[Trial] = []
    metric: str = "score"
    """What the trials' scores are."""
    followers: list[str] = []
    """The settings whose defaults follow from the chosen ones, and so differ between inputs with them."""


class Tuning(Record):
    """`tuning.json`."""

    seeds: tuple[int, ...] = ()
    choices: tuple[Choice, ...] = ()


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record_file = path / "study.json"
        self.lock_file = path / ".lock"
        self.report_file = path / "report.html"
        self.results_file = path / "results.csv"
        self.tuning_file = path / "tuning.json"

    def record(self) -> StudyRecord | None:
        return StudyRecord.read(self.record_file) if self.record_file.is_file() else None

    def base(self, record: StudyRecord) -> Path:
        return (self.path / record.base).resolve()

    def run_folders(self) -> list[RunFolder]:
        """Every run that has started, at any depth. The folder may itself be one run."""
        return list(map(RunFolder, self.folders_with(RECORD)))

    def folders_with(self, name: str) -> list[Path]:
        """At any depth, apart from hidden ones. One that cannot be read may hold the file, and counts too.

        A folder is found once, and by a link only if there is no other way to it. Links within a study or a run may
        lead to anything, and are not followed.
        """
        found, starts, above = list[Path](), [self.path], set(self.path.resolve().parents)
        seen, within = set[Path](), set[Path]()

        def unreadable(error: OSError) -> None:
            if isinstance(error, PermissionError):
                found.append(Path(error.filename))

        for start in starts:
            for folder, inner, files in start.walk(on_error=unreadable):
                if (real := folder.resolve()) in seen or real in above:
                    inner.clear()
                    continue
                seen.add(real)
                found += [folder] * (name in files)
                inner[:] = [part for part in inner if not part.startswith(".")]
                if folder.parent in within or RECORD in files or self.record_file.name in files:
                    within.add(folder)
                else:  # The walk lists a link to a folder as a file.
                    starts += filter(Path.is_dir, (folder / part for part in sorted(files) if not part.startswith(".")))
        return sorted(found)
