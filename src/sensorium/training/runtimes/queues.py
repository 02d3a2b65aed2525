"""GA3C's architecture: actors, a prediction queue with predictors, a training queue with trainers, and one model."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable

from sensorium import seeds
from sensorium.agents.ga3c import GA3C, MOST_THREADS
from sensorium.networks.weights import flat_zeros
from sensorium.storage.checkpoints import Checkpoint
from sensorium.system.team import shares
from sensorium.training.experience import Experience, join
from sensorium.training.objective import Objective, normalise_returns, to_device
from sensorium.training.runtimes.balancer import Balancer
from sensorium.training.runtimes.base import TURN_SECONDS, AsynchronousRuntime, Setup, Yield
from sensorium.training.runtimes.serving import Service

_COUNTS = ("actors", "predictors", "trainers")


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


class Queues(AsynchronousRuntime):
    """A process holds a group of actors and steps their games in turn. A process for each would only contend."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        learner, run = setup.learner, setup.config.run
        assert isinstance(learner, GA3C)
        self._learner, on_gpu = learner, run.device != "cpu"
        # With two groups a core, one plays while the other waits for a GPU, and the balancer has more choice.
        groups = 2 * run.cores if on_gpu or learner.balance else max(2, run.cores)
        self.groups = shares(learner.actors, min(learner.actors, groups))
        self.stride = learner.lookahead * max(map(len, self.groups))
        self._service = Service(setup, network := setup.network(), self.groups)
        self.crew = self._service.crew
        self.take(network)
        self.diagnostics = [*self.diagnostics, *(_COUNTS if learner.balance else ())]
        sequences = math.ceil(learner.batch / learner.lookahead) if network.memory.size else learner.batch
        self._queue = TrainingQueue(sequences, self.check)
        self._updating, self._yield, self._own = threading.Lock(), Yield(), threading.local()
        self._resting = deque(range(len(self.groups)))
        self._balancer = Balancer(
            (len(self.groups), learner.predictors, learner.trainers),
            (len(self.groups), MOST_THREADS, MOST_THREADS),
            seeds.generator(run.seed, seeds.Stream.LEARNING),
        )
        self._service.open(learner.predictors, fixed_batch=on_gpu)
        self._trainers = self._service.threads.start(self._train, learner.trainers)

    def advance(self, limit: int) -> Yield:
        began, before, self._yield = time.monotonic(), self.steps, Yield()
        groups, predictors, trainers = self._balancer.counts
        self._service.predictors.resize(predictors)
        self._trainers.resize(trainers)
        playing = sum(self._dispatch(limit) for _ in range(groups))
        while playing:
            for group, (experience, episodes) in self.crew.replies(timeout=0.2):
                self._resting.append(group)
                # Play goes on first, so that no core is idle while the queue is full.
                playing -= not (time.monotonic() < began + 2 * TURN_SECONDS and self._dispatch(limit))
                self._queue.put(experience)
                self._yield.episodes += episodes
            self.check()
        self._queue.drain()
        if self._learner.balance:
            self._balancer.note(self.steps - before, time.monotonic() - began)
            for diagnostics in self._yield.diagnostics:
                diagnostics += [groups * self._learner.actors / len(self.groups), predictors, trainers]
        return self._yield

    def save(self) -> Checkpoint:
        return super().save() | Checkpoint(state={"counts": self._balancer.settled})

    def restore(self, checkpoint: Checkpoint) -> None:
        super().restore(checkpoint)
        if self._learner.balance:
            self._balancer.counts = self._balancer.settled = checkpoint.state["counts"]

    def check(self) -> None:
        self._service.threads.check()

    def _dispatch(self, limit: int) -> bool:
        """Set the group to work that has rested longest."""
        lookahead = self._learner.lookahead
        steps = lookahead * len(self.groups[self._resting[0]])
        if fits := self.steps + steps <= limit:
            self.crew.send(self._resting.popleft(), "collect", lookahead, self.steps / self.setup.budget, True)
            self.steps += steps
        return fits

    def _train(self) -> None:
        learner, weights, own = self._learner, self.trainee.weights, self._own
        if not hasattr(own, "gradient"):
            own.gradient = flat_zeros((weights.size,), weights.device)
            own.objective = Objective(learner, weights, own.gradient)
        experience, progress = self._queue.take(), self.steps / self.setup.budget
        if learner.normalise_returns:
            normalise_returns(experience, weights, self.updates)
        diagnostics = own.objective.differentiate(to_device(experience, weights.device), progress)
        with self._updating:
            self.trainee.apply(own.gradient, self.updates, progress)
            self.updates += 1
            self._yield.diagnostics.append(diagnostics)
        self._queue.done()
