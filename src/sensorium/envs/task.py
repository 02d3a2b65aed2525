"""An environment seen through an input: checked and described, with no process started."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium
from gymnasium import spaces

from sensorium.envs.own_modules import apart_but_for_imports
from sensorium.features.inputs import Input
from sensorium.layout import Arrays, Layout
from sensorium.mdp import Model
from sensorium.storage.run import TaskFacts

Env = gymnasium.Env[Arrays, Any]


@dataclass(frozen=True)
class Task:
    input: Input[Any]
    layout: Layout
    actions: spaces.Discrete[Any] | spaces.Box
    build: Callable[[str | None], Env]
    """Takes the render mode. An episode's last `info` has its `score`, and each of the `measures`."""
    families: tuple[str, ...]
    """`vectors` or `images`; perhaps `doom`, `deathmatch`, `atari`, `restartable` or `certain`. They set defaults."""
    bytes_per_game: int
    """A rough figure, for checking memory before a run starts."""
    facts: TaskFacts = field(default_factory=TaskFacts)
    measures: tuple[str, ...] = ()
    captions: Mapping[str, list[str]] = field(default_factory=dict)
    """For pictures: the names of an array's channels or columns."""
    action_names: tuple[str, ...] = ()
    showcase: tuple[int, int] = (0, 3)
    """The seed and the step that pictures show by default."""
    foreign: bool = False
    """It runs a user's code or map, which is tried out before any training."""
    modules: Mapping[str, str] = field(default_factory=dict)
    """Where each feature or the environment is defined, if not in Sensorium or Gymnasium."""
    objection: Callable[[], str | None] = lambda: None
    """Why a new run would mislead. Stored runs still open and go on."""

    model: Callable[[], Model] | None = None
    """If the environment publishes one, and the input is its state."""
    started_anywhere: Callable[[int], Env] | None = None
    """Builds it with episodes that begin in any state, and last at most so many steps."""

    def safely[T](self, play: Callable[[], T]) -> T:
        """Play in a way that leaves a run's process fit to fork."""
        return apart_but_for_imports(play) if self.foreign else play()

    @property
    def visual(self) -> bool:
        return "images" in self.families

    @property
    def observation_bytes(self) -> int:
        return sum(slot.size * slot.dtype.itemsize for slot in self.layout.values())


def checked_action(action: Any, count: int) -> int:
    if not 0 <= (index := operator.index(action)) < count:
        raise ValueError(f"The actions are 0 to {count - 1}, and {action} is not among them.")
    return index
