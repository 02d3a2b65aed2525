"""Training without a fresh process, which spares each test the seconds that PyTorch takes to import."""

import contextlib
import os
import sys
from pathlib import Path

import numpy as np
import psutil
from helpers import TOYS

from sensorium import seeds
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
