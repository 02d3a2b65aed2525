"""Environments that publish their model, as Gymnasium's FrozenLake, CliffWalking and Taxi do."""

import functools
import math
import sys
from collections import Counter, defaultdict
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sensorium.errors import UserError
from sensorium.mdp import Model

_TRIAL_STEPS, _STEPS_FROM_A_START = 3000, 5
_MOST_DEVIATIONS, _MOST_SURPRISE = 6, 25


def has_model(env: gymnasium.Env[Any, Any]) -> bool:
    inner = env.unwrapped
    both = inner.observation_space, inner.action_space
    plain = all(isinstance(space, spaces.Discrete) and space.start == 0 for space in both)
    return plain and hasattr(inner, "P") and both == (env.observation_space, env.action_space)


def read_model(env: gymnasium.Env[Any, Any]) -> Model:
    inner: Any = env.unwrapped
    return Model.of(inner.P, int(inner.observation_space.n), int(inner.action_space.n))


def checked_model(env: gymnasium.Env[Any, Any], name: str) -> Model:
    """Held against random play, since a wrapper can change the rewards or the moves and leave `P` as it was."""
    try:
        model = read_model(env)
    except LookupError, TypeError, ValueError:
        raise UserError(
            f"The model of {name} is not of the form P[state][action] = [(chance, next state, reward, terminated), "
            "...], with chances that add up to 1."
        ) from None
    if can_start_anywhere(env):
        env = started_anywhere(env, _STEPS_FROM_A_START)
    if fault := _departure(env, model):
        raise UserError(f"{name} does not follow its model P, perhaps because of a wrapper: {fault}.")
    return model


def _departure(env: gymnasium.Env[Any, Any], model: Model) -> str | None:
    (state, _), paid, errors = env.reset(seed=0), set(), []
    ends = defaultdict[tuple[int, int], Counter[int | None]](Counter)
    for action in np.random.default_rng(0).integers(model.chances.shape[1], size=_TRIAL_STEPS).tolist():
        later, reward, terminated, truncated, _ = env.step(action)
        if (due := model.mean_reward(state, action, later, bool(terminated))) is None:
            return f"in state {state}, action {action} led to state {later}"
        paid.add((state, action, later, float(reward)))
        errors.append(float(reward) - due)
        ends[state, action][None if terminated else later] += 1
        state = env.reset()[0] if terminated or truncated else later
    for (state, action), counts in ends.items():
        for later, count in counts.items():
            chance = model.chances_of(state, action, later or 0, later is None).sum()
            if _surprise(count, counts.total(), chance) > _MOST_SURPRISE:
                end = "an end" if later is None else f"state {later}"
                share = count / counts.total()
                return f"in state {state}, action {action} led to {end} in {share:.0%} of its tries, not {chance:.0%}"
    if len(paid) > len({step[:3] for step in paid}):
        # Rewards that vary by chance need only be right on average.
        differs = abs(sum(errors)) > _MOST_DEVIATIONS * math.hypot(*errors)
        return f"its rewards are off by {sum(errors) / len(errors):.3g} on average" if differs else None
    for state, action, _, reward in sorted(paid):
        if not np.isclose(model.rewards[state, action], reward).any():
            return f"in state {state}, action {action} gave a reward of {reward:g}"
    return None


def _surprise(count: int, trials: int, chance: float) -> float:
    """A count so far from what is due has a chance of at most e to the minus this, by Chernoff's bound."""
    cases = (count, chance), (trials - count, max(1 - chance, sys.float_info.epsilon))
    return sum(seen * math.log(seen / trials / due) for seen, due in cases if seen)


def can_start_anywhere(env: gymnasium.Env[Any, Any]) -> bool:
    """That takes setting its state, and only Gymnasium's own are known to keep all of it in `s`."""
    return has_model(env) and type(env.unwrapped).__module__.startswith("gymnasium.envs.toy_text")


def is_certain(env: gymnasium.Env[Any, Any]) -> bool:
    inner: Any = env.unwrapped
    return all(len(outcomes) == 1 for by_action in inner.P.values() for outcomes in by_action.values())


def started_anywhere(env: gymnasium.Env[Any, Any], steps: int) -> gymnasium.Env[Any, Any]:
    """Each episode begins in any state that play could reach, and lasts at most so many steps."""
    innermost: Any = (limited := gymnasium.wrappers.TimeLimit(env, steps))
    while isinstance(innermost.env, gymnasium.Wrapper):
        innermost = innermost.env
    innermost.env = _StartAnywhere(innermost.env)  # Below the user's wrappers, which may hide the state.
    return limited


class _StartAnywhere(gymnasium.Wrapper[Any, Any, Any, Any]):
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        inner: Any = self.unwrapped
        inner.s = self._states[self.np_random.integers(len(self._states))]
        return inner.s, info

    @functools.cached_property
    def _states(self) -> list[int]:
        inner: Any = self.unwrapped
        return read_model(self).reachable(np.flatnonzero(inner.initial_state_distrib).tolist())
