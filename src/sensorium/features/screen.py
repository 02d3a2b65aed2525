"""The screen itself."""

from sensorium.doom.engine import Buffers
from sensorium.doom.frame import Frame, Image
from sensorium.doom.scenarios import Scenario
from sensorium.features.image import ImageFeature
from sensorium.features.noise import Chance


class Gray(ImageFeature):
    """The screen in shades of gray."""

    name = "gray"

    def buffers(self, scenario: Scenario) -> Buffers:
        return Buffers.NONE

    def render(self, frame: Frame, chance: Chance) -> Image:
        return self.shrink(frame.gray())[None]


class RGB(ImageFeature):
    """The screen in colour."""

    name = "rgb"

    def buffers(self, scenario: Scenario) -> Buffers:
        return Buffers.COLOUR

    def captions(self, scenario: Scenario) -> list[str]:
        return ["red", "green", "blue"]

    def render(self, frame: Frame, chance: Chance) -> Image:
        return self.shrink(frame.state.screen_buffer).transpose(2, 0, 1).copy()
