"""Scoring a policy on the fixed list of episodes, in processes and games that training never touches."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from sensorium import seeds
from sensorium.distributions import Floats, Predict, Prediction, distribution_over
from sensorium.envs.task import Task
from sensorium.layout import Arrays, Layout, counterparts
from sensorium.networks.model import Network
from sensorium.networks.predictor import Predictor
from sensorium.networks.settings import NetworkSettings
from sensorium.networks.weights import Precision, Weights
from sensorium.system.crew import Crew
from sensorium.system.team import shares
from sensorium.training.config import EVALUATION_GAMES
from sensorium.training.game import Game
from sensorium.training.player import Choice, Episode, Player, listed, no_opinion

_CALIBRATION_STEPS = 1000


@dataclass(frozen=True)
class Candidate:
    """A network's shape, and the task on which it is to play."""

    task: Task
    trained_on: Layout
    network: NetworkSettings
    precision: Precision
    seed: int

    def build(self) -> Weights:
        return Weights(Network(self.trained_on, distribution_over(self.task.actions), self.network), self.precision)

    def predictor(self, weights: Weights) -> Predict:
        keys = counterparts(self.trained_on, self.task.layout)
        predict = Predictor(weights.network)
        if self.precision == "bfloat16":
            return lambda seen, memory: _padded(predict, {own: seen[key] for own, key in keys.items()}, memory)
        return lambda seen, memory: predict({own: seen[key] for own, key in keys.items()}, memory)


def _padded(predict: Predict, observations: Arrays, memory: Floats) -> Prediction:
    """bfloat16 rounds differently at each batch size, and an episode must not depend on which others run beside it."""
    rows = np.arange(EVALUATION_GAMES).clip(max=len(memory) - 1)
    prediction = predict({key: array[rows] for key, array in observations.items()}, memory[rows])
    return Prediction(*(part[: len(memory)] for part in prediction))


class _Examiner:
    def __init__(self, candidate: Candidate, episodes: int) -> None:
        self._candidate, self._weights = candidate, candidate.build()
        # More games make the network's batches cheaper, but leave more of them half empty at the end.
        self._games = [Game(candidate.task.build(None)) for _ in range(min(math.ceil(episodes / 2), EVALUATION_GAMES))]

    def play(self, weights: Arrays | None, episode_seeds: list[int], choice: Choice) -> list[Episode]:
        candidate = self._candidate
        if weights is None:
            player = Player(candidate.task, self._games, no_opinion, 0, seed=0)
        else:
            self._weights.load(weights)
            predict, memory = candidate.predictor(self._weights), self._weights.network.memory.size
            player = Player(candidate.task, self._games, predict, memory, candidate.seed)
        player.start(listed(episode_seeds), choice)
        for _ in player.play_out():
            pass
        return player.take_finished()

    def close(self) -> None:
        for game in self._games:
            game.env.close()


class Evaluation:
    """Forks at once, which must come before this process touches a GPU or starts a thread."""

    def __init__(self, candidate: Candidate, episodes: int, cores: int) -> None:
        self._seeds = seeds.evaluation_episodes(episodes)
        self._parts = [self._seeds[part.start : part.stop] for part in shares(episodes, min(cores, episodes))]
        self.crew = Crew([functools.partial(_Examiner, candidate, len(part)) for part in self._parts])

    def play(self, weights: Arrays | None, choice: Choice, meanwhile: Callable[[], None]) -> list[Mapping[str, float]]:
        """A row for each episode, in their fixed order. Without weights, of random play."""
        answers = self.crew.call_each("play", [(weights, part, choice) for part in self._parts], meanwhile)
        results = dict(itertools.chain(*answers))
        return [{"episode": number} | results[seed] for number, seed in enumerate(self._seeds)]

    def close(self) -> None:
        self.crew.close()


def random_observations(task: Task, steps: int = _CALIBRATION_STEPS) -> Arrays:
    """From random play on episodes of their own, the same for every seed and input."""
    player = Player(task, [Game(task.build(None))], no_opinion, 0, seed=0)
    try:
        player.start(lambda game, episode: seeds.training_episode(0, game, episode, seeds.Stream.CALIBRATION), "random")
        samples = {key: np.empty((steps, *slot.shape), slot.dtype) for key, slot in task.layout.items()}
        for step in range(steps):
            for key, array in player.observations.items():
                samples[key][step] = array[0]
            player.step()
        return samples
    finally:
        player.close()
