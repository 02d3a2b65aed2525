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
            "learning_rate": 2e-3,
            "epsilon": 2e-3,  # So that its steps shrink with its errors, and a policy that is found is not lost again.
            "final_exploration": 0.05,
        }
    }

    discount: Share = 0.98
    trace: Share = 0.8
    learning_rate: Rate = 5e-4
    final_learning_rate: Rate = 1e-5
    max_gradient_norm: Rate = 1
