"""Where a step's time goes, in the reference workload on one core, for each input that is named."""

import argparse
import collections
import os
import subprocess
import sys
import time
from pathlib import Path

from timing import HEALTH, REFERENCE_SETTINGS

from sensorium.training.launching import worker_environment

PARTS = ("engine", "features", "acting", "learning")
SPENT = collections.Counter()


def charge(part, owner, *methods):
    def timed(method):
        def call(*arguments):
            began = time.perf_counter()
            result = method(*arguments)
            SPENT[part] += time.perf_counter() - began
            return result

        return call

    for name in methods:
        setattr(owner, name, timed(getattr(owner, name)))


def measure(inputs, steps, settings):
    from sensorium.doom.engine import Engine
    from sensorium.doom.frame import Frame
    from sensorium.envs.sensors import Sensors
    from sensorium.networks.predictor import Predictor
    from sensorium.settings import override
    from sensorium.training.resolving import resolve
    from sensorium.training.runtimes import lockstep
    from sensorium.training.runtimes.base import Setup
    from sensorium.training.runtimes.epochs import Epochs

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    charge("engine", Engine, "press", "new_episode")
    charge("features", Frame, "__init__")
    charge("features", Sensors, "observe")
    charge("acting", Predictor, "__call__")
    charge("learning", Epochs, "learn")
    lockstep.Member.spent = lambda _: SPENT
    print(f"| µs per step | {' | '.join(PARTS)} | the rest | in all |\n|{'---|' * 7}")
    for input in inputs:
        run = {"env": HEALTH, "input": input, "device": "cpu", "cores": 1, "steps": 200_000}
        runtime = lockstep.LockstepOnCores(Setup(resolve(override(run, settings), Path(), {}), Path()), Epochs)
        runtime.start([], lambda: None)
        runtime.advance(runtime.stride)
        [before], began = runtime.crew.call("spent"), time.perf_counter()
        while runtime.steps < steps:
            runtime.advance(steps + runtime.stride - 1)
        total, spent = time.perf_counter() - began, runtime.crew.call("spent")[0] - before
        runtime.close()
        seconds = [*(spent[part] for part in PARTS), total - spent.total(), total]
        print(
            f"| {input} | {' | '.join(f'{1e6 * s / (runtime.steps - runtime.stride):.0f}' for s in seconds)} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", default=["gray", "depth", "labels", "direct", "gray+labels"])
    parser.add_argument("--steps", type=int, default=12_000)
    parser.add_argument("--defaults", action="store_true", help="ppo's default settings instead")
    parser.add_argument("--as-worker", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.as_worker:
        measure(args.inputs, args.steps, {} if args.defaults else REFERENCE_SETTINGS)
    else:
        subprocess.run([sys.executable, *sys.argv, "--as-worker"], env=worker_environment(), check=True)
