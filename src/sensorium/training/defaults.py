"""The settings that a user leaves out. They depend on the learner and the environment, and never on the input."""

from collections.abc import Mapping
from typing import Any

from sensorium.agents import AGENTS
from sensorium.agents.actor_critic import ActorCritic
from sensorium.agents.base import NetworkLearner
from sensorium.envs.task import Task
from sensorium.settings import Table, flatten, override

_SHARED: dict[str, Table] = {
    "atari": {"reward_clip": 1, "network.frames": 4},
    "vectors": {"network.hidden": 64, "network.layer_norm": True},
}
_RATES = ("learning_rate", "final_learning_rate")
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


def defaults(agent: str, task: Task, chosen: Mapping[str, Any]) -> Table:
    """Some follow from a preset or an optimizer among the `chosen` settings."""
    kind, flat = AGENTS[agent], dict(flatten(chosen))
    if not issubclass(kind, NetworkLearner):
        return {agent: {key: value for name in task.families for key, value in kind.defaults.get(name, {}).items()}}
    own: Table = {"network.separate_critic": True} if issubclass(kind, ActorCritic) and not task.visual else {}
    for family in task.families:
        own |= _SHARED.get(family, {}) | kind.defaults.get(family, {})
    factor = _RATE_FACTORS.get(_word(flat, f"{agent}.optimizer"), 1)
    if factor != 1:
        own |= {key: float(f"{factor * own.get(key, kind.model_fields[key].default):.3g}") for key in _RATES}
    preset = kind.presets.get(_word(flat, f"{agent}.preset"), {})
    return override({agent: {}, "network": {}}, _dotted(agent, own | preset))


def followers(key: str) -> list[str]:
    """The settings whose defaults follow from this one, and so cannot be kept when a study varies it."""
    table, _, name = key.partition(".")
    direct = {"network.preset": ["network.hidden", "network.layer_norm"], "steps": ["evaluation.every"]}.get(key, [])
    if table in AGENTS and name == "optimizer":
        direct = [f"{table}.{rate}" for rate in _RATES]
    if table in AGENTS and name == "preset":
        direct = [key for preset in AGENTS[table].presets.values() for key in _dotted(table, preset)]
    return [*direct, *(further for follower in direct for further in followers(follower))]


def _word(settings: Mapping[str, Any], key: str) -> str:
    return str(settings.get(key, "")).strip().lower()


def _dotted(agent: str, settings: Table) -> Table:
    return {key if "." in key else f"{agent}.{key}": value for key, value in settings.items()}
