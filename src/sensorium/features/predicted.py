"""Labels and depth as a small network estimates them from the gray screen."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from gymnasium import spaces

from sensorium.doom.engine import Buffers
from sensorium.doom.frame import Frame, Image
from sensorium.doom.scenarios import Scenario
from sensorium.features.base import Feature
from sensorium.features.depth import Depth
from sensorium.features.labels import Labels
from sensorium.features.noise import Chance
from sensorium.features.screen import Gray
from sensorium.storage.files import sha256

if TYPE_CHECKING:
    from sensorium.features.perceiver import Perceiver

_GRAY = Gray()


class Predicted(Feature):
    target: ClassVar[Labels | Depth]
    _model: tuple[Path, str]

    def with_model(self, file: Path) -> Self:
        bound = self.model_copy()
        bound._model = file, sha256(file)
        return bound

    @classmethod
    def meaning(cls, scenario: Scenario) -> str:
        return ", ".join(cls.target.captions(scenario)) or f"distances up to {scenario.depth_range:g}"

    def buffers(self, scenario: Scenario) -> Buffers:
        return Buffers.NONE

    def space(self, scenario: Scenario) -> spaces.Box:
        return self.target.space(scenario)

    def captions(self, scenario: Scenario) -> list[str]:
        return self.target.captions(scenario)

    def observe(self, frame: Frame, chance: Chance) -> Image:
        return np.asarray(_load(*self._model).predict(_GRAY.observe(frame, chance)[None])[0])


class PredictedLabels(Predicted):
    """Labels as a network that `sensorium perceive` trained predicts them from gray."""

    name = "predicted_labels"
    target = Labels()


class PredictedDepth(Predicted):
    """Depth as a network that `sensorium perceive` trained predicts it from gray."""

    name = "predicted_depth"
    target = Depth()


@functools.cache
def _load(file: Path, digest: str) -> Perceiver:
    """The digest tells a model from one that has replaced it."""
    from sensorium.features.perceiver import Perceiver  # Only these features need PyTorch, which is slow to import.

    return Perceiver.load(file)
