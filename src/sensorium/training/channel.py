"""What passes between a command and the worker process that does a job for it."""

import contextlib
import os
import signal
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, Protocol


@dataclass(frozen=True)
class Progress:
    steps: int
    training_score: float | None = None
    """The mean of the last 100 training episodes."""
    score: float | None = None
    """At the latest evaluation."""
    activity: str = "training"


@dataclass(frozen=True)
class Outcome:
    status: Literal["done", "failed", "interrupted", "busy"]
    result: Any = None
    """What the job returned, or why it failed."""


@dataclass(frozen=True)
class Surroundings:
    """As the command has them when it hands over a job. The user's imports may have changed them since its start."""

    log_file: Path | None
    folder: Path
    variables: dict[str, str]

    def take(self) -> None:
        os.chdir(self.folder)
        os.environ.clear()
        os.environ.update(self.variables)
        if self.log_file:
            with self.log_file.open("ab") as log:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)


class StopRequestedError(Exception):
    pass


class BusyError(Exception):
    """Another command is doing this job."""


class Channel:
    """The worker's end."""

    def __init__(self, line: Connection) -> None:
        self._line, self._signalled = line, False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._note_signal)

    def send(self, message: Progress | Outcome) -> None:
        with contextlib.suppress(OSError):  # If the command is gone, `check` says so.
            self._line.send(message)

    def check(self) -> None:
        """Raise if the command has closed its end, by its own wish or by dying."""
        if self._signalled or self._line.poll():
            raise StopRequestedError

    def _note_signal(self, *_: object) -> None:
        self._signalled = True


class Job(Protocol):
    """Sent to a worker. One that was interrupted must be able to go on when it is run again."""

    @property
    def label(self) -> str: ...

    @property
    def steps(self) -> int:
        """How much work it is."""

    @property
    def log_file(self) -> Path | None: ...

    def is_busy(self) -> bool: ...

    def run(self, channel: Channel) -> Any:
        """In the worker."""

    def note_failure(self, cause: str) -> None: ...
