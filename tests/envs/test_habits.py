"""Environments and features as people really write them."""

import itertools
import random
import re
import shutil

import gymnasium
import numpy as np
import pytest
import torch
import toys
from gymnasium import spaces
from helpers import HEALTH, ROOT
from in_process import configure

import sensorium
from sensorium import UserError
from sensorium.distributions import Gaussian
from sensorium.envs.published import started_anywhere
from sensorium.layout import Slot
from sensorium.mdp import Model, value_iteration
from sensorium.networks.scaling import Scale
from sensorium.storage.run import RunFolder
from sensorium.training.models import Shape, behaviour_of
from sensorium.training.runtimes.base import Setup

UNBOUNDED = spaces.Box(-np.inf, np.inf, (1,))
_numbers = itertools.count()


class Drawn(gymnasium.Env):
    """Shows one draw for a whole episode."""

    def __init__(self, space, draw, actions):
        self.observation_space, self.action_space, self.draw = space, actions, draw

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.draw(self.np_random)
        return self.seen, {}

    def step(self, action):
        return self.seen, 0.0, False, False, {}


class Global(toys.Constant):
    def step(self, action):
        self.draws = random.random(), np.random.rand(), torch.rand(1).item()  # noqa: NPY002
        return np.ones(1, np.float32), self.draws[self.which], True, False, {}


def registered(make, steps=1000):
    gymnasium.register(name := f"Habit{next(_numbers)}-v0", make, max_episode_steps=steps)
    return name


def drawing(space, draw=None, actions=None):
    return registered(lambda: Drawn(space, draw or (lambda _: space.sample()), actions or spaces.Discrete(2)))


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_a_goal_that_stays_for_a_long_episode_is_scaled_whatever_its_unit(unit):
    config = configure(drawing(UNBOUNDED, lambda rng: rng.uniform(-unit, unit, 1)), "ppo")
    [scale] = Setup(config, None).network().scales
    assert scale.factor.item() * unit == pytest.approx(3**0.5, rel=0.35)  # The deviation of such a draw is 1/√3.


@pytest.mark.parametrize(("space", "value", "tenth_more"), [(UNBOUNDED, 5000, 1.1), (toys.box(1), 0, 1)])
def test_a_value_that_never_moves_has_unit_size(space, value, tenth_more):
    scale = Scale(Slot("vector", space))
    scale.fit(np.full((10, 1), value))
    assert scale(torch.tensor([[value], [1.1 * value]])).flatten().tolist() == pytest.approx([1, tenth_more])


@pytest.mark.usefixtures("forked_workers")
@pytest.mark.parametrize("which", range(3), ids=["random", "numpy", "torch"])
def test_global_generators_give_fixed_and_different_episodes_on_every_core(which, tmp_path):
    env = registered(lambda: type("Which", (Global,), {"which": which})())
    settings = {"evaluation": {"episodes": 4, "every": 8}}
    sensorium.train(env, "bins", agent="q_learning", steps=8, cores=2, out=tmp_path, settings=settings, quiet=True)
    before, after = RunFolder(tmp_path).evaluations.read()["score"].reshape(2, 4).tolist()
    assert before == after
    assert len(set(before)) == 4


def test_any_key_of_a_dict_can_be_an_input_and_raw_takes_options(make):
    inner = {0: toys.box(2), "robot:arm": spaces.Dict(joints=toys.box(3)), "none": toys.box(0)}
    env = drawing(spaces.Dict(list(inner.items())))
    seen = make(env, "raw:dropout=1").reset(seed=0)[0]
    assert {key: array.tolist() for key, array in seen.items()} == {"0": [0, 0], "robot_arm.joints": [0, 0, 0]}
    with pytest.raises(UserError, match="holds no values"):
        make(env, "none")


def test_a_critics_key_cannot_replace_an_actors(make):
    env = drawing(spaces.Dict(seen=toys.box(1), critic_seen=toys.box(1)))
    with pytest.raises(UserError, match="arrays of the same name"):
        make(env, "critic_seen+seen:role=critic")


def test_a_dropped_cell_of_a_board_is_empty(make):
    env = drawing(spaces.Box(-1, 1, (3, 3), np.int8), lambda _: np.zeros((3, 3), np.int8))
    assert np.array_equal(*(make(env, text).reset(seed=0)[0]["raw"] for text in ("raw", "raw:dropout=1")))


def test_a_board_of_booleans_must_say_its_kind(make, tmp_path):
    env = drawing(spaces.Box(0, 1, (4, 4), bool), lambda _: np.eye(4, dtype=bool))
    with pytest.raises(UserError, match="booleans kind=grid"):
        sensorium.train(env, out=tmp_path)
    with pytest.raises(UserError, match="booleans kind=grid"):
        sensorium.plan_study({"envs": env}, tmp_path)
    assert make(env, "raw:kind=Grid").reset(seed=0)[0]["raw"].tolist() == [np.eye(4).tolist()]


