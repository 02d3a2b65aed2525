"""Stretches of play, turned into what a loss takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from sensorium import seeds
from sensorium.agents.base import Learner
from sensorium.distributions import Predict, Prediction
from sensorium.envs.task import Task
from sensorium.returns import lambda_returns
from sensorium.training.game import Game
from sensorium.training.player import Episode, Player

A = TypeVar("A")
B = TypeVar("B")


@dataclass
class Batch(Generic[A]):
    """Arrays of [sequences, steps, ...]. Without a memory, each sequence is one step."""

    observations: dict[str, A]
    columns: dict[str, A]
    """`actions`, `log_probs`, `advantages`, `returns`, `first`, and `memory` as it was before each sequence."""

    def map(self, function: Callable[[A], B]) -> "Batch[B]":
        return Batch(*({key: function(a) for key, a in part.items()} for part in (self.observations, self.columns)))


Experience = Batch[NDArray[Any]]


def join(batches: Sequence[Experience]) -> Experience:
    if len(batches) == 1:
        return batches[0]
    return Batch(
        {key: np.concatenate([batch.observations[key] for batch in batches]) for key in batches[0].observations},
        {key: np.concatenate([batch.columns[key] for batch in batches]) for key in batches[0].columns},
    )


class Actor:
    """Some of a run's training games."""

    def __init__(
        self, task: Task, learner: Learner, numbers: range, predict: Predict, memory_size: int, seed: int
    ) -> None:
        self._learner, self._numbers, self._seed = learner, numbers, seed
        self._player = Player(task, [Game(task.build(None)) for _ in numbers], predict, memory_size, seed)
        self._ahead: Prediction | None = None

    def start(self, states: Sequence[Any]) -> int:
        """`states` is empty, or holds every game of the run. Gives the number that could not be restored."""
        numbers = self._numbers
        return self._player.start(
            lambda game, episode: seeds.training_episode(self._seed, numbers[game], episode),
            states=states[numbers.start : numbers.stop],
        )

    def states(self) -> list[Any]:
        return self._player.states()

    def collect(self, steps: int, keep_prediction: bool = False) -> tuple[Experience, list[Episode]]:
        """`keep_prediction` acts next on the prediction that closes this stretch, though the weights may move on."""
        player, games = self._player, len(self._numbers)
        observations = {key: np.empty((games, steps, *a.shape[1:]), a.dtype) for key, a in player.observations.items()}
        terminated, ended = np.zeros((2, steps, games), bool)
        memory, played, cut_values = player.memory.copy(), [], []
        for t in range(steps):
            for key, array in player.observations.items():
                observations[key][:, t] = array
            played.append(step := player.step(self._ahead))
            self._ahead = None
            for row, last in step.ends:
                ended[t, row], terminated[t, row] = True, last is None
                if last is not None:
                    alone = {key: array[None] for key, array in last.items()}
                    cut_values.append((t, row, player.predict(alone, step.prediction.memory[[row]]).value[0]))
        closing = player.predict(player.observations, player.memory)
        self._ahead = closing if keep_prediction else None

        values = np.stack([*(step.prediction.value for step in played), closing.value])
        next_values = values[1:].copy()
        for t, row, value in cut_values:
            next_values[t, row] = value
        rewards = np.array([step.rewards for step in played], np.float32)
        returns = lambda_returns(rewards, next_values, terminated, ended, self._learner.discount, self._learner.trace)
        actions = np.stack([step.actions for step in played], 1)
        parameters = np.stack([step.prediction.parameters for step in played], 1)
        log_probs, _ = player.distribution.log_prob_and_entropy(
            *(torch.from_numpy(a).flatten(0, 1) for a in (parameters, actions))
        )
        columns = {
            "actions": actions,
            "log_probs": log_probs.numpy().reshape(games, steps),
            "advantages": (returns - values[:-1]).T,
            "returns": returns.T,
            "first": np.vstack([np.zeros(games, bool), ended[:-1]]).T,
        }
        length = steps if memory.size else 1
        batch = Batch(observations, columns).map(lambda array: array.reshape(-1, length, *array.shape[2:]))
        batch.columns["memory"] = memory.reshape(games * steps // length, 1, memory.shape[1])
        return batch, player.take_finished()

    def idle(self, steps: int) -> list[Episode]:
        """Take the last few steps of a budget, too few to learn from."""
        self._ahead, games = None, len(self._numbers)
        for taken in range(0, steps, games):
            self._player.step(games=min(games, steps - taken))
        return self._player.take_finished()

    def close(self) -> None:
        self._player.close()
