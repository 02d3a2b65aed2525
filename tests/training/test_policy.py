"""A finished run's agent, in a user's own program."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from in_process import configure

import sensorium
from sensorium import UserError
from sensorium.storage.run import RunFolder
from sensorium.storage.tensors import write_tensors
from sensorium.training import film
from sensorium.training.models import Shape


def stored(folder, env, actions="sample", **options):
    """An untrained one."""
    config, run = configure(env, "ppo", **options), RunFolder(folder)
    config = config.replace(evaluation=config.evaluation.model_copy(update={"actions": actions}))
    config.record().write(run.record_file)
    write_tensors(run.policy_file, Shape.of(config).weights().export())
    return folder


def play(policy):
    return [policy({"raw": np.zeros(4)}) for _ in range(30)]


@pytest.mark.parametrize(
    ("actions", "greedy", "kinds"), [("sample", None, 2), ("greedy", None, 1), ("greedy", False, 2)]
)
def test_it_acts_as_in_evaluation_unless_told_otherwise(tmp_path, actions, greedy, kinds):
    assert len(set(play(sensorium.load_policy(stored(tmp_path, "CartPole-v1", actions), greedy=greedy)))) == kinds


def test_a_pickled_copy_goes_on_as_the_original_does(tmp_path):
    policy = sensorium.load_policy(stored(tmp_path, "CartPole-v1", network={"memory": "gru", "frames": 2}))
    play(policy)
    assert play(pickle.loads(pickle.dumps(policy))) == play(policy)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        (np.zeros((1, 48, 64), np.uint8), "a dict with the key 'gray'"),
        ({"gray": np.zeros((48, 64, 1), np.uint8)}, "has the shape"),
        ({"gray": np.full((1, 48, 64), 0.5)}, "its own scaling"),
    ],
)
def test_a_wrong_observation_is_named(tmp_path, observation, message):
    with pytest.raises(UserError, match=message):
        sensorium.load_policy(stored(tmp_path, "basic"))(observation)


def test_an_input_that_a_new_run_would_be_refused_is_refused_for_evaluation_too(tmp_path):
    with pytest.raises(UserError, match="only one class"):
        sensorium.evaluate(stored(tmp_path, "basic", input="labels"), input="labels:confuse=0.5")


@pytest.mark.parametrize(("action", "error"), [(-1, ValueError), (2, ValueError), (0.9, TypeError)])
def test_a_wrong_action_is_refused_outside_doom_too(make, action, error):
    env = make("CartPole-v1")
    env.reset(seed=0)
    with pytest.raises(error):
        env.step(action)


@pytest.mark.parametrize("frame", [np.full((2, 3, 4), 51, np.uint8), np.full((2, 3, 3), 0.2), np.full((2, 3), 51.0)])
def test_a_film_takes_frames_with_alpha_of_floats_or_in_gray(frame):
    assert film._view(SimpleNamespace(render=lambda: frame)).tolist() == [[[51] * 3] * 3] * 2


@pytest.mark.parametrize(
    ("render", "cause"), [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: np.ones((3, 5, 5)), "shape")]
)
def test_a_film_names_what_is_wrong_with_rendering(render, cause):
    with pytest.raises(UserError, match=cause):
        film._view(SimpleNamespace(render=render))


def test_a_film_that_fails_at_its_end_leaves_the_one_before(tmp_path, monkeypatch):
    (ffmpeg := tmp_path / "ffmpeg").write_text('#!/bin/sh\nfor file; do :; done\ncat > "$file"\nexit 1\n')
    ffmpeg.chmod(0o700)
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(ffmpeg))
    (file := tmp_path / "film.mp4").write_text("the one before")
    with pytest.raises(sensorium.RunError, match="could not write the film"):
        sensorium.watch(stored(tmp_path, "Constant-v0"), file)
    assert [left.read_text() for left in tmp_path.glob("*.mp4")] == ["the one before"]
