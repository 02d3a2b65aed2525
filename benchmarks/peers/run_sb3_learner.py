"""Stable-Baselines3 with the settings of a finished Sensorium run. Prints its seconds and its score as JSON."""

import argparse
import json
import time
from pathlib import Path

import gymnasium
import numpy as np
import torch
from reference_task import HealthGathering
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import nn

from sensorium.seeds import evaluation_episodes


class Tower(BaseFeaturesExtractor):
    """Sensorium's layers, written plainly."""

    def __init__(self, space, width, layer_norm):
        super().__init__(space, width)
        if len(space.shape) == 1:
            front = [nn.Linear(space.shape[0], width), nn.ReLU(), nn.Linear(width, width)]
        else:
            convolutions = [nn.Conv2d(1, 16, 8, 4, 2), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU()]
            front = [*convolutions, nn.Flatten(), nn.Linear(1536, width)]
        self.layers = nn.Sequential(*front, *[nn.LayerNorm(width)] * layer_norm, nn.ReLU())

    def forward(self, seen):
        return self.layers(seen)


def make_env(config):
    return gymnasium.make(config["env"]) if config["input"] == "raw" else HealthGathering()


def build(config):
    own, network = config[config["agent"]], config["network"]
    first, last = own["learning_rate"], own["final_learning_rate"]
    policy = {
        "features_extractor_class": Tower,
        "features_extractor_kwargs": {"width": network["hidden"], "layer_norm": network["layer_norm"]},
        "net_arch": [],
        "optimizer_kwargs": {"eps": own["epsilon"]},
    }
    shared = {
        "policy": "MlpPolicy",
        "env": DummyVecEnv([lambda: make_env(config)] * own["envs"]),
        "learning_rate": lambda left: last + left * (first - last),
        "gamma": own["discount"],
        "max_grad_norm": own["max_gradient_norm"],
        "seed": config["seed"],
        "device": "cpu",
    }
    if config["agent"] == "ppo":
        return PPO(
            n_steps=own["rollout"],
            batch_size=own["minibatch"],
            n_epochs=own["epochs"],
            gae_lambda=own["trace"],
            clip_range=own["clip"],
            ent_coef=own["entropy"],
            vf_coef=own["value_weight"] / 2,
            policy_kwargs=policy | {"share_features_extractor": not network["separate_critic"]},
            **shared,
        )
    return DQN(
        buffer_size=own["capacity"],
        learning_starts=own["warm_up"],
        batch_size=own["batch"],
        train_freq=own["rollout"],
        gradient_steps=round(own["envs"] * own["rollout"] / own["update_every"]),
        n_steps=own["n_step"],
        target_update_interval=own["target_every"],
        exploration_fraction=own["exploration_share"],
        exploration_final_eps=own["final_exploration"],
        policy_kwargs=policy,
        **shared,
    )


def score(model, config):
    """On the same episode seeds as Sensorium's, and with its way of choosing actions."""
    env, scores = make_env(config), []
    model.exploration_rate = config.get("dqn", {}).get("evaluation_exploration", 0)
    for seed in evaluation_episodes(config["evaluation"]["episodes"]):
        (seen, _), total, ends = env.reset(seed=seed), 0, [False]
        while not any(ends):
            seen, reward, *ends, info = env.step(int(model.predict(seen, deterministic=False)[0]))
            total += reward
        scores.append(info.get("episode_extra_stats", {"score": total})["score"])
    env.close()
    return float(np.mean(scores))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    config = json.loads((args.run / "run.json").read_text())["config"]
    model = build(config)
    began = time.monotonic()
    model.learn(config["steps"])
    seconds = (time.monotonic() - began) * config["steps"] / model.num_timesteps
    model.env.close()
    print(json.dumps({"seconds": seconds, "score": score(model, config)}))
