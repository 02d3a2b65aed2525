"""Tabular actor-critic."""

import math
from typing import Any

from gymnasium import spaces

from sensorium.agents.base import Rate, between
from sensorium.agents.tabular.base import Transition
from sensorium.agents.tabular.prediction import TemporalDifference
from sensorium.agents.tabular.table import Table
from sensorium.distributions import Actions, Blurred
from sensorium.settings import Share

_LEAST_PREFERENCE = -15
"""Below the favourite's. An action that was bad while the policy was must be able to come back."""


class TabularActorCritic(TemporalDifference):
    """A softmax policy and a TD critic, each in a table."""

    learning_rate: Share = 0.5
    actor_rate: Rate = 3
    """As a multiple of the critic's."""
    exploration: Share = 0.3
    final_exploration: Share = 0.2
    """The share of random actions in training. Without any, it settles for the first safe path that it finds."""

    def distribution(self, actions: Actions, progress: float | None = None) -> Blurred:
        assert isinstance(actions, spaces.Discrete)
        return Blurred(int(actions.n), 0 if progress is None else self._exploration(progress))

    def learn(self, table: Table, pending: list[Any], step: Transition, progress: float) -> float:
        preferences, random = table.actions[step.state].tolist(), self._exploration(progress)
        chance = math.exp(preferences[step.action]) / sum(map(math.exp, preferences))
        # The critic values the policy without its random actions.
        weight = chance / ((1 - random) * chance + random / len(preferences))
        error = self.criticise(table, pending, step, progress, weight)
        preferences[step.action] += self.actor_rate * self.rate(progress) * error
        top = max(preferences)
        table.actions[step.state] = [max(preference - top, _LEAST_PREFERENCE) for preference in preferences]
        return error

    def _exploration(self, progress: float) -> float:
        return between(self.exploration, self.final_exploration, progress)
