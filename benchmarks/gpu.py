"""Training on a GPU, beside the peers on the same GPU and cores, and beside those cores alone."""

import argparse
import functools
import os
import re
import sys
from pathlib import Path

from timing import PEERS, medians, rate, train

DEFAULTS = {"evaluation.episodes": 0}


def commands(sample_factory, cores):
    found = {}
    if sample_factory:
        peer = [str(sample_factory.absolute()), str(PEERS / "run_sample_factory.py"), "--device=gpu"]
        peer += [f"--num_workers={cores}", f"--num_envs_per_worker={32 // cores}"]
        found |= {f"Sample Factory, splits={splits}": [*peer, f"--worker_num_splits={splits}"] for splits in (1, 2)}
    sb3 = [sys.executable, str(PEERS / "run_sb3.py"), "--device=cuda", "--threads=1"]
    found |= {"Stable-Baselines3, one process": sb3, "Stable-Baselines3, subprocesses": [*sb3, "--subprocesses"]}
    for device in ("cuda", "cpu"):
        found[f"reference, {device}"] = train(cores=cores, device=device)
        for agent in ("ppo", "dqn", "ga3c"):
            found[f"{agent}, {device}"] = train(cores=cores, agent=agent, settings=DEFAULTS, device=device)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample-factory", type=Path, help="the Python of Sample Factory's environment")
    parser.add_argument("--cores", type=int, nargs="+", choices=[1, 2, 4, 8, 16], default=[2])
    parser.add_argument("--only", default="", help="only the rows whose name has this pattern")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    allowed = sorted(os.sched_getaffinity(0))
    if max(args.cores) > len(allowed):
        parser.error(f"there are only {len(allowed)} cores")
    print("| cores | | steps/s |\n|---|---|---|")
    for cores in args.cores:
        os.sched_setaffinity(0, allowed[:cores])
        named = commands(args.sample_factory, cores).items()
        contenders = {n: functools.partial(rate, c, args.seconds) for n, c in named if re.search(args.only, n)}
        for name, value in medians(contenders, args.rounds).items():
            print(f"| {cores} | {name} | {value:,.0f} |", flush=True)
