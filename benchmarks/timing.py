"""Steps per second of a training command, by a clock outside it."""

import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

PEERS = Path(__file__).absolute().parent / "peers"
SENSORIUM = [sys.executable, "-m", "sensorium"]
REFERENCE_SETTINGS = {
    "ppo.envs": 32,
    "ppo.rollout": 32,
    "ppo.minibatch": 256,
    "ppo.epochs": 1,
    "network.preset": "2017",
    "network.hidden": 1024,
    "evaluation.episodes": 0,
}
HEALTH = "health_gathering_supreme"
_WARM_UP_MARKS = 3


def flags(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def train(env=HEALTH, input="gray", cores=2, agent="ppo", settings=REFERENCE_SETTINGS):
    options = f"--env={env} --input={input} --agent={agent} --cores={cores} --steps=200k --device=cpu --out=run"
    return [*SENSORIUM, "train", *options.split(), *flags(settings)]


def rate(command, seconds):
    """Watches the counts that the command prints or writes to progress.csv, once each has moved a few times.

    Several runs at once count together.
    """
    with tempfile.TemporaryDirectory() as folder, Path(folder, "output").open("w") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, start_new_session=True)
        marks, began = {}, None
        try:
            while began is None or time.monotonic() - began < seconds:
                if process.poll() is not None:
                    if process.returncode or began is None:
                        sys.exit(f"{command} ended early:\n{Path(folder, 'output').read_text()[-2000:]}")
                    break
                time.sleep(0.1)
                for source, count in _counts(Path(folder)).items():
                    if not (seen := marks.setdefault(source, [])) or count > seen[-1][1]:
                        seen.append((time.monotonic(), count))
                if began is None and marks and min(map(len, marks.values())) >= _WARM_UP_MARKS:
                    began = time.monotonic()
        finally:
            _end(process)
    spans = [(seen[_WARM_UP_MARKS - 1], seen[-1]) for seen in marks.values()]
    return sum((last - first) / (end - start) for (start, first), (end, last) in spans)


def medians(contenders, rounds):
    """`contenders` are functions by name. They take turns, so that a slow minute of the machine hits them all."""
    rates = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            rates[name].append(measure())
            print(f"  {name}: {rates[name][-1]:,.0f}", file=sys.stderr, flush=True)
    return {name: statistics.median(measured) for name, measured in rates.items()}


def _counts(folder):
    printed = [line for line in (folder / "output").read_text().split("\n")[:-1] if line.startswith("steps ")]
    if printed:
        return {"printed": int(printed[-1].split()[1])}
    files = [*folder.glob("run/progress.csv"), *folder.glob("study/runs/*/*/*/*/progress.csv")]
    tables = {file: file.read_text().split("\n")[1:-1] for file in files}
    return {file: int(rows[-1].partition(",")[0]) for file, rows in tables.items() if rows}


def _end(process):
    """The peers leave their engines behind if only they are stopped."""
    with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
        family = psutil.Process(process.pid).children(recursive=True)
        shared = {part.path for member in family for part in _maps(member) if part.path.startswith("/dev/shm/ViZDoom")}
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        psutil.wait_procs(family, timeout=15)
        for path in shared:
            Path(path).unlink(missing_ok=True)


def _maps(process):
    try:
        return process.memory_maps()
    except psutil.Error:
        return []
