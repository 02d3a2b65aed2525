"""What there is to choose from."""

import inspect
from dataclasses import dataclass, field

from sensorium.agents import AGENTS
from sensorium.doom.loading import SUMMARIES
from sensorium.envs.bins import BINS, Bins
from sensorium.envs.gym_parts import GymPart
from sensorium.features.known import known_features
from sensorium.settings import Settings
from sensorium.study.known import built_in_studies


@dataclass(frozen=True)
class Option:
    default: object
    meaning: str | None


@dataclass(frozen=True)
class Entry:
    summary: str
    options: dict[str, Option] = field(default_factory=dict)


def catalog() -> dict[str, dict[str, Entry]]:
    """Environments, inputs, agents and built-in studies, each by name."""
    environments = SUMMARIES | {
        "FILE.cfg": "Your own Doom scenario.",
        "ID": "Any Gymnasium id, such as CartPole-v1.",
        "ALE/GAME-v5": "An Atari game, with the inputs gray, ram and raw.",
    }
    inputs: dict[str, type[Settings]] = {**known_features(), "raw": GymPart, BINS: Bins}
    return {
        "environments": {name: Entry(summary) for name, summary in environments.items()},
        "inputs": {name: _entry(kind) for name, kind in inputs.items()},
        "agents": {name: _entry(kind) for name, kind in AGENTS.items()},
        "studies": {name: Entry(summary) for name, summary in built_in_studies().items()},
    }


def _entry(kind: type[Settings]) -> Entry:
    options = {name: Option(option.default, option.description) for name, option in kind.model_fields.items()}
    return Entry(inspect.cleandoc(kind.__doc__ or "").partition("\n")[0], options)
