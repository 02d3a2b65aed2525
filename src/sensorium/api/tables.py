"""Values of states in a Gymnasium environment with discrete observations: worked out, or estimated from play."""

from collections.abc import Mapping
from contextlib import closing
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike
from pydantic import Field

from sensorium import mdp, seeds
from sensorium.agents.tabular.prediction import TemporalDifference
from sensorium.agents.tabular.table import Table
from sensorium.distributions import Behaviour, Categorical
from sensorium.envs.task import Task
from sensorium.errors import UserError
from sensorium.settings import Count, Settings, override, parse
from sensorium.training.config import Seed
from sensorium.training.player import Player
from sensorium.training.resolving import source_of
from sensorium.training.table_play import transitions


class _Planning(Settings):
    discount: float = Field(ge=0, le=0.9999)


class _Budget(Settings):
    steps: Annotated[Count, Field(ge=1)]
    seed: Seed


def exact_values(
    env: str, policy: ArrayLike | None = None, *, discount: float = 0.99, settings: Mapping[str, Any] | None = None
) -> mdp.Solution:
    """From the environment's published model: the `values` and `action_values` of a policy, or of the best one.

    `policy` holds an action for each state, or is [states, actions] of probabilities.
    """
    task, discount = _task(env, None, settings), parse(_Planning, {"discount": discount}).discount
    if task.model is None:
        raise UserError(f"{env} does not publish its model, as FrozenLake-v1 does.")
    model = task.model()
    if policy is None:
        return mdp.value_iteration(model, discount)
    values = mdp.evaluate_policy(model, _probabilities(policy, model.chances.shape[:2]), discount)
    return mdp.Solution(values, model.action_values(values, discount))


def td_values(
    env: str,
    policy: ArrayLike,
    input: str | None = None,
    *,
    steps: int | str = 100_000,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    **learning: float,
) -> mdp.Values:
    """Estimate a policy's value for each state from play, by TD(0), or by TD(λ) with `trace=λ`.

    `discount`, `learning_rate` and `final_learning_rate` can be given too. A state that is never met keeps 0.
    """
    task, budget = _task(env, input, settings), parse(_Budget, {"steps": steps, "seed": seed})
    learner = parse(TemporalDifference, learning)
    if reason := learner.unfit_for(task.layout) or (
        isinstance(task.actions, spaces.Box) and "its actions are continuous"
    ):
        raise UserError(f"{env} with the input {task.input} is not tabular: {reason}.")
    assert isinstance(task.actions, spaces.Discrete)
    table = Table(task.layout, Categorical(int(task.actions.n)))
    with np.errstate(divide="ignore"):
        table.actions[:] = np.log(_probabilities(policy, table.actions.shape))
    envs = [task.build(None) for _ in range(learner.games)]
    trails: list[list[Any]] = [[] for _ in envs]
    with closing(Player(task, envs, Behaviour(table.predict, table.distribution), budget.seed)) as player:
        player.start(lambda game, episode: seeds.training_episode(budget.seed, game, episode))
        for taken in range(0, budget.steps, len(envs)):
            for trail, step in zip(trails, transitions(player, table), strict=True):
                learner.learn(table, trail, step, taken / budget.steps)
    return table.critic.copy()


def _task(env: str, input: str | None, settings: Mapping[str, Any] | None) -> Task:
    return source_of(env, override({}, settings or {})).task(input)


def _probabilities(policy: ArrayLike, shape: tuple[int, ...]) -> mdp.Values:
    given = np.asarray(policy, np.float64)
    chances = (given[:, None] == np.arange(shape[1])).astype(np.float64) if given.ndim == 1 else given
    if chances.shape != shape or not ((chances >= 0).all() and np.allclose(chances.sum(axis=1), 1)):
        raise UserError(
            f"The policy must hold an action from 0 to {shape[1] - 1} for each of the {shape[0]} states, "
            f"or {shape[1]} probabilities that add up to 1."
        )
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))
