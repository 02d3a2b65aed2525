"""Environments that publish their model, as Gymnasium's FrozenLake, CliffWalking and Taxi do."""

import functools
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sensorium.mdp import Model


def has_model(env: gymnasium.Env[Any, Any]) -> bool:
    inner = env.unwrapped
    both = inner.observation_space, inner.action_space
    plain = all(isinstance(space, spaces.Discrete) and space.start == 0 for space in both)
    return plain and hasattr(inner, "P") and both == (env.observation_space, env.action_space)


def read_model(env: gymnasium.Env[Any, Any]) -> Model:
    inner: Any = env.unwrapped
    return Model.of(inner.P, int(inner.observation_space.n), int(inner.action_space.n))


def can_start_anywhere(env: gymnasium.Env[Any, Any]) -> bool:
    """That takes setting its state, and only Gymnasium's own are known to keep all of it in `s`."""
    return has_model(env) and type(env.unwrapped).__module__.startswith("gymnasium.envs.toy_text")


def is_certain(env: gymnasium.Env[Any, Any]) -> bool:
    inner: Any = env.unwrapped
    return all(len(outcomes) == 1 for by_action in inner.P.values() for outcomes in by_action.values())


class StartAnywhere(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Each episode begins in any state that play could reach."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        inner: Any = self.unwrapped
        inner.s = self._states[self.np_random.integers(len(self._states))]
        return inner.s, info

    @functools.cached_property
    def _states(self) -> list[int]:
        inner: Any = self.unwrapped
        return read_model(self).reachable(np.flatnonzero(inner.initial_state_distrib).tolist())
