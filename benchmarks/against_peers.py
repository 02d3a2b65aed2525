"""Sensorium beside Sample Factory and Stable-Baselines3 on the reference workload, on 2 cores."""

import argparse
import functools
import os
import sys
import tempfile
from pathlib import Path

from ceiling import engine_rate
from timing import HEALTH, PEERS, REFERENCE_SETTINGS, SENSORIUM, flags, medians, rate, train

PROTOCOL_INPUTS = ["gray", "depth", "labels", "direct", "gray+depth", "gray+labels", "depth+labels"]
SB3 = [sys.executable, str(PEERS / "run_sb3.py")]


def reference(sample_factory, study_file, seconds, rounds, only):
    commands = {
        "Sample Factory": [sample_factory, str(PEERS / "run_sample_factory.py"), "--worker_num_splits=1"],
        "Stable-Baselines3": SB3,
        "ppo, one run on 2 cores": train(),
        "ppo, one run on 1 core": train(cores=1),
        "ppo, a study on 2 cores": [*SENSORIUM, "study", study_file, "--out=study", *flags(REFERENCE_SETTINGS)],
        "ga3c with the 2017 settings": train(agent="ga3c", settings={"evaluation.episodes": 0}),
    }
    contenders = {name: functools.partial(rate, command, seconds) for name, command in commands.items()}
    contenders["engines alone"] = functools.partial(engine_rate, HEALTH, "gray", seconds / 4)
    rates = medians({name: c for name, c in contenders.items() if name == "Sample Factory" or only in name}, rounds)
    best = max(rates["Sample Factory"], rates.get("Stable-Baselines3", 0))
    print("| reference workload | steps/s | × best peer |\n|---|---|---|")
    for name, value in rates.items():
        print(f"| {name} | {value:,.0f} | {value / best:.2f} |")


def every_input(seconds, rounds):
    print("| scenario | input | Sensorium | Stable-Baselines3 | ratio |\n|---|---|---|---|---|")
    for env in (HEALTH, "deathmatch"):
        for input in PROTOCOL_INPUTS:
            commands = {"ours": train(env, input), "theirs": [*SB3, f"--env={env}", f"--input={input}"]}
            ours, theirs = medians(
                {n: functools.partial(rate, c, seconds) for n, c in commands.items()}, rounds
            ).values()
            print(f"| {env} | {input} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample-factory", help="the Python of Sample Factory's environment")
    parser.add_argument("--inputs", action="store_true", help="instead, every input beside Stable-Baselines3")
    parser.add_argument("--only", default="", help="only the rows whose name has this, beside Sample Factory")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    if args.inputs:
        every_input(args.seconds, args.rounds)
    elif args.sample_factory is None:
        parser.error("give --sample-factory or --inputs")
    else:
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as study:
            print(f'envs = ["{HEALTH}"]\nseeds = 2\nsteps = "200k"\ndevice = "cpu"', file=study, flush=True)
            reference(str(Path(args.sample_factory).absolute()), study.name, args.seconds, args.rounds, args.only)
