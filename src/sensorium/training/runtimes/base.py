"""What the driver asks of every runtime."""

import functools
import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from sensorium.agents.base import Learner, NetworkLearner
from sensorium.agents.value_based import ValueBased
from sensorium.envs.task import Task
from sensorium.layout import Arrays
from sensorium.networks.model import Network
from sensorium.networks.optimizer import Optimizer
from sensorium.networks.weights import Weights
from sensorium.storage.checkpoints import Checkpoint
from sensorium.system.crew import Crew
from sensorium.training.calibration import random_observations
from sensorium.training.config import RunConfig
from sensorium.training.models import Model, Shape
from sensorium.training.objective import diagnostics_of, gradient_norm, require_finite
from sensorium.training.player import Episode

TURN_SECONDS = 0.5
"""About how long `advance` takes, which is how long a request to stop may wait."""
_TARGET = "target."


def prepare_process() -> None:
    # The optimizer's averages for idle units decay into denormal numbers, which some processors are very slow on.
    torch.set_flush_denormal(True)
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = False  # Or a GPU's convolutions would keep only 10 bits of a float32.
    gc.freeze()  # Collections need not walk PyTorch's modules, nor make forked processes copy them.


@dataclass(frozen=True)
class Setup:
    config: RunConfig
    folder: Path
    """For the parts of its checkpoints."""
    fresh: bool = True
    """No checkpoint is going to be restored."""

    @property
    def task(self) -> Task:
        return self.config.task

    @property
    def learner(self) -> Learner:
        return self.config.learner

    @property
    def budget(self) -> int:
        return self.config.run.steps

    def network(self) -> Network:
        network = Shape.of(self.config).network(self.config.run.seed)
        if self.fresh and network.settings.normalise_inputs:
            play = functools.partial(random_observations, self.task, network.settings.frames)
            # Ray's threads are running by now, and a run that uses them forks no more.
            network.calibrate(play() if self.learner.cluster_cores else self.task.safely(play))
        return network


@dataclass
class Yield:
    """What a stretch of training gave."""

    episodes: list[Episode] = field(default_factory=list)
    diagnostics: list[list[float]] = field(default_factory=list)

    def add(self, other: Yield) -> None:
        self.episodes += other.episodes
        self.diagnostics += other.diagnostics


class Runtime:
    """Its crew's members hold the games, in order. Between calls nothing runs, so the state can be saved."""

    crew: Crew
    groups: Sequence[range]
    """Each member's games."""
    model: Model
    diagnostics: Sequence[str]
    stride: int
    """The fewest steps that `advance` can take."""
    loses_at_a_stop = ""
    """What a checkpoint lacks, if that bears on the result."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.steps = self.updates = 0

    @property
    def pids(self) -> list[int]:
        """Of the processes that should each have a core."""
        return self.crew.pids

    @property
    def shortest_turn(self) -> int:
        """The fewest steps in which `advance` trains as it does in a long call."""
        return self.stride

    @property
    def never_learned(self) -> bool:
        return self.updates == 0

    def start(self, states: Sequence[Any], meanwhile: Callable[[], None]) -> int:
        """Begin or restore the games. Gives the number that could not be restored."""
        return sum(self.crew.call("start", states, meanwhile=meanwhile))

    def states(self) -> list[Any]:
        return [state for states in self.crew.call("states") for state in states]

    def policy(self) -> Arrays:
        require_finite(float(self.model.values.sum()), "sum of the weights")
        return self.model.export()

    def save(self) -> Checkpoint:
        """All but the games."""
        return Checkpoint(self.policy(), {"steps": self.steps, "updates": self.updates})

    def restore(self, checkpoint: Checkpoint) -> None:
        self.model.load(checkpoint.tensors)
        self.steps, self.updates = checkpoint.state["steps"], checkpoint.state["updates"]

    def advance(self, limit: int) -> Yield:
        """Train for a short while, and not past `limit` steps."""
        raise NotImplementedError

    def finish(self) -> Yield:
        """Take the rest of the budget, which is less than a stride."""
        answers = self.crew.call_each("idle", [(steps,) for steps in self.share_out_the_rest()], self.check)
        return Yield([episode for episodes in answers for episode in episodes])

    def share_out_the_rest(self) -> list[int]:
        rest, games = self.setup.budget - self.steps, self.setup.learner.games
        self.steps += rest
        return [rest * group.stop // games - rest * group.start // games for group in self.groups]

    def check(self) -> None:
        """Raise what went wrong in a thread of this process."""

    def close(self) -> None:
        self.crew.close()


class Trainee:
    """A network's weights, with all that training them takes. On the processor, forked processes share it."""

    def __init__(self, config: RunConfig, network: Network) -> None:
        learner, device = config.learner, config.run.device
        assert isinstance(learner, NetworkLearner)
        if ":" in device:
            torch.cuda.set_device(device)  # Streams and graphs belong to the current one.
        self.learner, self.weights = learner, Weights(network, config.run.precision, device)
        self.optimizer = Optimizer(self.weights, learner.optimizer, (learner.beta1, learner.beta2), learner.epsilon)
        self.target = Shape.of(config).weights(device) if isinstance(learner, ValueBased) else None
        if self.target:
            self.target.follow(self.weights)

    def apply(self, gradient: torch.Tensor, done: int, progress: float) -> None:
        """A whole gradient, after `done` earlier updates."""
        shrink = self.learner.shrink(gradient_norm(float(gradient @ gradient)))
        self.optimizer.step(gradient, done, self.learner.rate(progress), shrink)

    def move_target(self, before: int, after: int) -> None:
        """As far as is due between two counts of steps."""
        if self.target and isinstance(self.learner, ValueBased) and (share := self.learner.target_move(before, after)):
            self.target.follow(self.weights, share)

    def export(self) -> Arrays:
        """Apart from the weights."""
        return self.optimizer.export() | (self.target.export(_TARGET) if self.target else {})

    def load(self, arrays: Arrays) -> None:
        self.optimizer.load(arrays)
        if self.target:
            self.target.load(arrays, _TARGET)


class NetworkRuntime(Runtime):
    def take(self, network: Network) -> None:
        self.trainee = Trainee(self.setup.config, network)
        self.model, self.diagnostics = self.trainee.weights, diagnostics_of(self.trainee.learner)

    def save(self) -> Checkpoint:
        return super().save() | Checkpoint(self.trainee.export())

    def restore(self, checkpoint: Checkpoint) -> None:
        super().restore(checkpoint)
        self.trainee.load(checkpoint.tensors)


class AsynchronousRuntime(NetworkRuntime):
    @property
    def shortest_turn(self) -> int:
        """Or one member would do all the work, and none at the same time as another."""
        return 4 * len(self.groups) * self.stride
