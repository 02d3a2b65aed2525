"""A segmentation: a binary channel for each class of object."""

import functools
import math

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sensorium.doom.camera import FOCAL_X, FOCAL_Y, HEIGHT, WIDTH
from sensorium.doom.engine import Buffers
from sensorium.doom.frame import Frame, Image, Sighting
from sensorium.doom.scenarios import Scenario
from sensorium.features.detector import GHOST, Detector
from sensorium.features.image import STANDARD_WIDTH, ImageFeature
from sensorium.features.noise import Chance
from sensorium.settings import Share

# A false detection is a box of a medikit's size that stands on the floor. In map units.
_GHOST_WIDTH, _GHOST_HEIGHT, _EYE_HEIGHT = 28, 19, 41


class Labels(ImageFeature, Detector):
    """A binary channel for each class of object. A pixel is on if the object touches it, so far ones still show."""

    name = "labels"
    binary = True
    noise: Share = Field(default=0, description="share of pixels that are flipped, drawn anew each step")

    def buffers(self, scenario: Scenario) -> Buffers:
        return Buffers.LABELS

    def captions(self, scenario: Scenario) -> list[str]:
        return list(scenario.classes)

    def render(self, frame: Frame, chance: Chance) -> Image:
        classes, width, height = len(frame.scenario.classes), self.size, self.size * 3 // 4
        # One channel more takes the sprites that are of no class, or missed.
        image = np.zeros((classes + 1, height, width), np.uint8)
        if found := self.detect(frame, chance):
            starts = np.full(256, classes * height * width)
            for seen in found:
                starts[seen.value] = seen.channel * height * width
                if seen.value == GHOST:
                    _draw_ghost(image[seen.channel], seen)
            where, values = frame.sprite_pixels
            cells = _cells(width).take(where)
            if self.jitter:
                cells, values = self._shift(cells, values, found, chance)
            image.put(starts.take(values) + cells, 255)
        return image[:classes]

    def _shift(
        self, cells: NDArray[np.intp], values: Image, found: list[Sighting], chance: Chance
    ) -> tuple[NDArray[np.intp], Image]:
        moves, scale = np.zeros((2, 256), np.intp), self.size / STANDARD_WIDTH
        for seen, shift in zip(found, self.shifts(len(found), chance), strict=True):
            moves[:, seen.value] = round(shift.down * scale), round(shift.right * scale)
        rows, columns = np.divmod(cells, self.size) + moves.take(values, axis=1)
        inside = (rows >= 0) & (rows < self.size * 3 // 4) & (columns >= 0) & (columns < self.size)
        return (rows * self.size + columns)[inside], values[inside]

    def _add_noise(self, image: Image, chance: Chance) -> Image:
        return image ^ chance.mask(image, self.noise) * np.uint8(255)


@functools.cache
def _cells(width: int) -> NDArray[np.intp]:
    """For each pixel of the screen, the pixel of the smaller image that holds its centre."""
    rows, columns = ((np.indices((HEIGHT, WIDTH)) + 0.5) * width / WIDTH).astype(np.intp)
    return np.ravel(rows * width + columns)


def _draw_ghost(plane: Image, ghost: Sighting) -> None:
    scale = plane.shape[1] / WIDTH
    left, right = (WIDTH / 2 - FOCAL_X * (ghost.left + side * _GHOST_WIDTH / 2) / ghost.ahead for side in (1, -1))
    top, bottom = (HEIGHT / 2 + FOCAL_Y * (_EYE_HEIGHT - above) / ghost.ahead for above in (_GHOST_HEIGHT, 0))
    plane[int(top * scale) : math.ceil(bottom * scale), max(0, int(left * scale)) : math.ceil(right * scale)] = 255
