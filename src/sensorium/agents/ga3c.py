"""GA3C, with the settings of the 2017 study."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from sensorium import losses
from sensorium.agents.base import Decay, Games, QueueLearner, Rate, Sample, Size
from sensorium.settings import Table

if TYPE_CHECKING:
    from torch import Tensor


class GA3C(QueueLearner):
    """Advantage actor-critic with queues for prediction and training, as in the 2017 study. Asynchronous."""

    network_defaults: ClassVar[Table] = {"preset": "2017", "normalise_inputs": False}

    actors: Games = 32
    predictors: int = Field(default=1, ge=1, le=64)
    trainers: int = Field(default=3, ge=1, le=64)
    lookahead: Size = 5
    batch: Size = 32
    learning_rate: Rate = 7e-4
    final_learning_rate: Rate = 1e-5
    entropy: Rate = 1e-2
    final_entropy: Rate = 1e-4
    beta1: Decay = 0.95

    def loss(self, sample: Sample, progress: float) -> "Tensor":
        return (
            losses.policy_gradient(sample.log_probs, sample.returns - sample.values.detach())
            + self.value_weight * losses.half_squared_error(sample.values, sample.returns)
            - self.entropy_weight(progress) * sample.entropies.mean()
        )
