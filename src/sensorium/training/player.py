"""The one loop in which a policy plays: for training, evaluation and films."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensorium import seeds
from sensorium.distributions import Behaviour, Prediction, distribution_over
from sensorium.envs.task import Env, Task
from sensorium.layout import Arrays, stacked
from sensorium.training.game import Game

Choice = Literal["sample", "greedy", "random"]
Schedule = Callable[[int, int], int | None]
"""From a game's number, and how many episodes it has begun, to its next episode's seed. None retires the game."""


class Episode(NamedTuple):
    seed: int
    results: dict[str, float]
    """`score`, `length`, and the task's other measures."""


class Step(NamedTuple):
    prediction: Prediction
    actions: NDArray[Any]
    rewards: list[float]
    ends: list[tuple[int, Arrays | None]]
    """The rows whose episode ended, each with its last observation if it was cut short and did not terminate."""


class Player:
    """Plays several games at once. Row i of `observations` and `memory` belongs to `games[i]`."""

    def __init__(self, task: Task, envs: Sequence[Env], behaviour: Behaviour, seed: int) -> None:
        self.predict, self.distribution, self._task, self._seed = behaviour.predict, behaviour.distribution, task, seed
        self.decide = behaviour.decide
        self.games = [Game(env, behaviour.frames, bool(task.modules)) for env in envs]
        self._numbers = list(range(len(envs)))
        layout = stacked(task.layout, behaviour.frames)
        self.observations = {key: np.zeros((len(envs), *slot.shape), slot.dtype) for key, slot in layout.items()}
        self.memory = np.zeros((len(envs), behaviour.memory_size), np.float32)
        self.finished: list[Episode] = []

    def start(self, schedule: Schedule, choice: Choice = "sample", states: Sequence[Any] = ()) -> int:
        """Begin new episodes, or restore `states`. Gives the number of games that could not be restored."""
        self._schedule, self._choice, lost = schedule, choice, 0
        for row, game in enumerate(self.games):
            if states and game.restore(states[row]):
                self.memory[row] = states[row]["memory"]
                self._show(row)
            else:
                lost += bool(states)
                self._begin(row)
        self._retire_idle_games()
        return lost

    def states(self) -> list[Any]:
        return [
            game.state() | {"memory": memory} for game, memory in zip(self.games, self.memory.tolist(), strict=True)
        ]

    def step(self, prediction: Prediction | None = None, games: int | None = None) -> Step:
        """One decision in each game, or in the first `games`. `prediction` saves asking again for a known one."""
        if prediction is None:
            prediction = self.predict(self.observations, self.memory)
        playing = self.games[:games]
        actions = self._choose(prediction.parameters[:games], [game.rng for game in playing])
        self.memory[:games] = prediction.memory[:games]
        rewards, ends, moves = [], [], list(zip(playing, self.distribution.for_env(actions), strict=True))
        for game, action in moves if playing and playing[0].has_engine else ():
            game.press(action)
        for row, (game, action) in enumerate(moves):
            reward, terminated, truncated, info = game.step(action)
            rewards.append(reward)
            if terminated or truncated:
                ends.append((row, None if terminated else game.seen))
                measures = {name: info[name] for name in self._task.measures}
                self.finished.append(
                    Episode(game.seed, {"score": info["score"], "length": len(game.actions)} | measures)
                )
            else:
                self._show(row)
        if ends:
            for row, _ in ends:
                self._begin(row)
            self._retire_idle_games()
        return Step(prediction, actions, rewards, ends)

    def play_out(self) -> Iterator[Step]:
        while self.games:
            yield self.step()

    def take_finished(self) -> list[Episode]:
        finished, self.finished = self.finished, []
        return finished

    def close(self) -> None:
        for game in self.games:
            game.env.close()

    def _choose(self, parameters: NDArray[np.float32], rngs: list[np.random.Generator]) -> NDArray[Any]:
        if self._choice == "sample":
            return self.distribution.sample(parameters, rngs)
        return self.distribution.mode(parameters) if self._choice == "greedy" else self.distribution.uniform(rngs)

    def _begin(self, row: int) -> None:
        game = self.games[row]
        if (seed := self._schedule(self._numbers[row], game.episodes)) is None:
            self._numbers[row] = -1
            return
        game.begin(seed, seeds.generator(self._seed, seeds.Stream.ACTIONS, seed))
        self.memory[row] = 0
        self._show(row)

    def _show(self, row: int) -> None:
        for key, array in self.games[row].seen.items():
            self.observations[key][row] = array

    def _retire_idle_games(self) -> None:
        if -1 in self._numbers:
            rows = [row for row, number in enumerate(self._numbers) if number >= 0]
            self.games, self._numbers = [self.games[row] for row in rows], [self._numbers[row] for row in rows]
            self.observations = {key: array[rows] for key, array in self.observations.items()}
            self.memory = self.memory[rows]


def no_opinion(task: Task, frames: int = 1) -> Behaviour:
    """For random play."""
    return Behaviour(
        lambda _, memory: Prediction(memory, memory.sum(1), memory), distribution_over(task.actions), 0, frames
    )


def listed(episode_seeds: Sequence[int]) -> Schedule:
    """Each of these episodes once, by whichever game is free first."""
    waiting = iter(episode_seeds)
    return lambda game, episode: next(waiting, None)
