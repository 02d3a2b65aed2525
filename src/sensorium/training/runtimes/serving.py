"""Actor processes that have no network, and the queue on which they ask this process for predictions."""

import functools
import os
import struct
import threading
from collections.abc import Sequence

import numpy as np

from sensorium.distributions import Prediction
from sensorium.layout import Arrays, stacked
from sensorium.networks.model import Network
from sensorium.networks.predictor import FixedPredictor, Predictor, behaviour
from sensorium.returns import Floats
from sensorium.system.crew import FORK, Crew
from sensorium.system.sharing import shared_zeros
from sensorium.system.threads import Threads
from sensorium.training.actor import Actor
from sensorium.training.runtimes.base import Setup

_REQUEST = struct.Struct("HH")
"""An actor's number, and how many of its rows it asks about. The rows themselves are in shared memory."""


class Service:
    """Forks at once, which must come before this process touches a GPU or starts a thread."""

    def __init__(self, setup: Setup, network: Network, groups: Sequence[range]) -> None:
        games, memory, distribution = setup.learner.games, network.memory.size, network.distribution
        self._network, self._groups = network, groups
        layout = stacked(setup.task.layout, network.settings.frames)
        self._observations = {key: shared_zeros((games, *s.shape), s.dtype) for key, s in layout.items()}
        self._memory = shared_zeros((games, memory), np.float32)
        shapes = (games, distribution.outputs + len(distribution.free_parameters)), (games,), (games, memory)
        self._answers = [shared_zeros(shape, np.float32) for shape in shapes]
        self._answered = [FORK.Semaphore(0) for _ in groups]
        self._queue, self._enqueue = os.pipe()
        self.threads = Threads()
        self.crew = Crew(
            [
                functools.partial(Actor, setup.config, group, behaviour(network, functools.partial(self._ask, actor)))
                for actor, group in enumerate(groups)
            ]
        )

    def open(self, predictors: int, fixed_batch: bool) -> None:
        self._fixed = FixedPredictor(self._network, self._observations, self._memory) if fixed_batch else None
        self._fixed_in_use = threading.Lock()
        self.predictors = self.threads.start(self._serve, predictors)

    def _ask(self, actor: int, observations: Arrays, memory: Floats) -> Prediction:
        rows = self._rows(actor, len(memory))
        for key, array in observations.items():
            self._observations[key][rows] = array
        self._memory[rows] = memory
        os.write(self._enqueue, _REQUEST.pack(actor, len(memory)))
        self._answered[actor].acquire()
        answers = [answer[rows].copy() for answer in self._answers]
        return Prediction(*answers)

    def _serve(self) -> None:
        waiting = list(_REQUEST.iter_unpack(os.read(self._queue, len(self._groups) * _REQUEST.size)))
        asked = [self._rows(*request) for request in waiting]
        rows = asked[0] if len(asked) == 1 else np.concatenate([np.arange(each.start, each.stop) for each in asked])
        for answer, part in zip(self._answers, self._predict(rows), strict=True):
            answer[rows] = part
        for actor, _ in waiting:
            self._answered[actor].release()

    def _predict(self, rows: slice | np.ndarray) -> Sequence[Floats]:
        if self._fixed is None:
            observations = {key: array[rows] for key, array in self._observations.items()}
            return Predictor(self._network)(observations, self._memory[rows])
        with self._fixed_in_use:
            return [part[rows] for part in self._fixed(self._observations, self._memory)]

    def _rows(self, actor: int, count: int) -> slice:
        return slice(self._groups[actor].start, self._groups[actor].start + count)
