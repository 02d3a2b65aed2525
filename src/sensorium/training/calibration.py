"""The observations from which a network learns the scale of its inputs."""

from contextlib import closing

import numpy as np

from sensorium import seeds
from sensorium.envs.task import Task
from sensorium.layout import Arrays
from sensorium.training.config import CALIBRATION_STEPS
from sensorium.training.player import Player, no_opinion

_FEWEST_EPISODES, _FURTHER_STARTS = 8, 32


def random_observations(task: Task, frames: int = 1, steps: int = CALIBRATION_STEPS) -> Arrays:
    """From random play on episodes of their own, the same for every seed and input."""
    with closing(Player(task, [task.build(None)], no_opinion(task, frames), seed=0)) as player:
        samples = {key: array.repeat(steps, axis=0) for key, array in player.observations.items()}
        _play_into(samples, np.arange(steps), player)
        if player.games[0].episodes < _FEWEST_EPISODES:
            # What is drawn once an episode, such as a goal, would seem constant.
            for rows in np.array_split(np.arange(0, steps, 2), _FURTHER_STARTS):
                _play_into(samples, rows, player)
    return samples


def _play_into(samples: Arrays, rows: np.ndarray, player: Player) -> None:
    """From the start of a new episode."""
    player.start(lambda game, episode: seeds.training_episode(0, game, episode, seeds.Stream.CALIBRATION), "random")
    for row in rows:
        for key, array in player.observations.items():
            samples[key][row] = array[0]
        player.step()
