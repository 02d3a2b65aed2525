"""A map's walls, and the distance to them where the engine's depth buffer no longer tells it."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import vizdoom
from numpy.typing import NDArray

from sensorium.doom.camera import Camera
from sensorium.doom.engine import Buffers, Engine, configure
from sensorium.doom.scenarios import Scenario


class Walls:
    """Each is a line on the map with an opening between two heights. A solid wall's opening is empty."""

    def __init__(self, sectors: Iterable[vizdoom.Sector]) -> None:
        sides = defaultdict(list)
        for sector in sectors:
            for line in sector.lines:
                sides[line.x1, line.y1, line.x2, line.y2].append((sector.floor_height, sector.ceiling_height))
        walls = []
        for (x1, y1, x2, y2), heights in sides.items():
            floors, ceilings = zip(*heights, strict=True)
            opening = (max(floors), min(ceilings)) if len(heights) > 1 else (math.inf, -math.inf)
            if len(heights) == 1 or heights[0] != heights[1]:
                walls.append((x1, y1, x2, y2, *opening))
        table = np.array(walls).reshape(-1, 6).T
        self.ends = table[[0, 2]] + 1j * table[[1, 3]]
        """[2, walls] of points x + iy."""
        self._bottoms, self._tops = table[4], table[5]
        self._all_solid = bool((self._bottoms >= self._tops).all())

    def block_walking(self, eye_height: float) -> NDArray[np.bool_]:
        return np.asarray((self._bottoms > eye_height - 16) | (self._tops < eye_height + 15))

    def distances(
        self, camera: Camera, leftward: NDArray[np.float64], upward: NDArray[np.float64], beyond: float
    ) -> NDArray[np.float64]:
        """[columns, rows]: how far ahead each ray meets its first wall past `beyond`. Infinite if it meets none."""
        ends = camera.locate_all(self.ends)
        far = (np.maximum(*ends.real) > beyond).nonzero()[0]
        ahead, left = ends.real[:, far], ends.imag[:, far]
        # A ray crosses a wall whose ends lie on opposite sides of it.
        first, second = left[:, None] - leftward[:, None] * ahead[:, None]
        column, wall = np.nonzero((first < 0) != (second < 0))
        first, second = first[column, wall], second[column, wall]
        distance = (ahead[0, wall] * second - ahead[1, wall] * first) / (second - first)
        distance[distance <= beyond] = np.inf
        hits = distance[:, None]
        if not self._all_solid:
            height = camera.z + upward * hits
            wall = far[wall, None]
            hits = np.where((height > self._bottoms[wall]) & (height < self._tops[wall]), np.inf, hits)
        nearest = np.full((len(leftward), len(upward)), np.inf)
        if len(column):
            starts = np.concatenate([[0], (column[1:] != column[:-1]).nonzero()[0] + 1])
            nearest[column[starts]] = np.minimum.reduceat(hits, starts)
        return nearest


@functools.cache
def still_walls(scenario: Scenario) -> Walls:
    """Read from an engine of its own, because one that reports its sectors does so at every step."""
    engine = Engine(configure(scenario, Buffers.SECTORS))
    try:
        engine.new_episode(0)
        state = engine.game.get_state()
        assert state is not None
        assert state.sectors is not None
        return Walls(state.sectors)
    finally:
        engine.close()
