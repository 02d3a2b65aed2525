"""Who registered a Gymnasium id, and as what. A run's process repeats the imports, but not the calling script."""

import contextlib
import json
import re
from collections.abc import Iterator

import gymnasium
from gymnasium.envs.registration import EnvSpec

_imported: list[tuple[EnvSpec, str]] = []


def spec_of(env: str) -> EnvSpec | None:
    """The name may begin with a module and a colon."""
    return gymnasium.registry.get(env.rpartition(":")[2])


@contextlib.contextmanager
def by_import(target: str) -> Iterator[None]:
    before = dict(gymnasium.registry)
    yield
    _imported.extend((spec, target) for env, spec in gymnasium.registry.items() if before.get(env) is not spec)


def importer_of(env: str) -> str | None:
    """The import that made the present registration, if one did."""
    present = spec_of(env)
    return next((target for spec, target in _imported if spec is present), None)


def summary(env: str) -> str:
    """Without addresses and paths, which differ between processes and machines."""
    if (spec := spec_of(env)) is None:
        return ""
    wrappers = [(wrapper.name, wrapper.kwargs) for wrapper in spec.additional_wrappers]
    text = json.dumps([spec.entry_point, spec.max_episode_steps, spec.kwargs, wrappers], skipkeys=True, default=_plain)
    return re.sub(r"""0x[0-9a-f]+|(?<=["'])/[^"']*""", "", text)


def _plain(value: object) -> object:
    return sorted(map(repr, value)) if isinstance(value, set | frozenset) else repr(value)
