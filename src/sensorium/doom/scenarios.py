"""Doom scenarios, as data."""

import functools
import hashlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import vizdoom

from sensorium.doom import wad
from sensorium.errors import UserError

TICS_PER_STEP = 4
STOCK = Path(vizdoom.scenarios_path)
MAP_REWARD = "map"
"""Stands among the game variables for the map's own total reward."""
STEPS = "steps"

_OPPOSITES = ({"MOVE_FORWARD", "MOVE_BACKWARD"}, {"MOVE_LEFT", "MOVE_RIGHT"}, {"TURN_LEFT", "TURN_RIGHT"})


@dataclass(frozen=True, eq=False)
class Scenario:
    name: str
    summary: str
    config: Path
    buttons: tuple[str, ...]
    time_limit: int
    """In steps."""
    classes: Mapping[str, tuple[str, ...]]
    """A label channel for each class, with the names or categories of the objects in it."""
    reward: Mapping[str, float]
    """Weights on each step's change in game variables."""
    score: Mapping[str, float]
    """Weights on the final values of game variables, and on `steps`. Health counts as no less than 0."""
    score_meaning: str
    measures: Mapping[str, str] = field(default_factory=dict)
    """Further columns of the evaluations, each the final value of a game variable."""
    companion: str | None = None
    landmarks: Mapping[str, float] = field(default_factory=dict)
    depth_range: float = 1200
    map_range: int | None = None
    """What the input `map` needs in order to show the target, where its default is too little."""
    still_walls: bool = False
    """No door, lift or crusher ever moves, so the walls need reading only once."""
    level: str | None = None
    """In place of the one that the config names."""
    showcase: tuple[int, int] = (0, 10)
    """For pictures: an episode's seed and a step of random play in it, with objects of every class in view."""
    reward_limit: float = 0
    """A step's reward is cut to ± this. 0 leaves it as it is."""
    own_kills: bool = False
    """A kill is rewarded only on a step in which the player dealt damage."""
    opposites_together: bool = False
    """Opposite buttons can be pressed at once, as in the 2017 study."""
    analog_buttons: tuple[str, ...] = ()
    """Those of a user's file, unless `buttons` are the user's own choice. No action uses them."""

    @functools.cached_property
    def actions(self) -> list[list[float]]:
        """The buttons in every combination."""
        return [
            list(pressed)
            for pressed in itertools.product((0.0, 1.0), repeat=len(self.buttons))
            if self.opposites_together or not any(pair <= set(self.pressed(pressed)) for pair in _OPPOSITES)
        ]

    def pressed(self, action: Sequence[float]) -> list[str]:
        return list(itertools.compress(self.buttons, action))

    def class_of(self, name: str, category: str) -> int | None:
        """The label channel of an object, if it has one. Its name counts before its category."""
        return self._channels.get(name.lower(), self._channels.get(category.lower()))

    @functools.cached_property
    def _channels(self) -> dict[str, int]:
        return {name.lower(): channel for channel, names in enumerate(self.classes.values()) for name in names}

    def map_file(self) -> Path:
        game = read_config(self.config)
        return Path(game.get_doom_scenario_path() or game_file(game))

    @property
    def is_stock(self) -> bool:
        return self.config.parent == STOCK

    def palette(self) -> bytes:
        """Red, green and blue of each of 256 colours. Only for a stock scenario, since others can load more files."""
        files = self.map_file(), game_file(read_config(self.config))
        return next(filter(None, (wad.read_lump(file, "PLAYPAL") for file in files)))[: 3 * 256]

    def sha256(self) -> str:
        """Of the map, and of its settings too unless they are ViZDoom's, which only change in what we override."""
        files = [self.map_file()] if self.is_stock else [self.map_file(), self.config]
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def game_file(game: vizdoom.DoomGame) -> Path:
    """The file of textures and monsters. A scenario may name one that comes with ViZDoom, or none."""
    named = Path(game.get_doom_game_path() or Path(vizdoom.install_path, "freedoom2.wad"))
    shipped = Path(vizdoom.install_path, named.name)
    return shipped if shipped.exists() and not named.exists() else named


def read_config(path: Path) -> vizdoom.DoomGame:
    """A game with a scenario's own settings. It has no process yet."""
    game = vizdoom.DoomGame()
    if not game.load_config(str(path)):
        raise UserError(f"ViZDoom cannot read every line of {path}; it names the lines above.")
    return game


_MOVES = ("MOVE_FORWARD", "TURN_LEFT", "TURN_RIGHT")

HEALTH_GATHERING_SUPREME = Scenario(
    name="health_gathering_supreme",
    summary="Survive on an acid floor in a maze: collect medikits, avoid poison.",
    config=STOCK / "health_gathering_supreme.cfg",
    buttons=_MOVES,
    time_limit=2100 // TICS_PER_STEP,
    # Both have the engine's category Health, so only their names tell them apart.
    classes={"medikit": ("CustomMedikit",), "poison": ("Poison",)},
    reward={"HEALTH": 1 / 20},
    score={STEPS: 1, "HEALTH": 1},
    score_meaning="steps survived + health left",
    landmarks={"survives the whole episode": 525},
    depth_range=900,
    showcase=(17, 14),
    still_walls=True,
    reward_limit=1,
    opposites_together=True,
)

DEATHMATCH = Scenario(
    name="deathmatch",
    summary="Kill monsters in an arena with weapons, ammunition and armour in its side rooms.",
    config=STOCK / "deathmatch.cfg",
    buttons=(*_MOVES, "ATTACK"),
    time_limit=4200 // TICS_PER_STEP,
    classes={
        # A corpse is named Dead<Class>, so these are the living.
        "enemy": ("Zombieman", "ShotgunGuy", "ChaingunGuy", "MarineChainsawVzd", "Demon", "HellKnight"),
        "pickup": (
            *("Medikit", "Stimpack", "HealthBonus", "ArmorBonus", "GreenArmor", "BlueArmor"),
            *("Clip", "ClipBox", "ShellBox", "RocketBox", "CellPack"),
            *("Chainsaw", "Shotgun", "SuperShotgun", "Chaingun", "RocketLauncher", "PlasmaRifle"),
        ),
    },
    reward={"KILLCOUNT": 1},
    score={"KILLCOUNT": 1},
    score_meaning="kills",
    # KILLCOUNT includes monsters that kill each other. DAMAGECOUNT is the player's alone.
    measures={"damage": "DAMAGECOUNT"},
    companion="damage",
    showcase=(5, 143),
    still_walls=True,
    reward_limit=1,
    opposites_together=True,
)

PUBLISHED = {scenario.name: scenario for scenario in (HEALTH_GATHERING_SUPREME, DEATHMATCH)}
