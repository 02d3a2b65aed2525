"""Some of a run's training games, and the experience that comes of them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from sensorium import seeds
from sensorium.agents.base import NetworkLearner, OnPolicy
from sensorium.distributions import Behaviour, EpsilonGreedy, Prediction
from sensorium.envs.task import Env
from sensorium.replay.stretch import Stretch
from sensorium.returns import lambda_returns
from sensorium.training.config import RunConfig
from sensorium.training.experience import Batch, Experience
from sensorium.training.player import Episode, Player, Step


class Games:
    def __init__(
        self, config: RunConfig, numbers: range, behaviour: Behaviour, build: Callable[[], Env] | None = None
    ) -> None:
        self._config, self._numbers = config, numbers
        envs = [build() if build else config.task.build(None) for _ in numbers]
        self._player = Player(config.task, envs, behaviour, config.run.seed)

    def start(self, states: Sequence[Any], skip: int = 0) -> int:
        """`states` is empty, or holds every game of the run. Gives the number that could not be restored.

        Each game leaves out its first `skip` episodes.
        """
        numbers, seed = self._numbers, self._config.run.seed
        return self._player.start(
            lambda game, episode: seeds.training_episode(seed, numbers[game], skip + episode),
            states=states[numbers.start : numbers.stop],
        )

    def states(self) -> list[Any]:
        return self._player.states()

    def idle(self, steps: int) -> list[Episode]:
        """Take the last few steps of a budget, too few to learn from."""
        self._follow_schedule(1)
        for taken in range(0, steps, len(self._numbers)):
            self._player.step(games=min(len(self._numbers), steps - taken))
        return self._player.take_finished()

    def close(self) -> None:
        self._player.close()

    def _follow_schedule(self, progress: float) -> None:
        self._player.distribution = self._config.learner.distribution(self._config.task.actions, progress)


class Actor(Games):
    """For a network. `progress` runs from 0 to 1 over the budget."""

    _ahead: Prediction | None = None

    def explore(self, steps: int, progress: float) -> tuple[Stretch, list[Episode]]:
        return self._play(steps, progress)[0], self._player.take_finished()

    def collect(self, steps: int, progress: float, keep_prediction: bool = False) -> tuple[Experience, list[Episode]]:
        """`keep_prediction` acts next on the prediction that closes this stretch, though the weights may move on."""
        player, games, learner = self._player, len(self._numbers), self._config.learner
        assert isinstance(learner, OnPolicy)
        memory = player.memory.copy()
        stretch, played = self._play(steps, progress)
        closing = player.predict(player.observations, player.memory)
        self._ahead = closing if keep_prediction else None

        values = np.stack([*(step.prediction.value for step in played), closing.value])
        if player.decide:
            seen = {key: array.reshape(-1, *array.shape[2:]) for key, array in stretch.observations.items()}
            values[:-1] = player.predict(seen, memory.reshape(games * steps, 0)).value.reshape(games, steps).T
        next_values = values[1:].copy()
        for (row, t), last in stretch.cut_short.items():
            alone = {key: array[None] for key, array in last.items()}
            next_values[t, row] = player.predict(alone, played[t].prediction.memory[[row]]).value[0]
        returns = {
            trace: lambda_returns(
                stretch.rewards.T, next_values, stretch.terminated.T, stretch.ended.T, learner.discount, trace
            )
            for trace in {learner.trace, learner.trace_for_values}
        }
        columns = {
            "actions": stretch.actions,
            "advantages": (returns[learner.trace] - values[:-1]).T,
            "returns": returns[learner.trace_for_values].T,
            "first": stretch.first,
        }
        if not isinstance(player.distribution, EpsilonGreedy):
            parameters = np.stack([step.prediction.parameters for step in played], 1)
            log_probs, _ = player.distribution.log_prob_and_entropy(
                *(torch.from_numpy(a).flatten(0, 1) for a in (parameters, stretch.actions))
            )
            columns["log_probs"] = log_probs.numpy().reshape(games, steps)
        length = steps if memory.size else 1
        batch = Batch(stretch.observations, columns).map(lambda array: array.reshape(-1, length, *array.shape[2:]))
        batch.columns["memory"] = memory.reshape(games * steps // length, 1, memory.shape[1])
        return batch, player.take_finished()

    def _play(self, steps: int, progress: float) -> tuple[Stretch, list[Step]]:
        player, games, learner = self._player, len(self._numbers), self._config.learner
        assert isinstance(learner, NetworkLearner)
        self._follow_schedule(progress)
        observations = {key: np.empty((games, steps, *a.shape[1:]), a.dtype) for key, a in player.observations.items()}
        first, terminated, ended = np.zeros((3, games, steps), bool)
        first[:, 0] = [not game.actions for game in player.games]
        played, cut_short = [], {}
        for t in range(steps):
            for key, array in player.observations.items():
                observations[key][:, t] = array
            played.append(step := player.step(self._prediction()))
            for row, last in step.ends:
                ended[row, t], terminated[row, t] = True, last is None
                if last is not None:
                    cut_short[row, t] = last
        first[:, 1:] = ended[:, :-1]
        rewards = np.array([step.rewards for step in played], np.float32).T
        if learner.reward_clip:
            rewards = rewards.clip(-learner.reward_clip, learner.reward_clip)
        actions = np.stack([step.actions for step in played], 1)
        return Stretch(self._numbers, observations, actions, rewards, first, terminated, ended, cut_short), played

    def _prediction(self) -> Prediction:
        player, distribution = self._player, self._player.distribution
        prediction, self._ahead = self._ahead, None
        prediction = prediction or (player.decide or player.predict)(player.observations, player.memory)
        if not isinstance(distribution, EpsilonGreedy) or distribution.heads == 1:
            return prediction
        # One head plays a whole episode. Its seed picks it, and the seed's last bit is always set.
        heads = [game.seed // 2 % distribution.heads for game in player.games]
        return prediction._replace(parameters=distribution.of_heads(prediction.parameters, heads))
