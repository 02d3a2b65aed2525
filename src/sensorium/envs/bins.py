"""Continuous observations, made discrete."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import Field, field_validator

from sensorium.errors import UserError
from sensorium.features.base import Part
from sensorium.features.noise import Chance
from sensorium.layout import NO_BOUND, Slot

BINS = "bins"
_MOST_VALUES, _MOST_BINS = 128, 1000
_UNBOUNDED = 3.0


class Bins(Part):
    """Each value of a Gymnasium observation as one of a few equal ranges, one-hot. It makes a task tabular."""

    count: float | str = Field(
        default=8, description="ranges for each value: one number, or one for each with / between"
    )
    limit: float | str = Field(
        default="auto",
        description="the ranges cover only ±limit, likewise one or several; auto: the bounds of the space, or ±3",
    )

    @field_validator("count", "limit", mode="before")
    @classmethod
    def _numbers(cls, value: object) -> float | str:
        try:
            words = [word.strip() for word in str(value).lower().split("/")]
            text = "/".join(word if word == "auto" else f"{float(word):.12g}" for word in words)
            return text if len(words) > 1 or text == "auto" else float(text)
        except ValueError:
            raise ValueError("expected a number, or several with / between them") from None


def can_be_binned(space: spaces.Space[Any]) -> bool:
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    return all(isinstance(part, spaces.Box) for part in parts) and 0 < spaces.flatdim(space) <= _MOST_VALUES


class Binner:
    """A value beyond the limits goes into the outermost range."""

    def __init__(self, part: Bins, space: spaces.Space[Any]) -> None:
        self._space, box = space, spaces.flatten_space(space)
        assert isinstance(box, spaces.Box)
        counts, limits = (_for_each(name, str(getattr(part, name)), len(box.low)) for name in ("count", "limit"))
        if not ((counts >= 1) & (counts <= _MOST_BINS) & (counts % 1 == 0)).all():
            raise UserError(f"bins.count cannot be {part.count}: each is a whole number from 1 to {_MOST_BINS}.")
        low, high = box.low.astype(np.float64), box.high.astype(np.float64)
        low, high = np.where(low < -NO_BOUND, -np.inf, low), np.where(high > NO_BOUND, np.inf, high)
        reach = np.where(np.isnan(limits), np.where(np.isinf(high - low), _UNBOUNDED, np.inf), limits)
        low, high = np.maximum(low, -reach), np.minimum(high, reach)
        if not ((np.isfinite(high - low) & (high > low)) | (counts == 1)).all():
            raise UserError(f"bins.limit={part.limit} leaves no range for a value of {box}. Give it another limit.")
        self._counts = counts.astype(np.intp)
        self._starts = self._counts.cumsum() - self._counts
        self._low, self._per_unit = np.where(counts > 1, low, 0), counts / np.where(counts > 1, high - low, np.inf)
        one_hots = spaces.Box(0, 1, (int(counts.sum()),), np.float32)
        self.slot = Slot("vector", one_hots, part.role, binary=True, factors=tuple(self._counts.tolist()))

    def __call__(self, observation: Any, chance: Chance) -> NDArray[np.float32]:
        places = (np.asarray(spaces.flatten(self._space, observation)) - self._low) * self._per_unit
        one_hots = np.zeros(self.slot.shape, np.float32)
        places = np.maximum(places, 0)
        one_hots[self._starts + np.minimum(places, self._counts - 1).astype(np.intp)] = 1
        return one_hots


def _for_each(option: str, text: str, values: int) -> NDArray[np.float64]:
    numbers = [np.nan if word == "auto" else float(word) for word in text.split("/")]
    if len(numbers) not in (1, values):
        raise UserError(f"bins.{option} has {len(numbers)} numbers, and the observation has {values} values.")
    return np.broadcast_to(numbers, values)
