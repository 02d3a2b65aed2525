"""`dqn` and `ppo` beside Stable-Baselines3's at equal settings: steps per second and scores, on 2 cores.

What Stable-Baselines3 lacks is turned off. Each side reports its own time in training, without start-up and evaluation.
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

PLAIN = {"network.normalise_inputs": False, "evaluation.episodes": 20}
DQN = PLAIN | {"dqn.dueling": False, "dqn.normalise_returns": False}
PPO = PLAIN | {"ppo.normalise_returns": False, "ppo.entropy": 0}
# As Stable-Baselines3 has them by default.
ONE_GAME_DQN = {"dqn.envs": 1, "dqn.rollout": 4, "dqn.update_every": 4, "dqn.batch": 32, "dqn.n_step": 1}
ONE_GAME_PPO = {"ppo.envs": 1, "ppo.rollout": 2048, "ppo.minibatch": 64, "ppo.epochs": 10, "ppo.learning_rate": 3e-4}
WORKLOADS = {
    "dqn, CartPole": ("CartPole-v1", "dqn", 100_000, DQN),
    "ppo, CartPole": ("CartPole-v1", "ppo", 100_000, PPO),
    "dqn, Doom": (HEALTH, "dqn", 40_000, DQN),
    "dqn, Doom, 2017 network": (HEALTH, "dqn", 16_000, DQN | {"network.preset": "2017"}),
    "dqn, Doom, an update of 32 every 4 steps": (HEALTH, "dqn", 10_000, DQN | {"dqn.update_every": 4, "dqn.batch": 32}),
    "dqn, CartPole, one game": ("CartPole-v1", "dqn", 15_000, DQN | ONE_GAME_DQN),
    "ppo, CartPole, one game": ("CartPole-v1", "ppo", 20_480, PPO | ONE_GAME_PPO),
}


def both(env, agent, steps, settings, seed):
    """Each side's steps per second and score."""
    with tempfile.TemporaryDirectory() as folder:
        settings = settings | {"evaluation.every": steps}
        run = sensorium.train(
            env, agent=agent, steps=steps, seed=seed, device="cpu", out=folder, settings=settings, quiet=True
        )
        # A second thread helps it with images, and only slows it down on vectors.
        peer = [sys.executable, PEERS / "run_sb3_learner.py", folder, f"--threads={2 if env == HEALTH else 1}"]
        theirs = json.loads(subprocess.run(peer, check=True, stdout=subprocess.PIPE, cwd=folder).stdout)
    figures = steps / run.train_seconds, run.score, steps / theirs["seconds"], theirs["score"]
    print(f"  seed {seed}:", *(f"{figure:,.0f}" for figure in figures), file=sys.stderr, flush=True)
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the workloads whose name ends so")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print("| | steps/s | Stable-Baselines3's | ratio | score | Stable-Baselines3's |\n|---|---|---|---|---|---|")
    for name, workload in WORKLOADS.items():
        if name.endswith(args.only):
            rates, scores, their_rates, their_scores = zip(
                *(both(*workload, s) for s in range(args.seeds)), strict=True
            )
            ours, theirs = statistics.median(rates), statistics.median(their_rates)
            means = " | ".join(f"{statistics.fmean(side):.0f}" for side in (scores, their_scores))
            print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} | {means} |", flush=True)
