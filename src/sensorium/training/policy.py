"""A trained agent as a function."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from sensorium.envs.stack import Stack
from sensorium.envs.task import Env
from sensorium.errors import UserError
from sensorium.layout import Arrays, Slot
from sensorium.networks.weights import Weights
from sensorium.storage.run import RunFolder
from sensorium.training.trained import Trained


class Policy:
    """Call it with an observation of `make_env()` to get an action."""

    def __init__(self, trained: Trained, greedy: bool | None, seed: int) -> None:
        candidate = trained.candidate()
        with _one_thread():
            model = candidate.shape.model()
            model.load(trained.weights())
        self.network = model.network if isinstance(model, Weights) else None
        self.behaviour = candidate.behaviour(model)
        self._greedy = trained.config.evaluation.actions == "greedy" if greedy is None else greedy
        self._task, self._rng = trained.task, np.random.default_rng(seed)
        self._source, self._folder = trained.config.source, trained.folder.path.absolute()
        self.reset()

    def __getstate__(self) -> tuple[Any, ...]:
        """Another process reads the weights from the run's folder."""
        return self._folder, self._greedy, self._rng, self._memory, self._stack

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        folder, greedy, *progress = state
        Policy.__init__(self, Trained(RunFolder(folder)), greedy, seed=0)
        self._rng, self._memory, self._stack = progress

    def make_env(self, render_mode: str | None = None) -> Env:
        """The run's environment, with only the features that the agent needs in order to act."""
        self._source.run_imports()  # Other files may have registered its name since.
        return self._task.build(render_mode)

    def reset(self) -> None:
        """Forget the last episode. Only a network with a memory or several frames needs this."""
        self._memory = np.zeros((1, self.behaviour.memory_size), np.float32)
        self._stack = Stack(self.behaviour.frames)

    def __call__(self, observation: Arrays) -> Any:
        seen = self._stack({key: _checked(observation, key, slot) for key, slot in self._task.layout.items()})
        prediction = self.behaviour.predict({key: array[None] for key, array in seen.items()}, self._memory)
        self._memory, distribution = prediction.memory, self.behaviour.distribution
        parameters = prediction.parameters
        actions = distribution.mode(parameters) if self._greedy else distribution.sample(parameters, [self._rng])
        return distribution.for_env(actions)[0]


def _checked(observation: object, key: str, slot: Slot) -> NDArray[Any]:
    if not isinstance(observation, Mapping) or key not in observation:
        raise UserError(f"The policy takes a dict with the key {key!r}, as the environment of make_env() gives it.")
    array = np.asarray(observation[key])
    if array.shape != slot.shape:
        raise UserError(f"{key!r} has the shape {array.shape}, and the policy takes one observation of {slot.shape}.")
    seen = array.astype(slot.dtype)
    if slot.dtype.kind != "f" and not np.array_equal(seen, array):
        raise UserError(f"{key!r} has values that are not {slot.dtype}. The policy does its own scaling.")
    return seen


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """Once PyTorch has started its threads, it hangs in a forked process."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
