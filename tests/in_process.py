"""Training without a worker, which spares each test the seconds that PyTorch takes to import."""

import contextlib
from pathlib import Path

import numpy as np
from helpers import TOYS

from sensorium import seeds
from sensorium.settings import override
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
