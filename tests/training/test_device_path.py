"""The runtime for a GPU, on the processor."""

import contextlib
from pathlib import Path

import numpy as np
from helpers import TOYS

from sensorium.distributions import distribution_over
from sensorium.networks.model import Network
from sensorium.training.resolving import resolve
from sensorium.training.runtimes.base import Setup
from sensorium.training.runtimes.lockstep import LockstepOnCores, LockstepOnDevice


def weights_after(kind, cores, **ppo):
    config = resolve(TOYS | {"env": "Stamped-v0", "ppo": {"envs": 6, "rollout": 8, "epochs": 2} | ppo}, Path(), {})
    network = Network(config.task.layout, distribution_over(config.task.actions), config.network)
    with contextlib.closing(
        kind(Setup(config.task, config.learner, network, 0, 260, cores, "cpu", "float32"))
    ) as runtime:
        before = runtime.weights.values.clone()
        runtime.start([], runtime.check)
        while runtime.steps + runtime.stride <= 260:
            runtime.advance(260)
        runtime.finish()
        assert runtime.steps == 260
        return (runtime.weights.values - before).numpy()


def test_served_actors_learn_what_one_core_learns_and_repeat_exactly():
    alone, served = weights_after(LockstepOnCores, 1, minibatch=16), weights_after(LockstepOnDevice, 3, minibatch=16)
    assert np.abs(alone).max() > 0.01
    np.testing.assert_allclose(served, alone, atol=2e-4)
    assert np.array_equal(served, weights_after(LockstepOnDevice, 3, minibatch=16))


def test_cores_with_unequal_shares_add_up_to_the_same_gradient():
    np.testing.assert_allclose(
        weights_after(LockstepOnCores, 4, minibatch=48), weights_after(LockstepOnCores, 1, minibatch=48), atol=2e-4
    )
