import os

import numpy as np
import pytest
import toys
from in_process import configure

from sensorium.training.first_look import first_look


@pytest.mark.parametrize("name", ["Stamped-v0", "CartPole-v1", "Pendulum-v1", "Blackjack-v1"])
def test_an_environment_that_replays_is_not_doubted(name):
    assert first_look(configure(name, "ppo")).repeats


def with_a_camera_of_its_own(env, action):
    return vars(env).setdefault("camera", np.frombuffer(os.urandom(2), np.uint16) / 2**16), 1.0, False, False, {}


def with_an_action_that_outlives_a_reset(env, action):
    reward, env.held = float(getattr(env, "held", 0)), action
    return np.ones(1), reward, False, False, {}


@pytest.mark.parametrize("step", [with_a_camera_of_its_own, with_an_action_that_outlives_a_reset])
def test_chance_that_a_seed_does_not_govern_is_found(step, monkeypatch):
    monkeypatch.setattr(toys.Constant, "step", step)
    assert not first_look(configure("Constant-v0", "ppo")).repeats
