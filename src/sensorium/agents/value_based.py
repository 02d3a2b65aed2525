"""What the learners of action values share."""

from typing import TYPE_CHECKING, Annotated, Literal

from gymnasium import spaces
from pydantic import Field

from sensorium import losses
from sensorium.agents.base import Learner, NetworkLearner, between
from sensorium.distributions import Actions, EpsilonGreedy
from sensorium.layout import Layout
from sensorium.settings import Count, Share

if TYPE_CHECKING:
    from torch import Tensor


class Exploring(Learner):
    """It acts ε-greedily."""

    exploration: Share = 1
    final_exploration: Share = 0.02
    exploration_share: float = Field(default=0.2, gt=0, le=1)
    """The part of the budget over which ε falls."""
    evaluation_exploration: Share = 0.01

    @property
    def head_count(self) -> int:
        return 1

    def distribution(self, actions: Actions, progress: float | None = None) -> EpsilonGreedy:
        assert isinstance(actions, spaces.Discrete)
        chance = self.evaluation_exploration
        if progress is not None:
            chance = between(self.exploration, self.final_exploration, progress / self.exploration_share)
        return EpsilonGreedy(int(actions.n), chance, self.head_count)


class ValueBased(Exploring, NetworkLearner):
    """It has a second, slower network for its targets."""

    target_every: Annotated[Count, Field(ge=1)] = 1000
    """In steps."""
    target_blend: float = Field(default=1, gt=0, le=1)
    """How far the target then moves. 1 is a copy."""
    dueling: bool = True
    error: Literal["huber", "squared"] = "squared"
    """On normalised returns, Huber's limit would be one deviation, and make rare rewards count too little."""

    def unfit_for(self, layout: Layout) -> str | None:
        has_critic = any(slot.role == "critic" for slot in layout.values())
        return "it has no critic apart from its actor, so no feature can have role=critic" if has_critic else None

    def target_move(self, before: int, after: int) -> float:
        """The share of the way that the target moves between two counts of steps."""
        return 1 - (1 - self.target_blend) ** (after // self.target_every - before // self.target_every)

    def loss(self, errors: Tensor, weights: Tensor | None) -> Tensor:
        return losses.weighted_huber(errors, weights, 1 if self.error == "huber" else None)
