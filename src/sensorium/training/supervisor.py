"""Running jobs in worker processes, and starting them again when they are cut off."""

import contextlib
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Protocol

from sensorium.errors import describe
from sensorium.storage.run import log_line
from sensorium.system.patience import stall_seconds
from sensorium.training.channel import Job, Outcome, Progress
from sensorium.training.launching import Launcher, end, new_launcher

MOST_FRUITLESS_STARTS = 10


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


def run_jobs(jobs: Sequence[Job], at_once: int, listener: Listener) -> list[Outcome]:
    """In their order. If this is interrupted, the workers save and stop before the exception goes on."""
    stall_seconds()  # A mistake in that variable is the user's, and must not fail every run.
    everything = [Attempts(job) for job in jobs]
    waiting, working, idle = deque(everything), dict[Connection, tuple[Launcher, Attempts]](), list[Launcher]()
    try:
        while waiting or working:
            while len(working) < at_once and (attempts := next((a for a in waiting if not a.job.is_busy()), None)):
                waiting.remove(attempts)
                try:
                    idle = idle or [new_launcher()]
                    idle[-1].begin(attempts.job, last=len(waiting) + len(working) < at_once)
                    launcher = idle.pop()
                    working[launcher.line] = launcher, attempts
                except OSError as error:
                    attempts.settle(Outcome("failed", describe(error)), listener)
            if not working and waiting:
                listener.progressed(waiting[0].job, Progress(0, activity="waiting for another command that has it"))
            for line in wait(list(working), timeout=1):
                assert isinstance(line, Connection)
                launcher, attempts = working[line]
                if isinstance(message := launcher.receive(), Progress):
                    attempts.progressed(message, listener)
                    continue
                del working[line]
                if launcher.takes_more:
                    idle.append(launcher)
                else:
                    end([launcher])
                if not attempts.settle(message, listener):
                    waiting.appendleft(attempts)
    finally:
        end([*idle, *(launcher for launcher, _ in working.values())])
    return [attempts.outcome for attempts in everything if attempts.outcome]
