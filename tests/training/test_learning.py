"""Whole runs on tiny environments with known answers."""

import numpy as np
import pytest
import torch
from helpers import TOYS

import sensorium
from sensorium.storage.run import RunFolder

pytestmark = pytest.mark.usefixtures("forked_workers")
both_learners = pytest.mark.parametrize("agent", ["ppo", "ga3c"])


@pytest.fixture
def train(tmp_path):
    def _train(env, agent="ppo", steps=20_000, input=None, cores=1, **settings):
        settings = TOYS | {"evaluation": {"every": steps, "episodes": 100}} | settings
        return sensorium.train(
            env, input, agent=agent, steps=steps, cores=cores, out=tmp_path, settings=settings, quiet=True
        )

    return _train


def value(policy, **observation):
    seen = {key: np.float32([array]) for key, array in observation.items()}
    return policy.behaviour.predict(seen, np.zeros((1, 0), np.float32)).value[0]


@both_learners
def test_a_reward_on_the_last_step_only_is_learned(train, agent):
    run = train("LastStep-v0", agent, steps=30_011, cores=2)
    assert run.score > 0.9
    assert run.steps == 30_011


@both_learners
def test_under_a_time_limit_the_value_nears_that_of_endless_play(train, agent):
    run = train("Constant-v0", agent, **{agent: {"discount": 0.9}})
    # Taking the limit for an end would give 2.6.
    assert value(sensorium.load_policy(run.folder), raw=[1]) == pytest.approx(1 / (1 - 0.9), rel=0.05)


@pytest.mark.parametrize(("agent", "memory"), [("ppo", "none"), ("ppo", "gru"), ("ga3c", "lstm")])
def test_a_cue_is_recalled_only_with_a_memory(train, agent, memory):
    own = {"ppo": {"rollout": 8, "epochs": 2}} if agent == "ppo" else {"ga3c": {"learning_rate": 3e-3}}
    score = train("Recall-v0", agent, network={"memory": memory, "hidden": 32}, **own).score
    assert 0.35 < score < 0.65 if memory == "none" else score > 0.9


def test_continuous_actions_are_learned_within_their_bounds(train):
    policy = sensorium.load_policy(train("Aim-v0").folder, greedy=True)
    assert [policy({"raw": [seen]})[0] for seen in (0.2, 0.8)] == pytest.approx([10.8, 13.2], abs=0.4)


def test_the_critic_learns_from_what_the_actor_never_sees(train):
    policy = sensorium.load_policy(train("Oracle-v0", input="blank+secret:role=critic", steps=10_000).folder)
    assert list(policy.make_env().observation_space) == ["blank"]
    network = policy.network
    seen = {"blank": torch.zeros(2, 1), "critic_secret": torch.tensor([[0.1], [0.9]])}
    values = network(seen, torch.zeros(2, 0)).value * network.value_scale[1] + network.value_scale[0]
    assert values.tolist() == pytest.approx([0.1, 0.9], abs=0.05)


def test_an_auxiliary_target_is_learned(train):
    network = sensorium.load_policy(train("Oracle-v0", input="hint+secret:role=aux", steps=10_000).folder).network
    seen = dict.fromkeys(["hint", "aux_secret"], torch.linspace(0, 1, 20)[:, None])
    assert network.auxiliary_loss(network(seen, torch.zeros(20, 0)).hidden, seen) < 0.05  # It starts near 1.


def test_a_short_run_gives_each_of_its_workers_a_turn(tmp_path):
    settings = TOYS | {"a3c": {"workers": 4, "envs_per_worker": 2, "lookahead": 5}, "evaluation.episodes": 0}
    sensorium.train("LastStep-v0", agent="a3c", steps=480, out=tmp_path, settings=settings, quiet=True)
    assert RunFolder(tmp_path).progress.read()["updates"].tolist() == [16, 32, 48]
