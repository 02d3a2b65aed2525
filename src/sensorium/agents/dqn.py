"""Deep Q-learning from a replay."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from sensorium.agents.base import Games, InLockstep, Rate, Size, between
from sensorium.agents.value_based import ValueBased
from sensorium.settings import Count, Share, Table

_PAPERS: Table = {
    "envs": 1,
    "batch": 32,
    "capacity": 1_000_000,
    "discount": 0.99,
    "n_step": 1,
    "double": False,
    "dueling": False,
    "reward_clip": 1,
    "normalise_returns": False,
    "max_gradient_norm": 0,
    "warm_up": 50_000,
    "learning_rate": 2.5e-4,
    "final_learning_rate": 2.5e-4,
    "beta2": 0.95,
    "epsilon": 3e-3,
    "final_exploration": 0.1,
    "evaluation_exploration": 0.05,
    "network.frames": 4,
    "network.normalise_inputs": False,
}


class Replaying(ValueBased):
    """It learns from a replay of earlier play."""

    capacity: Annotated[Count, Field(ge=1, le=10**9)] = 20_000
    warm_up: Annotated[Count, Field(ge=0)] = 2000
    """Steps before the first update."""
    batch: Size = 64
    update_every: float = Field(default=32, ge=0.01)
    """Steps for each update."""
    n_step: int = Field(default=4, ge=1, le=100)
    double: bool = False
    priority: Share = 0
    """A transition is drawn in proportion to this power of its last error."""
    correction: Share = 0.4
    """The power of the weights that undo that bias. It rises to 1 over the budget."""
    eviction: Literal["oldest", "least_surprising"] = "oldest"
    heads: int = Field(default=1, ge=1, le=32)
    head_share: float = Field(default=0.5, gt=0, le=1)
    """The share of transitions that each of several heads learns from."""
    discount: Share = 0.98
    learning_rate: Rate = 5e-4
    final_learning_rate: Rate = 1e-5
    max_gradient_norm: Rate = 1

    @property
    def head_count(self) -> int:
        return self.heads

    @property
    def batch_size(self) -> int:
        return self.batch

    @property
    def needs_errors(self) -> bool:
        return self.priority > 0 or self.eviction != "oldest"

    def updates_due(self, steps: int) -> int:
        # No game has a transition to learn from until it has played n steps.
        return int(max(0, steps - max(self.warm_up, self.games * (self.n_step + 1))) / self.update_every)

    def held_for_rounds(self, steps: int) -> int:
        # Finding the targets of a round takes about ten times their observations.
        return steps + 12 * self.batch * int(steps / self.update_every + 1)

    def correction_at(self, progress: float) -> float:
        return between(self.correction, 1, progress)


class DQN(Replaying, InLockstep):
    """Deep Q-learning from a replay, with options that combine freely. It repeats bit for bit from its seed."""

    runtime = "replay"
    defaults = {
        "vectors": {
            "discount": 0.99,
            "learning_rate": 1.5e-3,
            "batch": 128,
            "capacity": 100_000,
            "n_step": 5,
        },
        # With either at its usual value, it learns from gray markedly more slowly.
        "doom": {"normalise_returns": False, "network.initial_gain": 0.25},
        "atari": {
            "discount": 0.99,
            "capacity": 100_000,
            "update_every": 12,
            "rollout": 3,
            "warm_up": 10_000,
            "target_every": 2000,
            "exploration_share": 0.1,
        },
    }
    presets = {
        "2013": _PAPERS
        | {
            "rollout": 1,
            "update_every": 1,
            "target_every": 1,
            "error": "squared",
            "optimizer": "rmsprop",
            "exploration_share": 0.1,
            "network.preset": "2013",
        },
        "2015": _PAPERS
        | {
            "rollout": 4,
            "update_every": 4,
            "target_every": 40_000,
            "optimizer": "centered_rmsprop",
            "exploration_share": 0.02,
            "network.preset": "nature",
        },
    }

    preset: Annotated[Literal["none", "2013", "2015"], BeforeValidator(str)] = "none"
    envs: Games = 16
    rollout: Size = 8

    @property
    def useful_cores_for_vectors(self) -> int:
        return 2

    @property
    def transitions_held(self) -> int:
        return self.held_for_rounds(self.envs * self.rollout)
