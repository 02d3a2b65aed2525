import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import sensorium


def play(env, seed, steps=150):
    rng, seen = np.random.default_rng(0), [env.reset(seed=seed)[0]]
    return seen + [env.step(rng.integers(env.action_space.n))[0] for _ in range(steps)]


@pytest.mark.filterwarnings("ignore")
def test_a_seed_repeats_an_episode_whatever_came_before_and_whatever_is_seen(make):
    both, gray = make("ale/breakout-v5", "gray+ram"), make("ALE/Breakout-v5")
    check_env(both, skip_render_check=True)
    assert {key: box.shape for key, box in both.observation_space.items()} == {"gray": (1, 84, 84), "ram": (128,)}
    first, other, again = play(both, 1), play(both, 2), play(both, 1)
    np.testing.assert_equal(first, again)
    np.testing.assert_equal([seen["gray"] for seen in first], [seen["gray"] for seen in play(gray, 1)])
    assert any((a["ram"] != b["ram"]).any() for a, b in zip(first, other, strict=True))


@pytest.mark.parametrize("game", ["Qbert", "Tetris"])
def test_an_emulators_first_episode_is_like_its_later_ones(make, game):
    env = make(f"ALE/{game}-v5", "ram")
    np.testing.assert_equal(play(env, 1, steps=20), play(env, 1, steps=20))


def test_frames_and_rewards_equal_those_of_gymnasiums_preprocessing(make):
    ours = make("PongNoFrameskip-v4")
    theirs = gymnasium.wrappers.AtariPreprocessing(gymnasium.make("PongNoFrameskip-v4"))
    ours.reset(seed=0), theirs.reset(seed=0)
    theirs.unwrapped.ale.restoreState(ours.env.unwrapped._ale.cloneState())
    total = 0
    for action in np.random.default_rng(0).integers(6, size=200):
        (seen, reward, *_), (expected, their_reward, *_) = ours.step(action), theirs.step(action)
        assert np.array_equal(seen["gray"][0], expected)
        assert reward == their_reward
        total += reward
    assert total < 0


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(sensorium.UserError, match="pip install ale-py"):
        sensorium.make("ALE/Nothing-v5")


def test_a_render_mode_that_a_game_lacks_is_refused():
    with pytest.raises(sensorium.UserError, match="render mode"):
        sensorium.make("ALE/Pong-v5", render_mode="human")
