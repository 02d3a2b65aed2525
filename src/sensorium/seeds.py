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


def generator(seed: int, stream: Stream, *path: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *path)))


def integer(seed: int, stream: Stream, *path: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=(stream, *path)).generate_state(1)[0])


def training_episode(seed: int, game: int, episode: int, stream: Stream = Stream.TRAINING_EPISODES) -> int:
    """Always odd, so never an evaluation episode."""
    return integer(seed, stream, game, episode) | 1


def evaluation_episode(episode: int) -> int:
    """Always even, and the same in every run."""
    return integer(0, Stream.EVALUATION_EPISODES, episode) & ~1
