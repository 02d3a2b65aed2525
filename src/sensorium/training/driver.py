"""The one driver: it spends a run's budget, and evaluates and saves on the way. It never asks which learner it has."""

import contextlib
import gc
import time
from collections.abc import Callable

import torch

from sensorium.distributions import distribution_over
from sensorium.layout import Arrays
from sensorium.networks.model import Network
from sensorium.storage.checkpoints import Checkpoint, Checkpoints
from sensorium.storage.run import RunFolder, RunRecord
from sensorium.storage.tensors import write_tensors
from sensorium.system.cores import Seats
from sensorium.training.channel import Channel, Progress, StopRequestedError
from sensorium.training.config import RunConfig
from sensorium.training.evaluation import Candidate, Evaluation, random_observations
from sensorium.training.journal import Journal
from sensorium.training.objective import require_finite
from sensorium.training.runtimes.base import Runtime, Setup, Yield
from sensorium.training.runtimes.lockstep import LockstepOnCores, LockstepOnDevice
from sensorium.training.runtimes.queues import Queues

SECONDS_BETWEEN_CHECKPOINTS = 120
_RUNTIMES: dict[str, tuple[Callable[[Setup], Runtime], Callable[[Setup], Runtime]]] = {
    "lockstep": (LockstepOnCores, LockstepOnDevice),
    "queues": (Queues, Queues),
}
"""On the processor, and on a GPU."""


def train(folder: RunFolder, config: RunConfig, record: RunRecord, channel: Channel, seats: Seats) -> float | None:
    """Gives the final score."""
    run, task = config.run, config.task
    # The optimizer's averages for idle units decay into denormal numbers, which some processors are very slow on.
    torch.set_flush_denormal(True)
    torch.backends.cudnn.deterministic = True
    gc.freeze()  # Collections need not walk PyTorch's modules, nor make forked processes copy them.
    network = Network(task.layout, distribution_over(task.actions), config.network, run.seed)
    checkpoint = Checkpoints(folder).restore()
    if checkpoint is None and config.network.normalise_inputs:
        network.calibrate(random_observations(task))
    with contextlib.ExitStack() as stack:
        evaluation = None
        if config.evaluation.episodes:
            candidate = Candidate(
                config.source.task(str(task.input.deployed())), task.layout, config.network, run.precision, run.seed
            )
            evaluation = stack.enter_context(
                contextlib.closing(Evaluation(candidate, config.evaluation.episodes, run.cores))
            )
        setup = Setup(task, config.learner, network, run.seed, run.steps, run.cores, run.device, run.precision)
        runtime = stack.enter_context(contextlib.closing(_RUNTIMES[config.learner.runtime][run.device != "cpu"](setup)))
        seats.seat(runtime.crew.pids)
        seats.seat(evaluation.crew.pids if evaluation else [])
        if run.device != "cpu":
            record.hardware["gpu"] = torch.cuda.get_device_name(run.device)
        record.parameters = runtime.weights.count
        return Driver(folder, config, record, channel, seats, runtime, evaluation).run(checkpoint)


class Driver:
    def __init__(
        self,
        folder: RunFolder,
        config: RunConfig,
        record: RunRecord,
        channel: Channel,
        seats: Seats,
        runtime: Runtime,
        evaluation: Evaluation | None,
    ) -> None:
        self._folder, self._config, self._record, self._channel, self._seats = folder, config, record, channel, seats
        self._runtime, self._evaluation, self._checkpoints = runtime, evaluation, Checkpoints(folder)
        budget = config.run.steps
        self._marks = [*range(0, budget, config.evaluation.every), budget] if evaluation else [budget]
        self._passed = 0
        self._journal = Journal(folder, budget)

    def run(self, checkpoint: Checkpoint | None) -> float | None:
        self._start(checkpoint)
        try:
            for mark in self._marks[self._passed :]:
                self._train_to(mark)
                self._evaluate(mark)
                self._passed += 1
                if self._passed < len(self._marks):
                    self._save()
        except StopRequestedError:
            self._save()
            self._folder.log(f"Stopped and saved at step {self._runtime.steps:,}.")
            raise
        self._checkpoints.sync_tables()
        write_tensors(self._folder.policy_file, self._weights())
        self._record.status = "done"
        self._write_record()
        self._checkpoints.remove()
        self._folder.log("Done.")
        return self._journal.score

    def _start(self, checkpoint: Checkpoint | None) -> None:
        runtime, games = self._runtime, []
        if checkpoint:
            tensors, state = checkpoint
            runtime.weights.load(tensors)
            runtime.optimizer.load(tensors)
            runtime.steps, runtime.updates, games = state["steps"], state["updates"], state["games"]
            self._passed = state["passed"]
            self._journal.restore(state["journal"])
        if self._config.tensorboard:
            self._journal.copy_to_tensorboard(runtime.steps + 1 if checkpoint else 0)
        self._folder.log(f"Resuming at step {runtime.steps:,}." if checkpoint else "Starting.")
        self._report("starting")
        if lost := runtime.start(games, self._channel.check):
            note = f"At step {runtime.steps:,}, {lost} games did not replay to their last observation and began anew."
            self._record.notes.append(note)
            self._folder.log(note)
        self._write_record()
        self._clock = self._saved = time.monotonic()

    def _train_to(self, mark: int) -> None:
        """The policy that stands at step `mark` is the one after the last whole stride, so marks change no result."""
        runtime = self._runtime
        while runtime.steps + runtime.stride <= mark:
            self._channel.check()
            next_row = self._journal.next_row
            self._take(runtime.advance(min(mark, max(next_row - 1, runtime.steps) + runtime.stride)))
            if runtime.steps >= next_row:
                self._journal.write_row(runtime.steps, runtime.updates)
            if time.monotonic() - self._saved > SECONDS_BETWEEN_CHECKPOINTS:
                self._save()
        if runtime.steps < mark == self._config.run.steps:
            self._take(runtime.finish())
        self._journal.write_row(runtime.steps, runtime.updates)

    def _take(self, result: Yield) -> None:
        now = time.monotonic()
        self._journal.add(result, now - self._clock)
        self._clock = now
        self._seats.claim_free_cores()
        self._report("training")

    def _evaluate(self, mark: int) -> None:
        if self._evaluation is None:
            return
        self._report("evaluating")
        if not self._folder.floor.size():
            self._folder.floor.append(self._evaluation.play(None, "random", self._channel.check))
        rows = self._evaluation.play(self._weights(), self._config.evaluation.actions, self._channel.check)
        self._journal.write_evaluation(mark, rows)
        self._clock = time.monotonic()

    def _weights(self) -> Arrays:
        require_finite(float(self._runtime.weights.values.sum()), "sum of the weights")
        return self._runtime.weights.export()

    def _report(self, activity: str) -> None:
        self._channel.send(Progress(self._runtime.steps, self._journal.training_score, self._journal.score, activity))

    def _save(self) -> None:
        runtime = self._runtime
        state = {
            "steps": runtime.steps,
            "updates": runtime.updates,
            "games": runtime.states(),
            "passed": self._passed,
            "journal": self._journal.state(),
        }
        self._checkpoints.save(self._weights() | runtime.optimizer.export(), state)
        self._write_record()
        self._saved = time.monotonic()

    def _write_record(self) -> None:
        self._record.steps, self._record.train_seconds = self._runtime.steps, round(self._journal.seconds, 3)
        self._record.write(self._folder.record_file)
