"""A table of states and actions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorium.distributions import Distribution, EpsilonGreedy, Prediction
from sensorium.errors import UserError
from sensorium.layout import Arrays, Layout
from sensorium.returns import Floats
from sensorium.system.sharing import shared_zeros


def count_states(layout: Layout) -> int:
    return math.prod(size for slot in layout.values() for size in slot.factors)


class Table:
    """Forked processes share it."""

    def __init__(self, layout: Layout, distribution: Distribution) -> None:
        self.distribution = distribution
        # A state's number has a digit for each one-hot piece, so one product finds it.
        self._digits, stride = {}, count_states(layout)
        for key, slot in layout.items():
            pieces = [np.arange(size, dtype=np.float64) * (stride := stride // size) for size in slot.factors]
            self._digits[key] = np.concatenate(pieces)
        self.values = shared_zeros((count_states(layout), distribution.outputs + 1), np.float64)
        self.count = self.values.size
        self.actions = self.values[:, :-1]
        """Action values, or an actor's preferences."""
        self.critic = self.values[:, -1]
        """An actor-critic's state values."""

    def states(self, observations: Arrays) -> NDArray[np.intp]:
        return np.asarray(sum(observations[key] @ digits for key, digits in self._digits.items()), np.intp)

    def prediction(self, states: Sequence[int] | NDArray[np.intp], memory: Floats) -> Prediction:
        rows = self.values.take(states, axis=0).astype(np.float32)
        is_policy = not isinstance(self.distribution, EpsilonGreedy)
        return Prediction(rows[:, :-1], rows[:, -1] if is_policy else rows[:, :-1].max(axis=1), memory)

    def predict(self, observations: Arrays, memory: Floats) -> Prediction:
        return self.prediction(self.states(observations), memory)

    def export(self) -> Arrays:
        return {"actions": self.actions.copy(), "critic": self.critic.copy()}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        if "actions" not in arrays or arrays["actions"].shape != self.actions.shape:
            raise UserError("The stored table does not fit this environment and input.")
        self.actions[:], self.critic[:] = arrays["actions"], arrays["critic"]
