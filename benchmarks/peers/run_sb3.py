"""Stable-Baselines3's PPO. After each update it prints its steps and recent score, until it is stopped.

It trains on the reference workload, or with --env and --input on `sensorium.make`, with the 2017 network.
"""

import argparse
import functools
from collections import deque

import torch
from reference_task import ENVS, HIDDEN, MINIBATCH, ROLLOUT, HealthGathering, announce, encoder
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv
from torch import nn

import sensorium


class Reference(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, HIDDEN)
        self.layers = encoder()

    def forward(self, images):
        return self.layers(images)


class Stacked(Reference):
    def __init__(self, space):
        super().__init__(space)
        self.layers[0] = nn.Conv2d(sum(box.shape[0] for box in space.values()), 16, 8, 4, 2)

    def forward(self, images):
        return self.layers(torch.cat(list(images.values()), 1))


class Direct(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, HIDDEN)
        rows, columns = space["objects"].shape
        self.scanline, self.objects = nn.Linear(64, 256), nn.Linear(columns, 16)
        self.dense = nn.Linear(256 + rows * 16, HIDDEN)

    def forward(self, seen):
        parts = self.scanline(seen["scanline"]), self.objects(seen["objects"]).flatten(1)
        return self.dense(torch.cat(parts, 1).relu()).relu()


class Counter(BaseCallback):
    def _on_training_start(self):
        self.scores = deque(maxlen=100)

    def _on_rollout_start(self):
        announce(self.num_timesteps, self.scores)

    def _on_step(self):
        infos = self.locals["infos"]
        self.scores.extend(info["episode_extra_stats"]["score"] for info in infos if "episode_extra_stats" in info)
        return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env")
    parser.add_argument("--input")
    parser.add_argument("--subprocesses", action="store_true")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--doom-example", action="store_true", help="the settings and network of ViZDoom's example")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    make, policy, extractor = HealthGathering, "CnnPolicy", Reference
    if args.env:
        make, policy = functools.partial(sensorium.make, args.env, args.input), "MultiInputPolicy"
        extractor = Direct if args.input == "direct" else Stacked
    reference = {
        "n_steps": ROLLOUT,
        "batch_size": MINIBATCH,
        "n_epochs": 1,
        "learning_rate": 7e-4,
        "ent_coef": 0.01,
        "policy_kwargs": {"features_extractor_class": extractor, "net_arch": []},
    }
    games = (SubprocVecEnv if args.subprocesses else DummyVecEnv)([make] * ENVS)
    settings = {"n_steps": 128} if args.doom_example else reference
    PPO(policy, games, seed=args.seed, device=args.device, **settings).learn(10**9, callback=Counter())
