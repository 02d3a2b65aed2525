"""What goes into progress.csv."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from in_process import configure

from sensorium.training.runtimes.base import Setup, Yield
from sensorium.training.runtimes.known import runtime_for


def yielded(config, rollouts_per_call=1000):
    whole = Yield()
    with contextlib.closing(runtime_for(Setup(config, Path("/nonexistent")))) as runtime:
        runtime.start([], runtime.check)
        while runtime.steps < config.run.steps:
            whole.add(runtime.advance(min(config.run.steps, runtime.steps + rollouts_per_call * runtime.stride)))
    return whole


def test_diagnostics_cover_the_games_of_every_core():
    alone, shared = (yielded(configure("CartPole-v1", "a2c", 120, cores, envs=3, rollout=8)) for cores in (1, 2))
    np.testing.assert_allclose(shared.diagnostics, alone.diagnostics, rtol=1e-3, atol=1e-4)


def test_the_order_of_episodes_does_not_depend_on_the_length_of_a_turn():
    config = configure("Constant-v0", "a2c", 200, 2, envs=2, rollout=5)
    assert yielded(config).episodes == yielded(config, rollouts_per_call=1).episodes


@pytest.mark.parametrize("normalised", [True, False])
def test_values_are_in_the_units_of_the_rewards(normalised):
    settings = {"discount": 0.5, "normalise_returns": normalised, "target_every": 64, "learning_rate": 0.01}
    _, value, error = yielded(configure("Constant-v0", "dqn", 4096, envs=16, rollout=8, **settings)).diagnostics[-1]
    assert (value, error) == pytest.approx((2, 0), abs=0.02)
