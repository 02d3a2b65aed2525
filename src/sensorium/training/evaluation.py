"""Scoring a policy on the fixed list of episodes, in processes and games that training never touches."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from sensorium import seeds
from sensorium.distributions import Behaviour, Predict, Prediction
from sensorium.envs.task import Task
from sensorium.layout import Arrays, counterparts
from sensorium.returns import Floats
from sensorium.system.crew import Crew
from sensorium.system.team import shares
from sensorium.training.config import EVALUATION_GAMES
from sensorium.training.models import Model, Shape, behaviour_of
from sensorium.training.player import Choice, Episode, Player, listed, no_opinion


@dataclass(frozen=True)
class Candidate:
    """A model's shape, and the task on which it is to play."""

    task: Task
    shape: Shape
    seed: int

    def behaviour(self, model: Model) -> Behaviour:
        keys, plain = counterparts(self.shape.layout, self.task.layout), behaviour_of(model)
        predict = functools.partial(_padded, plain.predict) if self.shape.precision == "bfloat16" else plain.predict
        return plain._replace(predict=lambda seen, memory: predict({own: seen[k] for own, k in keys.items()}, memory))


def _padded(predict: Predict, observations: Arrays, memory: Floats) -> Prediction:
    """bfloat16 rounds differently at each batch size, and an episode must not depend on which others run beside it."""
    rows = np.arange(EVALUATION_GAMES).clip(max=len(memory) - 1)
    prediction = predict({key: array[rows] for key, array in observations.items()}, memory[rows])
    return Prediction(*(part[: len(memory)] for part in prediction))


class _Examiner:
    def __init__(self, candidate: Candidate, episodes: int) -> None:
        self._candidate, self._model = candidate, candidate.shape.model()
        # More games make the network's batches cheaper, but leave more of them half empty at the end.
        self._envs = [candidate.task.build(None) for _ in range(min(math.ceil(episodes / 2), EVALUATION_GAMES))]

    def play(self, weights: Arrays | None, episode_seeds: list[int], choice: Choice) -> list[Episode]:
        candidate = self._candidate
        if weights is None:
            player = Player(candidate.task, self._envs, no_opinion(candidate.task), seed=0)
        else:
            self._model.load(weights)
            player = Player(candidate.task, self._envs, candidate.behaviour(self._model), candidate.seed)
        player.start(listed(episode_seeds), choice)
        for _ in player.play_out():
            pass
        return player.take_finished()

    def close(self) -> None:
        for env in self._envs:
            env.close()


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
