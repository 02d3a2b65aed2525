"""What every feature is."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import Field

from sensorium.doom.engine import Buffers
from sensorium.doom.frame import Frame
from sensorium.doom.scenarios import Scenario
from sensorium.errors import UserError
from sensorium.features.noise import Chance
from sensorium.layout import Arrays, Kind, Role, guess_kind
from sensorium.settings import Settings


class Part(Settings):
    """One part of an input. Its fields are its options."""

    role: Role = Field(
        default="actor",
        description="who gets it: actor, critic (the value estimate only) or aux (a target to predict, never seen)",
    )
    delay: int = Field(default=0, ge=0, le=1000, description="steps by which it arrives late")

    def key(self, name: str) -> str:
        return name if self.role == "actor" else f"{self.role}_{name}"


class Feature(Part):
    """A view of a Doom game. A subclass with a `name` can be used in any input."""

    name: ClassVar[str]
    binary: ClassVar[bool] = False
    """Every value is 0 or the top of its space. Replay then stores it as bits."""
    registry: ClassVar[dict[str, type[Feature]]] = {}

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "name" in cls.__dict__:
            if not cls.name.isidentifier():
                raise UserError(f"A feature's name is letters, digits and _, and {cls.name!r} is not.")
            taken = Feature.registry.get(cls.name.lower())
            if taken and taken.__module__.startswith("sensorium."):
                raise UserError(f"The name {cls.name!r} belongs to a built-in feature. Choose another.")
            Feature.registry[cls.name.lower()] = cls

    def space(self, scenario: Scenario) -> spaces.Box | dict[str, spaces.Box]:
        """The bounds, shape and type of what `observe` returns: one array, or several by name."""
        raise NotImplementedError("it needs a method space(self, scenario) that returns a gymnasium.spaces.Box")

    def observe(self, frame: Frame, chance: Chance) -> NDArray[Any] | Arrays:
        raise NotImplementedError("it needs a method observe(self, frame, chance) that returns an array")

    def buffers(self, scenario: Scenario) -> Buffers:
        """What the engine must render. Asking for less is faster."""
        return Buffers.DEPTH | Buffers.LABELS

    def kind(self, space: spaces.Box) -> Kind:
        return guess_kind(space)

    def captions(self, scenario: Scenario) -> list[str]:
        """The names of an image's channels, for pictures."""
        return []


def image_space(channels: int, width: int = 64) -> spaces.Box:
    return spaces.Box(0, 255, (channels, width * 3 // 4, width), np.uint8)