@pytest.mark.parametrize("shape", [(4, 1), (3, 3), (15, 7), (24, 32)])
def test_rows_lose_their_order_only_if_the_user_says_so(shape):
    env = drawing(spaces.Box(-8, 8, shape))
    for text in ("raw", "raw:noise=0.1,role=critic+raw:kind=set"):
        assert "Write raw:kind=vector" in configure(env, "ppo", input=text).task.objection()
    for kind in "set", "vector", "image":
        assert configure(env, "ppo", input=f"raw:kind={kind}").task.objection() is None


def test_a_reward_of_several_numbers_is_named(make, monkeypatch):
    monkeypatch.setattr(toys.Constant, "step", lambda *_: (np.ones(1), np.ones(2), False, False, {}))
    (env := make("Constant-v0")).reset()
    with pytest.raises(UserError, match="A reward must be one number"):
        env.step(0)


def test_a_feature_that_draws_floats_without_a_channel_must_say_its_kind(tmp_path):
    class Flat(sensorium.Feature):
        name = "flat"

        def space(self, scenario):
            return spaces.Box(0, 1, (48, 64))

    with pytest.raises(UserError, match=re.escape("shape (1, height, width)")):
        sensorium.train(HEALTH, "flat", out=tmp_path)
    Flat.kind = lambda self, space: "set"
    assert configure(HEALTH, "ppo", input="flat").task.objection() is None


def test_actions_without_real_bounds_start_where_they_can_vary():
    most = np.finfo(np.float32).max
    actions = spaces.Box(np.float32([-most, 3, -np.inf, 8]), np.float32([most, np.inf, -5, 16]))
    assert Gaussian(actions).for_env(np.float32([[0.5, 3.5, -5.5, 0.5]])).tolist() == [[0.5, 3.5, -5.5, 14]]
    behaviour = behaviour_of(Shape.of(configure(drawing(toys.box(1), actions=actions), "ppo")).model())
    means = behaviour.predict({"raw": np.zeros((1, 1), np.float32)}, np.zeros((1, 0), np.float32)).parameters[0, :4]
    assert means.tolist() == pytest.approx([0, 3, -5, 0], abs=0.1)


def test_an_environment_cannot_change_the_action_that_is_kept_for_its_replay(make):
    class Halving(Drawn):
        def step(self, action):
            action *= 0.5
            return super().step(action)

    env, action = make(registered(lambda: Halving(toys.box(1), lambda _: np.ones(1), toys.box(1)))), np.ones(1)
    env.reset(seed=0)
    env.step(action)
    assert action == 1


def corridor_with_a_matrix():
    env = toys.Corridor()
    env.P = np.full((4, 2, 4), 0.25)
    return env


def lake_with_a_larger_prize():
    return gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake8x8-v1"), lambda reward: 10 * reward)


class Firmer(gymnasium.Wrapper):
    """Slips less than its model says."""

    followed = gymnasium.make("FrozenLake-v1", success_rate=0.9).unwrapped.P

    def step(self, action):
        model, self.unwrapped.P = self.unwrapped.P, self.followed
        result, self.unwrapped.P = self.env.step(action), model
        return result


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (corridor_with_a_matrix, "is not of the form"),
        (lake_with_a_larger_prize, "reward of 10"),
        (lambda: Firmer(gymnasium.make("FrozenLake-v1")), r"in \d+% of its tries, not \d+%"),
        (lambda: gymnasium.make("FrozenLake-v1", map_name=None), "has another model P"),
    ],
)
def test_a_model_that_is_not_the_environments_is_refused(build, message):
    with pytest.raises(UserError, match=message):
        sensorium.exact_values(registered(build))


def test_rounded_chances_are_no_discount():
    published = gymnasium.make("FrozenLake-v1").unwrapped.P
    rounded = {
        s: {a: [(round(p, 2), *rest) for p, *rest in rows] for a, rows in by.items()} for s, by in published.items()
    }
    assert value_iteration(Model.of(rounded, 16, 4), 0.99).values[0] == pytest.approx(0.542, abs=1e-3)


def test_exploring_starts_show_no_more_than_a_wrapper_lets_through():
    lake = gymnasium.make("FrozenLake-v1")
    env = started_anywhere(gymnasium.wrappers.TransformObservation(lake, lambda state: state % 4, None), 5)
    starts = {(env.reset(seed=seed)[0], lake.unwrapped.s) for seed in range(100)}
    assert starts == {(state % 4, state) for state in (0, 1, 2, 3, 4, 6, 8, 9, 10, 13, 14)}


