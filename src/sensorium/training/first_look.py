"""What a run finds out about its task before it trains, in a little random play."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sensorium.envs import own_code, pictures
from sensorium.envs.task import Task
from sensorium.training.config import RunConfig
from sensorium.training.game import Game, surviving

_SEEDS, _STEPS = range(16), 4


class FirstLook(NamedTuple):
    picture: bytes
    code: dict[str, str]
    """The digests of the user's code, of which play may have imported more."""
    repeats: bool


def first_look(config: RunConfig) -> FirstLook:
    task = config.task
    panels = pictures.panels(task, surviving(lambda: pictures.moment(task)))
    # In another environment and another order, since chance may enter when one is made, or outlive a reset.
    repeats = config.source.is_doom or _openings(task, _SEEDS) == _openings(task, reversed(_SEEDS))
    return FirstLook(pictures.png(pictures.arrange(panels)), own_code.digests(config.source, task), repeats)


def _openings(task: Task, seeds: Iterable[int]) -> dict[int, object]:
    found: dict[int, object] = {}
    with task.build(None) as env:
        game = Game(env, runs_users_code=True)
        for seed in seeds:
            env.action_space.seed(seed)
            game.begin(seed, np.random.default_rng(seed))
            for _ in range(_STEPS):
                if any(game.step(env.action_space.sample())[1:3]):
                    break
            state = game.state()
            found[seed] = state["digest"], state["rewards"]
    return found
