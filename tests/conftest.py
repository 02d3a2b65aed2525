import collections
import itertools
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from helpers import engine_of
from hypothesis import settings
from in_process import ForkedLauncher

import sensorium
from sensorium.envs.doom import DoomEnv
from sensorium.system.cores import CAN_PIN

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
# So that commands can import the toy environments.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
# Parallel workers inherit the hidden GPUs, so the first process leaves them what it found.
_GPUS_AS_STARTED = json.loads(os.environ.setdefault("TEST_GPUS", json.dumps(os.environ.get("CUDA_VISIBLE_DEVICES"))))
_AS_STARTED = {k: v for k, v in (os.environ | {"CUDA_VISIBLE_DEVICES": _GPUS_AS_STARTED}).items() if v is not None}
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # A GPU would change the default device, and keep tests from forking.


def pytest_collection_modifyitems(items):
    """Each process starts on an equal stretch of the list. A long test at its head leaves no core idle at the end."""
    long = [item for item in items if item.get_closest_marker("long")]
    total = len(items)
    items[:] = [item for item in items if item not in long]
    for rank, item in enumerate(long):
        items.insert(math.ceil(rank * total / len(long)), item)


@pytest.fixture(scope="session")
def gpu():
    """The environment variables for a command that may use the GPU. Without one, the test is skipped."""
    look = [sys.executable, "-c", "from sensorium.system.machine import gpu_count; print(gpu_count())"]
    if not int(subprocess.check_output(look, env=_AS_STARTED)):
        pytest.skip("There is no GPU.")
    return _AS_STARTED


@pytest.fixture
def forked_workers(monkeypatch):
    monkeypatch.setattr("sensorium.training.launching.Launcher", ForkedLauncher)


@pytest.fixture
def no_figures(monkeypatch):
    """A report then has its verdict, but not the tables and figures that take seconds to draw."""
    monkeypatch.setattr("sensorium.report.sections._blocks", lambda *_: [])


@pytest.fixture
def one_core():
    """Engines step about half as fast again on their caller's core."""
    if not CAN_PIN:
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {psutil.Process().cpu_num()})
    yield
    os.sched_setaffinity(0, allowed)


@pytest.fixture(scope="module")
def _idle_engines():
    idle = collections.defaultdict(list)
    yield idle
    for engine in itertools.chain(*idle.values()):
        engine.close()


@pytest.fixture
def used_engines(make, monkeypatch, _idle_engines):
    """Environments take over the engines of a file's earlier tests. Starting one takes as long as a thousand steps."""
    start, started = DoomEnv._start, []

    def take_over(env):
        if idle := _idle_engines[env.scenario.name, env._sensors.buffers]:
            env._engines.append(idle.pop())
            if CAN_PIN:
                engine_of(env).cpu_affinity(psutil.Process().cpu_affinity())
        else:
            start(env)
        started.append(env)

    monkeypatch.setattr(DoomEnv, "_start", take_over)
    yield
    for env in started:
        _idle_engines[env.scenario.name, env._sensors.buffers] += env._engines
        env._engines.clear()


@pytest.fixture
def make(one_core):
    """`sensorium.make`, closing what it made."""
    made = []

    def _make(*arguments, **options):
        made.append(sensorium.make(*arguments, **options))
        return made[-1]

    yield _make
    for env in made:
        env.close()
