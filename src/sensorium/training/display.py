"""Progress on standard error: live bars on a terminal, and plain lines anywhere else."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, TaskID, TaskProgressColumn, TextColumn
from rich.progress import Progress as Bars
from rich.table import Column

from sensorium.training.channel import Job, Outcome, Progress
from sensorium.training.supervisor import run_jobs

_SECONDS_BETWEEN_LINES = 15


class Display:
    def __init__(self, jobs: Sequence[Job], quiet: bool) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)
        self._count, self._ended = len(jobs), 0
        self._left, self._advanced = sum(job.steps for job in jobs), 0
        self._steps: dict[int, int] = {}
        self._rows: dict[int, TaskID] = {}
        self._spoke: dict[int, float] = {}
        self._began: float | None = None
        self.bars = Bars(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=14),
            TaskProgressColumn(),
            TextColumn("{task.fields[state]}", markup=False, table_column=Column(no_wrap=False)),
            console=self._console,
            disable=not self._console.is_terminal,
            transient=True,
            refresh_per_second=2,
        )
        self._total = self._left
        self._overall = self.bars.add_task("all", total=self._total, state="starting", visible=len(jobs) > 1)

    def progressed(self, job: Job, progress: Progress) -> None:
        key, now = id(job), time.monotonic()
        # A job's first report says where it resumes, which is no measure of speed.
        advance = progress.steps - self._steps.get(key, progress.steps)
        if self._began is not None:
            self._advanced += advance
        elif advance > 0:
            self._began = now  # Starting and the first evaluation can take a minute, and would count as slow steps.
        self._left -= progress.steps - self._steps.get(key, 0)
        self._steps[key] = progress.steps
        scores = {"score": progress.score, "in training": progress.training_score}
        state = ", ".join([progress.activity, *(f"{name} {x:.4g}" for name, x in scores.items() if x is not None)])
        if key not in self._rows:
            self._rows[key] = self.bars.add_task(job.label, total=job.steps, state="")
        self.bars.update(
            self._rows[key], completed=progress.steps, state=f"{state}{self._time_left() * (self._count == 1)}"
        )
        self._update_overall()
        if (
            not self._console.is_terminal
            and now - self._spoke.get(key, -_SECONDS_BETWEEN_LINES) >= _SECONDS_BETWEEN_LINES
        ):
            self._spoke[key] = now
            count = f"{progress.steps:,} of {job.steps:,} steps, " if job.steps > 1 else ""
            self._say(f"{job.label}: {count}{state}{self._time_left()}")

    def ended(self, job: Job, outcome: Outcome) -> None:
        self._ended += 1
        self._left -= job.steps - self._steps.pop(id(job), 0)
        if id(job) in self._rows:
            self.bars.remove_task(self._rows.pop(id(job)))
        self._update_overall()
        score = f", score {outcome.result:.4g}" if isinstance(outcome.result, float) else ""
        ending = f"failed. {outcome.result}" if outcome.status == "failed" else f"done{score}"
        self._say(f"[{self._ended}/{self._count}] {job.label}: {ending}")

    def _update_overall(self) -> None:
        state = f"{self._ended} of {self._count} finished{self._time_left()}"
        self.bars.update(self._overall, completed=self._total - self._left, state=state)

    def _time_left(self) -> str:
        if self._began is None or self._advanced <= 0:
            return ""
        return f", {timedelta(seconds=round(self._left * (time.monotonic() - self._began) / self._advanced))} left"

    def _say(self, line: str) -> None:
        with contextlib.suppress(OSError):  # A job's log may be over its quota while the results have room.
            self._console.print(line, soft_wrap=True)


@contextlib.contextmanager
def showing(jobs: Sequence[Job], quiet: bool) -> Iterator[Display]:
    display = Display(jobs, quiet)
    with contextlib.nullcontext() if display.bars.disable else display.bars:
        yield display


def run_with_display(jobs: Sequence[Job], at_once: int, quiet: bool) -> list[Outcome]:
    with showing(jobs, quiet) as display:
        return run_jobs(jobs, at_once, display)
