import itertools
import os
import resource
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
from gymnasium.wrappers import TransformReward
from helpers import COMMAND, HEALTH, ROOT, TOYS, command, finish, has_ended, interrupt, wait_until
from in_process import Forked

import sensorium
from sensorium import UserError
from sensorium.storage.checkpoints import Checkpoint, Checkpoints
from sensorium.storage.run import UNREPEATABLE, RunFolder
from sensorium.storage.tensors import read_tensors
from sensorium.training.game import Game

DOOM = f"""--env {HEALTH} --input gray+labels:miss=0.2,persist=3 --steps 1200 --cores 2 --set ppo.envs=4
    --set ppo.rollout=16 --set ppo.minibatch=32
    --set network.hidden=32 --set network.memory=gru --set evaluation.every=600 --set evaluation.episodes=2""".split()


def toy(env, *more):
    return [
        *f"--env {env} --set imports=toys --steps 40k --set evaluation.every=4k --set evaluation.episodes=1".split(),
        *more,
    ]


@pytest.mark.long
def test_a_doom_run_repeats_bit_for_bit_however_it_is_broken_off_or_evaluated(tmp_path):
    unbroken, folder = finish(DOOM, tmp_path / "unbroken"), tmp_path / 'it\'s a "run" 走'
    stopped = interrupt(DOOM, folder, signal.SIGINT, start=Forked)
    assert (stopped.status, stopped.record["status"]) == (130, "running")
    assert "Run the same command" in stopped.errors
    assert "Traceback" not in stopped.errors
    assert f"saved at step {stopped.record['steps']:,}" in (folder / "log.txt").read_text()

    newest = max(folder.glob("checkpoint-*"))
    newest.write_bytes(newest.read_bytes()[:-9] + b"corrupted")
    assert finish(DOOM, folder, start=Forked) == unbroken
    assert "is damaged" in (folder / "log.txt").read_text()
    assert "Resuming at step 576" in (folder / "log.txt").read_text()
    steps = RunFolder(folder).evaluations.read()["step"]
    assert steps.tolist() == [0, 0, 600, 600, 1200, 1200]

    unwatched = finish([*DOOM, "--set", "evaluation.episodes=0"], tmp_path / "unwatched", start=Forked)
    assert unwatched == {"policy.safetensors": unbroken["policy.safetensors"]}


def test_a_run_saves_and_clears_up_when_a_batch_system_sends_sigterm_to_all_its_processes(tmp_path):
    folder, scratch = tmp_path / "run", tmp_path / "scratch"
    scratch.mkdir()
    arguments = f"train --env {HEALTH} --input gray --cores 1 --set ppo.envs=2 --set evaluation.episodes=0".split()
    with subprocess.Popen(
        [*COMMAND, *arguments, "--steps=100k", "--out", folder], env=os.environ | {"TMPDIR": str(scratch)}
    ) as run:
        wait_until((folder / "progress.csv").exists)
        job = [p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get("TMPDIR") == str(scratch)]
        for process in job:
            process.terminate()
    wait_until(lambda: all(map(has_ended, job)))
    log = (folder / "log.txt").read_text()
    assert run.returncode == 143
    assert "saved at step" in log
    assert "engine was lost" not in log
    assert not list(scratch.glob("sensorium*"))


def test_an_asynchronous_learner_goes_on_with_its_counts_and_optimizer(tmp_path):
    arguments = toy("LastStep-v0", "--agent", "ga3c", "--set=ga3c.batch=32", "--set=ga3c.lookahead=5")
    assert interrupt(arguments, tmp_path, signal.SIGTERM, "checkpoint-7.safetensors", Forked).status == 143
    tensors, note = read_tensors(max(tmp_path.glob("checkpoint-*"), key=lambda file: file.stat().st_mtime))
    assert tensors["optimizer.moments"].any()
    finish(arguments, tmp_path, start=Forked)
    progress = RunFolder(tmp_path).progress.read()
    assert (np.diff(progress["step"]) > 0).all()
    assert (np.diff(progress["train_seconds"]) >= 0).all()
    assert 40_000 / 32 - 5 < progress["updates"][-1] <= 40_000 / 32
    after = progress["step"] > note["state"]["steps"]
    assert progress["entropy"][after][0] < progress["entropy"][0] - 0.03


