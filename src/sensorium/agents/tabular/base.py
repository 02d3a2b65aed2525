"""What tabular learners share."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensorium.agents.base import Games, Learner
from sensorium.agents.tabular.table import Table, count_states
from sensorium.layout import Layout
from sensorium.mdp import Model
from sensorium.settings import Share

MOST_STATES = 10**7
_FAINTEST_TRACE = 1e-3


class Transition(NamedTuple):
    state: int
    action: int
    reward: float
    later: int | None
    """None after a termination."""
    ended: bool


class Tabular(Learner):
    runtime = "tables"
    needs_model: ClassVar[bool] = False

    envs: Games = 16

    @property
    def games(self) -> int:
        return self.envs

    @property
    def restart_after(self) -> int | None:
        """For exploring starts: the most steps of a training episode."""
        return None

    def unfit_for(self, layout: Layout) -> str | None:
        if not all(slot.factors and slot.role == "actor" for slot in layout.values()):
            return (
                "a table needs discrete observations, without noise or roles. "
                "Outside Doom and Atari, the input bins makes vectors discrete"
            )
        if (states := count_states(layout)) > MOST_STATES:
            return f"that makes {states:.3g} states, and a table has at most {MOST_STATES:,}"
        return None

    def prepare(self, table: Table, model: Callable[[], Model] | None) -> None:
        """Before the first step."""

    def learn(self, table: Table, pending: list[Any], step: Transition, progress: float) -> float:
        """Gives the error that it learned from. `pending` is its note on this episode, made of numbers and lists."""
        raise NotImplementedError


class Sampling(Tabular):
    learning_rate: Share
    final_learning_rate: Share

    def rate(self, progress: float) -> float:
        """It falls fast at first, since averaging out chance takes many small steps."""
        return self.final_learning_rate + (1 - progress) ** 2 * (self.learning_rate - self.final_learning_rate)


def best_value(table: Table, state: int | None) -> float:
    return 0 if state is None else float(max(table.actions[state].tolist()))


def spread(values: NDArray[np.float64], trail: list[Any], place: list[int], change: float, decay: float) -> None:
    """Replacing eligibility traces: `place` gets the whole change, and the places before it less and less.

    `trail` holds [place, trace] pairs.
    """
    fading = ([old, trace * decay] for old, trace in trail if old != place and trace * decay > _FAINTEST_TRACE)
    trail[:] = [*fading, [place, 1.0]]
    for old, trace in trail:
        values[tuple(old)] += change * trace
