"""Play as it happened."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from sensorium.layout import Arrays
from sensorium.returns import Flags, Floats


@dataclass
class Stretch:
    """Arrays of [games, steps, ...]."""

    games: range
    """Their numbers in the run."""
    observations: Arrays
    actions: NDArray[Any]
    rewards: Floats
    first: Flags
    terminated: Flags
    ended: Flags
    cut_short: dict[tuple[int, int], Arrays]
    """By row and step: the last observation of each episode that ended without terminating."""