def test_an_environment_that_cannot_replay_starts_anew_and_says_so(tmp_path):
    arguments = toy("Endless-v0", "--cores=1", "--set=ppo.epochs=1")
    interrupt(arguments, tmp_path, signal.SIGTERM, start=Forked)
    finish(arguments, tmp_path, start=Forked)
    at_first, at_the_resume = RunFolder(tmp_path).record().notes
    assert (at_first, "did not replay" in at_the_resume) == (UNREPEATABLE, True)


def test_a_write_that_fails_costs_nothing_that_was_saved(tmp_path):
    arguments = toy("LastStep-v0", "--cores=1", "--set=ppo.epochs=1")
    unbroken = finish(arguments, tmp_path / "unbroken", start=Forked)
    saved = interrupt(arguments, tmp_path / "run", signal.SIGTERM, start=Forked).record["steps"]

    def no_room_for_a_checkpoint():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    full = command("train", *arguments, "--out", tmp_path / "run", start=Forked, preexec_fn=no_room_for_a_checkpoint)
    assert full.returncode == 1
    assert "File too large" in full.stderr
    assert finish(arguments, tmp_path / "run", start=Forked) == unbroken
    assert (tmp_path / "run/log.txt").read_text().count(f"Resuming at step {saved:,}") == 2


def test_even_a_stuck_run_ends_with_its_command(tmp_path):
    with subprocess.Popen([*COMMAND, "train", *toy("Stuck-v0"), "--out", tmp_path]) as process:
        wait_until(lambda: (tmp_path / "log.txt").exists() and "stuck" in (tmp_path / "log.txt").read_text())
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    wait_until(lambda: all(map(has_ended, family)), seconds=10)


def test_restoring_cuts_the_tables_back(tmp_path):
    folder = RunFolder(tmp_path)
    checkpoints = Checkpoints(folder)
    for step in range(12):
        folder.progress.append([{"step": step}])
        checkpoints.save(Checkpoint({"weights": np.full(2, step)}, {"step": step}))
    folder.progress.append([{"step": 12}])
    assert len(list(tmp_path.glob("checkpoint-*"))) == 2
    assert checkpoints.restore().state == {"step": 11}
    assert folder.progress.read()["step"][-1] == 11
    for file in tmp_path.glob("checkpoint-*"):
        file.write_bytes(b"")
    assert checkpoints.restore() is None
    assert folder.progress.read() == {}


def test_lost_rows_cost_no_checkpoint(tmp_path):
    folder = RunFolder(tmp_path)
    checkpoints = Checkpoints(folder)
    for step in range(2):
        folder.progress.append([{"step": step}])
        folder.evaluations.append([{"step": step}])
        checkpoints.save(Checkpoint({"weights": np.zeros(1)}, {"step": step}))
    folder.progress.path.unlink()
    assert checkpoints.restore().state == {"step": 1}
    folder.evaluations.path.unlink()
    with pytest.raises(UserError, match=r"evaluations\.csv has lost rows"):
        checkpoints.restore()
    assert len(folder.checkpoint_files()) == 2
    folder.evaluations.append([{"step": 0}])
    assert checkpoints.restore().state == {"step": 0}


def test_a_game_whose_rewards_follow_a_curriculum_does_not_pass_for_restored():
    def game():
        pay = itertools.count()
        return Game(TransformReward(sensorium.make("Constant-v0", settings=TOYS), lambda _: next(pay)))

    played = game()
    for restores in (True, False):
        played.begin(0, np.random.default_rng(0))
        played.step(0)
        assert game().restore(played.state()) == restores


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(
            "faults.py --kills 5 --freezes 1 --steps 6000 --evaluations 15 --seeds 1 --inputs 1", marks=pytest.mark.long
        ),
        "crowded_start.py --engines 16 --rounds 1",
    ],
)
def test_the_stress_scripts_in_short(script):
    name, *options = script.split()
    result = subprocess.run(
        [sys.executable, ROOT / "scripts" / name, *options], capture_output=True, text=True, timeout=400
    )
    assert result.returncode == 0, result.stdout + result.stderr
