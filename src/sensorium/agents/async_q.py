"""Asynchronous Q-learning."""

from sensorium.agents.base import Asynchronous, Rate
from sensorium.agents.value_based import ValueBased
from sensorium.settings import Share


class AsyncQ(Asynchronous, ValueBased):
    """Q-learning in A3C's workers, without replay: n-step, or one-step with trace=0. Asynchronous."""

    defaults = {"vectors": {"lookahead": 16, "discount": 0.99, "trace": 0.9, "learning_rate": 1.5e-3}}

    discount: Share = 0.98
    learning_rate: Rate = 5e-4
    final_learning_rate: Rate = 1e-5
    max_gradient_norm: Rate = 1
