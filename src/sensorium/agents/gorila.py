"""Gorila: deep Q-learning, spread over the processes of a Ray cluster."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sensorium.agents.base import Games, Size
from sensorium.agents.dqn import DQN, Replaying
from sensorium.settings import Count


class Gorila(Replaying):
    """Deep Q-learning on Ray, with actors, learners and a parameter server. Asynchronous."""

    runtime = "gorila"
    uses_gpu = False
    defaults = {
        family: {key: value for key, value in table.items() if key != "rollout"}
        for family, table in DQN.defaults.items()
    }

    actors: Games = 2
    envs_per_actor: Games = 8
    learners: int = Field(default=2, ge=1, le=1024)
    rollout: Size = 32
    replay: Literal["local", "global"] = "local"
    """One in each learner, which some of the actors feed, or one for all."""
    max_staleness: int = Field(default=8, ge=0)
    """A gradient is dropped if the weights have had more updates since it was begun."""
    sync_every: Annotated[Count, Field(ge=1)] = 500
    """The run's steps after which an actor fetches the weights again."""

    @model_validator(mode="after")
    def _every_replay_is_fed(self) -> Self:
        if self.replay == "local" and self.learners > self.actors:
            raise ValueError('with local replay, each learner needs an actor; add actors, or set replay = "global"')
        return self

    @property
    def games(self) -> int:
        return self.actors * self.envs_per_actor

    @property
    def cluster_cores(self) -> int:
        return self.actors + self.learners

    @property
    def useful_cores(self) -> int:
        return self.cluster_cores

    @property
    def processes(self) -> int:
        # Each imports PyTorch for itself, which takes as much memory as three forked ones.
        return 3 * (self.cluster_cores + 2)

    @property
    def transitions_held(self) -> int:
        return self.held_for_rounds(self.envs_per_actor * self.rollout) * self.cluster_cores
