"""Arrays of two dimensions that would pass for sets of things, and so lose the order of their rows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sensorium.envs.task import Env
from sensorium.layout import NARROWEST_PICTURE

_MOST_KINDS_OF_CELL, _NARROWEST_BOARD = 16, 3
_EPISODES, _STEPS = 16, 16


def has_a_pictures_size(space: spaces.Box) -> bool:
    return min(space.shape) >= NARROWEST_PICTURE


def shows_a_board(env: Env) -> bool:
    """In random play. The environment's observation has one array."""
    with closing(env):
        return _is_board(_glimpses(env))


def _is_board(arrays: Iterable[NDArray[Any]]) -> bool:
    """A board's columns hold the same few values, where each of a set's holds another property of its things."""
    seen = []
    values: set[float] = set()
    for array in arrays:
        seen.append(array)
        values.update(array.flat)
        if len(values) > _MOST_KINDS_OF_CELL:
            return False
    moments = np.stack(seen)
    changes = (moments != moments[0]).any(axis=0)
    columns = Counter(frozenset(moments[:, rows, column].flat) for column, rows in enumerate(changes.T) if rows.any())
    # Flags beside far richer columns are classes beside coordinates.
    alike = max((count for own, count in columns.items() if 2 * len(own) >= max(map(len, columns))), default=0)
    return min(alike, changes.any(axis=1).sum()) >= _NARROWEST_BOARD and 3 * alike >= 2 * columns.total()


def _glimpses(env: Env) -> Iterator[NDArray[Any]]:
    env.action_space.seed(0)
    for seed in range(_EPISODES):
        yield from env.reset(seed=seed)[0].values()
        for _ in range(_STEPS):
            observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
            yield from observation.values()
            if terminated or truncated:
                break
