"""How long the commands take to answer, how fast `evaluate` is, and with --memory how much a long run holds."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from ceiling import engine_rate
from timing import HEALTH, SENSORIUM, watch


def run(*arguments):
    began = time.monotonic()
    output = subprocess.run([*SENSORIUM, *map(str, arguments)], check=True, capture_output=True).stdout
    return time.monotonic() - began, output


def answers():
    for command in ("--help", "list"):
        print(f"{command}: {statistics.median(run(command)[0] for _ in range(7)):.2f} s")


def start_and_evaluate(folder):
    command = [*SENSORIUM, "train", f"--env={HEALTH}", "--steps=20k", f"--out={folder}", "--set=evaluation.episodes=0"]
    began, progress = time.monotonic(), folder / "progress.csv"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not progress.exists() and process.poll() is None:
            time.sleep(0.02)
        print(f"train, until its first update is written down: {time.monotonic() - began:.1f} s")

    def evaluate(episodes):
        seconds, output = run("evaluate", folder, f"--episodes={episodes}", "--json")
        return seconds, sum(episode["length"] for episode in json.loads(output)["episodes"])

    # The difference leaves out the start, which both have.
    (short, few), (long, many) = evaluate(64), evaluate(1064)
    rate, ceiling = (many - few) / (long - short), engine_rate(HEALTH, "gray", 8)
    print(f"evaluate: {rate:,.0f} steps/s, {rate / ceiling:.0%} of the engines' {ceiling:,.0f}")


def memory(steps):
    """The most in each tenth of a run, as proportional set size, which counts a page that processes share once."""
    mark = f"MEASURED_BY_{os.getpid()}"  # Janitors are no descendants of the command.
    command = ["env", f"{mark}=", *SENSORIUM, "train", f"--env={HEALTH}", "--input=gray+labels", "--out=run"]
    tenth, most = 1, 0
    for look in watch([*command, f"--steps={steps}"], pause=5):
        most = max(most, sum(size_of(process, mark) for process in psutil.process_iter()))
        if any(count >= tenth * steps // 10 for count, _ in look.values()) and tenth < 10:
            print(f"memory in tenth {tenth}: {most / 2**20:,.0f} MiB", flush=True)
            tenth, most = tenth + 1, 0
    print(f"memory from then to the end: {most / 2**20:,.0f} MiB")


def size_of(process, mark):
    try:
        return process.memory_full_info().pss if mark in process.environ() else 0
    except psutil.Error:
        return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", type=int, metavar="STEPS")
    args = parser.parse_args()
    if args.memory:
        memory(args.memory)
    else:
        answers()
        with tempfile.TemporaryDirectory() as scratch:
            start_and_evaluate(Path(scratch, "run"))
