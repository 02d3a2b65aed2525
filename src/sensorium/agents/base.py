"""What learners share."""

from typing import TYPE_CHECKING, Annotated, ClassVar, NamedTuple

from pydantic import Field

from sensorium.settings import Count, Settings, Share, Table

if TYPE_CHECKING:
    from torch import Tensor

MOST_GAMES = 1024
Games = Annotated[int, Field(ge=1, le=MOST_GAMES)]
Size = Annotated[Count, Field(ge=1, le=10**7)]
Rate = Annotated[float, Field(ge=0)]
Decay = Annotated[float, Field(ge=0, lt=1)]


class Sample(NamedTuple):
    """A batch of transitions as the network sees them now. Each is a tensor of [batch]."""

    log_probs: "Tensor"
    entropies: "Tensor"
    values: "Tensor"
    acting_log_probs: "Tensor"
    """Under the policy that took the actions."""
    advantages: "Tensor"
    """Over the value that was estimated while acting."""
    returns: "Tensor"


class Learner(Settings):
    """A learner's table of settings, and its loss. The defaults written in a subclass are those for Doom."""

    runtime: ClassVar[str]
    network_defaults: ClassVar[Table] = {}
    vector_defaults: ClassVar[Table] = {}
    """What differs in environments without images."""

    discount: Share = 0.99
    trace: Share = 1
    """λ of the λ-return."""
    learning_rate: Rate
    final_learning_rate: Rate
    entropy: Rate
    final_entropy: Rate
    value_weight: Rate = 1
    beta1: Decay = 0.9
    beta2: Decay = 0.999
    epsilon: float = Field(default=1e-6, gt=0)
    max_gradient_norm: Rate = 0
    """0 leaves gradients as they are."""

    @property
    def games(self) -> int:
        raise NotImplementedError

    @property
    def batch_size(self) -> int:
        """Transitions in one update."""
        raise NotImplementedError

    @property
    def transitions_held(self) -> int:
        """About how many are in memory at once."""
        raise NotImplementedError

    def loss(self, sample: Sample, progress: float) -> "Tensor":
        """`progress` runs from 0 to 1 over the budget."""
        raise NotImplementedError

    def rate(self, progress: float) -> float:
        return self.learning_rate + progress * (self.final_learning_rate - self.learning_rate)

    def entropy_weight(self, progress: float) -> float:
        return self.entropy + progress * (self.final_entropy - self.entropy)

    def shrink(self, gradient_norm: float) -> float:
        """What the gradient is divided by."""
        return max(1, gradient_norm / self.max_gradient_norm) if self.max_gradient_norm else 1


class LockstepLearner(Learner):
    """Every game plays a rollout with the same weights, and then all of it is learned from."""

    runtime = "lockstep"

    envs: Games
    rollout: Size
    minibatch: Size
    epochs: int = Field(ge=1, le=1000)
    normalise_advantages: bool = True
    normalise_returns: bool = True

    @property
    def games(self) -> int:
        return self.envs

    @property
    def batch_size(self) -> int:
        return min(self.minibatch, self.envs * self.rollout)

    @property
    def transitions_held(self) -> int:
        return 2 * self.envs * self.rollout


class QueueLearner(Learner):
    """Actors play on while the one model is being trained."""

    runtime = "queues"

    actors: Games
    predictors: int = Field(ge=1, le=64)
    trainers: int = Field(ge=1, le=64)
    lookahead: Size
    batch: Size

    @property
    def games(self) -> int:
        return self.actors

    @property
    def batch_size(self) -> int:
        return self.batch

    @property
    def transitions_held(self) -> int:
        return 4 * (self.actors * self.lookahead + self.trainers * self.batch)
