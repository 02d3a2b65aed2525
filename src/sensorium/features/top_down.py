"""A map from above."""

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sensorium.doom.engine import Buffers
from sensorium.doom.frame import Frame, Image, buffers_for_walls
from sensorium.doom.scenarios import Scenario
from sensorium.features.image import ImageFeature
from sensorium.features.noise import Chance

DEFAULT_RANGE = 512


class TopDown(ImageFeature):
    """Walls and objects from above, also those out of sight. The player is in the middle and faces up."""

    name = "map"
    range: float = Field(
        default=DEFAULT_RANGE, ge=32, le=10_000, description="map units from the player to the side edges"
    )

    def buffers(self, scenario: Scenario) -> Buffers:
        return Buffers.OBJECTS | buffers_for_walls(scenario)

    def captions(self, scenario: Scenario) -> list[str]:
        return ["walls", *scenario.classes]

    def render(self, frame: Frame, chance: Chance) -> Image:
        image = np.zeros((1 + len(frame.scenario.classes), self.size * 3 // 4, self.size), np.uint8)
        walls = frame.walls.ends[:, frame.walls.block_walking(frame.camera.z)]
        cv2.polylines(image[0], list(self._pixels(frame, walls.T)), isClosed=False, color=255)
        objects = [
            (channel, complex(thing.position_x, thing.position_y))
            for thing in frame.state.objects
            if (channel := frame.scenario.class_of(thing.name, thing.category)) is not None
        ]
        places = self._pixels(frame, np.array([place for _, place in objects], complex))
        for (channel, _), place in zip(objects, places.tolist(), strict=True):
            cv2.circle(image[1 + channel], place, radius=1, color=255, thickness=cv2.FILLED)
        return image

    def _pixels(self, frame: Frame, points: NDArray[np.complex128]) -> NDArray[np.int32]:
        seen = frame.camera.locate_all(points) * (self.size / 2 / self.range)
        return np.floor(np.stack([self.size / 2 - seen.imag, self.size * 3 / 8 - seen.real], axis=-1)).astype(np.int32)
