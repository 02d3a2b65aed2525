import math

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from sensorium import losses, seeds
from sensorium.distributions import Categorical, Gaussian
from sensorium.returns import lambda_returns
from sensorium.training.perceive import intersections_over_unions, mean_error


def returns(rewards, next_values, terminated, ended, discount, trace):
    numbers = (np.array(column, np.float32)[:, None] for column in (rewards, next_values))
    flags = (np.array(column, bool)[:, None] for column in (terminated, ended))
    return lambda_returns(*numbers, *flags, discount, trace)[:, 0].tolist()


def test_worked_returns():
    assert returns([1, 2, 3], [10, 20, 30], [0, 0, 0], [0, 0, 0], 0.5, 0.5) == [7.125 - 0.75, 11.5, 18]
    assert returns([1, 2, 3], [10, 20, 30], [0, 1, 0], [0, 1, 0], 0.5, 1) == [2, 2, 18]
    assert returns([1, 2, 3], [10, 20, 30], [0, 0, 0], [0, 1, 0], 0.5, 1) == [7, 12, 18]


@given(st.lists(st.tuples(st.floats(-1, 1), st.floats(-9, 9)), min_size=1, max_size=9), st.floats(0, 1))
def test_a_full_trace_is_monte_carlo_and_none_is_one_step(steps, discount):
    rewards, values = zip(*steps, strict=True)
    last = [False] * (len(steps) - 1) + [True]
    monte_carlo = sum(reward * discount**t for t, reward in enumerate(rewards))
    assert returns(rewards, values, last, last, discount, 1)[0] == pytest.approx(monte_carlo, abs=1e-4)
    never = [False] * len(steps)
    assert returns(rewards, values, never, never, discount, 0) == pytest.approx(
        [r + discount * v for r, v in steps], abs=1e-4
    )


def test_worked_losses():
    t = torch.tensor
    assert losses.policy_gradient(t([-1.0, -2.0]), t([3.0, -1.0])) == 0.5
    assert losses.half_squared_error(t([1.0, 2.0]), t([3.0, 2.0])) == 1
    log_ratios = t([1.5, 1.5, 0.5, 0.5]).log().requires_grad_()
    loss = losses.clipped_surrogate(log_ratios, t([1.0, -1.0, 1.0, -1.0]), clip=0.2)
    assert loss.item() == pytest.approx(-(1.2 - 1.5 + 0.5 - 0.8) / 4)
    assert torch.autograd.grad(loss, log_ratios)[0].tolist() == pytest.approx([0, 1.5 / 4, -0.5 / 4, 0])


def test_actions_are_drawn_at_their_probabilities():
    logits, rngs = (
        np.log(np.array([[0.1, 0.6, 1e-30, 0.3]] * 20_000, np.float32)) + 50,
        [np.random.default_rng(0)] * 20_000,
    )
    assert np.bincount(Categorical(4).sample(logits, rngs)) / 20_000 == pytest.approx([0.1, 0.6, 0, 0.3], abs=0.01)
    log_prob, entropy = Categorical(2).log_prob_and_entropy(torch.tensor([[0, math.log(3)]]), torch.tensor([1]))
    assert (log_prob.item(), entropy.item()) == pytest.approx((math.log(0.75), 0.562335))


def test_the_gaussian_agrees_with_pytorchs():
    gaussian = Gaussian(spaces.Box(np.float32([0, -np.inf]), np.float32([4, np.inf])))
    parameters, actions = torch.tensor([[0.5, -1, 0.2, -0.7]]), torch.tensor([[0.1, 0.3]])
    normal = torch.distributions.Normal(parameters[:, :2], parameters[:, 2:].exp())
    expected = normal.log_prob(actions).sum(1), normal.entropy().sum(1)
    torch.testing.assert_close(gaussian.log_prob_and_entropy(parameters, actions), expected)
    assert gaussian.for_env(np.array([[0.5, 7], [3, -7]])).tolist() == [[3, 7], [4, -7]]


def test_no_two_runs_or_purposes_share_an_episode():
    training = [seeds.training_episode(run, game, n) for run in range(5) for game in range(10) for n in range(10)]
    evaluation = seeds.evaluation_episodes(100_000)
    assert len({*training, *evaluation}) == 100_500
    assert seeds.evaluation_episodes(7) == evaluation[:7]


def test_worked_accuracies_of_perception():
    truth, guess = (
        255 * np.array(bits, np.uint8).reshape(1, 2, 1, 4) for bits in ([1, 1, 0, 0] + [0] * 4, [0, 1, 1, 0] + [0] * 4)
    )
    assert intersections_over_unions(guess, truth, ["medikit", "poison"]) == {"IoU of medikit": 1 / 3}
    assert mean_error(guess, truth) == 0.25
