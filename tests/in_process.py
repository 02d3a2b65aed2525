"""Training without a fresh process, which spares each test the seconds that PyTorch takes to import."""

import contextlib
import os
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path

import numpy as np
import psutil
from helpers import TOYS

from sensorium import cli, seeds
from sensorium.settings import override
from sensorium.system.crew import FORK
from sensorium.training import launcher, launching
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


_launchers = weakref.WeakSet()


class ForkedLauncher(launching.Launcher):
    """The launcher's program, in a fork of this process. It cannot show that a fresh one finds all that it needs."""

    def _start(self, far):
        _launchers.add(self)
        if not (pid := os.fork()):
            try:
                os.setsid()
                for other in _launchers:
                    other.line.close()
                sys.stdout = sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115
                launcher.main(far)
            finally:
                os._exit(1)
        return _Child(pid)


class _Child(psutil.Process):
    def wait(self, timeout=None):
        try:
            return super().wait(timeout)
        except psutil.TimeoutExpired:
            raise subprocess.TimeoutExpired("launcher", timeout) from None


class Forked(FORK.Process):
    """The command and its workers in forks of this process, with as much of `Popen` as the helpers use."""

    def __init__(self, arguments, preexec_fn=lambda: None):
        super().__init__()
        self._arguments, self._prepare = arguments, preexec_fn
        self._streams = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        self.start()

    def run(self):
        sys.argv, (sys.stdout, sys.stderr) = ["sensorium", *self._arguments], self._streams
        launching.Launcher = ForkedLauncher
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
