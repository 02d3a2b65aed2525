"""Every stream of randomness, derived so that no two purposes, runs or games share one."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    TRAINING_EPISODES = 0
    EVALUATION_EPISODES = 1
    ACTIONS = 2
    WEIGHTS = 3
    LEARNING = 4
    SENSOR_NOISE = 5
    CALIBRATION = 6
    PERCEPTION = 7
    HEADS = 8


def generator(seed: int, stream: Stream, *path: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *path)))


def integer(seed: int, stream: Stream, *path: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=(stream, *path)).generate_state(1)[0])


def training_episode(seed: int, game: int, episode: int, stream: Stream = Stream.TRAINING_EPISODES) -> int:
    """Always odd, so never an evaluation episode."""
    return integer(seed, stream, game, episode) | 1


def evaluation_episodes(count: int) -> list[int]:
    """Always even, all different, and the same in every run. A longer list begins with a shorter one."""
    drawn = np.random.SeedSequence(0, spawn_key=(Stream.EVALUATION_EPISODES,)).generate_state(2 * count)
    return list(dict.fromkeys((drawn >> 1 << 1).tolist()))[:count]
