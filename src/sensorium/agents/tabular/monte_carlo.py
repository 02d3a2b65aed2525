"""First-visit Monte Carlo control."""

from typing import Any

from pydantic import Field

from sensorium.agents.base import Size
from sensorium.agents.tabular.base import Sampling, Transition, best_value
from sensorium.agents.tabular.episodes import learn_returns
from sensorium.agents.tabular.table import Table
from sensorium.agents.value_based import Exploring
from sensorium.settings import Share


class MonteCarlo(Exploring, Sampling):
    """First-visit Monte Carlo control in a table, with exploring starts where the environment allows them."""

    defaults = {
        "restartable": {
            "exploring_starts": True,
            "exploration": 0,
            "horizon": 20,
            "learning_rate": 0.1,
            "final_learning_rate": 0.001,
        },
        "certain": {"learning_rate": 1},  # There is no chance to average out.
    }

    exploring_starts: bool = False
    horizon: Size = 500
    """After so many steps, as at a time limit, the table's own estimate stands for the rest of the return."""
    learning_rate: Share = 0.2
    final_learning_rate: Share = 0.005
    exploration: Share = 0.3
    final_exploration: Share = 0
    exploration_share: float = Field(default=0.8, gt=0, le=1)
    evaluation_exploration: Share = 0

    @property
    def restart_after(self) -> int | None:
        return self.horizon if self.exploring_starts else None

    def learn(self, table: Table, pending: list[Any], step: Transition, progress: float) -> float:
        pending.append([step.state, step.action, step.reward])
        later = best_value(table, step.later)
        error = float(step.reward + self.discount * later - table.actions[step.state, step.action])
        if step.ended or len(pending) == self.horizon:
            learn_returns(table, pending, len(pending), later, self.discount, self.rate(progress))
        return error
