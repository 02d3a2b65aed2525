"""The learners that work out the best policy from the environment's model, and then only play it."""

from collections.abc import Callable
from typing import Any

from gymnasium import spaces
from pydantic import Field

from sensorium import mdp
from sensorium.agents.tabular.base import Tabular, Transition, best_value
from sensorium.agents.tabular.table import Table
from sensorium.distributions import Actions, EpsilonGreedy


class Planner(Tabular):
    needs_model = True

    discount: float = Field(default=0.99, ge=0, le=0.9999)

    def solve(self, model: mdp.Model) -> mdp.Solution:
        raise NotImplementedError

    def distribution(self, actions: Actions, progress: float | None = None) -> EpsilonGreedy:
        assert isinstance(actions, spaces.Discrete)
        return EpsilonGreedy(int(actions.n), 0)

    def prepare(self, table: Table, model: Callable[[], mdp.Model] | None) -> None:
        assert model is not None
        table.actions[:] = self.solve(model()).action_values

    def learn(self, table: Table, pending: list[Any], step: Transition, progress: float) -> float:
        return step.reward + self.discount * best_value(table, step.later) - best_value(table, step.state)


class ValueIteration(Planner):
    """Value iteration, for an environment that publishes its model."""

    def solve(self, model: mdp.Model) -> mdp.Solution:
        return mdp.value_iteration(model, self.discount)


class PolicyIteration(Planner):
    """Policy iteration, for an environment that publishes its model."""

    def solve(self, model: mdp.Model) -> mdp.Solution:
        return mdp.policy_iteration(model, self.discount)
