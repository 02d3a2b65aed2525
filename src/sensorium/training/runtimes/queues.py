"""GA3C's architecture: actors, a prediction queue with predictors, a training queue with trainers, and one model."""

import math
import threading
import time
from collections.abc import Callable

from sensorium.agents.base import QueueLearner
from sensorium.networks.weights import flat_zeros
from sensorium.system.team import shares
from sensorium.training.experience import Experience, join
from sensorium.training.objective import Objective, to_device
from sensorium.training.runtimes.base import TURN_SECONDS, Runtime, Setup, Yield
from sensorium.training.runtimes.serving import Service


class TrainingQueue:
    """Takes segments, and hands out batches of one size. The rest of a segment waits for the next batch."""

    def __init__(self, batch: int, check: Callable[[], None]) -> None:
        self._batch, self._check = batch, check
        self._pieces: list[Experience] = []
        self._waiting = self._in_work = 0
        self._changed = threading.Condition()

    def put(self, experience: Experience) -> None:
        """Waits while a batch is ready and no trainer is free, so that the policy cannot run far ahead of its data."""
        with self._changed:
            self._wait_for(lambda: self._waiting < self._batch)
            self._pieces.append(experience)
            self._waiting += len(experience.columns["returns"])
            self._changed.notify_all()

    def take(self) -> Experience:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting >= self._batch)
            waiting = join(self._pieces)
            self._waiting -= self._batch
            self._pieces = [waiting.map(lambda array: array[self._batch :])] if self._waiting else []
            self._in_work += 1
            self._changed.notify_all()
            return waiting.map(lambda array: array[: self._batch])

    def done(self) -> None:
        with self._changed:
            self._in_work -= 1
            self._changed.notify_all()

    def drain(self) -> None:
        with self._changed:
            self._wait_for(lambda: self._waiting < self._batch and not self._in_work)

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        while not self._changed.wait_for(condition, timeout=0.2):
            self._check()


class Queues(Runtime):
    """A process holds a group of actors and steps their games in turn. A process for each would only contend."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        learner = setup.learner
        assert isinstance(learner, QueueLearner)
        on_gpu = setup.device != "cpu"
        # On a GPU a core has two groups, so that one plays while the other waits for its predictions.
        self._groups = shares(learner.actors, min(learner.actors, 2 * setup.cores if on_gpu else max(2, setup.cores)))
        self._lookahead = learner.lookahead
        self.stride = learner.lookahead * max(map(len, self._groups))
        self._service = Service(setup, self._groups)
        self.crew = self._service.crew
        self.take_weights()
        sequences = math.ceil(learner.batch / learner.lookahead) if setup.network.memory.size else learner.batch
        self._queue = TrainingQueue(sequences, self.check)
        self._updating, self._yield, self._next_actor = threading.Lock(), Yield(), 0
        self._service.open(learner.predictors, fixed_batch=on_gpu)
        self._service.threads.start(self._train, learner.trainers)

    def advance(self, limit: int) -> Yield:
        deadline, self._yield, playing = time.monotonic() + 2 * TURN_SECONDS, Yield(), 0
        # A short turn may not reach every actor, so the first to go changes from turn to turn.
        self._next_actor += 1
        for actor in range(self._next_actor, self._next_actor + len(self._groups)):
            playing += self._dispatch(actor % len(self._groups), limit)
        while playing:
            for actor, (experience, episodes) in self.crew.replies(timeout=0.2):
                # The actor goes on first, so that its core is not idle while the queue is full.
                playing -= not (time.monotonic() < deadline and self._dispatch(actor, limit))
                self._queue.put(experience)
                self._yield.episodes += episodes
            self.check()
        self._queue.drain()
        return self._yield

    def finish(self) -> Yield:
        return Yield(self.idle_to_budget(self._groups))

    def check(self) -> None:
        self._service.threads.check()

    def _dispatch(self, actor: int, limit: int) -> bool:
        steps = self._lookahead * len(self._groups[actor])
        if fits := self.steps + steps <= limit:
            self.crew.send(actor, "collect", self._lookahead, True)
            self.steps += steps
        return fits

    def _train(self) -> None:
        learner, device = self.setup.learner, self.weights.device
        gradient = flat_zeros((self.weights.size,), device)
        objective = Objective(learner, self.setup.distribution, self.weights, gradient)
        while True:
            batch = to_device(self._queue.take(), device)
            progress = self.steps / self.setup.budget
            diagnostics = objective.differentiate(batch, progress)
            shrink = learner.shrink(math.sqrt(gradient @ gradient)) if learner.max_gradient_norm else 1
            with self._updating:
                self.optimizer.step(gradient, self.updates, learner.rate(progress), shrink)
                self.updates += 1
                self._yield.diagnostics.append(diagnostics)
            self._queue.done()
