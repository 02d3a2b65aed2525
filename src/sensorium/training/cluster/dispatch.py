"""Handing runs to Ray, which decides where and when each is done, and bringing their files back."""

import contextlib
import itertools
import resource
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from sensorium.errors import RunError, describe
from sensorium.storage.checkpoints import Checkpoints
from sensorium.storage.files import remove_partial_files
from sensorium.storage.run import RECORD, RunRecord
from sensorium.system import signals
from sensorium.system.cluster import Cluster
from sensorium.system.patience import QUIET_WAIT_SECONDS
from sensorium.training.channel import BusyError, Outcome, Progress
from sensorium.training.cluster import mirror
from sensorium.training.cluster.bundle import Bundle
from sensorium.training.cluster.host import Host, News
from sensorium.training.config import MOST_RUNS_ON_A_GPU
from sensorium.training.launching import GRACE_SECONDS
from sensorium.training.sizing import memory_bytes
from sensorium.training.supervisor import Attempts, Listener
from sensorium.training.train_job import TrainJob

_HOST: Any = ray.remote(Host)


class _Placed:
    """One attempt at a run. This machine holds the run's lock meanwhile."""

    def __init__(self, attempts: Attempts, job: TrainJob, bundle: Any, lock: contextlib.ExitStack) -> None:
        self.attempts, self.job, self._lock, self.started = attempts, job, lock, False
        folder, run = job.folder.path, job.config.run
        remove_partial_files(folder)
        files = [(name, ray.put((folder / name).read_bytes())) for name in mirror.names_in(folder)]
        gpus = 0 if run.device == "cpu" else 1 / MOST_RUNS_ON_A_GPU
        self.host = _HOST.options(num_cpus=run.cores, num_gpus=gpus, memory=memory_bytes(job.config)).remote()
        self.asked = self.host.start.remote(job, bundle, files)

    def receive(self) -> News:
        """Its files are on disk when this returns."""
        try:
            news: News = ray.get(self.asked)
            if news.names is not None:
                files = ((name, self._as_here(name, ray.get(content))) for name, content in news.files)
                mirror.write(self.job.folder.path, files, news.names)
        except RayError as error:
            if isinstance(error, RayTaskError) and not isinstance(error.cause, RayError):
                return News(outcome=Outcome("failed", f"Its node could not run it: {describe(error.cause)}"))
            return News(outcome=Outcome("interrupted", f"its place on the cluster was lost ({type(error).__name__})"))
        except OSError as error:
            return News(outcome=Outcome("failed", describe(error)))
        self.started = True
        return news

    def release(self) -> None:
        ray.kill(self.host)
        self._lock.close()

    def _as_here(self, name: str, content: bytes) -> bytes:
        """The record must say where the user's files lie on this machine, not where the node had them."""
        if name != RECORD:
            return content
        record = RunRecord.model_validate_json(content)
        return record.with_files(self.job.config.source.files, self.job.folder.path).text().encode()


def run_on_cluster(jobs: Sequence[TrainJob], cluster: Cluster, listener: Listener) -> list[Outcome]:
    """As `run_jobs` does on one machine."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # Each lock is an open file.
    everything = [Attempts(job) for job in jobs]
    queue = _Queue(deque(zip(everything, jobs, strict=True)), listener)
    with signals.deferred() as check_signals:
        try:
            while queue.waiting or queue.placed:
                check_signals()
                queue.hand_out(max(cluster.cores, int(ray.cluster_resources().get("CPU", 0))))
                queue.listen()
        except RayError as error:
            raise RunError(f"The cluster failed. Run the same command to go on. {describe(error)}") from error
        finally:
            _stop(queue.placed)
    return [attempts.outcome for attempts in everything if attempts.outcome]


class _Queue:
    def __init__(self, waiting: deque[tuple[Attempts, TrainJob]], listener: Listener) -> None:
        self.waiting, self.placed, self._listener = waiting, list[_Placed](), listener
        self._bundles: dict[str, Any] = {}
        self._busy_at = time.monotonic()

    def hand_out(self, cores: int) -> None:
        """A little more than fits is always asked for, so that no core waits and an autoscaler sees the demand."""
        room = 1.25 * cores - sum(run.job.config.run.cores for run in self.placed)
        for _ in range(len(self.waiting)):
            if room <= 0:
                return
            attempts, job = self.waiting.popleft()
            if (lock := _locked(job)) is None:
                self.waiting.append((attempts, job))
            elif (record := job.earlier()) and record.status == "done":
                Checkpoints(job.folder).remove()
                lock.close()
                attempts.settle(Outcome("done"), self._listener)
            else:
                if (source := repr(job.config.source)) not in self._bundles:
                    self._bundles[source] = ray.put(Bundle.of(job.config))
                self.placed.append(_Placed(attempts, job, self._bundles[source], lock))
                room -= job.config.run.cores

    def listen(self) -> None:
        for run in _answered(self.placed):
            news = run.receive()
            if news.progress:
                run.attempts.progressed(news.progress, self._listener)
            if news.outcome is None:
                run.asked = run.host.poll.remote()
                continue
            self.placed.remove(run)
            run.release()
            if not run.attempts.settle(news.outcome, self._listener):
                self.waiting.appendleft((run.attempts, run.job))
        if any(run.started for run in self.placed):
            self._busy_at = time.monotonic()
        elif time.monotonic() > self._busy_at + QUIET_WAIT_SECONDS and (self.placed or self.waiting):
            job = self.placed[0].job if self.placed else self.waiting[0][1]
            reason = f"a node with {_needs(job)}" if self.placed else "another command that has it"
            self._listener.progressed(job, Progress(0, activity=f"waiting for {reason}"))


def _locked(job: TrainJob) -> contextlib.ExitStack | None:
    job.folder.path.mkdir(parents=True, exist_ok=True)
    stack = contextlib.ExitStack()
    try:
        stack.enter_context(job.lock())
    except BusyError:
        return None
    return stack


def _answered(placed: list[_Placed], seconds: float = 1) -> list[_Placed]:
    asked = [run.asked for run in placed]
    if not asked:
        time.sleep(seconds / 4)
        return []
    ray.wait(asked, timeout=seconds)
    ready = set(ray.wait(asked, num_returns=len(asked), timeout=0)[0])
    return [run for run in placed if run.asked in ready]


def _needs(job: TrainJob) -> str:
    run, gigabytes = job.config.run, memory_bytes(job.config) / 2**30
    return f"{run.cores} free cores{', a GPU' * (run.device != 'cpu')} and {gigabytes:.1f} GB"


def _stop(placed: list[_Placed]) -> None:
    """Runs that are under way save, and what they saved comes back."""
    running = [run for run in placed if run.started]
    try:
        polls = [run.asked for run in running]
        stops = [run.host.stop.remote() for run in running]
        ready = set(ray.wait(polls + stops, num_returns=2 * len(running), timeout=2 * GRACE_SECONDS)[0])
        for run, *questions in zip(running, polls, stops, strict=True):
            # A host sends each file once, so the answer to the last poll must be on disk first.
            for run.asked in itertools.takewhile(ready.__contains__, questions):
                if run.receive().outcome:
                    break
    finally:
        for run in placed:
            run.release()
