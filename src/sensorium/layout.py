"""What each array of an observation is. Environments say it, and networks choose their encoders from it."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Kind = Literal["image", "grid", "vector", "list", "set"]
Role = Literal["actor", "critic", "aux"]
MOST_CATEGORIES = 1024
_NARROWEST_PICTURE = 16
NO_BOUND = 1e30
"""Some environments write the largest float for no bound."""


@dataclass(frozen=True)
class Slot:
    kind: Kind
    """An image is [channels, height, width]. A grid holds categories from 0, also channels first.
    A list and a set are [rows, features] with rows of zeros for nothing, and only a list's order means something."""
    space: spaces.Box
    role: Role = "actor"
    binary: bool = False
    """Every value is 0 or the top of its space, so a bit can store it."""
    factors: tuple[int, ...] = ()
    """For a vector of one-hot pieces, the length of each. Only such a vector can index a table."""
    frames: int = 1
    """How many moments lie one after another along its first axis."""
    clean: spaces.Box | None = None
    """Its bounds without noise, where noise has made `space` unbounded."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.space.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.space.dtype)

    @property
    def bounds(self) -> spaces.Box:
        return self.space if self.clean is None else self.clean

    @property
    def size(self) -> int:
        return int(self.space.low.size)

    def __str__(self) -> str:
        purpose = {"actor": "", "critic": ", for the critic only", "aux": ", as a target only"}[self.role]
        return f"{self.kind} {'×'.join(map(str, self.shape))}{purpose}"


Layout = dict[str, Slot]


def stacked(layout: Layout, frames: int) -> Layout:
    """Of a network that sees several steps at once."""

    def repeat(box: spaces.Box) -> spaces.Box:
        return spaces.Box(
            np.concatenate([box.low] * frames), np.concatenate([box.high] * frames), dtype=box.low.dtype.type
        )

    def stack(slot: Slot) -> Slot:
        clean = None if slot.clean is None else repeat(slot.clean)
        return dataclasses.replace(slot, space=repeat(slot.space), frames=frames, clean=clean)

    return {key: stack(slot) for key, slot in layout.items()} if frames > 1 else layout


def guess_kind(space: spaces.Box) -> Kind:
    if len(space.shape) < 2:
        return "vector"
    if not np.issubdtype(space.dtype, np.integer):
        return "set" if len(space.shape) == 2 else "image"
    # No picture worth the name is tiny, or has only a few shades.
    if space.dtype == np.uint8 and space.high.max() == 255 and sorted(space.shape)[-2] >= _NARROWEST_PICTURE:
        return "image"
    return "grid" if holds_categories(space) else "vector"


def holds_categories(space: spaces.Box) -> bool:
    return space.dtype.kind in "biu" and int(space.high.max()) - int(space.low.min()) < MOST_CATEGORIES


def observation_space(layout: Layout) -> spaces.Dict:
    return spaces.Dict([(key, slot.space) for key, slot in layout.items()])


def counterparts(trained_on: Layout, offered: Layout) -> dict[str, str]:
    """For each array that the actor needs, the offered one in its place. A prediction can stand for the truth."""
    by_kind = {key.removeprefix("predicted_"): key for key in offered}
    needed = [key for key, slot in trained_on.items() if slot.role == "actor"]
    return {key: key if key in offered else by_kind.get(key.removeprefix("predicted_"), key) for key in needed}
