"""The command's end of a launcher: a process that imports the libraries once, and forks a worker for each job.

This module imports little, so that a launcher can be under way before the command has its own libraries.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path

from sensorium.training.channel import Job, Outcome, Progress, Surroundings

GRACE_SECONDS = 8
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # Makes its results repeat.
    "PYTHONUNBUFFERED": "1",
}
# Freed tensors stay with the allocator and need no page faults next time; huge pages spare the engines' address cache.
_TUNABLES = "glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=268435456:glibc.malloc.hugetlb=1"


def worker_environment() -> dict[str, str]:
    tunables = ":".join(filter(None, [_TUNABLES, os.environ.get("GLIBC_TUNABLES")]))
    search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    return os.environ | _ENVIRONMENT | {"GLIBC_TUNABLES": tunables, "PYTHONPATH": search_path}


class Launcher:
    def __init__(self) -> None:
        near, far = socket.socketpair()
        self.line, self.takes_more = Connection(near.detach()), True
        with far:
            self.process = self._start(far.fileno())

    def _start(self, far: int) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "sensorium.training.launcher", str(far)],
            stdin=subprocess.DEVNULL,
            stdout=2,
            env=worker_environment(),
            pass_fds=[far],
            start_new_session=True,  # Ctrl-C must reach the command alone, which then stops the worker in order.
        )

    def begin(self, job: Job, last: bool) -> None:
        """For its `last` job the launcher becomes the worker, which spares the memory of a process."""
        self.takes_more, surroundings = not last, Surroundings(job.log_file, Path.cwd(), worker_environment())
        with contextlib.suppress(OSError):  # If it has died already, reading the line says so.
            self.line.send((surroundings, last))
            self.line.send(job)

    def receive(self) -> Progress | Outcome:
        try:
            message: Progress | Outcome = self.line.recv()
        except EOFError, OSError:
            self.takes_more = False
            return Outcome("interrupted", f"its worker ended with status {self.process.wait()}")
        return message


def end(launchers: Sequence[Launcher], seconds: float = GRACE_SECONDS) -> None:
    """Workers that are still at their jobs save and stop."""
    for launcher in launchers:
        launcher.line.close()
    deadline = time.monotonic() + seconds
    for process in (launcher.process for launcher in launchers):
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


_started_early: list[Launcher] = []


def new_launcher() -> Launcher:
    return _started_early.pop() if _started_early else Launcher()


@contextlib.contextmanager
def head_start() -> Iterator[None]:
    """The first `new_launcher` inside has been importing meanwhile, on another core."""
    _started_early.append(Launcher())
    try:
        yield
    finally:
        end(_started_early, seconds=0)
        _started_early.clear()
