"""The folder of one training run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, model_validator

from sensorium.errors import UserError
from sensorium.storage.files import Record

Columns = dict[str, NDArray[np.float64]]
Row = Mapping[str, float]
IDENTITY = ("env", "input", "agent", "seed")
RECORD = "run.json"
UNTRAINED = "The budget ended before the first update, so the agent is untrained."
UNREPEATABLE = "The environment does not replay an episode from its seed, so training or evaluating again can differ."
CHECKPOINTS, CHECKPOINT_PARTS = "checkpoint-*.safetensors", "checkpoint.*.safetensors"
_ADDED_SETTINGS: dict[str, dict[str, Any]] = {
    "doom": {"own_kills": False},
    "network": {"frames": 1, "stretch_tails": False, "initial_gain": 1.0, "padding": "zeros"},
    "ppo": {"optimizer": "adam", "reward_clip": 0.0, "value_trace": None},
    "ga3c": {"optimizer": "adam", "reward_clip": 0.0, "normalise_returns": False, "balance": False},
}
"""What a run behaved by that was stored before these settings existed."""
BY_RELEASE = frozenset({"network.padding"})
"""Settings whose defaults go with the release, whatever the task and the learner, and that few inputs feel."""


class TaskFacts(BaseModel):
    """What a reader needs to make sense of a task's scores."""

    score: str = "episode return"
    landmarks: dict[str, float] = {}
    """Scores with a meaning, such as surviving the whole episode, by that meaning."""
    companion: str | None = None
    """A column of the evaluations that belongs beside every verdict."""
    map_sha256: str | None = None


class RunRecord(Record):
    """`run.json`."""

    status: Literal["running", "done", "failed"] = "running"
    error: str | None = None
    steps: int = 0
    train_seconds: float = 0
    config: dict[str, Any]
    given: list[str] = []
    """The dotted keys that the user set. The rest of the config is defaults, which the run keeps."""
    files: dict[str, str] = {}
    """Where the user's own scenario, code and models lay, by the names that the config has for them."""
    ways: dict[str, str] = {}
    """From the run's folder to each of them, for when the project has moved."""
    code: dict[str, str] = {}
    """The SHA-256 of each of the user's Python files, and of what defines their environment and each feature."""
    swept: dict[str, Any] = {}
    """This run's value on each axis of its study's sweep."""
    option_notes: dict[str, str] = {}
    """What each swept or changed option of the input means, with its units."""
    deployed_input: str | None = None
    """The input without the features that only training uses."""
    perception: dict[str, str] = {}
    """For each predicted feature, how its model was trained and how accurate it is."""
    task: TaskFacts = TaskFacts()
    parameters: int = 0
    observation_bytes: int = 0
    versions: dict[str, str] = {}
    hardware: dict[str, str] = {}
    notes: list[str] = []
    """Anything that kept the run from being an exact repeat of an unbroken one."""

    @model_validator(mode="after")
    def _with_added_settings(self) -> Self:
        config = self.config | ({"doom": self.config.get("doom", {})} if self.task.map_sha256 else {})
        self.config = config | {name: added | config[name] for name, added in _ADDED_SETTINGS.items() if name in config}
        return self

    def with_files(self, files: Mapping[str, str], folder: Path) -> Self:
        ways = {name: os.path.relpath(file, folder.resolve()) for name, file in files.items()}
        return self.model_copy(update={"files": dict(files), "ways": ways})

    def files_from(self, folder: Path) -> dict[str, str]:
        """Where they lay, unless they are gone from there and have moved along with the run's folder."""
        moved = {name: (folder.resolve() / way).resolve() for name, way in self.ways.items()}
        found = {name: str(file) for name, file in moved.items() if file.is_file()}
        return {name: file if Path(file).is_file() else found.get(name, file) for name, file in self.files.items()}


class TransferRecord(Record):
    """`transfer/*.json`: the final policy's scores on another input than it was trained with."""

    input: str
    options: dict[str, Any]
    """Where that input differs from the run's own, such as `{"labels.miss": 0.5}`."""
    trained_with: dict[str, Any] = {}
    """The run's own values of those options."""
    score: float
    scores: list[float]


@dataclass(frozen=True)
class NumberTable:
    """A CSV file of numbers that grows by whole rows. An empty cell stands for NaN."""

    path: Path

    def append(self, rows: Sequence[Row]) -> None:
        with self.path.open("a", encoding="utf-8", newline="") as file:
            header = "" if file.tell() else ",".join(rows[0]) + "\n"
            file.write(header + "".join(",".join(map(_cell, row.values())) + "\n" for row in rows))

    def sync(self) -> int:
        """Make the rows so far survive a power cut, and give their size."""
        if self.path.exists():
            with self.path.open("ab") as file:
                os.fsync(file.fileno())
        return self.size()

    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def truncate(self, size: int) -> None:
        """To the whole rows within that size."""
        if self.size():
            os.truncate(self.path, self.path.read_bytes().rfind(b"\n", 0, size) + 1)

    def read(self) -> Columns:
        """The columns by name, or nothing before the first row. A row that is still being written is left out."""
        text = self.path.read_text(encoding="utf-8-sig") if self.path.exists() else ""
        text = text.replace(",,", ",nan,").replace(",,", ",nan,").replace(",\n", ",nan\n")
        lines = text.split("\n")[:-1]
        if len(lines) < 2:
            return {}
        try:
            return dict(zip(lines[0].split(","), np.loadtxt(lines[1:], delimiter=",", ndmin=2).T, strict=True))
        except ValueError as error:
            raise UserError(f"{self.path} is damaged: {error}") from None


def _cell(number: float) -> str:
    return "" if np.isnan(number) else f"{number:.12g}"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record_file = path / RECORD
        self.policy_file = path / "policy.safetensors"
        self.picture_file = path / "input.png"
        self.log_file = path / "log.txt"
        self.lock_file = path / ".lock"
        self.transfer_folder = path / "transfer"
        self.evaluations = NumberTable(path / "evaluations.csv")
        self.floor = NumberTable(path / "floor.csv")
        self.progress = NumberTable(path / "progress.csv")

    def contents(self) -> list[Path]:
        """What a run writes, apart from its record and its log."""
        fixed = [self.policy_file, self.picture_file, self.evaluations.path, self.floor.path, self.progress.path]
        return [*fixed, *self.checkpoint_files(), *self.path.glob(self.model_file("predicted_*").name)]

    def checkpoint_files(self) -> list[Path]:
        return [*self.path.glob(CHECKPOINTS), *self.path.glob(CHECKPOINT_PARTS)]

    def final(self, column: str) -> float | None:
        """The mean of a column in the last evaluation."""
        table = self.evaluations.read()
        return float(table[column][table["step"] == table["step"][-1]].mean()) if table else None

    def model_file(self, feature: str) -> Path:
        return self.path / f"{feature}.safetensors"

    def has_begun(self) -> bool:
        """Also if the folder cannot be read, so that reading its record names the cause."""
        try:
            self.record_file.stat()
        except OSError as error:
            return isinstance(error, PermissionError)
        return True

    def record(self) -> RunRecord:
        if not self.has_begun():
            raise UserError(f"{self.path} is not a run folder: it has no run.json.")
        return RunRecord.read(self.record_file)

    def log(self, message: str) -> None:
        with self.log_file.open("a", encoding="utf-8") as file:
            file.write(log_line(message) + "\n")


def log_line(message: str) -> str:
    return f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S} {message}"
