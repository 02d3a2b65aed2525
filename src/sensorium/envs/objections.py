"""Doom tasks that would run, but would not test what their user means them to."""

from collections.abc import Iterator

from gymnasium import spaces

from sensorium.doom.scenarios import Scenario
from sensorium.envs.sensors import boxes_of
from sensorium.features.base import Feature
from sensorium.features.detector import Detector
from sensorium.features.image import STANDARD_WIDTH
from sensorium.features.inputs import Input
from sensorium.features.predicted import Predicted
from sensorium.features.screen import RGB, Gray
from sensorium.features.top_down import DEFAULT_RANGE, TopDown
from sensorium.layout import guess_kind


def objection(scenario: Scenario, features: Input[Feature]) -> str | None:
    return next(_objections(scenario, features), None)


def _objections(scenario: Scenario, features: Input[Feature]) -> Iterator[str]:
    if scenario.analog_buttons:
        yield (
            f"{scenario.config.name} has {', '.join(scenario.analog_buttons)}, and an agent can use only on-or-off "
            "buttons, such as TURN_LEFT. Name the ones that it gets in doom.buttons."
        )
    for name, part in features.parts:
        if isinstance(part, Detector) and part.confuse and len(scenario.classes) == 1:
            yield f"{name}.confuse would do nothing in {scenario.name}, which has only one class."
        if isinstance(part, TopDown) and part.range == DEFAULT_RANGE and scenario.map_range:
            yield f"The target in {scenario.name} is beyond map's range. Write map:range={scenario.map_range}."
        if type(part).kind is Feature.kind and any(map(_loses_order, boxes_of(name, part, scenario).values())):
            yield (
                f"{name} gives floats in 2 dimensions, which could be rows whose order matters or not. Let its method "
                'kind(self, space) return "vector" or "set", or give a picture the shape (1, height, width).'
            )
    seen = features.deployed().parts
    screens = [(name, part) for name, part in seen if isinstance(part, Gray | RGB)]
    for name, part in seen:
        for other, screen in screens if isinstance(part, Predicted) else ():
            if screen.noise or screen.dropout or screen.size < STANDARD_WIDTH:
                yield f"{name} is made from a clean screen, so it would undo the noise or the low size of {other}."
            if screen.delay > part.delay:
                yield f"{name} would undo the delay of {other}. Write {name}:delay={screen.delay}."


def _loses_order(space: spaces.Box) -> bool:
    return guess_kind(space) == "set" and space.shape[0] > 1
