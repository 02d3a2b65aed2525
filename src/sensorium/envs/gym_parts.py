"""One key of a Gymnasium observation, turned into an array that a network takes."""

from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import Field

from sensorium.errors import UserError
from sensorium.features.base import Part
from sensorium.features.noise import Chance, PixelNoise
from sensorium.layout import MOST_CATEGORIES, Kind, Slot, guess_kind, holds_categories
from sensorium.settings import Share

SUPPORTED = "Box, Discrete, MultiDiscrete, MultiBinary, tuples of those, and dicts whose keys are the inputs"


class GymPart(Part):
    """A key of a dict observation, or `raw`: the whole observation."""

    kind: Literal["image", "grid", "vector", "set"] | None = Field(
        default=None, description="image, grid (of categories), vector or set (of rows); by default from the space"
    )
    noise: float = Field(
        default=0,
        ge=0,
        description="standard deviation of Gaussian noise, in the values' own units (for 8-bit images, as a share of "
        "255); for a grid, the share of cells that get a random category",
    )
    dropout: Share = Field(default=0, description="share of values (of a set: rows) set to 0, drawn anew each step")


def usable(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Tuple):
        return all(map(usable, space))
    return isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)


def is_empty(space: spaces.Space[Any]) -> bool:
    return 0 in (space.shape or ())


class Converter:
    def __init__(self, name: str, part: GymPart, space: spaces.Space[Any]) -> None:
        if is_empty(space):
            raise UserError(f"{name!r} has the shape {space.shape}, which holds no values.")
        if not usable(space):
            raise UserError(f"{name!r} is a {type(space).__name__} space. Supported are {SUPPORTED}.")
        self._part, self._spoils = part, bool(part.noise or part.dropout)
        own = _as_box(space)
        self._flattened = space if own is None else None
        box = own or spaces.flatten_space(space)
        assert isinstance(box, spaces.Box)
        self._kind: Kind = part.kind or guess_kind(box)
        _check(name, self._kind, box)
        self._channels_last = len(box.shape) == 3 and box.shape[2] < box.shape[0]
        self._lowest = int(box.low.min()) if self._kind == "grid" else 0
        # A grid's categories count from its lowest value, so 0 may be another one.
        self._nothing = max(-self._lowest, 0) if box.high.max() >= 0 else 0
        self._bytes = self._kind == "image" and box.dtype == np.uint8
        self._dtype: Any = np.int16 if self._kind == "grid" else np.uint8 if self._bytes else np.float32
        self._pixel_noise = PixelNoise(noise=min(part.noise, 1), dropout=part.dropout)
        clean = not self._spoils
        factors = _factors(space) if clean and self._kind == "vector" else ()
        binary = bool(factors) or (clean and isinstance(space, spaces.MultiBinary))
        self.slot = Slot(self._kind, bounds := self._space(box), part.role, binary, factors)
        if self._spoils and self._dtype == np.float32:
            self.slot = Slot(self._kind, spaces.Box(-np.inf, np.inf, bounds.shape, np.float32), part.role, clean=bounds)
        self._as_it_is = clean and own is not None and self._kind == "vector" and len(box.shape) == 1

    def __call__(self, value: Any, chance: Chance) -> NDArray[Any]:
        if self._as_it_is:
            return np.array(value, np.float32)
        if self._flattened is not None:
            value = spaces.flatten(self._flattened, value)
        array = self._arrange(np.asarray(value))
        array = np.array(array.astype(np.int64) - self._lowest if self._lowest else array, self._dtype, order="C")
        return self._spoil(array, chance) if self._spoils else array

    def _arrange(self, array: NDArray[Any]) -> NDArray[Any]:
        if self._kind == "vector":
            return array.reshape(-1)
        if self._kind == "set":
            return array
        return array.transpose(2, 0, 1) if self._channels_last else array.reshape((1, 1, *array.shape)[-3:])

    def _space(self, box: spaces.Box) -> spaces.Box:
        low, high = self._arrange(box.low), self._arrange(box.high)
        if self._kind == "grid":
            return spaces.Box(0, int(high.max()) - self._lowest, low.shape, np.int16)
        if self._bytes:
            return spaces.Box(0, 255, low.shape, np.uint8)
        with np.errstate(over="ignore"):
            return spaces.Box(low.astype(np.float32), high.astype(np.float32))

    def _spoil(self, array: NDArray[Any], chance: Chance) -> NDArray[Any]:
        part = self._part
        if self._bytes:
            return self._pixel_noise.spoil(array, chance)
        if self._kind == "grid":
            wrong = chance.mask(array, min(part.noise, 1))
            array[wrong] = chance.rng.integers(int(self.slot.space.high.max()) + 1, size=wrong.sum())
        elif part.noise:
            present = array.any(axis=1, keepdims=True) if self._kind == "set" else True
            array += part.noise * chance.rng.standard_normal(array.shape, np.float32) * present
        array[chance.mask(array[:, 0] if self._kind == "set" else array, part.dropout)] = self._nothing
        return array


def _as_box(space: spaces.Space[Any]) -> spaces.Box | None:
    """None for the spaces that are flattened into one-hot vectors."""
    if isinstance(space, spaces.MultiDiscrete) and len(space.shape) > 1:
        return spaces.Box(space.start, space.start + space.nvec - 1, dtype=np.int64)
    if isinstance(space, spaces.MultiBinary):
        return spaces.Box(0, 1, space.shape, np.int8)
    return space if isinstance(space, spaces.Box) else None


def _factors(space: spaces.Space[Any]) -> tuple[int, ...]:
    """The lengths of the one-hot pieces that it is flattened into, if it has no other pieces."""
    if isinstance(space, spaces.Tuple):
        parts = [_factors(part) for part in space]
        return sum(parts, ()) if all(parts) else ()
    if isinstance(space, spaces.MultiDiscrete) and len(space.shape) == 1:
        return tuple(space.nvec.tolist())
    return (int(space.n),) if isinstance(space, spaces.Discrete) else ()


def _check(name: str, kind: Kind, box: spaces.Box) -> None:
    dimensions = {"image": (2, 3), "grid": (1, 2, 3), "set": (2,)}.get(kind)
    if dimensions and len(box.shape) not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise UserError(f"{name!r} has the shape {box.shape}, and {kind}s have {wanted} dimensions. Try kind=vector.")
    if kind == "grid" and not holds_categories(box):
        raise UserError(f"{name!r} cannot be a grid, which holds whole numbers of at most {MOST_CATEGORIES} kinds.")
