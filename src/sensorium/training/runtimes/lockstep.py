"""Lockstep: every game plays a rollout with the same weights, and then the learner takes its turn."""

import functools
import operator
import time

import numpy as np

from sensorium.agents.base import InLockstep
from sensorium.networks.model import Network
from sensorium.networks.predictor import behaviour
from sensorium.networks.weights import flat_zeros
from sensorium.storage.checkpoints import Checkpoint
from sensorium.system.crew import Crew
from sensorium.system.team import Team, shares
from sensorium.training.actor import Actor
from sensorium.training.runtimes.base import TURN_SECONDS, NetworkRuntime, Setup, Yield
from sensorium.training.runtimes.serving import Service
from sensorium.training.runtimes.trainer import Trainer


class Lockstep(NetworkRuntime):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        assert isinstance(setup.learner, InLockstep)
        self._games, self._rollout = setup.learner.envs, setup.learner.rollout
        self.groups = shares(self._games, min(setup.config.run.cores, self._games))
        self.stride = self._games * self._rollout
        self._rollouts_per_turn = 1

    def advance(self, limit: int) -> Yield:
        began, rollouts = time.monotonic(), min(self._rollouts_per_turn, (limit - self.steps) // self.stride)
        result = self._train(rollouts, self._rollout)
        # It grows by steps, since rounds get much slower when a replay has warmed up.
        self._rollouts_per_turn = max(1, int(rollouts * min(4, TURN_SECONDS / (time.monotonic() - began))))
        return result

    def finish(self) -> Yield:
        length = (self.setup.budget - self.steps) // self._games
        result = self._train(1, length) if length else Yield()
        result.add(super().finish())
        return result

    def _train(self, rollouts: int, length: int) -> Yield:
        raise NotImplementedError


class Member(Actor):
    def __init__(self, setup: Setup, numbers: range, network: Network, trainer: Trainer) -> None:
        super().__init__(setup.config, numbers, behaviour(network))
        self._setup, self._trainer = setup, trainer
        self.save, self.restore = trainer.save, trainer.restore

    def train(self, rollouts: int, length: int, steps: int, updates: int) -> list[Yield]:
        """Rollout by rollout, so that the order of the run's episodes does not depend on the length of a turn."""
        results, stride, play = [], length * self._setup.learner.games, getattr(self, self._trainer.material)
        for start in range(steps, steps + rollouts * stride, stride):
            material, episodes = play(length, start / self._setup.budget)
            diagnostics = self._trainer.learn([material], range(start, start + stride), updates)
            updates += len(diagnostics)
            results.append(Yield(episodes, diagnostics))
        return results


class LockstepOnCores(Lockstep):
    """Each core plays its own games and learns from them. Only gradients pass between cores."""

    def __init__(self, setup: Setup, method: type[Trainer]) -> None:
        super().__init__(setup)
        self.take(network := setup.network())
        most = method.most_members(self.trainee.learner, remembers=network.memory.size > 0)
        self.groups = shares(self._games, min(len(self.groups), most))
        team, weights = Team(len(self.groups)), self.trainee.weights
        gradients = flat_zeros((team.size, weights.size), weights.device)
        self.crew = Crew(
            [
                functools.partial(Member, setup, group, network, method(setup, self.trainee, team, member, gradients))
                for member, group in enumerate(self.groups)
            ]
        )

    def save(self) -> Checkpoint:
        return functools.reduce(operator.or_, self.crew.call("save"), super().save())

    def restore(self, checkpoint: Checkpoint) -> None:
        super().restore(checkpoint)
        self.crew.call("restore", checkpoint)

    def _train(self, rollouts: int, length: int) -> Yield:
        parts = self.crew.call("train", rollouts, length, self.steps, self.updates)
        self.steps += rollouts * length * self._games
        episodes = [episode for rollout in zip(*parts, strict=True) for own in rollout for episode in own.episodes]
        rows = [[row for own in part for row in own.diagnostics] for part in parts]
        self.updates += len(rows[0])
        return Yield(episodes, np.average(rows, axis=0, weights=list(map(len, self.groups))).tolist())


class LockstepWithOneTrainer(Lockstep):
    """The crew only plays, and this process learns."""

    def _hire[T: Trainer](self, method: type[T], network: Network) -> T:
        self.take(network)
        weights = self.trainee.weights
        trainer = method(self.setup, self.trainee, Team(1), 0, flat_zeros((1, weights.size), weights.device))
        self._trainer: Trainer = trainer
        return trainer

    def save(self) -> Checkpoint:
        return super().save() | self._trainer.save()

    def restore(self, checkpoint: Checkpoint) -> None:
        super().restore(checkpoint)
        self._trainer.restore(checkpoint)


class LockstepOnDevice(LockstepWithOneTrainer):
    """This process also predicts for the crew, on the same device."""

    def __init__(self, setup: Setup, method: type[Trainer]) -> None:
        super().__init__(setup)
        self._service = Service(setup, network := setup.network(), self.groups)
        self.crew = self._service.crew
        self._hire(method, network)
        self._service.open(predictors=1, fixed_batch=True)

    def _train(self, rollouts: int, length: int) -> Yield:
        result = Yield()
        for _ in range(rollouts):
            steps = range(self.steps, self.steps + length * self._games)
            answers = self.crew.call(
                self._trainer.material, length, self.steps / self.setup.budget, meanwhile=self.check
            )
            diagnostics = self._trainer.learn([material for material, _ in answers], steps, self.updates)
            self.steps = steps.stop
            self.updates += len(diagnostics)
            result.add(Yield([episode for _, episodes in answers for episode in episodes], diagnostics))
        return result

    def check(self) -> None:
        self._service.threads.check()
