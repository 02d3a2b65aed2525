import gymnasium
import numpy as np
import pytest
from helpers import TOYS
from in_process import configure, trained

import sensorium
from sensorium import UserError, mdp
from sensorium.agents.tabular.base import Transition
from sensorium.training.models import Shape

# Stay for 1, or leave for 5 with a chance of a half, and else go to a state that pays 2 and ends.
WORKED = {
    0: {0: [(1, 0, 1, False)], 1: [(0.5, 0, 5, True), (0.5, 1, 0, False)]},
    1: {0: [(1, 0, 2, True)], 1: [(1, 1, 0, False)]},
}


@pytest.mark.parametrize("solve", [mdp.value_iteration, mdp.policy_iteration])
@pytest.mark.parametrize(("discount", "values"), [(0.5, [3, 2]), (0.9, [10, 2])])
def test_planning_gives_the_worked_values(solve, discount, values):
    assert solve(mdp.Model.of(WORKED, 2, 2), discount).values == pytest.approx(values)


@pytest.mark.parametrize("agent", ["value_iteration", "policy_iteration"])
@pytest.mark.parametrize("env", ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"])
def test_both_planners_store_the_best_action_values(env, agent):
    table = trained(configure(env, agent, 1)).model
    np.testing.assert_allclose(table.actions, sensorium.exact_values(env).action_values, atol=1e-5)


def test_the_cliff_takes_thirteen_steps():
    assert sensorium.exact_values("CliffWalking-v1", discount=0.9).values[36] == pytest.approx(-(1 - 0.9**13) / 0.1)


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("q_learning", {}),
        ("q_learning", {"n_step": 3}),
        ("q_learning", {"trace": 0.8}),
        ("monte_carlo", {}),
        ("actor_critic", {}),
    ],
)
def test_a_table_learns_the_best_value_of_a_chancy_corridor(agent, settings):
    best = sensorium.exact_values("Corridor-v0", discount=0.9, settings=TOYS)
    table = trained(configure("Corridor-v0", agent, 20_000, discount=0.9, **settings)).model
    assert table.actions[:3].argmax(axis=1).tolist() == best.action_values[:3].argmax(axis=1).tolist() == [1, 1, 1]
    estimates = table.critic if agent == "actor_critic" else table.actions.max(axis=1)
    assert estimates[:3] == pytest.approx(best.values[:3], abs=0.04)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, [0, 0, 4]), ({"n_step": 2}, [0, 2, 4]), ({"trace": 0.5}, [0.25, 1, 4]), ({"n_step": 9}, [1, 2, 4])],
)
def test_how_far_one_reward_reaches_back(settings, expected):
    config = configure("FrozenLake-v1", "q_learning", discount=0.5, learning_rate=0.5, **settings)
    table, pending = Shape.of(config).table(), []
    for step in Transition(0, 1, 0, 1, False), Transition(1, 1, 0, 2, False), Transition(2, 1, 8, None, True):
        config.learner.learn(table, pending, step, progress=0)
    assert (table.actions[:3, 1].tolist(), pending) == (expected, [])


@pytest.mark.parametrize("settings", [{"n_step": 3}, {"trace": 1}])
def test_what_follows_an_exploring_action_does_not_reach_back(settings):
    config = configure("FrozenLake-v1", "q_learning", discount=1, learning_rate=1, **settings)
    table, pending = Shape.of(config).table(), []
    table.actions[1, 0] = 3
    for step in Transition(0, 1, 0, 1, False), Transition(1, 1, -50, None, True):
        config.learner.learn(table, pending, step, progress=0)
    assert table.actions[:2, 1].tolist() == [3, -50]


@pytest.mark.parametrize("trace", [0, 0.8])
def test_td_predicts_what_the_model_gives(trace):
    policy = np.full((4, 2), [0.3, 0.7])
    estimate = sensorium.td_values("Corridor-v0", policy, steps=20_000, settings=TOYS, discount=0.9, trace=trace)
    exact = sensorium.exact_values("Corridor-v0", policy, discount=0.9, settings=TOYS).values
    assert estimate[:3] == pytest.approx(exact[:3], abs=0.04)
    with pytest.raises(UserError, match="for each of the 4 states"):
        sensorium.td_values("Corridor-v0", [0, 1, 2, 0], settings=TOYS)


def test_exploring_starts_reach_every_state_that_play_can_and_no_other():
    env = configure("CliffWalking-v1", "monte_carlo").task.started_anywhere(10)
    assert {env.reset(seed=seed)[0]["raw"].argmax() for seed in range(300)} == set(range(37))


def test_tuples_and_bins_number_their_states_without_gaps():
    table = Shape.of(config := configure("Blackjack-v1", "monte_carlo")).table()
    (total, dealer, ace), _ = gymnasium.make("Blackjack-v1").reset(seed=3)
    assert table.states(config.task.build(None).reset(seed=3)[0]) == (total * 11 + dealer) * 2 + ace

    config = configure("CartPole-v1", "q_learning", input="bins:count=1/2/4/3,limit=auto/auto/0.2/auto")
    env = config.task.build(None)
    env.reset(seed=0)
    seen = env._convert(np.float32([4, -0.1, 0.05, 99]))
    assert seen["bins"].tolist() == [1, 1, 0, 0, 0, 1, 0, 0, 0, 1]
    assert Shape.of(config).table().states(seen) == 2 * 3 + 2


@pytest.mark.parametrize(
    ("env", "agent", "input", "cause"),
    [
        ("CartPole-v1", "q_learning", None, "the input bins"),
        ("CartPole-v1", "q_learning", "bins:count=100", "1e\\+08 states"),
        ("CartPole-v1", "q_learning", "bins:count=2/2", "has 2 numbers, and the observation has 4"),
        ("CartPole-v1", "q_learning", "bins:count=2.5", "whole number"),
        ("CartPole-v1", "q_learning", "bins:limit=0", "leaves no range"),
        ("Taxi-v4", "q_learning", "raw:noise=0.1", "without noise"),
        ("Blackjack-v1", "value_iteration", None, "publishes its model"),
        ("Taxi-v4", "policy_iteration", "raw:delay=1", "the input raw"),
    ],
)
def test_what_is_not_tabular_is_refused(env, agent, input, cause):
    with pytest.raises(UserError, match=cause):
        configure(env, agent, input=input)


@pytest.mark.usefixtures("forked_workers")
def test_a_study_sets_a_table_of_bins_against_a_network(tmp_path):
    spec = {
        "envs": "LastStep-v0",
        "inputs": ["raw", "bins"],
        "agents": ["q_learning", "dqn"],
        "seeds": 1,
        "steps": 4000,
    }
    spec |= TOYS | {"evaluation": {"every": 2000, "episodes": 20}, "dqn": {"warm_up": 200, "batch": 32}}
    assert "Left out: q_learning cannot learn from raw" in sensorium.plan_study(spec, tmp_path)
    result = sensorium.run_study(spec, tmp_path, quiet=True)
    page = result.report.read_text()
    assert all(name in page for name in ("q_learning on bins", "dqn on raw", "dqn on bins"))
    [run] = tmp_path.glob("runs/*/bins/q_learning/seed-0")
    assert sensorium.evaluate(run, quiet=True).score == 1
    with pytest.raises(UserError, match="q_learning cannot learn from raw"):
        sensorium.plan_study(spec | {"agents": "q_learning"}, tmp_path / "other")
