"""The mistakes of an object detector."""

import math
from typing import NamedTuple

from pydantic import Field

from sensorium.doom.frame import Frame, Sighting
from sensorium.features.noise import Chance
from sensorium.settings import Settings, Share

GHOST = 0
"""The label value of a false detection. No real object has it."""
_GHOST_DISTANCES = 64, 640


class Shift(NamedTuple):
    """In pixels of the 64×48 image."""

    right: float
    down: float


class Detector(Settings):
    miss: Share = Field(default=0, description="share of visible objects that are not detected")
    miss_far: float = Field(default=0, ge=0, description="further share missed for each 1000 map units of distance")
    persist: float = Field(
        default=1, ge=1, description="mean number of steps for which an object stays missed, confused or detected"
    )
    confuse: Share = Field(default=0, description="share of detected objects that get another class")
    ghost: float = Field(default=0, ge=0, le=30, description="mean number of false detections in a frame")
    jitter: float = Field(
        default=0, ge=0, le=64, description="standard deviation of an object's position, in pixels of the 64×48 image"
    )

    def detect(self, frame: Frame, chance: Chance) -> list[Sighting]:
        classes = len(frame.scenario.classes)
        found = frame.sightings
        if self.miss or self.miss_far or self.confuse:
            found = self._misjudge(found, classes, chance)
        if self.ghost:
            found = found + [_ghost(classes, chance) for _ in range(chance.rng.poisson(self.ghost))]
        return found

    def shifts(self, count: int, chance: Chance) -> list[Shift]:
        return [Shift(*pair) for pair in chance.rng.normal(0, self.jitter, (count, 2)).tolist()]

    def _misjudge(self, sightings: list[Sighting], classes: int, chance: Chance) -> list[Sighting]:
        # An object keeps its luck for a while. Luck is uniform at any moment, so the rates hold however long that is.
        before, chance.memory = chance.memory, {}
        found = []
        for seen, (renew, *fresh) in zip(sightings, chance.rng.random((len(sightings), 4)).tolist(), strict=True):
            luck = chance.memory[seen.id] = fresh if renew < 1 / self.persist else before.get(seen.id, fresh)
            detection, confusion, other = luck
            if detection >= self.miss + self.miss_far * math.hypot(seen.ahead, seen.left) / 1000:
                wrong = (seen.channel + 1 + int(other * (classes - 1))) % classes
                found.append(seen._replace(channel=wrong) if confusion < self.confuse else seen)
        return found


def _ghost(classes: int, chance: Chance) -> Sighting:
    kind, depth, side = chance.rng.random(3).tolist()
    near, far = _GHOST_DISTANCES
    ahead = near + depth * (far - near)
    return Sighting(-1, int(kind * classes), GHOST, ahead, ahead * (2 * side - 1))
