"""Advantage actor-critic, in lockstep."""

from typing import TYPE_CHECKING

from sensorium import losses
from sensorium.agents.actor_critic import LockstepActorCritic, Sample
from sensorium.agents.base import Games, Rate, Size
from sensorium.settings import Share

if TYPE_CHECKING:
    from torch import Tensor


class A2C(LockstepActorCritic):
    """Advantage actor-critic in lockstep, with one update for each rollout. It repeats bit for bit from its seed."""

    defaults = {
        "vectors": {
            "envs": 8,
            "rollout": 32,
            "discount": 0.99,
            "trace": 0.95,
            "learning_rate": 2e-3,
            "entropy": 0.01,
            "final_entropy": 0,
        }
    }

    envs: Games = 16
    rollout: Size = 8
    discount: Share = 0.98
    trace: Share = 0.9
    learning_rate: Rate = 7e-4
    final_learning_rate: Rate = 1e-5
    entropy: Rate = 0.05
    final_entropy: Rate = 0.005
    max_gradient_norm: Rate = 1

    def policy_loss(self, sample: Sample) -> Tensor:
        return losses.policy_gradient(sample.log_probs, sample.advantages)
