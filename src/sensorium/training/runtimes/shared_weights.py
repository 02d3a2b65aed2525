"""A3C's architecture: workers play and learn on their own copies, and update the shared weights without a lock."""

import functools
import time

import numpy as np

from sensorium.agents.base import Asynchronous
from sensorium.networks.predictor import Predictor, behaviour
from sensorium.networks.weights import flat_zeros
from sensorium.system.crew import FORK, Crew
from sensorium.system.sharing import shared_zeros
from sensorium.system.team import shares
from sensorium.training.actor import Actor
from sensorium.training.models import Shape
from sensorium.training.objective import Objective, normalise_returns, to_device
from sensorium.training.runtimes.base import TURN_SECONDS, AsynchronousRuntime, Setup, Trainee, Yield


class Tickets:
    """Numbers the updates. Only this count is locked, so that the budget is spent exactly."""

    def __init__(self) -> None:
        self._lock, self.taken = FORK.Lock(), shared_zeros((1,), np.int64)

    def take(self, limit: int) -> int | None:
        with self._lock:
            if (ticket := int(self.taken[0])) >= limit:
                return None
            self.taken += 1
            return ticket


class ActorLearner(Actor):
    def __init__(self, setup: Setup, numbers: range, shared: Trainee, tickets: Tickets) -> None:
        self._shared, self._tickets, self._budget = shared, tickets, setup.budget
        self._local = local = Shape.of(setup.config).weights()
        self._gradient = flat_zeros((local.size,), local.device)
        self._objective = Objective(shared.learner, local, self._gradient)
        acting = behaviour(local.network)
        if shared.target:
            acting = acting._replace(predict=Predictor(shared.target.network), decide=acting.predict)
        super().__init__(setup.config, numbers, acting)

    def work(self, limit: int) -> Yield:
        shared, learner, result = self._shared, self._shared.learner, Yield()
        assert isinstance(learner, Asynchronous)
        deadline, stride = time.monotonic() + 2 * TURN_SECONDS, learner.batch_size
        while time.monotonic() < deadline and (done := self._tickets.take(limit // stride)) is not None:
            progress = done * stride / self._budget
            self._local.follow(shared.weights)
            experience, episodes = self.collect(learner.lookahead, progress)
            if learner.normalise_returns:
                normalise_returns(experience, shared.weights, done)
            diagnostics = self._objective.differentiate(to_device(experience, self._local.device), progress)
            shared.apply(self._gradient, done, progress)
            shared.move_target(done * stride, (done + 1) * stride)
            result.add(Yield(episodes, [diagnostics]))
        return result


class SharedWeights(AsynchronousRuntime):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        learner = setup.learner
        assert isinstance(learner, Asynchronous)
        self.groups, self.stride, self._tickets = shares(learner.games, learner.workers), learner.batch_size, Tickets()
        self.take(setup.network())
        self.crew = Crew(
            [functools.partial(ActorLearner, setup, group, self.trainee, self._tickets) for group in self.groups]
        )

    def advance(self, limit: int) -> Yield:
        self._tickets.taken[0], result = self.updates, Yield()
        for part in self.crew.call("work", limit):
            result.add(part)
        self.updates = int(self._tickets.taken[0])
        self.steps = self.updates * self.stride
        return result
