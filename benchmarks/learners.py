"""`dqn` and `ppo` beside Stable-Baselines3's at equal settings: steps per second and scores, on 2 cores.

Each side reports its own time in training, without start-up and evaluation. The network is never dueling, and the
error always Huber's. In "plain" workloads, inputs and returns are not normalised. Workloads that differ in that, or in
Sensorium's first weights, share the peer's runs.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile

from timing import HEALTH, PEERS

import sensorium
from sensorium.report.statistics import mean, welch

DQN = {"dqn.dueling": False, "dqn.error": "huber"}
PLAIN_DQN = DQN | {"network.normalise_inputs": False, "dqn.normalise_returns": False}
PLAIN_PPO = {"network.normalise_inputs": False, "ppo.normalise_returns": False, "ppo.entropy": 0}
# As Stable-Baselines3 has them by default.
ITS_WEIGHTS = {"network.initial_gain": 3**-0.5}
ONE_GAME_DQN = {"dqn.envs": 1, "dqn.rollout": 4, "dqn.update_every": 4, "dqn.batch": 32, "dqn.n_step": 1}
ONE_GAME_PPO = {"ppo.envs": 1, "ppo.rollout": 2048, "ppo.minibatch": 64, "ppo.epochs": 10, "ppo.learning_rate": 3e-4}
WORKLOADS = {
    "dqn, CartPole": ("CartPole-v1", "dqn", 100_000, DQN),
    "dqn, Doom": (HEALTH, "dqn", 40_000, DQN),
    "ppo, CartPole, plain": ("CartPole-v1", "ppo", 100_000, PLAIN_PPO),
    "dqn, CartPole, plain": ("CartPole-v1", "dqn", 100_000, PLAIN_DQN),
    "dqn, CartPole, plain, its first weights": ("CartPole-v1", "dqn", 100_000, PLAIN_DQN | ITS_WEIGHTS),
    "dqn, Doom, plain": (HEALTH, "dqn", 40_000, PLAIN_DQN),
    "dqn, Doom, plain, 2017 network": (HEALTH, "dqn", 16_000, PLAIN_DQN | {"network.preset": "2017"}),
    "dqn, Doom, plain, 32 every 4 steps": (HEALTH, "dqn", 10_000, PLAIN_DQN | {"dqn.update_every": 4, "dqn.batch": 32}),
    "dqn, CartPole, plain, one game": ("CartPole-v1", "dqn", 15_000, PLAIN_DQN | ONE_GAME_DQN),
    "ppo, CartPole, plain, one game": ("CartPole-v1", "ppo", 20_480, PLAIN_PPO | ONE_GAME_PPO),
}
peer_runs = {}


def both(env, agent, steps, settings, seed):
    """Each side's steps per second and score."""
    with tempfile.TemporaryDirectory() as folder:
        settings = settings | {"evaluation.every": steps, "evaluation.episodes": 20}
        run = sensorium.train(
            env, agent=agent, steps=steps, seed=seed, device="cpu", out=folder, settings=settings, quiet=True
        )
        # A second thread helps it with images, and only slows it down on vectors.
        peer = [sys.executable, PEERS / "run_sb3_learner.py", folder, f"--threads={2 if env == HEALTH else 1}"]
        shared = {
            name: value for name, value in settings.items() if "normalise" not in name and name not in ITS_WEIGHTS
        }
        key = env, agent, seed, *shared.items()
        if key not in peer_runs:
            peer_runs[key] = json.loads(subprocess.run(peer, check=True, stdout=subprocess.PIPE, cwd=folder).stdout)
        theirs = peer_runs[key]
    figures = steps / run.train_seconds, run.score, steps / theirs["seconds"], theirs["score"]
    print(f"  seed {seed}:", *(f"{figure:,.0f}" for figure in figures), file=sys.stderr, flush=True)
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="only the workloads whose name ends so")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print("| | steps/s | the peer's | ratio | score | the peer's | difference, 95% interval |\n" + "|---" * 7 + "|")
    for name, workload in WORKLOADS.items():
        if name.endswith(tuple(args.only)):
            rates, scores, their_rates, their_scores = zip(
                *(both(*workload, s) for s in range(args.seeds)), strict=True
            )
            ours, theirs = statistics.median(rates), statistics.median(their_rates)
            means = " | ".join(f"{statistics.fmean(side):.0f}" for side in (scores, their_scores))
            interval = " to ".join(f"{end:.0f}" for end in welch(mean(scores), mean(their_scores)).interval() or ())
            print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} | {means} | {interval} |", flush=True)
