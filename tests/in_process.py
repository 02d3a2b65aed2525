"""Training without a fresh process, which spares each test the seconds that PyTorch takes to import."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
from helpers import TOYS

from sensorium import cli, seeds
from sensorium.settings import override
from sensorium.system.crew import FORK
from sensorium.training import supervisor, worker
from sensorium.training.models import behaviour_of
from sensorium.training.player import Player, listed
from sensorium.training.resolving import resolve
from sensorium.training.runtimes.base import Setup
from sensorium.training.runtimes.known import runtime_for


def configure(env, agent, steps=10_000, cores=1, input=None, network=(), **own):
    run = {"env": env, "agent": agent, "steps": steps, "cores": cores, "input": input, "device": "cpu"}
    return resolve(override(TOYS | run, {agent: own, "network": dict(network)}), Path(), {})


def train_to(runtime, steps):
    diagnostics = []
    while runtime.steps + runtime.stride <= steps:
        diagnostics += runtime.advance(steps).diagnostics
    return diagnostics


def trained(config, make_runtime=runtime_for):
    """The runtime at the end of its budget."""
    with contextlib.closing(make_runtime(Setup(config, Path("/nonexistent")))) as runtime:
        runtime.start([], runtime.check)
        train_to(runtime, config.run.steps)
        runtime.finish()
    assert runtime.steps == config.run.steps
    return runtime


def score(config, episodes=100):
    model = trained(config).model
    envs = [config.task.build(None) for _ in range(10)]
    player = Player(config.task, envs, behaviour_of(model), seed=0)
    player.start(listed(seeds.evaluation_episodes(episodes)))
    list(player.play_out())
    return np.mean([episode.results["score"] for episode in player.finished])


class ForkedWorker(supervisor.Worker):
    """The worker's own program, in a fork of this process. It cannot show that a fresh one finds all that it needs."""

    def __init__(self, job):
        self.line, far = FORK.Pipe()
        log = job.log_file or os.devnull
        if not (pid := os.fork()):
            try:
                self.line.close()
                sys.stdout = sys.stderr = Path(log).open("a", buffering=1)  # noqa: SIM115
                sys.argv = ["worker", str(os.dup(far.fileno()))]
                far.close()
                worker.main()
            finally:
                os._exit(1)
        far.close()
        self.process = psutil.Process(pid)
        self.line.send(job)


class Forked(FORK.Process):
    """The command and its workers in forks of this process, with as much of `Popen` as the helpers use."""

    def __init__(self, arguments, preexec_fn=lambda: None):
        super().__init__()
        self._arguments, self._prepare = arguments, preexec_fn
        self._streams = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        self.start()

    def run(self):
        sys.argv, (sys.stdout, sys.stderr) = ["sensorium", *self._arguments], self._streams
        supervisor.Worker = ForkedWorker
        self._prepare()
        cli.main()

    def send_signal(self, number):
        os.kill(self.pid, number)

    def communicate(self, timeout):
        self.join(timeout)
        self.returncode = self.exitcode
        assert self.returncode is not None, "It did not end in time."
        with self._streams[0] as output, self._streams[1] as errors:
            output.seek(0), errors.seek(0)
            return output.read(), errors.read()
