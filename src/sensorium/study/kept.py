"""What a study's runs settled for themselves, which new runs keep although today's defaults may differ."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sensorium.settings import Table, flatten
from sensorium.storage.run import BY_RELEASE, RunRecord
from sensorium.training.continuity import kept_settings
from sensorium.training.defaults import followers


class Kept:
    """A default that follows from a varied setting is kept only for runs with the same value of that."""

    def __init__(
        self, records: Iterable[RunRecord], others: Iterable[RunRecord], varied: Collection[str], never: Collection[str]
    ) -> None:
        """The `others` count second, and had another budget: that of tuning, or that of the study."""
        self._leaders = [axis for axis in varied if followers(axis)]
        self._following = {
            key: [axis for axis in varied if key in followers(axis)] for leader in varied for key in followers(leader)
        }
        self._followed: dict[tuple[str, ...], Any] = {}
        self._tables: dict[tuple[str, ...], Table] = {}
        self._everywhere: Table = {}
        unlike = {*never, *followers("steps")}
        for record, left_out in [*((other, unlike) for other in others), *((own, never) for own in records)]:
            recipe = record.config["env"], record.config["agent"]
            table = {key: value for key, value in kept_settings(record).items() if key not in left_out}
            self._everywhere |= {key: table[key] for key in BY_RELEASE & table.keys()}
            values = dict(flatten(record.config))
            self._tables[_key(recipe, self._leaders, values)] = table
            self._tables[recipe] = {key: value for key, value in table.items() if key not in self._following}
            for key in table.keys() & self._following.keys():
                self._followed[_key((*recipe, key), self._following[key], values)] = table[key]

    def settings(self, env: str, agent: str, values: Mapping[str, Any]) -> Table:
        places = {key: _key((env, agent, key), leaders, values) for key, leaders in self._following.items()}
        followed = {key: self._followed[place] for key, place in places.items() if place in self._followed}
        alike = self._tables.get(_key((env, agent), self._leaders, values))
        return self._everywhere | (alike or self._tables.get((env, agent), {}) | followed)


def _key(start: tuple[str, ...], axes: Iterable[str], values: Mapping[str, Any]) -> tuple[str, ...]:
    return *start, *(str(values.get(axis)).lower() for axis in axes)
