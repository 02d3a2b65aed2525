"""Distance per pixel."""

from typing import Annotated

from pydantic import Field

from sensorium.doom.camera import grid
from sensorium.doom.engine import Buffers
from sensorium.doom.frame import Frame, Image, buffers_for_depth
from sensorium.doom.scenarios import Scenario
from sensorium.features.image import ImageFeature
from sensorium.features.noise import Chance
from sensorium.settings import Settings


class Ranged(Settings):
    range: Annotated[float, Field(ge=10, le=1800)] | None = Field(
        default=None, description="map units at which distance saturates; by default the scenario's"
    )

    def reach(self, scenario: Scenario) -> float:
        return self.range or scenario.depth_range


class Depth(ImageFeature, Ranged):
    """Distance along the view axis, from black (touching) to white (at the range or beyond)."""

    name = "depth"

    def buffers(self, scenario: Scenario) -> Buffers:
        return buffers_for_depth(scenario, self.reach(scenario))

    def render(self, frame: Frame, chance: Chance) -> Image:
        return frame.depth(grid(self.size), self.reach(frame.scenario))[None]
