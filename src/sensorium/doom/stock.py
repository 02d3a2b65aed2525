"""The other single-player scenarios that come with ViZDoom. Their score is the map's own reward."""

from collections.abc import Mapping
from typing import NamedTuple


class Stock(NamedTuple):
    summary: str
    classes: Mapping[str, tuple[str, ...]]
    reward_scale: float = 1
    """Brings the map's rewards to about 1, for learners that take them as they come."""
    buttons: tuple[str, ...] = ()
    """Where the scenario's own are too many to combine."""
    level: str | None = None
    """Where the scenario's file names none that its game has."""
    map_range: int | None = None


_MONSTER = {"monster": ("Monster",)}
_FIREBALLS = _MONSTER | {"fireball": ("DoomImpBall",)}
_PICKUPS = ("Health", "Armor", "Ammo", "Weapon", "Powerup", "Key")
_WHOLE_GAME = Stock(
    "The first map of a whole game: find the exit.",
    _MONSTER | {"pickup": _PICKUPS},
    buttons=("MOVE_FORWARD", "TURN_LEFT", "TURN_RIGHT", "ATTACK", "USE"),
)

STOCK_SCENARIOS = {
    "basic": Stock("Step sideways and shoot one monster.", _MONSTER, 0.01),
    "basic_audio": Stock("As basic, but the monster can only be heard, which no feature does.", _MONSTER, 0.01),
    "basic_notifications": Stock("As basic, but a message, which no feature reads, names the target.", _MONSTER, 0.01),
    "deadly_corridor": Stock(
        "Reach the armour past six gunmen.", _MONSTER | {"armour": ("GreenArmor",)}, 0.01, map_range=1800
    ),
    "defend_the_center": Stock("Turn and shoot monsters that come from all sides.", _MONSTER),
    "defend_the_line": Stock("Shoot monsters that advance and throw fireballs.", _FIREBALLS),
    "freedoom1": _WHOLE_GAME._replace(level="E1M1"),
    "freedoom2": _WHOLE_GAME,
    "health_gathering": Stock("Survive on an acid floor in an open room.", {"medikit": ("Medikit",)}, 0.01),
    "my_way_home": Stock("Find the armour in a maze.", {"goal": ("Armor",)}),
    "predict_position": Stock(
        "Hit a moving monster with one rocket.", _MONSTER | {"rocket": ("Rocket",)}, map_range=1300
    ),
    "rocket_basic": Stock("As basic, with a rocket launcher.", _MONSTER | {"rocket": ("CustomRocket",)}, 0.01),
    "simpler_basic": Stock("As basic, with plainer textures.", _MONSTER, 0.01),
    "take_cover": Stock("Dodge fireballs for as long as possible.", _FIREBALLS, 0.01, map_range=700),
}

DEFAULT_CLASSES = {category.lower(): (category,) for category in ("Monster", *_PICKUPS, "Hazard", "Explosive")}
"""For a user's own map: the engine's categories that bear on play."""
