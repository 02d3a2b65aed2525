"""Distributions over actions: drawn from in NumPy while playing, and differentiated in PyTorch while learning."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sensorium.layout import NO_BOUND, Arrays
from sensorium.returns import Floats

if TYPE_CHECKING:
    from torch import Tensor

type Actions = spaces.Discrete[Any] | spaces.Box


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
        self.actions = self.outputs = actions

    def odds(self, logits: Floats) -> Floats:
        """In proportion to the probabilities."""
        return np.asarray(np.exp(logits - logits.max(axis=1, keepdims=True)))

    def sample(self, logits: Floats, rngs: Sequence[np.random.Generator]) -> NDArray[Any]:
        totals = self.odds(logits).cumsum(axis=1)
        thresholds = np.array([rng.random() for rng in rngs]) * totals[:, -1]
        return np.asarray((totals[:, :-1] <= thresholds[:, None]).sum(axis=1))

    def mode(self, logits: Floats) -> NDArray[Any]:
        return np.asarray(logits.argmax(axis=1))

    def uniform(self, rngs: Sequence[np.random.Generator]) -> NDArray[Any]:
        return np.array([rng.integers(self.actions) for rng in rngs])

    def for_env(self, actions: NDArray[Any]) -> list[int]:
        return list(actions.tolist())

    def shown(self, logits: Floats) -> Floats:
        """For one observation: the probabilities."""
        odds = self.odds(logits[None])[0]
        return np.asarray(odds / odds.sum())

    def log_prob_and_entropy(self, logits: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        log_probs = logits.log_softmax(1)
        return log_probs.gather(1, actions[:, None]).squeeze(1), -(log_probs.exp() * log_probs).sum(1)


class Blurred(Categorical):
    """With a share of random actions."""

    def __init__(self, actions: int, exploration: float) -> None:
        super().__init__(actions)
        self._exploration = exploration

    def odds(self, logits: Floats) -> Floats:
        return _blur(super().odds(logits), self._exploration)


class EpsilonGreedy(Categorical):
    """Its parameters are action values, of one head after another. It goes by their mean, and breaks ties by lot."""

    def __init__(self, actions: int, exploration: float, heads: int = 1) -> None:
        super().__init__(actions)
        self.exploration, self.heads, self.outputs = exploration, heads, heads * actions

    def odds(self, values: Floats) -> Floats:
        values = self._of_all_heads(values)
        return _blur(values == values.max(axis=1, keepdims=True), self.exploration)

    def mode(self, values: Floats) -> NDArray[Any]:
        return super().mode(self._of_all_heads(values))

    def of_heads(self, values: Floats, heads: Sequence[int]) -> Floats:
        """Parameters that hold one head for each row."""
        return values.reshape(len(values), self.heads, -1)[range(len(values)), heads]

    def _of_all_heads(self, values: Floats) -> Floats:
        return values if values.shape[1] == self.actions else values.reshape(len(values), -1, self.actions).sum(1)


def _blur(odds: NDArray[Any], share: float) -> Floats:
    return np.asarray(odds * (1 - share) + odds.sum(axis=1, keepdims=True) * (share / odds.shape[1]))


class Gaussian:
    """Its parameters are means and then log deviations, in units that make each bounded action run from -1 to 1."""

    def __init__(self, space: spaces.Box) -> None:
        self.outputs = int(space.low.size)
        self.free_parameters = (math.log(0.5),) * self.outputs  # Wider, and most draws would be clipped to a bound.
        self._space = space
        bounded = (space.low > np.float32(-NO_BOUND)) & (space.high < np.float32(NO_BOUND))
        low, high = np.where(bounded, space.low, -1), np.where(bounded, space.high, 1)
        self._middle, self._half = (high + low) / 2, (high - low) / 2
        self.start = np.where(bounded, 0, np.clip(0, space.low, space.high)).astype(np.float32).ravel()
        """The first means. Around 0, every draw for an action such as 3 or more would be clipped."""

    def sample(self, parameters: Floats, rngs: Sequence[np.random.Generator]) -> NDArray[Any]:
        noise = np.array([rng.standard_normal(self.outputs, np.float32) for rng in rngs])
        deviation = np.exp(parameters[:, self.outputs :])
        actions: NDArray[Any] = self.mode(parameters) + deviation * noise
        return actions

    def mode(self, parameters: Floats) -> NDArray[Any]:
        return parameters[:, : self.outputs]

    def uniform(self, rngs: Sequence[np.random.Generator]) -> NDArray[Any]:
        return np.array([rng.uniform(-1, 1, self.outputs) + self.start for rng in rngs], np.float32)

    def for_env(self, actions: NDArray[Any]) -> NDArray[Any]:
        space = self._space
        scaled = actions.reshape(-1, *space.shape) * self._half + self._middle
        return np.asarray(scaled.clip(space.low, space.high), space.dtype)

    def shown(self, parameters: Floats) -> Floats:
        """For one observation: the means."""
        return parameters[: self.outputs]

    def log_prob_and_entropy(self, parameters: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_deviation = parameters.chunk(2, 1)
        entropy = (log_deviation + math.log(2 * math.pi * math.e) / 2).sum(1)
        return (self.outputs - ((actions - mean) / log_deviation.exp()).square().sum(1)) / 2 - entropy, entropy


Distribution = Categorical | Gaussian


class Behaviour(NamedTuple):
    """All that it takes to act."""

    predict: Predict
    distribution: Distribution
    memory_size: int = 0
    frames: int = 1
    decide: Predict | None = None
    """If it is given, training acts by it, and asks `predict` only for values, of many steps at once."""


def distribution_over(space: Actions) -> Distribution:
    return Gaussian(space) if isinstance(space, spaces.Box) else Categorical(int(space.n))
