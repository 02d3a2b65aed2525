"""Each tabular run of a study against value iteration, as the discounted value of an episode's start."""

import argparse
import json
from pathlib import Path

import gymnasium
import numpy as np
from safetensors.numpy import load_file

import sensorium

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("study", type=Path)
print("| environment | learner | seed | best value | its policy's | its own estimate |\n|---|---|---|---|---|---|")
for file in sorted(parser.parse_args().study.rglob("policy.safetensors")):
    config, table = json.loads(file.with_name("run.json").read_text())["config"], load_file(file)
    env, agent, top = config["env"], config["agent"], table["actions"].max(axis=1, keepdims=True)
    odds = np.exp(table["actions"] - top) if agent == "actor_critic" else table["actions"] == top
    policies = None, odds / odds.sum(axis=1, keepdims=True)
    values = [sensorium.exact_values(env, policy, discount=config[agent]["discount"]).values for policy in policies]
    values.append(table["critic"] if agent == "actor_critic" else top[:, 0])
    starts = gymnasium.make(env).unwrapped.initial_state_distrib
    print(f"| {env} | {agent} | {config['seed']} |", *(f"{starts @ each:.3f} |" for each in values))