def test_a_model_may_hold_mean_rewards_and_leave_terminal_states_empty():
    def noisy(bias):
        env = toys.Corridor()
        env.P[3] = {0: [], 1: []}
        return gymnasium.wrappers.TransformReward(env, lambda reward: reward + env.np_random.normal(bias))

    assert sensorium.exact_values(registered(lambda: noisy(0)), discount=0).values.tolist() == [0.2, 0.2, 0.8, 0]
    with pytest.raises(UserError, match=r"off by 0\.[45]"):
        sensorium.exact_values(registered(lambda: noisy(0.5)))


class Scribble(sensorium.Feature):
    name = "scribble"
    lookFor: str = "Poison"  # noqa: N815
    shape: str = "1x120x160"
    dtype: str = "uint8"
    low: int = 0

    def space(self, scenario):
        high = 255 if self.dtype == "uint8" else 1
        return spaces.Box(self.low, high, tuple(map(int, self.shape.split("x"))), np.dtype(self.dtype).type)

    def observe(self, frame, chance):
        frame.gray()[:] = 0
        return self.space(None).low


def test_a_features_text_option_keeps_its_case():
    task = configure(HEALTH, "ppo", input="Scribble:LOOKFOR=CustomMedikit").task
    assert (str(task.input), task.input.parts[0][1].lookFor) == ("scribble:lookFor=CustomMedikit", "CustomMedikit")


def test_a_feature_that_draws_on_the_screen_leaves_the_others_alone(make):
    assert make(HEALTH, "scribble+gray:role=critic").reset(seed=0)[0]["critic_gray"].mean() > 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("shape=48x64", "(channels, height, width)"),
        ("shape=48x64x3", "(channels, height, width)"),
        ("dtype=bool", "use uint8"),
        ("dtype=int8,low=-1", "count from 0"),
    ],
)
def test_a_feature_that_no_encoder_fits_is_refused_before_training(options, message, tmp_path):
    with pytest.raises(UserError, match=re.escape(message)):
        sensorium.train(HEALTH, f"scribble:{options}", out=tmp_path)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"envs": "basic", "inputs": "labels", "sweep": {"labels.confuse": [0, 1]}}, "only one class"),
        ({"envs": "take_cover", "inputs": "map"}, "Write map:range=700"),
        ({"envs": HEALTH, "inputs": "gray:noise=0.5+predicted_labels"}, "made from a clean screen"),
        ({"envs": HEALTH, "inputs": "gray:delay=8+predicted_labels"}, "Write predicted_labels:delay=8"),
        ({"envs": HEALTH, "inputs": "gray+depth:role=aux", "network.preset": "linear"}, "linear preset has none"),
        ({"envs": "CartPole-v1", "agents": "dqn", "steps": 2000, "dqn.warm_up": 5000}, "would never learn"),
    ],
)
def test_a_study_that_would_mislead_is_refused(study, message, tmp_path):
    with pytest.raises(UserError, match=message):
        sensorium.plan_study(study, tmp_path)


@pytest.mark.usefixtures("forked_workers")
@pytest.mark.parametrize(
    ("target", "elsewhere"), [("labels", "needs enemy, pickup"), ("depth", "needs distances up to 1200")]
)
def test_a_perception_model_is_refused_where_its_outputs_mean_something_else(target, elsewhere, tmp_path):
    file = tmp_path / "model.safetensors"
    sensorium.perceive(HEALTH, target, out=file, settings={"perception": {"frames": 100, "epochs": 1}}, quiet=True)
    settings = {f"perception.{target}": str(file)}
    sensorium.make(HEALTH, f"predicted_{target}", settings=settings)
    with pytest.raises(UserError, match=elsewhere):
        sensorium.make("deathmatch", f"predicted_{target}", settings=settings)


def test_analog_buttons_are_not_dropped_in_silence(tmp_path):
    shutil.copy(ROOT / "examples/own_map/room.wad", tmp_path)
    lines = "doom_scenario_path = room.wad\n"
    (tmp_path / "own.cfg").write_text(lines + "available_buttons = { MOVE_FORWARD TURN_LEFT_RIGHT_DELTA }")
    study = {"envs": str(tmp_path / "own.cfg")}
    with pytest.raises(UserError, match="has TURN_LEFT_RIGHT_DELTA"):
        sensorium.plan_study(study, tmp_path / "out")
    assert "1 cells" in sensorium.plan_study(study | {"doom.buttons": ["TURN_LEFT"]}, tmp_path / "out")
