"""Seconds of training until the last 100 episodes average 400, in health gathering supreme with gray, on 2 cores.

Each system has its own learner settings and network. The clock is outside it, and starts when it first reports.
"""

import argparse
import contextlib
import math
import os
import statistics
import sys
import time
from pathlib import Path

from timing import HEALTH, PEERS, SENSORIUM, watch

TARGET = 400
BUDGET = "400k"
"""Sensorium's schedules run over its budget, so that is one of its settings."""
AS_IN_ITS_DOOM_EXAMPLE = [
    "--normalize_input=True",
    "--exploration_loss=symmetric_kl",
    "--exploration_loss_coeff=0.001",
    "--ppo_clip_value=0.2",
]


def contenders(sample_factory):
    ours = f"train --env={HEALTH} --input=gray --steps={BUDGET} --device=cpu --set=evaluation.episodes=0 --out=run"
    theirs = [sample_factory, PEERS / "run_sample_factory.py", "--worker_num_splits=1", *AS_IN_ITS_DOOM_EXAMPLE]
    return {
        "Sensorium": [*SENSORIUM, *ours.split()],
        "Sample Factory": theirs,
        "Sample Factory with a GRU": [*theirs, "--use_rnn=True"],
        "Stable-Baselines3": [sys.executable, PEERS / "run_sb3.py"],
    }


def seconds_to_target(command, limit):
    """Infinite if it ends, or is stopped, short of the target."""
    began, seconds, steps, score, best = math.inf, 0, 0, 0, 0
    with contextlib.closing(watch(command, 0.5)) as looks:
        for look in filter(None, looks):
            [(steps, score)] = look.values()
            began, best = min(began, time.monotonic()), max(best, score)
            if (seconds := time.monotonic() - began) > limit or score >= TARGET:
                break
    print(f"  {command[-1]}: {seconds:.0f} s, {steps:,} steps, score {score:.0f}, best {best:.0f}", file=sys.stderr)
    return seconds if score >= TARGET else math.inf


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample-factory", default=".venv-sample-factory/bin/python", help="its environment's Python")
    parser.add_argument("--only", default="", help="only the systems whose name ends so")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--minutes", type=float, default=45, help="when a run is stopped")
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print("| | median seconds | each seed |\n|---|---|---|")
    for name, command in contenders(Path(args.sample_factory).absolute()).items():
        if name.endswith(args.only):
            times = [seconds_to_target([*command, f"--seed={seed}"], 60 * args.minutes) for seed in args.seeds]
            print(f"| {name} | {statistics.median(times):.0f} | {', '.join(f'{t:.0f}' for t in times)} |", flush=True)
