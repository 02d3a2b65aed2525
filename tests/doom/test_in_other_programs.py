"""An environment among a program's own threads and processes."""

import pickle
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from helpers import HEALTH

from sensorium import RunError

FORKS = f"""
import atexit, os, sys, sensorium
from sensorium.errors import EngineError

def play(seed, steps):
    env.reset(seed=seed)
    return [int(env.step(4)[0]["gray"].sum()) for _ in range(steps)]

env = sensorium.make("{HEALTH}")
mine, other = play(0, 6), play(1, 6)
play(0, 5)
for child in ("idles", "plays", "steps"):
    if not (pid := os.fork()):
        try:
            is_right = child == "idles" or (play(1, 6) == other if child == "plays" else not env.step(4))
        except EngineError:
            is_right = child == "steps"
        sys.exit(not is_right)
    assert os.waitpid(pid, 0)[1] == 0, child
assert env.step(4)[0]["gray"].sum() == mine[-1]
env.close()
atexit.register(lambda: print(play(0, 6) == mine, env.close()))
"""


def test_forked_processes_leave_their_parents_engine_alone_and_one_can_start_at_the_exit():
    assert subprocess.check_output([sys.executable, "-c", FORKS], text=True, timeout=60) == "True None\n"


def test_other_threads_keep_their_working_folder_while_an_engine_starts(make):
    if subprocess.run([sys.executable, "-c", "import os; os.unshare(os.CLONE_FS)"], check=False).returncode:
        pytest.skip("This container forbids unshare.")
    before, starter = Path.cwd(), threading.Thread(target=make(HEALTH).reset)
    starter.start()
    folders = set()
    while starter.is_alive():
        folders.add(Path.cwd())
        starter.join(0.005)
    assert folders == {before}


def test_drawing_on_an_observation_leaves_the_one_after_a_death_alone(make):
    env, terminated = make(HEALTH), False
    observation, _ = env.reset(seed=0)
    while not terminated:
        last = observation["gray"].copy()
        observation["gray"][:] = 0
        observation, _, terminated, _, _ = env.step(0)
    assert np.array_equal(observation["gray"], last)


@pytest.mark.parametrize("name", [HEALTH, "ALE/Pong-v5"])
def test_a_copy_of_a_playing_environment_needs_a_reset_and_then_plays_alike(make, name):
    env = make(name, "gray:noise=0.1,delay=1")
    env.reset(seed=0)
    env.step(1)
    with pickle.loads(pickle.dumps(env)) as copy:
        with pytest.raises(gymnasium.error.ResetNeeded):
            copy.step(1)
        for each in env, copy:
            each.reset(seed=1)
        for _ in range(3):
            assert np.array_equal(env.step(1)[0]["gray"], copy.step(1)[0]["gray"])


def test_full_shared_memory_is_named_before_an_engine_starts(make, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=2**26, free=400_000))
    with pytest.raises(RunError, match="/dev/shm is full"):
        make(HEALTH).reset()
