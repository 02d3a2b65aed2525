"""What a run writes down as it goes."""

import math
import statistics
from collections import deque
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sensorium.storage.run import RunFolder
from sensorium.training.runtimes.base import Yield

if TYPE_CHECKING:
    from sensorium.training.tensorboard import Board


class Journal:
    def __init__(self, folder: RunFolder, budget: int, diagnostics: Sequence[str]) -> None:
        self._folder, self._names = folder, diagnostics
        # A hundred rows for a short run, and ten thousand at most for a long one.
        self._interval = max(1, min(budget // 100, 10_000), budget // 10_000)
        self._last_row = 0
        self._recent: deque[float] = deque(maxlen=100)
        self._diagnostics: list[list[float]] = []
        self._board: Board | None = None
        self.seconds = 0.0
        self.score: float | None = None
        """At the latest evaluation."""

    @property
    def training_score(self) -> float | None:
        return statistics.fmean(self._recent) if self._recent else None

    @property
    def next_row(self) -> int:
        return (self._last_row // self._interval + 1) * self._interval

    def copy_to_tensorboard(self, from_step: int) -> None:
        from sensorium.training.tensorboard import Board  # It is an optional extra.

        self._board = Board(self._folder.path / "tensorboard", from_step)

    def add(self, result: Yield, seconds: float) -> None:
        self._recent.extend(episode.results["score"] for episode in result.episodes)
        self._diagnostics += result.diagnostics
        self.seconds += seconds

    def write_row(self, steps: int, updates: int) -> None:
        if steps == self._last_row:
            return
        means = np.mean(self._diagnostics or [[math.nan] * len(self._names)], axis=0)
        score = math.nan if self.training_score is None else self.training_score
        row = {"step": steps, "train_seconds": round(self.seconds, 3), "updates": updates, "score": score}
        row |= {name: float(f"{mean:.4g}") for name, mean in zip(self._names, means, strict=True)}
        self._folder.progress.append([row])
        self._last_row, self._diagnostics = steps, []
        if self._board:
            self._board.add("training", steps, row)

    def write_evaluation(self, step: int, episodes: Sequence[Mapping[str, float]]) -> None:
        self._folder.evaluations.append([{"step": step, **episode} for episode in episodes])
        means = {column: statistics.fmean(episode[column] for episode in episodes) for column in episodes[0]}
        self.score = means["score"]
        if self._board:
            self._board.add("evaluation", step, means)

    def state(self) -> dict[str, Any]:
        return {
            "seconds": self.seconds,
            "score": self.score,
            "last_row": self._last_row,
            "recent": list(self._recent),
            "diagnostics": self._diagnostics,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.seconds, self.score, self._last_row = state["seconds"], state["score"], state["last_row"]
        self._recent.extend(state["recent"])
        self._diagnostics = state["diagnostics"]
