"""From a scenario's name or a user's `.cfg` file, and the `[doom]` table, to a checked scenario."""

import dataclasses
import functools
import itertools
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import vizdoom
from pydantic import Field

from sensorium.doom import wad
from sensorium.doom.scenarios import (
    MAP_REWARD,
    PUBLISHED,
    STEPS,
    STOCK,
    TICS_PER_STEP,
    Scenario,
    game_file,
    read_config,
)
from sensorium.doom.stock import DEFAULT_CLASSES, STOCK_SCENARIOS, Stock
from sensorium.errors import UserError, unknown
from sensorium.settings import Count, Settings

SUMMARIES = {name: scenario.summary for name, scenario in (PUBLISHED | STOCK_SCENARIOS).items()}
MOST_BUTTONS = 10
_DEFAULT_TICS = 2100
_ACTOR = re.compile(rb"(?im)^\s*actor\s+(\w+)")

Names = Annotated[tuple[str, ...], Field(min_length=1)]
Weights = Annotated[dict[str, float], Field(min_length=1)]


class DoomSettings(Settings):
    """The `[doom]` table. What it leaves out is the scenario's own."""

    classes: Annotated[dict[str, Names], Field(min_length=1, max_length=32)] | None = None
    buttons: Names | None = None
    reward: Weights | None = None
    reward_limit: Annotated[float, Field(ge=0)] | None = None
    own_kills: bool = False
    score: Weights | None = None
    time_limit: Annotated[Count, Field(ge=1)] | None = None
    depth_range: Annotated[float, Field(gt=0)] | None = None


def named_scenario(name: str, settings: DoomSettings) -> Scenario:
    return _adjust(PUBLISHED.get(name) or _from_config(STOCK / f"{name}.cfg", STOCK_SCENARIOS[name]), settings)


def own_scenario(config: Path, settings: DoomSettings) -> Scenario:
    if not config.is_file():
        raise UserError(f"The scenario file {config} does not exist.")
    game = read_config(config)
    for file in filter(None, (game.get_doom_scenario_path(), str(game_file(game)))):
        if not Path(file).is_file():
            raise UserError(f"{config} names the map {file}, which does not exist.")
    scenario = _from_config(config, Stock("Your own scenario.", DEFAULT_CLASSES))
    # The engine would wait for ever for a missing level, or quietly play the game's own level of that name.
    level, levels = game.get_doom_map(), _levels(scenario.map_file()) or _levels(game_file(game))
    if level.upper() not in levels:
        raise UserError(f"{scenario.map_file()} holds no level {level!r}. Set doom_map in {config}.")
    analog = tuple(button.name for button in game.get_available_buttons() if vizdoom.is_delta_button(button))
    return _adjust(dataclasses.replace(scenario, analog_buttons=() if settings.buttons else analog), settings)


@functools.cache
def game_variable(name: str) -> vizdoom.GameVariable:
    return vizdoom.GameVariable.__members__[_spelt(name, "game variable", vizdoom.GameVariable.__members__)]


def _levels(file: Path) -> list[str]:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            return [Path(name).stem.upper() for name in archive.namelist() if name.lower().endswith(".wad")]
    names = (name for name, _ in wad.lumps(file))
    return [name for name, after in itertools.pairwise(names) if after in ("THINGS", "TEXTMAP")]


def _from_config(config: Path, stock: Stock) -> Scenario:
    game = read_config(config)
    own_buttons = (button.name for button in game.get_available_buttons() if vizdoom.is_binary_button(button))
    return Scenario(
        name=config.stem,
        summary=stock.summary,
        config=config,
        level=stock.level,
        map_range=stock.map_range,
        buttons=stock.buttons or tuple(own_buttons),
        time_limit=max(1, (game.get_episode_timeout() or _DEFAULT_TICS) // TICS_PER_STEP),
        classes=stock.classes,
        reward={MAP_REWARD: stock.reward_scale},
        score={MAP_REWARD: 1},
        score_meaning="the map's own reward",
    )


def _adjust(scenario: Scenario, settings: DoomSettings) -> Scenario:
    changes = settings.model_dump(exclude_none=True)
    if settings.buttons:
        binary = [name for name, button in vizdoom.Button.__members__.items() if vizdoom.is_binary_button(button)]
        changes["buttons"] = tuple(dict.fromkeys(_spelt(name, "button", binary) for name in settings.buttons))
    for key in {"reward", "score"} & changes.keys():
        variables = [*vizdoom.GameVariable.__members__, MAP_REWARD, STEPS]
        changes[key] = {_spelt(name, "game variable", variables): weight for name, weight in changes[key].items()}
    if settings.score:
        changes["score_meaning"] = " + ".join(f"{weight:g} × {name}" for name, weight in changes["score"].items())
    if settings.score or settings.time_limit:
        changes["landmarks"] = {}
    if settings.classes:
        _check_classes([name for names in settings.classes.values() for name in names], scenario.map_file())
    scenario = dataclasses.replace(scenario, **changes)
    if not 1 <= len(scenario.buttons) <= MOST_BUTTONS:
        raise UserError(
            f"{scenario.name} has {len(scenario.buttons)} buttons, and the actions are their combinations. "
            f"Name 1 to {MOST_BUTTONS} in doom.buttons."
        )
    return scenario


def _check_classes(names: list[str], map_file: Path) -> None:
    actors = _actors(Path(vizdoom.install_path, "vizdoom.pk3")) + _actors(map_file)
    known = [*vizdoom.get_default_categories(), *actors, *(f"Dead{actor}" for actor in actors)]
    spelt = [_spelt(name, "object name or category", known) for name in names]
    if twice := [name for name in spelt if spelt.count(name) > 1]:
        raise UserError(f"doom.classes names {twice[0]!r} twice, and an object can be in one class only.")


@functools.cache
def _actors(file: Path) -> list[str]:
    """The kinds of object that a map or an archive defines."""
    if not zipfile.is_zipfile(file):
        return [name.decode() for name in _ACTOR.findall(file.read_bytes().replace(b"\0", b"\n"))]
    with zipfile.ZipFile(file) as archive:
        scripts = [archive.read(name) for name in archive.namelist() if re.match(r"(?i)actors/|decorate", name)]
    return [name.decode() for name in _ACTOR.findall(b"\n".join(scripts))]


def _spelt(name: str, kind: str, known: Iterable[str]) -> str:
    spellings = {choice.lower(): choice for choice in known}
    if name.lower() not in spellings:
        raise unknown(kind, name, spellings.values())
    return spellings[name.lower()]
