"""Lockstep: every game plays a rollout with the same weights, and then all of it is learned from."""

import functools
import time

from sensorium.agents.base import LockstepLearner
from sensorium.networks.predictor import Predictor
from sensorium.networks.weights import flat_zeros
from sensorium.system.crew import Crew
from sensorium.system.team import Team, shares
from sensorium.training.experience import Actor, join
from sensorium.training.runtimes.base import TURN_SECONDS, Runtime, Setup, Yield
from sensorium.training.runtimes.epochs import Epochs
from sensorium.training.runtimes.serving import Service


class Lockstep(Runtime):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        assert isinstance(setup.learner, LockstepLearner)
        self._games, self._rollout = setup.learner.envs, setup.learner.rollout
        self._groups = shares(self._games, min(setup.cores, self._games))
        self.stride = self._games * self._rollout
        self._rollouts_per_turn = 1

    def advance(self, limit: int) -> Yield:
        began, rollouts = time.monotonic(), min(self._rollouts_per_turn, (limit - self.steps) // self.stride)
        result = self._train(rollouts, self._rollout)
        self._rollouts_per_turn = max(1, int(rollouts * TURN_SECONDS / (time.monotonic() - began)))
        return result

    def finish(self) -> Yield:
        length = (self.setup.budget - self.steps) // self._games
        result = self._train(1, length) if length else Yield()
        result.episodes += self.idle_to_budget(self._groups)
        return result

    def _train(self, rollouts: int, length: int) -> Yield:
        raise NotImplementedError


class Member(Actor):
    def __init__(self, setup: Setup, numbers: range, epochs: Epochs) -> None:
        network = setup.network
        super().__init__(setup.task, setup.learner, numbers, Predictor(network), network.memory.size, setup.seed)
        self._epochs, self._games = epochs, setup.learner.games

    def train(self, rollouts: int, length: int, steps: int, updates: int) -> Yield:
        result = Yield()
        for rollout in range(rollouts):
            experience, episodes = self.collect(length)
            done = steps + rollout * length * self._games, updates + len(result.diagnostics)
            result.add(Yield(episodes, self._epochs.learn(experience, *done)))
        return result


class LockstepOnCores(Lockstep):
    """Each core plays its own games and learns from them. Only gradients pass between cores."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.take_weights()
        team = Team(len(self._groups))
        gradients = flat_zeros((team.size, self.weights.size), self.weights.device)
        self.crew = Crew(
            [
                functools.partial(
                    Member, setup, group, Epochs(setup, self.weights, self.optimizer, team, member, gradients)
                )
                for member, group in enumerate(self._groups)
            ]
        )

    def _train(self, rollouts: int, length: int) -> Yield:
        parts = self.crew.call("train", rollouts, length, self.steps, self.updates)
        self.steps += rollouts * length * self._games
        self.updates += len(parts[0].diagnostics)
        return Yield([episode for part in parts for episode in part.episodes], parts[0].diagnostics)


class LockstepOnDevice(Lockstep):
    """The cores only play. This process predicts for them and learns, on one device."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._service = Service(setup, self._groups)
        self.crew = self._service.crew
        self.take_weights()
        gradients = flat_zeros((1, self.weights.size), self.weights.device)
        self._epochs = Epochs(setup, self.weights, self.optimizer, Team(1), 0, gradients)
        self._service.open(predictors=1, fixed_batch=True)

    def _train(self, rollouts: int, length: int) -> Yield:
        result = Yield()
        for _ in range(rollouts):
            experiences, episodes = zip(*self.crew.call("collect", length, meanwhile=self.check), strict=True)
            diagnostics = self._epochs.learn(join(experiences), self.steps, self.updates)
            self.steps += length * self._games
            self.updates += len(diagnostics)
            result.add(Yield([episode for part in episodes for episode in part], diagnostics))
        return result

    def check(self) -> None:
        self._service.threads.check()
