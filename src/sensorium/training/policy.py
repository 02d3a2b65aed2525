"""A trained agent as a function."""

from typing import Any

import numpy as np

from sensorium.distributions import Prediction, distribution_over
from sensorium.envs.task import Env
from sensorium.layout import Arrays
from sensorium.training.trained import Trained


class Policy:
    """Call it with an observation of `make_env()` to get an action."""

    def __init__(self, trained: Trained, greedy: bool, seed: int) -> None:
        candidate = trained.candidate()
        weights = candidate.build()
        weights.load(trained.weights())
        self.network = weights.network
        self.predict = candidate.predictor(weights)
        self._task, self._greedy, self._rng = trained.task, greedy, np.random.default_rng(seed)
        self._distribution = distribution_over(trained.task.actions)
        self.reset()

    def make_env(self, render_mode: str | None = None) -> Env:
        """The run's environment, with only the features that the agent needs in order to act."""
        return self._task.build(render_mode)

    def reset(self) -> None:
        """Forget the last episode. Only a network with a memory needs this."""
        self._memory = np.zeros((1, self.network.memory.size), np.float32)

    def __call__(self, observation: Arrays) -> Any:
        batch = {key: np.array(observation[key], slot.dtype)[None] for key, slot in self._task.layout.items()}
        prediction: Prediction = self.predict(batch, self._memory)
        self._memory, distribution = prediction.memory, self._distribution
        parameters = prediction.parameters
        actions = distribution.mode(parameters) if self._greedy else distribution.sample(parameters, [self._rng])
        return distribution.for_env(actions)[0]
