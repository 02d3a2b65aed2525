"""Kill and freeze a study's processes at random, and check that its results equal an undisturbed study's.

It touches only processes of the studies that it starts, which it knows by a mark in their environment.
"""

import argparse
import contextlib
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

KILLS = ("checkpoint", "study", "engine", "worker", "member")
COMPARED = ("policy.safetensors", "evaluations.csv", "floor.csv")
INPUTS = ["gray", "depth+labels:miss=0.2,persist=4,delay=1"]
SPEC = """
envs = ["health_gathering_supreme"]
inputs = {inputs}
seeds = {seeds}
steps = {steps}
cores = {cores}
evaluation = {{ every = {every}, episodes = 2 }}
network = {{ hidden = 64 }}
ppo = {{ envs = 4, rollout = 16, minibatch = 32 }}
"""


def run_of(pid):
    """The folder of the run whose log this process writes to, if any."""
    log = Path(f"/proc/{pid}/fd/2").readlink()
    return log.parent if log.name == "log.txt" else None


class Study:
    def __init__(self, spec, folder):
        self.folder, self._spec, self._scratch = folder, spec, folder.with_suffix(".tmp")
        self._scratch.mkdir()
        self._memory_before = set(Path("/dev/shm").glob("ViZDoom*"))
        self.start()

    def start(self):
        environment = os.environ | {"TMPDIR": str(self._scratch), "SENSORIUM_STALL_SECONDS": "4"}
        command = [sys.executable, "-m", "sensorium", "study", str(self._spec), "--out", str(self.folder), "--cores=2"]
        with self.folder.with_suffix(".log").open("a") as log:
            self.command = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def processes(self):
        found = {}
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.environ().get("TMPDIR") == str(self._scratch):
                    if "sensorium.training.launcher" in process.cmdline():
                        at_work = "member" if run_of(process.ppid()) else "worker"
                        found[process] = at_work if run_of(process.pid) else "other"
                    else:
                        found[process] = "engine" if process.name() == "vizdoom" else "other"
        return found

    def steps(self):
        tables = (file.read_text().split("\n")[1:-1] for file in self.folder.glob("runs/*/*/*/*/progress.csv"))
        return sum(int(rows[-1].partition(",")[0]) for rows in tables if rows)

    def wait_for(self, condition, pause=0.05):
        while not (result := condition()):
            if self.command.poll() is not None:
                sys.exit(f"The study ended, with status {self.command.returncode}, before all faults were dealt.")
            time.sleep(pause)
        return result

    def check_nothing_is_left(self):
        deadline = time.monotonic() + 10
        while left := [*self.processes(), *self._scratch.glob("sensorium-*"), *self._abandoned_memory()]:
            if time.monotonic() > deadline:
                sys.exit(f"Left behind after 10 s: {left}")
            time.sleep(0.1)

    def finish(self):
        if self.command.wait():
            sys.exit(f"The study failed:\n{self.folder.with_suffix('.log').read_text()}")
        self.check_nothing_is_left()
        if left := [*self.folder.rglob("*.partial"), *self.folder.rglob("checkpoint-*")]:
            sys.exit(f"Left in the study's folder: {left}")

    def _abandoned_memory(self):
        return set(Path("/dev/shm").glob("ViZDoom*")) - self._memory_before


def deal(fault, study, rng):
    """Say whether it hit what it was meant to."""
    if fault == "study":
        study.command.kill()
        study.command.wait()
        study.check_nothing_is_left()
        study.start()
        return True
    if fault == "checkpoint":
        workers = [process for process, kind in study.processes().items() if kind == "worker"]
        runs = [file.parent for file in study.folder.glob("runs/*/*/*/*/log.txt")]
        deadline = time.monotonic() + 3
        while not (partial := [file for run in runs for file in run.glob(".checkpoint*.partial")]):
            if time.monotonic() > deadline:
                return False
        for worker in workers:
            with contextlib.suppress(psutil.Error, OSError):
                if run_of(worker.pid) == partial[0].parent:
                    worker.kill()
                    worker.wait(10)
                    return partial[0].exists()
        return False
    wanted = "engine" if fault == "freeze" else fault
    victim = rng.choice(study.wait_for(lambda: [p for p, kind in study.processes().items() if kind == wanted]))
    try:
        (victim.suspend if fault == "freeze" else victim.kill)()
        study.wait_for(lambda: not victim.is_running() or victim.status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return fault == "freeze" and not victim.is_running()
    return True


def main(args, folder):
    rng, spec = random.Random(args.seed), folder / "study.toml"
    inputs = INPUTS[-args.inputs :]
    spec.write_text(SPEC.format(**vars(args) | {"inputs": inputs, "every": args.steps // args.evaluations}))
    calm = Study(spec, folder / "calm")
    calm.finish()

    faults = [*itertools.islice(itertools.cycle(KILLS), args.kills), *["freeze"] * args.freezes]
    rng.shuffle(faults)
    rough, total = Study(spec, folder / "rough"), len(inputs) * args.seeds * args.steps
    try:
        for number, fault in enumerate(faults):
            if rng.random() < 0.25:
                time.sleep(rng.uniform(0, 3))  # Often while the last fault's victim is still starting again.
            else:
                due = 0.6 * total * (number + 1) / len(faults)
                rough.wait_for(lambda due=due: rough.steps() >= due)
                time.sleep(rng.uniform(0, 0.2))
            rough.wait_for(lambda fault=fault: deal(fault, rough, rng))
        rough.finish()
    finally:
        rough.command.terminate()

    files = [file for name in COMPARED for file in calm.folder.rglob(name)]
    assert len(files) == len(COMPARED) * len(inputs) * args.seeds
    for file in files:
        if file.read_bytes() != (rough.folder / file.relative_to(calm.folder)).read_bytes():
            sys.exit(f"{file.relative_to(calm.folder)} differs from the undisturbed study's.")
    logs = "".join(file.read_text() for file in rough.folder.rglob("log.txt"))
    print(f"Faults: {dict(Counter(faults))}.")
    print(f"Resumed {logs.count('Resuming')} times. Replaced {logs.count('engine was lost')} engines, ", end="")
    print(f"{logs.count('no answer for')} of them stalled.")
    print(f"All {len(files)} files equal the undisturbed study's, and nothing is left behind.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = {
        "kills": 50,
        "freezes": 5,
        "steps": 40_000,
        "evaluations": 25,
        "seeds": 2,
        "inputs": 2,
        "cores": 1,
        "seed": 0,
    }
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    parser.add_argument("--keep", type=Path, help="a new folder to work in and keep")
    args = parser.parse_args()
    if args.keep:
        args.keep.mkdir()
    with contextlib.nullcontext(args.keep) if args.keep else tempfile.TemporaryDirectory() as folder:
        main(args, Path(folder).resolve())
