"""The engine's projection, and grids of sample points on its screen."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT = 160, 120
FOCAL_X = 80
FOCAL_Y = 96
"""Doom's pixels are 1.2 times as tall as they are wide."""


class Camera(NamedTuple):
    x: float
    y: float
    z: float
    cos: float
    sin: float

    @classmethod
    def at(cls, x: float, y: float, z: float, degrees: float) -> Camera:
        return cls(x, y, z, math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))

    def locate(self, x: float, y: float) -> tuple[float, float]:
        """How far ahead, and how far to the left, a point of the map lies."""
        dx, dy = x - self.x, y - self.y
        return dx * self.cos + dy * self.sin, dy * self.cos - dx * self.sin

    def locate_all(self, points: NDArray[np.complex128]) -> NDArray[np.complex128]:
        """The same for points x + iy, as ahead + i·left."""
        return (points - complex(self.x, self.y)) * complex(self.cos, -self.sin)


@dataclass(frozen=True, eq=False)
class Grid:
    """The screen pixels that an image of a smaller size samples, and the rays through them."""

    pixels: NDArray[np.intp]
    """[rows, columns] of indices into the flattened screen."""
    leftward: NDArray[np.float64]
    """For each column, how far its ray moves left for each unit ahead."""
    upward: NDArray[np.float64]
    """Likewise for each row."""


@functools.cache
def grid(width: int, middle_row_only: bool = False) -> Grid:
    height = width * HEIGHT // WIDTH
    columns = ((np.arange(width) + 0.5) * WIDTH / width).astype(np.intp)
    rows = ((np.arange(height) + 0.5) * HEIGHT / height).astype(np.intp)
    if middle_row_only:
        rows = rows[[height // 2]]
    # The engine casts through a pixel's left edge, and through the middle of its height.
    return Grid(rows[:, None] * WIDTH + columns, (WIDTH / 2 - columns) / FOCAL_X, (HEIGHT / 2 - 0.5 - rows) / FOCAL_Y)
