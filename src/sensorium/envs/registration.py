"""Who registered a Gymnasium id, and as what. A run's process repeats the imports, but not the calling script."""

import contextlib
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from sensorium.errors import UserError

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


@dataclass(frozen=True)
class Registration:
    """In a form that another process can hold against its own."""

    text: str
    by_an_import: bool

    @classmethod
    def of(cls, env: str) -> Self:
        return cls(_summary(env, by_an_import := importer_of(env) is not None), by_an_import)

    def check(self, env: str) -> None:
        if self.text == _summary(env, self.by_an_import):
            return
        if self.by_an_import:
            raise UserError(
                f"{env} has other arguments here than in the process that asked for this run, so runs would not share "
                "one task. If they are drawn at random, fix the seed. A script cannot change them for training."
            )
        raise UserError(
            f"The calling script has {env} registered in another way than training finds it. "
            "Register it in a file of its own, and name that file in the setting `imports`."
        )


def _summary(env: str, only_data: bool) -> str:
    """Without addresses and folders, which differ between processes and machines."""
    if (spec := spec_of(env)) is None:
        return ""
    wrappers = [(wrapper.name, wrapper.kwargs) for wrapper in spec.additional_wrappers]
    parts = _data(spec.kwargs) if only_data else [spec.entry_point, spec.kwargs, wrappers]
    text = json.dumps([spec.max_episode_steps, parts], skipkeys=True, default=_plain)
    return re.sub(r""" at 0x[0-9a-f]+|(?<=["'])/[^"']*/""", "", text)


def _data(value: object) -> object:
    """Such as a map or a goal. A lone word or whole number may well be a log's name or a port of each process's own."""
    if isinstance(value, dict):
        return [_data(part) for part in value.values()]
    if isinstance(value, list | tuple):
        return [part if isinstance(part, str | int) else _data(part) for part in value]
    if not isinstance(value, float | np.ndarray | np.generic):
        return None
    if (numbers := np.ravel(value)).dtype.kind != "f":
        return value
    # Roughly, since linear algebra rounds by the count of threads.
    sums = np.random.default_rng(0).normal(size=(2, len(numbers))) @ np.where(np.isfinite(numbers), numbers, 0)
    return [f"{weighted:.3g}" for weighted in sums]


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.shape, zlib.crc32(value.tobytes())  # Its `repr` leaves out the middle.
    return sorted(map(repr, value)) if isinstance(value, set | frozenset) else repr(value)
