"""Arrays that arrive late."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from sensorium.layout import Arrays


class Delay:
    """For one episode. Until enough steps have passed, a late array shows the episode's first moment."""

    def __init__(self, steps: Mapping[str, int]) -> None:
        self._queues: dict[str, deque[NDArray[Any]]] = {key: deque(maxlen=n + 1) for key, n in steps.items() if n}

    def __call__(self, observation: Arrays) -> Arrays:
        for key, queue in self._queues.items():
            queue.append(observation[key])
            observation[key] = queue[0].copy()
        return observation
