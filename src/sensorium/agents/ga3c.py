"""GA3C, with the settings of the 2017 study."""

from pydantic import Field

from sensorium.agents.actor_critic import ActorCritic
from sensorium.agents.base import Decay, Games, Rate, Size

MOST_THREADS = 64


class GA3C(ActorCritic):
    """Advantage actor-critic with queues for prediction and training, as in the 2017 study. Asynchronous."""

    runtime = "queues"
    defaults = {
        "images": {"network.preset": "2017", "network.normalise_inputs": False},
        "vectors": {
            "actors": 16,
            "lookahead": 32,
            "batch": 128,
            "trace": 0.95,
            "learning_rate": 1.5e-3,
            "beta1": 0.9,
            "entropy": 0.01,
            "final_entropy": 0,
            "max_gradient_norm": 1,
            "normalise_returns": True,
        },
    }

    actors: Games = 32
    predictors: int = Field(default=1, ge=1, le=MOST_THREADS)
    trainers: int = Field(default=3, ge=1, le=MOST_THREADS)
    balance: bool = False
    """Tune those three counts while it runs. `actors` is then the most that may play at once."""
    lookahead: Size = 5
    batch: Size = 32
    learning_rate: Rate = 7e-4
    final_learning_rate: Rate = 1e-5
    entropy: Rate = 1e-2
    final_entropy: Rate = 1e-4
    beta1: Decay = 0.95
    normalise_returns: bool = False

    @property
    def games(self) -> int:
        return self.actors

    @property
    def batch_size(self) -> int:
        return self.batch

    @property
    def transitions_held(self) -> int:
        return 4 * (self.actors * self.lookahead + self.trainers * self.batch)
