"""What the image features share: a size, and noise on their pixels."""

import cv2
import numpy as np
from gymnasium import spaces
from pydantic import Field

from sensorium.doom.frame import Frame, Image
from sensorium.doom.scenarios import Scenario
from sensorium.features.base import Feature, image_space
from sensorium.features.noise import Chance, PixelNoise
from sensorium.layout import Kind

STANDARD_WIDTH = 64


class ImageFeature(Feature, PixelNoise):
    size: int = Field(
        default=STANDARD_WIDTH,
        ge=4,
        le=160,
        multiple_of=4,
        description="width in pixels; a smaller image than 64 is enlarged again, so that the network stays the same",
    )

    def render(self, frame: Frame, chance: Chance) -> Image:
        """[channels, height, width] at this feature's size."""
        raise NotImplementedError

    def space(self, scenario: Scenario) -> spaces.Box:
        return image_space(len(self.captions(scenario)) or 1, max(self.size, STANDARD_WIDTH))

    def kind(self, space: spaces.Box) -> Kind:
        return "image"

    def observe(self, frame: Frame, chance: Chance) -> Image:
        image = self.spoil(self.render(frame, chance), chance)
        if self.size < STANDARD_WIDTH:
            return np.array([resize(plane, STANDARD_WIDTH, cv2.INTER_NEAREST_EXACT) for plane in image])
        return image

    def shrink(self, screen: Image) -> Image:
        # Below the standard size, interpolating between neighbours would skip most of the screen.
        return resize(screen, self.size, cv2.INTER_AREA if self.size < STANDARD_WIDTH else cv2.INTER_LINEAR)


def resize(image: Image, width: int, method: int) -> Image:
    return np.asarray(cv2.resize(image, (width, width * 3 // 4), interpolation=method))
