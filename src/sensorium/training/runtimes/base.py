"""What the driver asks of every runtime."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from sensorium.agents.base import Learner
from sensorium.distributions import Distribution, distribution_over
from sensorium.envs.task import Task
from sensorium.networks.model import Network
from sensorium.networks.optimizer import Optimizer
from sensorium.networks.weights import Precision, Weights
from sensorium.system.crew import Crew
from sensorium.training.player import Episode

TURN_SECONDS = 0.5
"""About how long `advance` takes, which is how long a request to stop may wait."""


@dataclass(frozen=True)
class Setup:
    task: Task
    learner: Learner
    network: Network
    seed: int
    budget: int
    cores: int
    device: str
    precision: Precision

    @property
    def distribution(self) -> Distribution:
        return distribution_over(self.task.actions)


@dataclass
class Yield:
    """What a stretch of training gave."""

    episodes: list[Episode] = field(default_factory=list)
    diagnostics: list[list[float]] = field(default_factory=list)

    def add(self, other: "Yield") -> None:
        self.episodes += other.episodes
        self.diagnostics += other.diagnostics


class Runtime:
    """Its crew's members hold the games, in order. Between calls nothing runs, so the state can be saved."""

    crew: Crew
    stride: int
    """The fewest steps that `advance` can take."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.steps = self.updates = 0

    def take_weights(self) -> None:
        learner = self.setup.learner
        if ":" in self.setup.device:
            torch.cuda.set_device(self.setup.device)  # Streams and graphs belong to the current one.
        self.weights = Weights(self.setup.network, self.setup.precision, self.setup.device)
        self.optimizer = Optimizer(self.weights, (learner.beta1, learner.beta2), learner.epsilon)

    def start(self, states: Sequence[Any], meanwhile: Callable[[], None]) -> int:
        """Begin or restore the games. Gives the number that could not be restored."""
        return sum(self.crew.call("start", states, meanwhile=meanwhile))

    def states(self) -> list[Any]:
        return [state for states in self.crew.call("states") for state in states]

    def advance(self, limit: int) -> Yield:
        """Train for a short while, and not past `limit` steps. How training is cut into calls changes nothing."""
        raise NotImplementedError

    def finish(self) -> Yield:
        """Take the rest of the budget, which is less than a stride."""
        raise NotImplementedError

    def idle_to_budget(self, groups: Sequence[range]) -> list[Episode]:
        rest, games = self.setup.budget - self.steps, self.setup.learner.games
        parts = [(rest * group.stop // games - rest * group.start // games,) for group in groups]
        self.steps += rest
        return [episode for episodes in self.crew.call_each("idle", parts, self.check) for episode in episodes]

    def check(self) -> None:
        """Raise what went wrong in a thread of this process."""

    def close(self) -> None:
        self.crew.close()
