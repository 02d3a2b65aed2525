"""TD(λ): the value of a policy, from play."""

from typing import Any

from sensorium.agents.tabular.base import Sampling, Transition, spread
from sensorium.agents.tabular.table import Table
from sensorium.distributions import Actions, Distribution, distribution_over
from sensorium.settings import Share


class TemporalDifference(Sampling):
    trace: Share = 0
    learning_rate: Share = 0.3
    final_learning_rate: Share = 0.002

    def distribution(self, actions: Actions, progress: float | None = None) -> Distribution:
        return distribution_over(actions)

    def learn(self, table: Table, pending: list[Any], step: Transition, progress: float) -> float:
        return self.criticise(table, pending, step, progress, 1)

    def criticise(self, table: Table, trail: list[Any], step: Transition, progress: float, weight: float) -> float:
        """`weight` is how much likelier the policy is to take the step's action than it was in play."""
        later = 0 if step.later is None else table.critic[step.later]
        error = float(step.reward + self.discount * later - table.critic[step.state])
        spread(table.critic, trail, [step.state], self.rate(progress) * error * weight, self.discount * self.trace)
        for entry in trail:
            entry[1] *= min(weight, 1)
        if step.ended:
            trail.clear()
        return error
