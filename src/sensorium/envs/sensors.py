"""An input's features, put to work on a Doom scenario."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from sensorium.doom.engine import Buffers
from sensorium.doom.frame import Frame
from sensorium.doom.scenarios import Scenario
from sensorium.envs.delay import Delay
from sensorium.errors import UserError, describe
from sensorium.features.base import Feature
from sensorium.features.inputs import Input
from sensorium.features.known import BUILT_IN
from sensorium.features.noise import Chance
from sensorium.layout import Arrays, Layout, Slot


class _Sensor(NamedTuple):
    name: str
    feature: Feature
    keys: dict[str, str]
    """The observation's key for each of the feature's own arrays."""
    foreign: bool


class Sensors:
    def __init__(self, scenario: Scenario, features: Input[Feature]) -> None:
        self.layout: Layout = {}
        self.captions: dict[str, list[str]] = {}
        self.buffers = Buffers.NONE
        self._sensors: list[_Sensor] = []
        self._delays: dict[str, int] = {}
        for name, feature in features.parts:
            boxes = boxes_of(name, feature, scenario)
            keys = {own: feature.key(own) for own in boxes}
            self._sensors.append(_Sensor(name, feature, keys, foreign=name not in BUILT_IN))
            self.buffers |= feature.buffers(scenario)
            for own, key in keys.items():
                if key in self.layout:
                    raise UserError(f"Two features of {features} both give an array named {key!r}.")
                self.layout[key] = Slot(feature.kind(boxes[own]), boxes[own], feature.role, feature.binary)
                self.captions[key] = feature.captions(scenario)
                self._delays[key] = feature.delay
        # A user's feature may read the engine's screen itself.
        if scenario.is_stock and not any(sensor.foreign for sensor in self._sensors):
            self.buffers |= Buffers.INDEXED

    def begin_episode(self, seed: int) -> None:
        self._chances = [Chance(seed, sensor.feature.key(sensor.name)) for sensor in self._sensors]
        self._delay = Delay(self._delays)

    def observe(self, frame: Frame) -> Arrays:
        observation = {}
        for sensor, chance in zip(self._sensors, self._chances, strict=True):
            # A user's feature gets buffers of its own, since it may draw on them.
            given = Frame(frame.game, frame.scenario) if sensor.foreign and len(self._sensors) > 1 else frame
            seen = sensor.feature.observe(given, chance)
            arrays = seen if isinstance(seen, dict) else {sensor.name: seen}
            if sensor.foreign:
                arrays = self._checked(sensor, arrays)
            for own, key in sensor.keys.items():
                observation[key] = arrays[own]
        return self._delay(observation)

    def _checked(self, sensor: _Sensor, arrays: Mapping[str, Any]) -> Arrays:
        if arrays.keys() != sensor.keys.keys():
            raise UserError(f"The feature {sensor.name!r} returned {list(arrays)}, not {list(sensor.keys)}.")
        checked = {}
        for own, key in sensor.keys.items():
            slot, array = self.layout[key], np.asarray(arrays[own])
            if array.shape != slot.shape:
                raise UserError(
                    f"The feature {sensor.name!r} returned the shape {array.shape}, but its space has {slot.shape}."
                )
            if array.dtype.kind not in ("biuf" if slot.dtype.kind == "f" else "biu"):
                raise UserError(f"The feature {sensor.name!r} returned {array.dtype}, but its space has {slot.dtype}.")
            if slot.dtype.kind != "f" and ((array < slot.space.low) | (array > slot.space.high)).any():
                raise UserError(f"The feature {sensor.name!r} returned values outside its space, {slot.space}.")
            if slot.binary and ((array != 0) & (array != slot.space.high.max())).any():
                raise UserError(f"The feature {sensor.name!r} is binary, but returned values between its bounds.")
            checked[own] = array.astype(slot.dtype)
        return checked


def boxes_of(name: str, feature: Feature, scenario: Scenario) -> dict[str, spaces.Box]:
    try:
        space = feature.space(scenario)
    except Exception as error:
        raise UserError(f"The feature {name!r} has no space. {describe(error)}") from error
    boxes = space if isinstance(space, dict) else {name: space}
    for box in boxes.values():
        if not isinstance(box, spaces.Box) or not 1 <= len(box.shape) <= 3:
            raise UserError(f"The space of the feature {name!r} must be a Box of 1 to 3 dimensions, not {box}.")
    return boxes
