"""Every network learner, option and optimizer, on tiny environments with known answers."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import HEALTH
from in_process import configure, score, train_to, trained

from sensorium import UserError, losses
from sensorium.distributions import EpsilonGreedy
from sensorium.networks.optimizer import Optimizer
from sensorium.networks.predictor import Predictor
from sensorium.replay.memory import Draw
from sensorium.storage.checkpoints import Checkpoints
from sensorium.storage.run import RunFolder
from sensorium.training.evaluation import Candidate, Evaluation
from sensorium.training.models import Shape
from sensorium.training.runtimes.balancer import TRIAL_SECONDS, Balancer
from sensorium.training.runtimes.base import Setup
from sensorium.training.runtimes.known import runtime_for
from sensorium.training.targets import n_step_targets

QUICK = {"warm_up": 200, "target_every": 100, "batch": 32}
EVERYTHING = {"double": True, "n_step": 3, "priority": 0.6, "eviction": "least_surprising", "heads": 3, "capacity": 900}
PLAIN = {"dueling": False, "n_step": 1, "normalise_returns": False, "error": "squared"}


@pytest.mark.parametrize(
    ("agent", "cores", "settings"),
    [
        ("a2c", 2, {"rollout": 4}),
        ("a3c", 2, {"lookahead": 4}),
        ("async_q", 1, {"lookahead": 4, "target_every": 100}),
        ("async_q", 1, {"lookahead": 4, "target_every": 100, "trace": 0}),
        ("dqn", 1, QUICK | PLAIN),
        ("dqn", 2, QUICK | EVERYTHING | {"target_every": 16, "target_blend": 0.1}),
    ],
)
def test_a_reward_on_the_last_step_only_is_learned(agent, cores, settings):
    assert score(configure("LastStep-v0", agent, 8011, cores, **settings)) > 0.9


@pytest.mark.parametrize(("agent", "settings"), [("dqn", QUICK), ("async_q", {"target_every": 100, "lookahead": 4})])
def test_a_rare_reward_counts_in_full(agent, settings):
    assert score(configure("Lottery-v0", agent, 6000, **settings), 400) > 0.15


def test_one_step_actor_critic_learns():
    config = configure("Bandit-v0", "a2c", 200, envs=1, rollout=1)
    assert score(config) > 0.9


def test_cores_that_each_keep_a_replay_learn_from_images():
    assert score(configure("Lights-v0", "dqn", 3000, 2, network={"hidden": 32}, **QUICK)) > 0.9


@pytest.mark.parametrize(("agent", "settings"), [("dqn", QUICK), ("async_q", {"target_every": 100, "lookahead": 4})])
def test_under_a_time_limit_action_values_near_those_of_endless_play(agent, settings):
    network = trained(configure("Constant-v0", agent, 16_000, discount=0.8, **settings)).model.network
    # Taking the limit for an end would give 2.3.
    assert Predictor(network)({"raw": np.ones((1, 1), "f")}, np.zeros((1, 0), "f")).value == pytest.approx(5, rel=0.05)


def test_clipped_rewards_give_clipped_values():
    config = configure("Constant-v0", "dqn", 4000, discount=0.5, reward_clip=0.25, **QUICK)
    value = Predictor(trained(config).model.network)({"raw": np.ones((1, 1), "f")}, np.zeros((1, 0), "f")).value
    assert value == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize(
    ("agent", "network", "recalls"),
    [
        ("dqn", {"frames": 4}, True),
        ("dqn", {"frames": 3}, False),
        ("a2c", {"memory": "lstm"}, True),
        ("a3c", {"memory": "gru"}, True),
    ],
)
def test_a_cue_three_steps_back_needs_a_memory_or_four_frames(agent, network, recalls):
    own = {
        "dqn": QUICK,
        "a2c": {"rollout": 4, "envs": 8, "learning_rate": 4e-3},
        "a3c": {"lookahead": 4, "learning_rate": 3e-3},
    }[agent]
    result = score(configure("Recall-v0", agent, 8000, network=network | {"hidden": 32}, **own))
    assert result > 0.9 if recalls else 0.35 < result < 0.65


OPTIMIZERS = {
    "sgd": lambda p: torch.optim.SGD(p, 0.1),
    "momentum": lambda p: torch.optim.SGD(p, 0.1, 0.8),
    "nesterov": lambda p: torch.optim.SGD(p, 0.1, 0.8, nesterov=True),
    "adagrad": lambda p: torch.optim.Adagrad(p, 0.1, eps=1e-3),
    "rmsprop": lambda p: torch.optim.RMSprop(p, 0.1, 0.9, 1e-3),
    "centered_rmsprop": lambda p: torch.optim.RMSprop(p, 0.1, 0.9, 1e-3, centered=True),
    "adadelta": lambda p: torch.optim.Adadelta(p, 0.1, 0.9, 1e-3),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_each_optimizer_equals_pytorchs_and_learns_at_its_default_rate(name):
    config = configure("LastStep-v0", "ppo", 5000, optimizer=name, rollout=16, minibatch=64, epochs=2)
    weights = Shape.of(config).weights()
    ours, copy = Optimizer(weights, name, (0.8, 0.9), 1e-3), weights.values.clone()
    theirs = OPTIMIZERS[name]([copy])
    for done, gradient in enumerate(torch.randn(4, weights.size)):
        copy.grad = gradient / 2
        theirs.step()
        for part in (weights.share(index, 2) for index in range(2)):
            ours.step(gradient[part], done, 0.1, shrink=2, part=part)
    torch.testing.assert_close(weights.values, copy)
    assert score(config) > 0.8


@pytest.mark.parametrize("preset", ["residual", "linear", "2013"])
def test_each_preset_learns_from_stacked_images_and_objects(preset):
    network = {"preset": preset, "frames": 2, "normalise_inputs": False}
    config = configure(HEALTH, "dqn", 48, input="labels+direct", network=network, envs=2, warm_up=0, update_every=8)
    before, after = Shape.of(config).weights().export(), trained(config).model.export()
    assert all((after[name] != before[name]).any() for name in after if name.endswith("weight"))


def test_the_linear_network_is_linear():
    network = Shape.of(configure("CartPole-v1", "dqn", network={"preset": "linear"})).network()
    ends = torch.randn(2, 4)
    values = network({"raw": torch.cat([ends, ends.mean(0, keepdim=True)])}, torch.zeros(3, 0)).parameters
    torch.testing.assert_close(values[:2].mean(0), values[2])


def test_a_dueling_head_is_the_value_plus_the_centred_advantages():
    network = Shape.of(configure("Stamped-v0", "dqn", heads=2)).network()
    assert network._action_values(torch.tensor([[1.0, 2, 6, 10, 0, 0, 3, -1]])).tolist()[0] == pytest.approx(
        [8, 9, 13, -2, -2, 1]
    )


def test_double_targets_value_the_action_that_the_online_network_picks():
    no = np.zeros((1, 1), bool)
    draw = Draw(None, None, None, np.ones((1, 1), "f"), no, no, None, None, None)
    target, online = np.float32([[[4, 8], [6, 2]]]), np.float32([[[1, 0], [1, 0]]])
    assert n_step_targets(draw, target, target, 0.5).tolist() == [[5, 4]]
    assert n_step_targets(draw, target, online, 0.5).tolist() == [[3, 4]]


def test_the_huber_loss_and_its_gradient():
    errors = torch.tensor([0.5, -3.0], requires_grad=True)
    loss = losses.weighted_huber(errors, torch.tensor([2.0, 1]), 1)
    assert (loss.item(), torch.autograd.grad(loss, errors)[0].tolist()) == ((0.25 + 2.5) / 2, [0.5, -0.5])
    assert losses.weighted_huber(errors, None, None).item() == (0.125 + 4.5) / 2


def test_exploration_falls_and_ties_are_shared():
    config = configure("Stamped-v0", "dqn", exploration_share=0.5, final_exploration=0.2, evaluation_exploration=0.03)
    chances = [config.learner.distribution(config.task.actions, at).exploration for at in (0, 0.25, 0.9, None)]
    assert chances == pytest.approx([1, 0.6, 0.2, 0.03])
    assert EpsilonGreedy(3, 0.3, heads=2).shown(np.float32([2, 0, 0, 0, 2, 1])) == pytest.approx([0.45, 0.45, 0.1])


def test_a_blended_target_moves_as_far_in_one_round_as_in_its_steps():
    learner = configure("Stamped-v0", "dqn", target_every=10, target_blend=0.5).learner
    assert [learner.target_move(*span) for span in [(0, 9), (9, 10), (5, 35)]] == [0, 0.5, 0.875]


@pytest.mark.parametrize(
    ("env", "agent", "cores", "settings"),
    [
        ("LastStep-v0", "dqn", 2, QUICK | EVERYTHING | {"network": {"frames": 2}}),
        ("Lights-v0", "dqn", 2, QUICK | EVERYTHING | {"network": {"hidden": 8}, "update_every": 128}),
        ("Taxi-v4", "q_learning", 1, {"trace": 0.8}),
        ("Taxi-v4", "monte_carlo", 1, {}),
    ],
)
def test_a_restored_run_ends_bit_for_bit_as_an_unbroken_one(tmp_path, env, agent, cores, settings):
    config, checkpoints = configure(env, agent, 3072, cores, **settings), Checkpoints(RunFolder(tmp_path))
    games = []
    for stop in (1024, 2048, 3072):
        checkpoint = checkpoints.restore()
        with contextlib.closing(runtime_for(Setup(config, tmp_path, checkpoint is None))) as runtime:
            if checkpoint:
                runtime.restore(checkpoint)
            assert runtime.start(games, runtime.check) == 0
            train_to(runtime, stop)
            checkpoints.save(runtime.save())
            games = runtime.states()
    np.testing.assert_equal(runtime.policy(), trained(config).policy())


def test_the_balancer_climbs_to_the_fastest_counts():
    balancer, best = Balancer([8, 1, 1], [8, 64, 64], np.random.default_rng(0)), np.array([5, 2, 4])
    for _ in range(200):
        balancer.note(1000 - int(np.square(balancer.counts - best).sum()), TRIAL_SECONDS)
    assert balancer.settled == best.tolist()


def test_a_balanced_run_plays_with_the_counts_that_it_reports(monkeypatch):
    monkeypatch.setattr("sensorium.training.runtimes.balancer.TRIAL_SECONDS", 0)
    config = configure("LastStep-v0", "ga3c", 20_000, 2, balance=True, lookahead=4)
    with contextlib.closing(runtime_for(Setup(config, Path()))) as runtime:
        runtime.start([], runtime.check)
        rows = [row for stop in range(500, 10_000, 500) for row in train_to(runtime, stop)]
        played = [game["episodes"] for game in runtime.states()]
    assert list(runtime.diagnostics[-3:]) == ["actors", "predictors", "trainers"]
    assert len({tuple(row[-3:]) for row in rows}) > 3
    assert min(played) > max(played) / 3
    assert len(rows) == runtime.steps // 128


def test_defaults_follow_what_the_user_sets():
    slow = configure("CartPole-v1", "dqn", 40_000, preset=2015, learning_rate=1e-4).learner
    assert (slow.warm_up, slow.final_learning_rate) == (8000, 1e-4)
    widths = [configure("CartPole-v1", "ppo", network={"preset": name}).network.width for name in ("small", "2017")]
    assert widths == [64, 1024]
    starts = [configure("Taxi-v4", "monte_carlo", exploring_starts=on).learner.exploration for on in (True, False)]
    assert starts == [0, 0.3]


def test_the_papers_presets_give_way_to_what_the_user_sets():
    config = configure("ALE/Pong-v5", "dqn", preset=2015, batch=16)
    learner, network = config.learner, config.network
    assert (learner.optimizer, learner.batch, learner.target_every, learner.dueling) == (
        "centered_rmsprop",
        16,
        40_000,
        False,
    )
    assert (network.preset, network.frames) == ("nature", 4)
    # The paper's count for Pong's six actions.
    assert Shape.of(config).weights().count == 1_687_206


@pytest.mark.parametrize(
    ("env", "agent", "options", "cause"),
    [
        ("Pendulum-v1", "dqn", {}, "takes only discrete ones. Use ppo"),
        ("CartPole-v1", "async_q", {"network": {"memory": "gru"}}, "no recurrent form"),
        ("CartPole-v1", "ppo", {"network": {"memory": "gru", "preset": "linear"}}, "cannot have a memory"),
        ("Oracle-v0", "dqn", {"input": "hint+secret:role=critic"}, "role=critic"),
        ("CartPole-v1", "a3c", {"workers": 200, "envs_per_worker": 8}, "1,600 games"),
        ("CartPole-v1", "gorila", {"learners": 3}, "each learner needs an actor"),
    ],
)
def test_what_cannot_go_together_is_refused(env, agent, options, cause):
    with pytest.raises(UserError, match=cause):
        configure(env, agent, **options)


@pytest.mark.parametrize(
    ("memory", "envs", "minibatch", "updates"), [("gru", 4, 4, 4), ("gru", 3, 8, 2), ("none", 3, 2, 6)]
)
def test_more_cores_make_no_fewer_updates(memory, envs, minibatch, updates):
    settings = {"network": {"memory": memory}, "envs": envs, "rollout": 4, "minibatch": minibatch, "epochs": 1}
    runs = [trained(configure("Recall-v0", "ppo", 4 * envs, cores, **settings)) for cores in (1, 2)]
    assert [run.updates for run in runs] == [updates] * 2


def test_greedy_evaluation_takes_no_chances():
    config = configure("CartPole-v1", "ppo")
    shape = Shape.of(config)
    weights, scores = shape.weights().export(), {"greedy": [], "sample": []}
    for seed in (0, 1):
        with contextlib.closing(Evaluation(Candidate(config.task, shape, seed), 6, 1)) as evaluation:
            for choice, played in scores.items():
                played.append(evaluation.play(weights, choice, lambda: None))
    assert scores["greedy"][0] == scores["greedy"][1]
    assert scores["sample"][0] != scores["sample"][1]
