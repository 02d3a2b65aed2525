import cv2
import numpy as np
from gymnasium.spaces import Box

import sensorium


class Edges(sensorium.Feature):
    """The screen's edges."""

    name = "edges"
    threshold: int = 40  # An option, as in edges:threshold=80.

    def space(self, scenario):
        return Box(0, 255, (1, 48, 64), np.uint8)

    def observe(self, frame, chance):
        return cv2.Canny(cv2.resize(frame.gray(), (64, 48)), self.threshold, 2 * self.threshold)[None]

    def buffers(self, scenario):  # Optional. By default the engine also renders depth and labels.
        return sensorium.Buffers.NONE
