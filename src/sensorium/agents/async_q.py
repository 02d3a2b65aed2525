"""Asynchronous Q-learning."""

from sensorium.agents.base import Asynchronous, Rate
from sensorium.agents.value_based import ValueBased
from sensorium.settings import Share


class AsyncQ(Asynchronous, ValueBased):
    """Q-learning in A3C's workers, without replay. trace=0 is one-step, and 1 is n-step. Asynchronous."""

    defaults = {
        "vectors": {
            "envs_per_worker": 4,
            "lookahead": 32,
            "discount": 0.99,
            "trace": 0.9,
            "learning_rate": 1.5e-3,
            "epsilon": 1e-4,
            # Without a replay, only its own mistakes keep showing it which actions are bad.
            "final_exploration": 0.45,
        }
    }

    discount: Share = 0.98
    trace: Share = 0.8
    learning_rate: Rate = 5e-4
    final_learning_rate: Rate = 1e-5
    max_gradient_norm: Rate = 1
