"""From an environment's name and an input's text to a task."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import gymnasium

from sensorium.doom.loading import SUMMARIES, DoomSettings, named_scenario, own_scenario
from sensorium.doom.scenarios import Scenario
from sensorium.envs import atari, imports, registration
from sensorium.envs.doom import doom_task
from sensorium.envs.gym import gym_task
from sensorium.envs.own_modules import apart_but_for_imports, own_file_of, root_of
from sensorium.envs.task import Task
from sensorium.errors import UserError, unknown
from sensorium.features.base import Feature
from sensorium.features.inputs import Input, parse_input
from sensorium.features.known import known_features
from sensorium.features.predicted import Predicted
from sensorium.storage.perception import PerceptionRecord

DEFAULT_DOOM_INPUT = "gray"
_MODULE = "module "


@dataclass(frozen=True)
class Source:
    """An environment, and all that it takes to make it again in another process."""

    env: str
    doom: DoomSettings = field(default_factory=DoomSettings)
    imports: tuple[str, ...] = ()
    """Modules or Python files that register environments or define features."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Full paths: of a `.cfg` file, a Python file or the user's own module by its name, and of a perception model by
    its feature's."""
    registered_as: registration.Registration | None = None
    """In the process that asked for a run."""

    @property
    def is_doom(self) -> bool:
        return self.env in SUMMARIES or self.env in self.files

    def scenario(self) -> Scenario:
        if self.env in self.files:
            return own_scenario(Path(self.files[self.env]), self.doom)
        return named_scenario(self.env, self.doom)

    @property
    def modules(self) -> list[str]:
        """The imports that are no files, and the module that an id may begin with."""
        prefix = "" if self.is_doom else self.env.rpartition(":")[0]
        return [name for name in (*self.imports, prefix) if name and not name.endswith(".py")]

    def run_imports(self, base: Path | None = None) -> None:
        """A module that Python does not find is looked for where it once lay, or in `base`."""
        files = {name: Path(self.files[name]) for name in self.imports if name.endswith(".py")}
        homes = {
            name: root_of(name, Path(file)) if (file := self.files.get(_MODULE + name)) else base
            for name in self.modules
        }
        found = [home for name, home in homes.items() if home and imports.is_from(home, name)]
        imports.enter([*(file.parent for file in files.values()), *found])
        for name in dict.fromkeys([*self.imports, *self.modules]):
            if name in files:
                imports.import_file(files[name])
            else:
                imports.import_module(name)
        imports.watch()

    def with_places_of_modules(self) -> Self:
        places = {_MODULE + name: str(file) for name in self.modules if (file := own_file_of(name))}
        return replace(self, files={**self.files, **places})

    def task(self, text: str | None) -> Task:
        self.run_imports()
        if not self.is_doom:
            task = apart_but_for_imports(lambda: gym_task(self.env, text))
            imports.watch()  # Making it may have imported more.
            if self.registered_as:
                self.registered_as.check(self.env)
            return task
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
    """The proper spelling of a Doom scenario's name or a Gymnasium id, once the imports have run."""
    module, colon, plain = name.strip().rpartition(":")
    if plain.lower() not in map(str.lower, (*gymnasium.registry, *SUMMARIES)):
        atari.register_games(plain)
    spellings = {known.lower(): known for known in (*gymnasium.registry, *([] if colon else SUMMARIES))}
    if plain not in gymnasium.registry and plain.lower() not in spellings:
        hint = "If a file or package registers it, name that in the setting `imports`."
        raise UserError(f"{unknown('environment', plain, spellings.values())} {hint}")
    return module + colon + (plain if plain in gymnasium.registry else spellings[plain.lower()])
