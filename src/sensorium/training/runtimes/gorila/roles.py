"""The processes of a Gorila run. Each class becomes a Ray actor."""

from typing import Any, NamedTuple

import numpy as np
import ray
import torch

from sensorium import seeds
from sensorium.agents.gorila import Gorila
from sensorium.envs.imports import Project
from sensorium.layout import Arrays
from sensorium.networks.predictor import behaviour
from sensorium.networks.weights import flat_zeros
from sensorium.replay.memory import Draw, Replay
from sensorium.replay.stretch import Stretch
from sensorium.replay.tree import Rows
from sensorium.returns import Floats
from sensorium.training.actor import Actor
from sensorium.training.cluster.bundle import Bundle
from sensorium.training.config import RunConfig
from sensorium.training.game import Game
from sensorium.training.models import Shape
from sensorium.training.objective import Objective, normalise_returns, pieces, to_device
from sensorium.training.player import Episode
from sensorium.training.runtimes.base import Trainee, prepare_process
from sensorium.training.sizing import replay_design
from sensorium.training.targets import lesson


class Version(NamedTuple):
    """The weights after so many updates."""

    updates: int
    weights: Arrays


class Role:
    """`set_up` is a call of its own, so that a fault in it is not taken for a lost process."""

    def set_up(self, config: RunConfig, bundle: Bundle, *details: Any) -> None:
        torch.set_num_threads(1)
        prepare_process()
        Game.owns_process = Project.stay = True
        self._config = bundle.unpack(config)
        assert isinstance(config.learner, Gorila)
        self._settings, self._shape = config.learner, Shape.of(self._config)
        self._begin(*details)

    def _begin(self, *details: Any) -> None:
        raise NotImplementedError


class ParameterServer(Role):
    def _begin(self, *details: Any) -> None:
        tensors, self._updates = details
        self._trainee = Trainee(self._config, self._shape.network())
        self._trainee.weights.load(tensors)
        self._trainee.load(tensors)

    def latest(self) -> Version:
        return Version(self._updates, self._trainee.weights.export())

    def target(self) -> Arrays:
        assert self._trainee.target is not None
        return self._trainee.target.export()

    def everything(self) -> Version:
        return Version(self._updates, self._trainee.weights.export() | self._trainee.export())

    def move_target(self, before: int, after: int) -> None:
        self._trainee.move_target(before, after)

    def apply(self, gradient: Floats, scale: Floats, based_on: int, progress: float) -> tuple[bool, Version]:
        """Says whether the gradient was fresh enough to use."""
        trainee, settings = self._trainee, self._settings
        if fresh := self._updates - based_on <= settings.max_staleness:
            trainee.apply(torch.tensor(gradient), self._updates, progress)
            trainee.weights.network.value_scale.copy_(torch.tensor(scale))
            self._updates += 1
        return fresh, self.latest()


class Playing(Role):
    def _begin(self, *details: Any) -> None:
        games, steps = details
        self._weights = self._shape.weights()
        self._actor = Actor(self._config, games, behaviour(self._weights.network))
        # No game has had more episodes than the run has had steps, so one that replaces another repeats none.
        self._actor.start([], skip=steps)

    def play(self, version: Version | None, progress: float) -> tuple[Stretch, list[Episode]]:
        if version:
            self._weights.load(version.weights)
        return self._actor.explore(self._settings.rollout, progress)

    def idle(self, steps: int) -> list[Episode]:
        return self._actor.idle(steps)


class Remembering(Role):
    """The one replay of all learners, or the part of a learner that keeps its own."""

    def _begin(self, *details: Any) -> None:
        games, number, steps = details
        self._replay = Replay(replay_design(self._config, games)) if games else None
        self._rng = seeds.generator(self._config.run.seed, seeds.Stream.LEARNING, steps, number)

    def add(self, stretch: Stretch) -> None:
        assert self._replay is not None
        self._replay.add(stretch)

    def draw(self, count: int) -> Draw | None:
        return self._replay.draw(count, self._rng) if self._replay else None

    def note_errors(self, rows: Rows, errors: Floats) -> None:
        assert self._replay is not None
        self._replay.note_errors(rows, errors)


class Learning(Remembering):
    def _begin(self, *details: Any) -> None:
        self._server, self._memory, *own = details
        super()._begin(*own)
        self._local, self._target = self._shape.weights(), self._shape.weights()
        self._gradient = flat_zeros((self._local.size,), self._local.device)
        self._objective = Objective(self._settings, self._local, self._gradient)
        self._target_moves = -1

    def learn(self, count: int, steps: int) -> list[list[float]]:
        """Send so many gradients. Gives their diagnostics, and for each whether it was dropped."""
        settings, local, progress = self._settings, self._local, steps / self._config.run.steps
        size = count * settings.batch
        draw: Draw | None = ray.get(self._memory.draw.remote(size)) if self._memory else self.draw(size)
        if draw is None:
            return []
        if self._target_moves < (moves := steps // settings.target_every):
            self._target.load(ray.get(self._server.target.remote()))
            self._target_moves = moves
        version: Version = ray.get(self._server.latest.remote())
        local.load(version.weights)
        experience = lesson(settings, draw, local, self._target, progress)
        if settings.normalise_returns:
            normalise_returns(experience, local, version.updates)
        scale, diagnostics, errors = local.network.value_scale.numpy().copy(), [], []
        for batch in pieces(to_device(experience, local.device), count):
            measures = self._objective.differentiate(batch, progress)
            used, version = ray.get(self._server.apply.remote(self._gradient.numpy(), scale, version.updates, progress))
            local.load(version.weights)
            diagnostics.append([*measures, float(not used)])
            errors.append(self._objective.errors.numpy())
        if settings.needs_errors:
            (self._memory.note_errors.remote if self._memory else self.note_errors)(draw.rows, np.concatenate(errors))
        return diagnostics
