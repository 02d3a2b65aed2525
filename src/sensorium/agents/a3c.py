"""Asynchronous advantage actor-critic."""

from sensorium.agents.actor_critic import ActorCritic
from sensorium.agents.base import Asynchronous, Rate
from sensorium.settings import Share


class A3C(Asynchronous, ActorCritic):
    """Advantage actor-critic, in workers that update shared weights without a lock. Asynchronous."""

    defaults = {
        "vectors": {
            "envs_per_worker": 4,
            "lookahead": 32,
            "discount": 0.99,
            "trace": 0.95,
            "learning_rate": 1.5e-3,
            "entropy": 0.01,
            "final_entropy": 0,
        }
    }

    discount: Share = 0.98
    learning_rate: Rate = 5e-4
    final_learning_rate: Rate = 1e-5
    entropy: Rate = 0.03
    final_entropy: Rate = 0.003
    max_gradient_norm: Rate = 1
