"""The settings that a user leaves out. They depend on the learner and the environment, and never on the input."""

import contextlib
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from sensorium.agents import AGENTS
from sensorium.agents.actor_critic import ActorCritic
from sensorium.agents.base import NetworkLearner
from sensorium.envs.task import Task
from sensorium.settings import Table, flatten, override

_ATARI = {"reward_clip": 1, "network.frames": 4, "network.stretch_tails": False}
_SMALL_FOR_VECTORS = {"network.hidden": 64}
_SWITCH = TypeAdapter(bool)
_RATES = ("learning_rate", "final_learning_rate")
_FALLING = ("learning_rate", "entropy", "exploration")
"""Each goes to its `final_` setting over the budget, which by default is never the higher."""
_RATE_FACTORS = {
    "sgd": 50,
    "momentum": 10,
    "nesterov": 10,
    "adagrad": 20,
    "adadelta": 500,
    "rmsprop": 0.5,
    "centered_rmsprop": 0.5,
}
"""Relative to Adam. With its rate, most of the others would hardly move."""
_MOST_WARM_UP = 0.2
"""As a share of the budget."""


def defaults(agent: str, task: Task, steps: int, chosen: Mapping[str, Any]) -> Table:
    """Some follow from the `chosen` settings, which have not been checked yet."""
    kind, flat = AGENTS[agent], dict(flatten(chosen))
    own: Table = {key: field.default for key, field in kind.model_fields.items()}
    if issubclass(kind, NetworkLearner):
        own |= _ATARI if "atari" in task.families else {}
        own |= {"network.separate_critic": issubclass(kind, ActorCritic) and not task.visual}
    for family in task.families:
        if family not in ("restartable", "certain") or flat.get(f"{agent}.exploring_starts") is not False:
            own |= kind.defaults.get(family, {})
    if factor := _RATE_FACTORS.get(_word(flat, f"{agent}.optimizer")):
        own |= {key: float(f"{factor * own[key]:.3g}") for key in _RATES if key in own}
    own |= (preset := kind.presets.get(_word(flat, f"{agent}.preset"), {}))
    if "error" in own and not _is_on(flat.get(f"{agent}.normalise_returns", own["normalise_returns"])):
        own["error"] = preset.get("error", "huber")
    if _word(own | flat, "network.preset") not in ("", "small"):
        own.pop("network.initial_gain", None)  # Without layer norm, a small gain shrinks the signal at every layer.
    elif issubclass(kind, NetworkLearner) and not task.visual:
        own = _SMALL_FOR_VECTORS | own
    for key in _FALLING:
        if f"final_{key}" in own and f"{agent}.{key}" in flat:
            with contextlib.suppress(TypeError, ValueError):  # The check of the settings names the mistake.
                own[f"final_{key}"] = max(0, min(own[f"final_{key}"], float(flat[f"{agent}.{key}"])))
    if "warm_up" in own:
        own["warm_up"] = min(own["warm_up"], int(_MOST_WARM_UP * steps))
    return override({}, _dotted(agent, own))


def followers(key: str) -> list[str]:
    """The settings whose defaults follow from this one, and so cannot be kept when a study varies it."""
    table, _, name = key.partition(".")
    direct = {
        "network.preset": ["network.hidden", "network.layer_norm", "network.stretch_tails", "network.initial_gain"],
        "steps": ["evaluation.every", *(f"{agent}.warm_up" for agent in AGENTS)],
    }.get(key, [])
    if kind := AGENTS.get(table):
        own = {
            "optimizer": list(_RATES),
            "normalise_returns": ["error"] if "error" in kind.model_fields else [],
            **{key: [f"final_{key}"] for key in _FALLING},
            "preset": [key for preset in kind.presets.values() for key in preset],
            "exploring_starts": [key for key in kind.defaults.get("restartable", {}) if key != name],
        }
        direct = list(_dotted(table, dict.fromkeys(own.get(name, ()))))
    return [*direct, *(further for follower in direct for further in followers(follower))]


def _is_on(switch: object) -> bool:
    with contextlib.suppress(ValueError):
        return _SWITCH.validate_python(switch)
    return False


def _word(settings: Mapping[str, Any], key: str) -> str:
    return str(settings.get(key, "")).strip().lower()


def _dotted(agent: str, settings: Table) -> Table:
    return {key if "." in key else f"{agent}.{key}": value for key, value in settings.items()}
