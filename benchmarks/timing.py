"""Steps per second of a training command, by a clock outside it."""

import contextlib
import csv
import math
import os
import re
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
_PRINTED = re.compile(r"^steps (\d+) score (\S+)\n", re.MULTILINE)


def flags(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def train(env=HEALTH, input="gray", cores=2, agent="ppo", settings=REFERENCE_SETTINGS, device="cpu"):
    options = f"--env={env} --input={input} --agent={agent} --cores={cores} --device={device} --out=run"
    return [*SENSORIUM, "train", *options.split(), f"--steps={100 * max(2, cores)}k", *flags(settings)]


def watch(command, pause):
    """Yields the steps and the recent score of each of the command's runs. Closing it ends the command."""
    for ending in signal.SIGTERM, signal.SIGHUP:  # Or the command would train on, and spoil later timings.
        if signal.getsignal(ending) != signal.SIG_IGN:  # As under nohup.
            signal.signal(ending, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder, Path(folder, "output").open("w") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, start_new_session=True)
        try:
            while process.poll() is None:
                time.sleep(pause)
                yield _counts(Path(folder))
            if process.returncode:
                sys.exit(f"{command} failed:\n{Path(folder, 'output').read_text()[-2000:]}")
        finally:
            _end(process)


def rate(command, seconds):
    """Watches the counts that the command prints or writes to progress.csv, once each has moved a few times.

    Several runs at once count together.
    """
    marks, began = {}, math.inf
    with contextlib.closing(watch(command, 0.1)) as looks:
        for look in looks:
            for source, (count, _) in look.items():
                if not (seen := marks.setdefault(source, [])) or count > seen[-1][1]:
                    seen.append((time.monotonic(), count))
            if marks and min(map(len, marks.values())) >= _WARM_UP_MARKS:
                began = min(began, time.monotonic())
            if time.monotonic() - began > seconds and min(map(len, marks.values())) > _WARM_UP_MARKS:
                break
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
    if printed := _PRINTED.findall((folder / "output").read_text()[-20_000:]):
        return {"printed": (int(printed[-1][0]), float(printed[-1][1]))}
    files = [*folder.glob("run/progress.csv"), *folder.glob("study/runs/*/*/*/*/progress.csv")]
    tables = {file: file.read_text().split("\n")[:-1] for file in files}
    rows = {file: next(csv.DictReader([lines[0], lines[-1]])) for file, lines in tables.items() if len(lines) > 1}
    return {file: (int(row["step"]), float(row["score"] or 0)) for file, row in rows.items()}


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
