"""Several steps' observations as one."""

import numpy as np

from sensorium.layout import Arrays


class Stack:
    """For one episode. The oldest frame comes first, and the episode's first stands in until there are enough."""

    def __init__(self, frames: int) -> None:
        self._frames = frames
        self._latest: list[Arrays] = []

    def __call__(self, observation: Arrays) -> Arrays:
        if self._frames == 1:
            return observation
        self._latest = [*self._latest[1:], observation] if self._latest else [observation] * self._frames
        return {key: np.concatenate([frame[key] for frame in self._latest]) for key in observation}
