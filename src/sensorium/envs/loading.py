"""From an environment's name and an input's text to a task."""

import functools
import importlib
import importlib.util
import sys
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import gymnasium

from sensorium.doom.loading import SUMMARIES, DoomSettings, named_scenario, own_scenario
from sensorium.doom.scenarios import Scenario
from sensorium.envs import atari, registration
from sensorium.envs.doom import doom_task
from sensorium.envs.gym import gym_task
from sensorium.envs.task import Task
from sensorium.errors import UserError, describe, unknown
from sensorium.features.base import Feature
from sensorium.features.inputs import Input, parse_input
from sensorium.features.known import known_features
from sensorium.features.predicted import Predicted
from sensorium.storage.perception import PerceptionRecord

DEFAULT_DOOM_INPUT = "gray"
FROM_FILE = "user_code_"
"""How the names of modules begin that were imported by their path."""


@dataclass(frozen=True)
class Source:
    """An environment, and all that it takes to make it again in another process."""

    env: str
    doom: DoomSettings = field(default_factory=DoomSettings)
    imports: tuple[str, ...] = ()
    """Modules or Python files that register environments or define features."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Full paths: of a `.cfg` or Python file by its name, and of a perception model by its feature's."""
    registered_as: str = ""
    """In the process that asked for a run, unless one of the imports registered it there."""

    @property
    def is_doom(self) -> bool:
        return self.env in SUMMARIES or self.env in self.files

    def scenario(self) -> Scenario:
        if self.env in self.files:
            return own_scenario(Path(self.files[self.env]), self.doom)
        return named_scenario(self.env, self.doom)

    def task(self, text: str | None) -> Task:
        for name in self.imports:
            run_import(self.files.get(name, name))
        if not self.is_doom:
            return self._as_registered(gym_task(self.env, text))
        scenario = self.scenario()
        features = parse_input(DEFAULT_DOOM_INPUT if text is None else text, known_features())
        return doom_task(scenario, Input(tuple((name, self._bound(part, scenario)) for name, part in features.parts)))

    def playable(self, text: str | None) -> Task:
        """A task that can be played now, with no perception model left to train."""
        task = self.task(text)
        for name, part in task.input.parts:
            if isinstance(part, Predicted) and name not in self.files:
                raise UserError(
                    f"{name} needs a model. Train one with `sensorium perceive`, and name its file in the setting "
                    f"perception.{part.target.name}."
                )
        return task

    def _as_registered(self, task: Task) -> Task:
        if self.registered_as and self.registered_as != registration.summary(self.env):
            raise UserError(
                f"The calling script has {self.env} registered in another way than training finds it. "
                "Register it in a file of its own, and name that file in the setting `imports`."
            )
        return task

    def _bound(self, feature: Feature, scenario: Scenario) -> Feature:
        if not isinstance(feature, Predicted) or feature.name not in self.files:
            return feature
        file = Path(self.files[feature.name])
        model = PerceptionRecord.of_model(file)
        if (model.target, model.channels) != (feature.target.name, feature.space(scenario).shape[0]):
            raise UserError(f"{file} predicts {model.target} in {model.env}, which does not fit {feature.name} here.")
        if model.meaning not in (None, needed := feature.meaning(scenario)):
            raise UserError(f"{file} predicts {model.meaning}, and {feature.name} in {self.env} needs {needed}.")
        return feature.with_model(file)


def find_env(name: str) -> str:
    """The proper spelling of a Doom scenario's name or a Gymnasium id."""
    module, colon, plain = name.strip().rpartition(":")
    if colon:
        run_import(module)
    if plain.lower() not in map(str.lower, (*gymnasium.registry, *SUMMARIES)):
        atari.register_games(plain)
    spellings = {known.lower(): known for known in (*gymnasium.registry, *([] if colon else SUMMARIES))}
    if plain not in gymnasium.registry and plain.lower() not in spellings:
        raise unknown("environment", plain, spellings.values())
    return module + colon + (plain if plain in gymnasium.registry else spellings[plain.lower()])


@functools.cache
def run_import(target: str) -> None:
    """Import a module by its name, or a Python file by its full path."""
    if target.endswith(".py") and not Path(target).is_file():
        raise UserError(f"imports names {target}, which does not exist.")
    try:
        with registration.by_import(target):
            (_import_file if target.endswith(".py") else importlib.import_module)(target)
    except Exception as error:
        raise UserError(f"Importing {target} failed. {describe(error)}") from error


def _import_file(file: str) -> None:
    spec = importlib.util.spec_from_file_location(f"{FROM_FILE}{zlib.crc32(file.encode())}", file)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    sys.path.append(str(Path(file).parent))  # So that the file can import its neighbours.
    spec.loader.exec_module(module)
