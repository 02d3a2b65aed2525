"""Deep Q-learning in which one core learns while the others play. It is still in lockstep, and repeats exactly."""

import functools
import os

from sensorium.networks.predictor import behaviour
from sensorium.replay.stretch import Stretch
from sensorium.system.crew import Crew
from sensorium.system.team import shares
from sensorium.training.actor import Actor
from sensorium.training.models import Shape
from sensorium.training.runtimes.base import Setup, Yield
from sensorium.training.runtimes.lockstep import LockstepWithOneTrainer
from sensorium.training.runtimes.rehearsal import Rehearsal


class Abreast(LockstepWithOneTrainer):
    """A round is played with the weights that it began with, and meanwhile this process learns from earlier ones."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.groups = shares(self._games, min(setup.config.run.cores - 1, self._games))
        self._rehearsal, self._acting = self._hire(Rehearsal, setup.network()), Shape.of(setup.config).weights()
        acting = behaviour(self._acting.network)
        self.crew = Crew([functools.partial(Actor, setup.config, group, acting) for group in self.groups])

    @property
    def pids(self) -> list[int]:
        return [*self.crew.pids, os.getpid()]

    def share_out_the_rest(self) -> list[int]:
        self._acting.follow(self.trainee.weights)
        return super().share_out_the_rest()

    def _train(self, rollouts: int, length: int) -> Yield:
        result, stretches = Yield(), list[Stretch]()
        for _ in range(rollouts):
            steps = range(self.steps, self.steps + length * self._games)
            self._acting.follow(self.trainee.weights)
            for member in range(len(self.crew)):
                self.crew.send(member, "explore", length, self.steps / self.setup.budget)
            self._rehearsal.remember(stretches)
            diagnostics = self._rehearsal.rehearse(steps, self.steps, self.updates)
            answers = self.crew.gather()
            stretches = [stretch for stretch, _ in answers]
            self.steps, self.updates = steps.stop, self.updates + len(diagnostics)
            result.add(Yield([episode for _, episodes in answers for episode in episodes], diagnostics))
        self._rehearsal.remember(stretches)
        return result
