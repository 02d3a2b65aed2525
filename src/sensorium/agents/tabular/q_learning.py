"""Tabular Q-learning."""

from typing import Any, Self

from pydantic import Field, model_validator

from sensorium.agents.tabular.base import Sampling, Transition, best_value, spread
from sensorium.agents.tabular.episodes import learn_returns
from sensorium.agents.tabular.table import Table
from sensorium.agents.value_based import Exploring
from sensorium.settings import Share


class QLearning(Exploring, Sampling):
    """Q-learning in a table: one-step, n-step, or with eligibility traces."""

    n_step: int = Field(default=1, ge=1, le=100)
    trace: Share = 0
    learning_rate: Share = 0.5
    final_learning_rate: Share = 0.002
    final_exploration: Share = 0.1
    exploration_share: float = Field(default=0.5, gt=0, le=1)
    evaluation_exploration: Share = 0

    @model_validator(mode="after")
    def _one_way_to_look_ahead(self) -> Self:
        if self.n_step > 1 and self.trace:
            raise ValueError("n_step and trace are two ways to look ahead; set only one")
        return self

    def learn(self, table: Table, pending: list[Any], step: Transition, progress: float) -> float:
        rate, value, best = self.rate(progress), table.actions[step.state, step.action], best_value(table, step.state)
        # What follows an exploring action says nothing of the greedy policy, so as in Watkins's Q(λ) it is cut off.
        explored, later = value < best, best_value(table, step.later)
        error = float(step.reward + self.discount * later - value)
        if self.n_step == 1:
            spread(
                table.actions,
                pending,
                [step.state, step.action],
                rate * error,
                self.discount * self.trace * (not explored),
            )
            if step.ended:
                pending.clear()
            return error
        if explored and pending:
            learn_returns(table, pending, len(pending), best, self.discount, rate)
        pending.append([step.state, step.action, step.reward])
        if step.ended or len(pending) == self.n_step:
            learn_returns(table, pending, len(pending) if step.ended else 1, later, self.discount, rate)
        return error
