"""Running jobs in worker processes, and starting them again when they are cut off."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Protocol

from sensorium.errors import describe
from sensorium.storage.run import log_line
from sensorium.system.patience import stall_seconds
from sensorium.training.channel import Job, Outcome, Progress

MOST_FRUITLESS_STARTS = 10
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


class Listener(Protocol):
    def progressed(self, job: Job, progress: Progress) -> None: ...

    def ended(self, job: Job, outcome: Outcome) -> None: ...


@dataclass
class Attempts:
    """How a job has fared so far."""

    job: Job
    furthest: int = 0
    fruitless: int = 0
    outcome: Outcome | None = None

    def progressed(self, progress: Progress, listener: Listener) -> None:
        if progress.steps > self.furthest:
            self.furthest, self.fruitless = progress.steps, 0
        listener.progressed(self.job, progress)

    def settle(self, outcome: Outcome, listener: Listener) -> bool:
        """Say whether the job is over."""
        job = self.job
        if outcome.status == "interrupted":
            self.fruitless += 1
            if self.fruitless >= MOST_FRUITLESS_STARTS:
                outcome = Outcome(
                    "failed", f"It was cut off {self.fruitless} times without progress: {outcome.result}."
                )
        with contextlib.suppress(OSError):  # The cause may be a full disk.
            if outcome.status == "failed":
                job.note_failure(outcome.result)
            elif outcome.status == "interrupted" and job.log_file:
                with job.log_file.open("a", encoding="utf-8") as log:
                    print(log_line(f"Starting again, because {outcome.result}."), file=log)
        if outcome.status in ("done", "failed"):
            self.outcome = outcome
            listener.ended(job, outcome)
        return self.outcome is not None


class Worker:
    def __init__(self, job: Job) -> None:
        near, far = socket.socketpair()
        with far, job.log_file.open("ab") if job.log_file else contextlib.nullcontext(2) as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sensorium.training.worker", str(far.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=worker_environment(),
                pass_fds=[far.fileno()],
                start_new_session=True,  # Ctrl-C must reach the command alone, which then stops the worker in order.
            )
        self.line = Connection(near.detach())
        with contextlib.suppress(OSError):  # If it has died already, reading the line says so.
            self.line.send(job)

    def receive(self) -> Progress | Outcome:
        try:
            message: Progress | Outcome = self.line.recv()
        except EOFError, OSError:
            return Outcome("interrupted", f"its worker ended with status {self.process.wait()}")
        return message

    def end(self, deadline: float) -> None:
        self.line.close()
        try:
            self.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def run_jobs(jobs: Sequence[Job], at_once: int, listener: Listener) -> list[Outcome]:
    """In their order. If this is interrupted, the workers save and stop before the exception goes on."""
    stall_seconds()  # A mistake in that variable is the user's, and must not fail every run.
    everything = [Attempts(job) for job in jobs]
    waiting, workers = deque(everything), dict[Connection, tuple[Worker, Attempts]]()
    try:
        while waiting or workers:
            while len(workers) < at_once and (attempts := next((a for a in waiting if not a.job.is_busy()), None)):
                waiting.remove(attempts)
                try:
                    worker = Worker(attempts.job)
                    workers[worker.line] = worker, attempts
                except OSError as error:
                    attempts.settle(Outcome("failed", describe(error)), listener)
            if not workers and waiting:
                listener.progressed(waiting[0].job, Progress(0, activity="waiting for another command that has it"))
            for line in wait(list(workers), timeout=1):
                assert isinstance(line, Connection)
                worker, attempts = workers[line]
                if isinstance(message := worker.receive(), Progress):
                    attempts.progressed(message, listener)
                    continue
                del workers[line]
                worker.end(time.monotonic() + GRACE_SECONDS)
                if not attempts.settle(message, listener):
                    waiting.appendleft(attempts)
    finally:
        for line in workers:
            line.close()
        deadline = time.monotonic() + GRACE_SECONDS
        for worker, _ in workers.values():
            worker.end(deadline)
    return [attempts.outcome for attempts in everything if attempts.outcome]
