"""The numbers on the status bar."""

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import Field, field_validator

from sensorium.doom.engine import Buffers
from sensorium.doom.frame import Frame
from sensorium.doom.loading import game_variable
from sensorium.doom.scenarios import Scenario
from sensorium.features.base import Feature
from sensorium.features.noise import Chance

_LARGEST = float(np.finfo(np.float32).max)


class Variables(Feature):
    """Game variables, each divided by 100: health, armour and ammunition, or those that you name."""

    name = "variables"
    names: str = Field(
        default="health/armor/selected_weapon_ammo", description="ViZDoom's game variables, with / between them"
    )
    noise: float = Field(default=0, ge=0, description="standard deviation of Gaussian noise, after dividing by 100")

    @field_validator("names")
    @classmethod
    def _known(cls, names: str) -> str:
        return "/".join(game_variable(name.strip()).name.lower() for name in names.split("/"))

    def buffers(self, scenario: Scenario) -> Buffers:
        return Buffers.NONE

    def captions(self, scenario: Scenario) -> list[str]:
        return self.names.split("/")

    def space(self, scenario: Scenario) -> spaces.Box:
        return spaces.Box(-_LARGEST, _LARGEST, (len(self.captions(scenario)),), np.float32)

    def observe(self, frame: Frame, chance: Chance) -> NDArray[np.float32]:
        values = np.array([frame.variable(name) / 100 for name in self.captions(frame.scenario)], np.float32)
        if self.noise:
            values += self.noise * chance.rng.standard_normal(len(values), np.float32)
        return values
