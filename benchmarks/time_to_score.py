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
OURS = f"train --env={HEALTH} --input=gray --steps={BUDGET} --device=cpu --set=evaluation.episodes=0 --out=run"


def peers(sample_factory):
    factory = [sample_factory, PEERS / "run_sample_factory.py", "--worker_num_splits=1", *AS_IN_ITS_DOOM_EXAMPLE]
    baselines = [sys.executable, PEERS / "run_sb3.py"]
    return {
        "Sample Factory": factory,
        "Sample Factory with a GRU": [*factory, "--use_rnn=True"],
        "Stable-Baselines3": baselines,
        "Stable-Baselines3 as in ViZDoom's example": [*baselines, "--doom-example"],
    }


def seconds_to_target(name, command, seed, limit):
    """Infinite if it ends, or is stopped, short of the target."""
    began, seconds, steps, score, best = math.inf, 0, 0, 0, 0
    with contextlib.closing(watch([*command, f"--seed={seed}"], 0.5)) as looks:
        for look in filter(None, looks):
            [(steps, score)] = look.values()
            began, best = min(began, time.monotonic()), max(best, score)
            if (seconds := time.monotonic() - began) > limit or score >= TARGET:
                break
    print(f"  {name}, seed {seed}: {seconds:.0f} s, {steps:,} steps, best score {best:.0f}", file=sys.stderr)
    return seconds if score >= TARGET else math.inf


def race(name, command, seeds, limit):
    """The peer's times and ours. They take turns, because the machine's speed drifts within an hour."""
    theirs, ours = [], []
    for seed in seeds:
        ours.append(seconds_to_target("Sensorium", [*SENSORIUM, *OURS.split()], seed, math.inf))
        theirs.append(seconds_to_target(name, command, seed, limit))
        if 2 * theirs.count(math.inf) > len(seeds):  # Its median is past the limit whatever the other seeds do.
            break
    return theirs, ours


def listed(times, limit=math.inf):
    return ", ".join(f"{seconds:.0f}" if seconds < math.inf else f"over {limit:.0f}" for seconds in times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample-factory", default=".venv-sample-factory/bin/python", help="its environment's Python")
    parser.add_argument("--only", default="", help="only the peers whose name ends so")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--minutes", type=float, default=45, help="when a peer is stopped")
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    limit = 60 * args.minutes
    print("| peer | its seconds | Sensorium's, in turn with it | ratio of the medians |\n|---|---|---|---|")
    for name, command in peers(Path(args.sample_factory).absolute()).items():
        if name.endswith(args.only):
            theirs, ours = race(name, command, args.seeds, limit)
            median = statistics.median(theirs)
            ratio = f"{'over ' if median == math.inf else ''}{min(median, limit) / statistics.median(ours):.1f}"
            print(f"| {name} | {listed(theirs, limit)} | {listed(ours)} | {ratio} |", flush=True)
            limit = min(limit, median)  # Only the best peer counts, so the next need not run longer.
