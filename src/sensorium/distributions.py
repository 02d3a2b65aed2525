"""Distributions over actions: drawn from in NumPy while playing, and differentiated in PyTorch while learning."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sensorium.layout import Arrays

if TYPE_CHECKING:
    from torch import Tensor

Floats = NDArray[np.float32]


class Prediction(NamedTuple):
    parameters: Floats
    value: Floats
    memory: Floats


Predict = Callable[[Arrays, Floats], Prediction]


class Categorical:
    """Its parameters are logits."""

    free_parameters: tuple[float, ...] = ()
    """The first values of those parameters that do not depend on the observation."""

    def __init__(self, actions: int) -> None:
        self.outputs = actions

    def sample(self, logits: Floats, rngs: Sequence[np.random.Generator]) -> NDArray[Any]:
        totals = np.exp(logits - logits.max(axis=1, keepdims=True)).cumsum(axis=1)
        thresholds = np.array([rng.random() for rng in rngs]) * totals[:, -1]
        return np.asarray((totals[:, :-1] <= thresholds[:, None]).sum(axis=1))

    def mode(self, logits: Floats) -> NDArray[Any]:
        return np.asarray(logits.argmax(axis=1))

    def uniform(self, rngs: Sequence[np.random.Generator]) -> NDArray[Any]:
        return np.array([rng.integers(self.outputs) for rng in rngs])

    def for_env(self, actions: NDArray[Any]) -> NDArray[Any]:
        return actions

    def shown(self, logits: Floats) -> Floats:
        """For one observation: the probabilities."""
        weights = np.exp(logits - logits.max())
        return np.asarray(weights / weights.sum())

    def log_prob_and_entropy(self, logits: "Tensor", actions: "Tensor") -> tuple["Tensor", "Tensor"]:
        log_probs = logits.log_softmax(1)
        return log_probs.gather(1, actions[:, None]).squeeze(1), -(log_probs.exp() * log_probs).sum(1)


class Gaussian:
    """Its parameters are means and then log deviations, in units that make each bounded action run from -1 to 1."""

    def __init__(self, space: spaces.Box) -> None:
        self.outputs = int(space.low.size)
        self.free_parameters = (math.log(0.5),) * self.outputs  # Wider, and most draws would be clipped to a bound.
        self._space = space
        bounded = np.isfinite(space.low) & np.isfinite(space.high)
        low, high = np.where(bounded, space.low, -1), np.where(bounded, space.high, 1)
        self._middle, self._half = (high + low) / 2, (high - low) / 2

    def sample(self, parameters: Floats, rngs: Sequence[np.random.Generator]) -> NDArray[Any]:
        noise = np.array([rng.standard_normal(self.outputs, np.float32) for rng in rngs])
        return np.asarray(self.mode(parameters) + np.exp(parameters[:, self.outputs :]) * noise)

    def mode(self, parameters: Floats) -> NDArray[Any]:
        return parameters[:, : self.outputs]

    def uniform(self, rngs: Sequence[np.random.Generator]) -> NDArray[Any]:
        return np.array([rng.uniform(-1, 1, self.outputs) for rng in rngs], np.float32)

    def for_env(self, actions: NDArray[Any]) -> NDArray[Any]:
        space = self._space
        scaled = actions.reshape(-1, *space.shape) * self._half + self._middle
        return np.asarray(scaled.clip(space.low, space.high), space.dtype)

    def shown(self, parameters: Floats) -> Floats:
        """For one observation: the means."""
        return parameters[: self.outputs]

    def log_prob_and_entropy(self, parameters: "Tensor", actions: "Tensor") -> tuple["Tensor", "Tensor"]:
        mean, log_deviation = parameters.chunk(2, 1)
        entropy = (log_deviation + math.log(2 * math.pi * math.e) / 2).sum(1)
        return (self.outputs - ((actions - mean) / log_deviation.exp()).square().sum(1)) / 2 - entropy, entropy


Distribution = Categorical | Gaussian


def distribution_over(space: "spaces.Discrete[Any] | spaces.Box") -> Distribution:
    return Gaussian(space) if isinstance(space, spaces.Box) else Categorical(int(space.n))
