"""The engines alone, with no features and no network: what no learner can beat."""

import functools
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from sensorium.doom.engine import Engine, configure
from sensorium.envs.loading import Source
from sensorium.envs.sensors import Sensors
from sensorium.system import janitor


def engine_rate(env, input, seconds, cores=2, engines=8):
    """Steps per second of random play, with a few engines taking turns on each core."""
    play = functools.partial(_play, env, input, seconds, engines)
    # Not a `Pool`, which ends its processes with a signal that `timing.watch` has made an exception.
    with ProcessPoolExecutor(cores, multiprocessing.get_context("fork")) as pool:
        return sum(pool.map(play, sorted(os.sched_getaffinity(0))[:cores]))


def _play(env, input, seconds, count, core):
    os.sched_setaffinity(0, {core})
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    source, rng = Source(env), np.random.default_rng(core)
    scenario = source.scenario()
    engines = [Engine(configure(scenario, Sensors(scenario, source.task(input).input).buffers)) for _ in range(count)]
    steps, began = 0, time.monotonic()
    while time.monotonic() - began < seconds:
        for engine, action in zip(engines, rng.integers(len(scenario.actions), size=count).tolist(), strict=True):
            engine.press(scenario.actions[action])
            if engine.game.is_episode_finished():
                engine.new_episode(steps)
        steps += count
    elapsed = time.monotonic() - began
    for engine in engines:
        engine.close()
    janitor.dismiss()
    return steps / elapsed
