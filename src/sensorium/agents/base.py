"""What learners share."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from sensorium.distributions import Actions, Distribution
from sensorium.layout import Layout
from sensorium.settings import Count, Settings, Share, Table

MOST_GAMES = 1024
Games = Annotated[int, Field(ge=1, le=MOST_GAMES)]
Size = Annotated[Count, Field(ge=1, le=10**7)]
Rate = Annotated[float, Field(ge=0)]
Decay = Annotated[float, Field(ge=0, lt=1)]
OptimizerName = Literal["adam", "sgd", "momentum", "nesterov", "adagrad", "rmsprop", "centered_rmsprop", "adadelta"]


def between(first: float, last: float, progress: float) -> float:
    return first + min(progress, 1) * (last - first)


class Learner(Settings):
    """A learner's table of settings. The defaults written in a subclass are those for images."""

    runtime: ClassVar[str]
    defaults: ClassVar[dict[str, Table]] = {}
    """What differs for each of a task's `families`. A key may be one of the network's."""
    presets: ClassVar[dict[str, Table]] = {}
    """Likewise, for each value of its setting `preset`."""
    uses_gpu: ClassVar[bool] = False
    continuous: ClassVar[bool] = False
    """Whether it takes continuous actions."""

    discount: Share = 0.99

    @property
    def games(self) -> int:
        raise NotImplementedError

    @property
    def useful_cores(self) -> int:
        return 1

    @property
    def useful_cores_for_vectors(self) -> int:
        return self.useful_cores

    @property
    def processes(self) -> int:
        """How many it needs however few cores it has."""
        return 1

    @property
    def cluster_cores(self) -> int:
        """How many it asks Ray for, if it spreads itself over a cluster."""
        return 0

    def unfit_for(self, layout: Layout) -> str | None:
        """Why it cannot learn from such observations."""
        return None

    def distribution(self, actions: Actions, progress: float | None = None) -> Distribution:
        """`progress` runs from 0 to 1 over the budget. Without it, this is the one for evaluation."""
        raise NotImplementedError


class NetworkLearner(Learner):
    uses_gpu = True

    learning_rate: Rate
    final_learning_rate: Rate
    optimizer: OptimizerName = "adam"
    beta1: Decay = 0.9
    beta2: Decay = 0.999
    epsilon: float = Field(default=1e-6, gt=0)
    max_gradient_norm: Rate = 0
    """0 leaves gradients as they are."""
    reward_clip: Rate = 0
    """0 leaves rewards as they are."""
    normalise_returns: bool = True

    @property
    def useful_cores(self) -> int:
        return max(1, self.games // 4)

    @property
    def batch_size(self) -> int:
        """Transitions in one update."""
        raise NotImplementedError

    @property
    def transitions_held(self) -> int:
        """About how many are in memory at once, apart from a replay's."""
        raise NotImplementedError

    def rate(self, progress: float) -> float:
        return between(self.learning_rate, self.final_learning_rate, progress)

    def shrink(self, gradient_norm: float) -> float:
        """What the gradient is divided by."""
        return max(1, gradient_norm / self.max_gradient_norm) if self.max_gradient_norm else 1


class OnPolicy(NetworkLearner):
    """It learns from λ-returns of the play that it has just seen."""

    trace: Share = 1

    @property
    def trace_for_values(self) -> float:
        return self.trace


class InLockstep(NetworkLearner):
    """Every game plays a rollout with the same weights, and then it learns."""

    envs: Games
    rollout: Size

    @property
    def games(self) -> int:
        return self.envs


class Asynchronous(OnPolicy):
    """Workers play and learn on their own copies of the network, and update the shared one without a lock."""

    runtime = "shared_weights"
    uses_gpu = False

    workers: int = Field(default=4, ge=1, le=256)
    envs_per_worker: int = Field(default=8, ge=1, le=256)
    lookahead: Size = 8

    @model_validator(mode="after")
    def _safe_without_a_lock(self) -> Self:
        if self.optimizer == "centered_rmsprop":
            raise ValueError("without a lock, the variance of centered_rmsprop can fall below 0; use rmsprop")
        return self

    @property
    def games(self) -> int:
        return self.workers * self.envs_per_worker

    @property
    def useful_cores(self) -> int:
        return self.workers

    @property
    def processes(self) -> int:
        return self.workers

    @property
    def batch_size(self) -> int:
        return self.envs_per_worker * self.lookahead

    @property
    def transitions_held(self) -> int:
        return 2 * self.games * self.lookahead
