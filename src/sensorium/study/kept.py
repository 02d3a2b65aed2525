"""What a study's runs settled for themselves, which new runs keep although today's defaults may differ."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sensorium.settings import Table, flatten
from sensorium.storage.run import RunRecord
from sensorium.training.continuity import kept_settings
from sensorium.training.defaults import followers


class Kept:
    """A default that follows from a varied setting is kept only for runs with the same value of that."""

    def __init__(
        self, records: Iterable[RunRecord], others: Iterable[RunRecord], varied: Collection[str], never: Collection[str]
    ) -> None:
        """The `others` count second, and had another budget: that of tuning, or that of the study."""
        self._leaders = [axis for axis in varied if followers(axis)]
        following = {key for axis in varied for key in followers(axis)}
        self._tables: dict[tuple[str, ...], Table] = {}
        unlike = {*never, *followers("steps")}
        for record, left_out in [*((other, unlike) for other in others), *((own, never) for own in records)]:
            recipe = record.config["env"], record.config["agent"]
            table = {key: value for key, value in kept_settings(record).items() if key not in left_out}
            self._tables[self._key(*recipe, dict(flatten(record.config)))] = table
            self._tables[recipe] = {key: value for key, value in table.items() if key not in following}

    def settings(self, env: str, agent: str, values: Mapping[str, Any]) -> Table:
        return self._tables.get(self._key(env, agent, values)) or self._tables.get((env, agent), {})

    def _key(self, env: str, agent: str, values: Mapping[str, Any]) -> tuple[str, ...]:
        return env, agent, *(str(values.get(axis)).lower() for axis in self._leaders)
