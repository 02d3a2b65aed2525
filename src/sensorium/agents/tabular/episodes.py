"""Moving action values towards the returns that followed them."""

from typing import Any

import numpy as np

from sensorium.agents.tabular.table import Table
from sensorium.returns import lambda_returns


def learn_returns(table: Table, steps: list[Any], count: int, later: float, discount: float, rate: float) -> None:
    """Learn from the first `count` of the [state, action, reward] in `steps`, and remove them.

    `later` is the value of what followed the last step. A pair that is there twice counts at its first visit.
    """
    rewards, never = np.array([reward for *_, reward in steps], np.float32), np.zeros(len(steps), bool)
    returns = lambda_returns(rewards, np.full_like(rewards, later), never, never, discount, 1).tolist()
    visits = [((state, action), gain) for (state, action, _), gain in zip(steps[:count], returns, strict=False)]
    for place, gain in dict(reversed(visits)).items():
        table.actions[place] += rate * (gain - table.actions[place])
    del steps[:count]
