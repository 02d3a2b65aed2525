"""Start many engines at the same moment in an empty folder, again and again, and check that each one plays."""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

from sensorium import make
from sensorium.system import janitor

FORK = multiprocessing.get_context("fork")
PATIENCE = 120


def play(together):
    with make("health_gathering_supreme") as env:
        together.wait(PATIENCE)
        env.reset(seed=0)
        env.step(1)
        together.wait(PATIENCE)  # So that all of them are alive at once.
    janitor.dismiss()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=20)
    args = parser.parse_args()
    slowest = 0
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            began, barrier = time.monotonic(), FORK.Barrier(args.engines)
            processes = [FORK.Process(target=play, args=(barrier,), daemon=True) for _ in range(args.engines)]
            for process in processes:
                process.start()
            for process in processes:
                process.join(max(0, began + PATIENCE - time.monotonic()))
            if failed := sum(process.exitcode != 0 for process in processes):
                sys.exit(f"{failed} of {args.engines} engines failed or hung.")
            if left := list(Path().iterdir()):
                sys.exit(f"Left in the working folder: {left}")
            slowest = max(slowest, time.monotonic() - began)
    print(f"{args.rounds} rounds of {args.engines} engines: no failure. The slowest round took {slowest:.1f} s.")
