"""GA3C's balancer, which climbs towards the counts of actors, predictors and trainers that train fastest."""

from collections.abc import Sequence

import numpy as np

TRIAL_SECONDS = 2


class Balancer:
    """It times the counts that it has and a random neighbour of them in turn, and keeps the faster."""

    def __init__(self, counts: Sequence[int], most: Sequence[int], rng: np.random.Generator) -> None:
        self.counts = self.settled = list(counts)
        self._most, self._rng = most, rng
        self._settled_rate: float | None = None
        self._steps = self._seconds = 0.0

    def note(self, steps: int, seconds: float) -> None:
        """What the present `counts` achieved. They may change."""
        self._steps, self._seconds = self._steps + steps, self._seconds + seconds
        if self._seconds < TRIAL_SECONDS:
            return
        rate, self._steps, self._seconds = self._steps / self._seconds, 0, 0
        if self._settled_rate is None:
            self._settled_rate = rate
            self.counts = np.clip(self.settled + self._rng.integers(-1, 2, len(self._most)), 1, self._most).tolist()
        else:
            self.counts = self.settled = self.counts if rate > self._settled_rate else self.settled
            self._settled_rate = None
