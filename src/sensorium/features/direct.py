"""No image at all: a line of distances and a list of objects."""

import math

import numpy as np
from gymnasium import spaces

from sensorium.doom.camera import grid
from sensorium.doom.engine import Buffers
from sensorium.doom.frame import Frame, buffers_for_depth
from sensorium.doom.scenarios import Scenario
from sensorium.features.base import Feature
from sensorium.features.depth import Ranged
from sensorium.features.detector import Detector
from sensorium.features.image import STANDARD_WIDTH
from sensorium.features.noise import Chance, PixelNoise
from sensorium.layout import Arrays, Kind

MOST_OBJECTS = 30
FARTHEST = 1200
_HALF_VIEW = math.pi / 4
_SHARES = np.arange(256, dtype=np.float32) / 255


class Direct(Feature, Ranged, Detector, PixelNoise):
    """The middle row of the depth image, and the 30 nearest visible objects as class, distance and bearing."""

    name = "direct"

    def buffers(self, scenario: Scenario) -> Buffers:
        return Buffers.LABELS | buffers_for_depth(scenario, self.reach(scenario))

    def space(self, scenario: Scenario) -> dict[str, spaces.Box]:
        return {
            "scanline": spaces.Box(0, 1, (STANDARD_WIDTH,), np.float32),
            "objects": spaces.Box(-1, 1, (MOST_OBJECTS, len(scenario.classes) + 2), np.float32),
        }

    def kind(self, space: spaces.Box) -> Kind:
        return "vector" if len(space.shape) == 1 else "list"

    def captions(self, scenario: Scenario) -> list[str]:
        return [*scenario.classes, "distance", "bearing"]

    def observe(self, frame: Frame, chance: Chance) -> Arrays:
        found = [
            (math.hypot(seen.ahead, seen.left) / FARTHEST, math.atan2(seen.left, seen.ahead) / _HALF_VIEW, seen.channel)
            for seen in self.detect(frame, chance)
        ]
        if self.jitter:
            pixel = 2 / STANDARD_WIDTH
            found = [
                (max(0, distance * (1 - shift.down * pixel)), bearing - shift.right * pixel, channel)
                for (distance, bearing, channel), shift in zip(found, self.shifts(len(found), chance), strict=True)
            ]
        objects = np.zeros((MOST_OBJECTS, len(frame.scenario.classes) + 2), np.float32)
        for row, (distance, bearing, channel) in enumerate(sorted(found)[:MOST_OBJECTS]):
            objects[row, channel] = 1
            objects[row, -2] = min(distance, 1)
            objects[row, -1] = max(-1, min(bearing, 1))
        line = frame.depth(grid(STANDARD_WIDTH, middle_row_only=True), self.reach(frame.scenario))
        return {"scanline": _SHARES.take(self.spoil(line[None], chance)[0, 0]), "objects": objects}
