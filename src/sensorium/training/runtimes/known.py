"""Every runtime, by the name that learners ask for it by."""

import contextlib
from collections.abc import Callable

from sensorium.system import cluster
from sensorium.training.runtimes.abreast import Abreast
from sensorium.training.runtimes.base import Runtime, Setup
from sensorium.training.runtimes.epochs import Epochs
from sensorium.training.runtimes.lockstep import Lockstep, LockstepOnCores, LockstepOnDevice
from sensorium.training.runtimes.queues import Queues
from sensorium.training.runtimes.rehearsal import Rehearsal
from sensorium.training.runtimes.shared_weights import SharedWeights
from sensorium.training.runtimes.tables import Tables
from sensorium.training.runtimes.trainer import Trainer


def _lockstep(setup: Setup, method: type[Trainer]) -> Lockstep:
    return (LockstepOnCores if setup.config.run.device == "cpu" else LockstepOnDevice)(setup, method)


def _replay(setup: Setup) -> Runtime:
    run = setup.config.run
    # A small network's time goes into the count of operations, and splitting a batch between cores saves none.
    return (
        Abreast(setup)
        if run.cores > 1 and run.device == "cpu" and not setup.task.visual
        else _lockstep(setup, Rehearsal)
    )


def _gorila(setup: Setup) -> Runtime:
    with contextlib.ExitStack() as session:
        address = setup.config.cluster
        session.enter_context(cluster.connected(address) if address else cluster.private(setup.learner.useful_cores))
        from sensorium.training.runtimes.gorila.runtime import GorilaRuntime  # Ray must be set up before its import.

        return GorilaRuntime(setup, session.pop_all())


_RUNTIMES: dict[str, Callable[[Setup], Runtime]] = {
    "lockstep": lambda setup: _lockstep(setup, Epochs),
    "replay": _replay,
    "queues": Queues,
    "shared_weights": SharedWeights,
    "gorila": _gorila,
    "tables": Tables,
}


def runtime_for(setup: Setup) -> Runtime:
    return _RUNTIMES[setup.learner.runtime](setup)
