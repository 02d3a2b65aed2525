"""Forked processes that work in step with each other."""

import os
import time
from collections.abc import Sequence
from multiprocessing.synchronize import Semaphore

import numpy as np
from numpy.typing import NDArray

from sensorium.system.crew import FORK
from sensorium.system.sharing import shared_zeros

_MOST_NUMBERS = 8
_SPIN_SECONDS = 0.001


class Team:
    """Made before the fork. Every member must make the same calls in the same order."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._arrivals = [FORK.Semaphore(0) for _ in range(size)]
        self._numbers = shared_zeros((2, size, _MOST_NUMBERS), np.float64)
        self._page = 0

    def meet(self, member: int) -> None:
        """A barrier that wakes each member once. `multiprocessing.Barrier` takes several wake-ups in turn."""
        for other, arrivals in enumerate(self._arrivals):
            if other != member:
                arrivals.release()
        for _ in range(self.size - 1):
            _await(self._arrivals[member])

    def sum(self, member: int, numbers: Sequence[float]) -> NDArray[np.float64]:
        # Two pages in turn, so that a quick member cannot overwrite what a slow one has yet to read.
        self._page ^= 1
        page = self._numbers[self._page, :, : len(numbers)]
        page[member] = numbers
        self.meet(member)
        return np.asarray(page.sum(axis=0))


def _await(arrival: Semaphore) -> None:
    """A core that has gone to sleep is slow to wake, and most waits are short."""
    deadline = time.monotonic() + _SPIN_SECONDS
    while not arrival.acquire(block=time.monotonic() > deadline):
        os.sched_yield()


def shares(count: int, members: int) -> list[range]:
    return [range(count * member // members, count * (member + 1) // members) for member in range(members)]
