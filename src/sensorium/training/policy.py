"""A trained agent as a function."""

from typing import Any

import numpy as np

from sensorium.distributions import Prediction
from sensorium.envs.stack import Stack
from sensorium.envs.task import Env
from sensorium.layout import Arrays
from sensorium.networks.weights import Weights
from sensorium.training.trained import Trained


class Policy:
    """Call it with an observation of `make_env()` to get an action."""

    def __init__(self, trained: Trained, greedy: bool, seed: int) -> None:
        candidate = trained.candidate()
        model = candidate.shape.model()
        model.load(trained.weights())
        self.network = model.network if isinstance(model, Weights) else None
        self.behaviour = candidate.behaviour(model)
        self.predict = self.behaviour.predict
        self._task, self._greedy, self._rng = trained.task, greedy, np.random.default_rng(seed)
        self._source = trained.config.source
        self.reset()

    def make_env(self, render_mode: str | None = None) -> Env:
        """The run's environment, with only the features that the agent needs in order to act."""
        self._source.run_imports()  # Other files may have registered its name since.
        return self._task.build(render_mode)

    def reset(self) -> None:
        """Forget the last episode. Only a network with a memory or several frames needs this."""
        self._memory = np.zeros((1, self.behaviour.memory_size), np.float32)
        self._stack = Stack(self.behaviour.frames)

    def __call__(self, observation: Arrays) -> Any:
        seen = self._stack({key: np.array(observation[key], slot.dtype) for key, slot in self._task.layout.items()})
        prediction: Prediction = self.predict({key: array[None] for key, array in seen.items()}, self._memory)
        self._memory, distribution = prediction.memory, self.behaviour.distribution
        parameters = prediction.parameters
        actions = distribution.mode(parameters) if self._greedy else distribution.sample(parameters, [self._rng])
        return distribution.for_env(actions)[0]
