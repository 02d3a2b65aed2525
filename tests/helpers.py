import json
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE
from types import SimpleNamespace

import numpy as np
import psutil

HEALTH, DEATHMATCH = "health_gathering_supreme", "deathmatch"
ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "sensorium"]
TOYS = {"imports": ["toys"]}


def wander(*envs, steps, seed=0):
    """The same random play in each environment. Yields their observations."""
    rng, over = np.random.default_rng(seed), True
    for _ in range(steps):
        if over:
            episode = int(rng.integers(2**31))
            results = [(env.reset(seed=episode)[0], 0, False, False) for env in envs]
        else:
            action = rng.integers(envs[0].action_space.n)
            results = [env.step(action) for env in envs]
        over = any(results[0][2:4])
        if not over:
            yield [result[0] for result in results]


def engine_of(env):
    return next(p for p in psutil.Process().children(recursive=True) if env.game.get_instance_id() in p.cmdline())


def fresh(arguments, **options):
    return subprocess.Popen([*COMMAND, *arguments], stdout=PIPE, stderr=PIPE, text=True, **options)


def command(*arguments, start=fresh, **options):
    process = start(list(map(str, arguments)), **options)
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    return SimpleNamespace(returncode=process.returncode, stdout=output, stderr=errors)


def interrupt(arguments, folder, number, when="checkpoint-1.safetensors", start=fresh, **options):
    process = start(["train", *arguments, "--out", str(folder)], **options)
    try:
        wait_until((folder / when).exists)
        process.send_signal(number)
        errors = process.communicate(timeout=30)[1]
    finally:
        process.kill()
    return SimpleNamespace(
        status=process.returncode, errors=errors, record=json.loads((folder / "run.json").read_text())
    )


def finish(arguments, folder, **options):
    result = command("train", *arguments, "--out", folder, **options)
    assert result.returncode == 0, result.stderr
    return {
        name: (folder / name).read_bytes()
        for name in ("policy.safetensors", "evaluations.csv")
        if (folder / name).exists()
    }


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return result
