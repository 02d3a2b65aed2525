"""How long the commands take to answer, how fast `evaluate` is, and with --memory how much a long run holds."""

import argparse
import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from ceiling import engine_rate
from timing import HEALTH, SENSORIUM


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


def memory(folder, steps):
    """Proportional set size, which counts a page that processes share once."""
    command = [*SENSORIUM, "train", f"--env={HEALTH}", "--input=gray+labels", f"--steps={steps}", f"--out={folder}"]
    sizes = []
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [leader := psutil.Process(process.pid), *leader.children(recursive=True)]
                sizes.append(sum(member.memory_full_info().pss for member in family) / 2**20)
            time.sleep(5)
    fifths = [max(sizes[len(sizes) * part // 5 : len(sizes) * (part + 1) // 5]) for part in range(5)]
    print(f"most memory in each fifth of {steps} steps, MB: {', '.join(f'{size:,.0f}' for size in fifths)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", metavar="STEPS")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.memory:
            memory(Path(scratch, "run"), args.memory)
        else:
            answers()
            start_and_evaluate(Path(scratch, "run"))
