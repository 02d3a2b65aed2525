"""Training on a real GPU, where there is one."""

import json
import signal

import numpy as np
import pytest
from helpers import HEALTH, command, finish, interrupt
from safetensors.numpy import load

from sensorium.storage.run import RunFolder

DOOM = f"--env {HEALTH} --cores 2 --set evaluation.episodes=0"
PPO = "--steps 260 --set ppo.envs=4 --set ppo.rollout=16 --set ppo.minibatch=24"
CASES = {
    "images": f"{DOOM} {PPO} --input gray+labels",
    "lists and an lstm": f"{DOOM} {PPO} --input direct+variables --set network.memory=lstm",
    "a critic and a prediction": f"{DOOM} {PPO} --input gray+depth:role=aux+labels:role=critic",
    "a2c with a gru": f"{DOOM} --steps 260 --agent a2c --set a2c.envs=4 --set network.memory=gru",
    "dqn": f"{DOOM} --steps 400 --agent dqn --set dqn.envs=4 --set dqn.priority=0.6",
    # Which head learns from a transition depends on how the cores share the games.
    "dqn with heads": f"{DOOM} --cores 1 --steps 400 --agent dqn --set dqn.envs=4 --set dqn.heads=3",
    "grids": f"--env FrozenLake-v1 --cores 1 --set evaluation.episodes=0 {PPO}",
    "continuous actions": f"--env Pendulum-v1 --cores 1 --set evaluation.episodes=0 {PPO}",
}


def weights(arguments, folder, environment):
    stored = load(finish(arguments.split(), folder, env=environment)["policy.safetensors"])
    return np.concatenate([stored[name].ravel() for name in sorted(stored) if name.endswith(("weight", "bias"))])


@pytest.mark.parametrize("case", CASES)
def test_a_gpu_learns_what_the_processor_learns_and_repeats_exactly(case, gpu, tmp_path):
    on_cpu = f"{CASES[case]} --device cpu --cores 1 --set precision=float32"
    start, exact = weights(f"{on_cpu} --steps 1", tmp_path / "start", gpu), weights(on_cpu, tmp_path / "cpu", gpu)
    first, second = (weights(f"{CASES[case]} --device cuda", tmp_path / name, gpu) for name in "ab")
    error = np.linalg.norm(first - exact) / np.linalg.norm(exact - start)
    print(f"error {case}: {error:.2g}")
    assert error < 0.02
    assert np.array_equal(first, second)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_images_take_the_gpu_by_default_and_a_broken_off_run_ends_as_an_unbroken_one(precision, gpu, tmp_path):
    run = f"{DOOM} --steps 30k --set precision={precision} --set evaluation.episodes=2".split()
    stopped = interrupt(run, tmp_path / "broken", signal.SIGINT, env=gpu)
    assert (stopped.status, stopped.record["status"]) == (130, "running")
    assert stopped.record["hardware"]["gpu"]
    assert finish(run, tmp_path / "broken", env=gpu) == finish(run, tmp_path / "unbroken", env=gpu)
    without_gpu = command("evaluate", tmp_path / "broken", "--episodes", 2)
    assert without_gpu.returncode == 0, without_gpu.stderr


@pytest.mark.parametrize("balance", ["false", "true"])
def test_ga3c_learns_on_a_gpu(balance, gpu, tmp_path):
    run = f"--env CartPole-v1 --agent ga3c --device cuda --steps 150k --cores 2 --set ga3c.balance={balance}"
    finish([*run.split(), "--set", "evaluation.every=150k", "--set", "evaluation.episodes=10"], tmp_path, env=gpu)
    assert RunFolder(tmp_path).evaluations.read()["score"][-10:].mean() > 200


def test_the_runs_of_a_study_share_the_gpu_beside_a_learner_that_takes_none(gpu, tmp_path):
    (tmp_path / "study.toml").write_text(
        f'envs = ["{HEALTH}"]\nagents = ["ppo", "a3c"]\nseeds = 2\nsteps = 2000\n[evaluation]\nepisodes = 2\n'
    )
    result = command("study", tmp_path / "study.toml", "--out", tmp_path / "out", env=gpu)
    assert result.returncode == 0, result.stderr
    for agent, on_gpu in ("ppo", True), ("a3c", False):
        records = [json.loads(file.read_text()) for file in tmp_path.glob(f"out/runs/*/*/{agent}/*/run.json")]
        assert [(record["status"], "gpu" in record["hardware"]) for record in records] == [("done", on_gpu)] * 2
