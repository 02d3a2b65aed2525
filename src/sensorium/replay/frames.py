"""Observations in a replay: one row for each frame, with binary arrays as bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorium.layout import Arrays, Layout
from sensorium.replay.tree import Rows


def stored_bytes(layout: Layout) -> int:
    return sum(-(-slot.size // 8) if slot.binary else slot.size * slot.dtype.itemsize for slot in layout.values())


class Frames:
    def __init__(self, layout: Layout, rows: int) -> None:
        self._layout = layout
        self._tops = {key: slot.space.high.max() for key, slot in layout.items() if slot.binary}
        # Zeros take up memory only once they are written to.
        self.arrays = {
            key: np.zeros((rows, -(-slot.size // 8)), np.uint8)
            if slot.binary
            else np.zeros((rows, *slot.shape), slot.dtype)
            for key, slot in layout.items()
        }

    def newest(self, stacks: Arrays) -> Arrays:
        """The last frame of each stack, as it is stored. The arrays may have any axes in front."""
        frames = {}
        for key, slot in self._layout.items():
            front = stacks[key].shape[: -len(slot.shape)]
            frame = stacks[key].reshape(*front, -1, slot.size)[..., -1, :]
            frames[key] = np.packbits(frame != 0, axis=-1) if slot.binary else frame.reshape(*front, *slot.shape)
        return frames

    def stacks(self, rows: Rows) -> Arrays:
        """`rows` is [stacks, frames]."""
        return {
            key: self._unpacked(key, self.arrays[key].take(rows, axis=0)).reshape(len(rows), -1, *slot.shape[1:])
            for key, slot in self._layout.items()
        }

    def _unpacked(self, key: str, stored: NDArray[Any]) -> NDArray[Any]:
        if key not in self._tops:
            return stored
        slot = self._layout[key]
        values = np.unpackbits(stored, axis=-1, count=slot.size).astype(slot.dtype, copy=False)
        np.multiply(values, self._tops[key], out=values)
        return values
