"""The runtime for a GPU, on the processor."""

import functools
from pathlib import Path

import numpy as np
import pytest
from in_process import configure, trained

from sensorium.networks.weights import Weights
from sensorium.training import objective
from sensorium.training.runtimes import trainer
from sensorium.training.runtimes.base import Setup
from sensorium.training.runtimes.epochs import Epochs
from sensorium.training.runtimes.lockstep import LockstepOnCores, LockstepOnDevice
from sensorium.training.runtimes.rehearsal import Rehearsal

LEARNERS = {
    "ppo": (Epochs, {"epochs": 2, "minibatch": 16}),
    "dqn": (Rehearsal, {"warm_up": 0, "batch": 16, "update_every": 24, "target_every": 96}),
}


def change_of_weights(kind, cores, agent="ppo", **changes):
    method, settings = LEARNERS[agent]
    config = configure("Stamped-v0", agent, 260, cores, envs=6, rollout=8, **settings | changes)
    before = Weights(Setup(config, Path()).network()).values
    return (trained(config, functools.partial(kind, method=method)).model.values - before).numpy()


@pytest.mark.parametrize("agent", LEARNERS)
def test_served_actors_learn_what_one_core_learns_and_repeat_exactly(agent):
    alone, served = change_of_weights(LockstepOnCores, 1, agent), change_of_weights(LockstepOnDevice, 3, agent)
    assert np.abs(alone).max() > 0.005
    np.testing.assert_allclose(served, alone, atol=2e-4)
    assert np.array_equal(served, change_of_weights(LockstepOnDevice, 3, agent))


def overwriting(compute):
    """Like a CUDA graph, it gives the same tensors at every call."""
    kept = compute()
    return lambda: [old.copy_(new) for old, new in zip(kept, compute(), strict=True)]


@pytest.mark.parametrize(
    ("agent", "changes"),
    [("ppo", {"entropy": 1, "final_entropy": 0, "minibatch": 10}), ("dqn", {"priority": 0.6})],
)
def test_recorded_updates_follow_new_batches_sizes_and_schedules(agent, changes, monkeypatch):
    plain = change_of_weights(LockstepOnDevice, 1, agent, **changes)
    monkeypatch.setattr(objective, "recorded", overwriting)
    monkeypatch.setattr(trainer, "Objective", objective.RecordedObjective)
    assert np.array_equal(change_of_weights(LockstepOnDevice, 1, agent, **changes), plain)


def test_cores_with_unequal_shares_add_up_to_the_same_gradient():
    shared, alone = (change_of_weights(LockstepOnCores, cores, minibatch=48) for cores in (4, 1))
    np.testing.assert_allclose(shared, alone, atol=2e-4)
