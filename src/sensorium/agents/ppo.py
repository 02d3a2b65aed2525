"""Proximal policy optimisation."""

from typing import TYPE_CHECKING

from pydantic import Field

from sensorium import losses
from sensorium.agents.actor_critic import LockstepActorCritic, Sample
from sensorium.agents.base import Games, Rate, Size
from sensorium.settings import Share

if TYPE_CHECKING:
    from torch import Tensor


class PPO(LockstepActorCritic):
    """Proximal policy optimisation, in lockstep. It repeats bit for bit from its seed."""

    defaults = {
        "vectors": {
            "rollout": 64,
            "minibatch": 256,
            "epochs": 6,
            "discount": 0.99,
            "trace": 0.9,
            "learning_rate": 1.5e-3,
            "entropy": 0.003,
            "final_entropy": 0,
        },
        "atari": {"discount": 0.99, "trace": 0.95, "minibatch": 64, "entropy": 0.01, "final_entropy": 0.001},
        "doom": {"network.initial_gain": 0.25},
        # A kill comes hundreds of steps after the walk to the weapon that made it possible.
        "deathmatch": {
            "rollout": 128,
            "minibatch": 256,
            "discount": 0.995,
            "trace": 0.8,
            "value_trace": 1,
            "entropy": 0.02,
        },
    }

    envs: Games = 16
    rollout: Size = 32
    minibatch: Size = 128
    epochs: int = Field(default=2, ge=1, le=1000)
    discount: Share = 0.98
    trace: Share = 0.85
    value_trace: Share | None = None
    """λ of the critic's targets, where that is not the advantages' `trace`."""
    clip: float = Field(default=0.2, gt=0)
    learning_rate: Rate = 7e-4
    final_learning_rate: Rate = 1e-5
    entropy: Rate = 0.05
    final_entropy: Rate = 0.005
    max_gradient_norm: Rate = 1

    @property
    def trace_for_values(self) -> float:
        return self.trace if self.value_trace is None else self.value_trace

    @property
    def passes(self) -> int:
        return self.epochs

    @property
    def batch_size(self) -> int:
        return min(self.minibatch, self.envs * self.rollout)

    def policy_loss(self, sample: Sample) -> Tensor:
        return losses.clipped_surrogate(sample.log_probs - sample.acting_log_probs, sample.advantages, self.clip)
