"""Doom scenarios, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import vizdoom

TICS_PER_STEP = 4


@dataclass(frozen=True, eq=False)
class Scenario:
    name: str
    summary: str
    config: Path
    buttons: tuple[str, ...]
    """The actions are these in every combination."""
    time_limit: int
    """In steps."""
    classes: Mapping[str, tuple[str, ...]]
    """A label channel for each class, with the names of the objects in it."""
    reward: Mapping[str, float]
    """Weights on each step's change in game variables. The sum is clipped to [-1, 1]."""
    score: Mapping[str, float]
    """Weights on the final values of game variables, and on `steps`. Health counts as no less than 0."""
    score_meaning: str
    measures: Mapping[str, str] = field(default_factory=dict)
    """Further columns of the evaluations, each the final value of a game variable."""
    companion: str | None = None
    landmarks: Mapping[str, float] = field(default_factory=dict)
    depth_range: float = 1200
    still_walls: bool = False
    """No door, lift or crusher ever moves, so the walls need reading only once."""


_STOCK = Path(vizdoom.scenarios_path)
_MOVES = ("MOVE_FORWARD", "TURN_LEFT", "TURN_RIGHT")

HEALTH_GATHERING_SUPREME = Scenario(
    name="health_gathering_supreme",
    summary="Survive on an acid floor in a maze: collect medikits, avoid poison.",
    config=_STOCK / "health_gathering_supreme.cfg",
    buttons=_MOVES,
    time_limit=2100 // TICS_PER_STEP,
    # Both have the engine's category Health, so only their names tell them apart.
    classes={"medikit": ("CustomMedikit",), "poison": ("Poison",)},
    reward={"HEALTH": 1 / 20},
    score={"steps": 1, "HEALTH": 1},
    score_meaning="steps survived + health left",
    landmarks={"survives the whole episode": 525},
    depth_range=900,
    still_walls=True,
)

DEATHMATCH = Scenario(
    name="deathmatch",
    summary="Kill monsters in an arena with weapons, ammunition and armour in its side rooms.",
    config=_STOCK / "deathmatch.cfg",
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
    still_walls=True,
)

SCENARIOS = {scenario.name: scenario for scenario in (HEALTH_GATHERING_SUPREME, DEATHMATCH)}
