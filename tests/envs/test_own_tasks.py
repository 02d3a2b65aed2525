import re
import shutil

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from helpers import HEALTH, ROOT, TOYS, wander

import sensorium
from sensorium import UserError
from sensorium.envs.gym_parts import Converter, GymPart
from sensorium.features.noise import Chance

EXAMPLES = ROOT / "examples"
ROOM = str(EXAMPLES / "own_map/room.cfg")
CATCH = {"imports": [str(EXAMPLES / "own_env/catch.py")]}


class TooWide(sensorium.Feature):
    name = "too_wide"

    def space(self, scenario):
        return spaces.Box(0, 1, (3,), np.float32)

    def observe(self, frame, chance):
        return np.zeros(4)


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("name", ["own_map", "own_feature", "minigrid"])
def test_the_example_runs(name, tmp_path):
    short = {"seeds": 1, "steps": 256, "ppo.envs": 2, "evaluation": {"every": 256, "episodes": 1}}
    result = sensorium.run_study(EXAMPLES / name / "study.toml", tmp_path, settings=short, quiet=True)
    assert not result.failures
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 3


@pytest.mark.usefixtures("forked_workers", "no_figures")
def test_each_kind_of_key_has_an_encoder_that_learns(tmp_path):
    plan = sensorium.plan_study(EXAMPLES / "own_env/study.toml", tmp_path)
    for encoder in ("picture: image 1×32×32", "cells: grid 1×8×8", "numbers: vector 3", "things: set 2×3"):
        assert encoder in plan
    short = {"seeds": 1, "steps": "20k", "evaluation": {"every": "20k", "episodes": 100}}
    sensorium.run_study(EXAMPLES / "own_env/study.toml", tmp_path, settings=short, quiet=True)
    scores = [float(row.split(",")[5]) for row in (tmp_path / "results.csv").read_text().splitlines()[1:]]
    assert len(scores) == 4
    assert min(scores) > 0.5  # Random play catches one in eight.


def test_an_own_map_has_its_classes_buttons_reward_and_score(make):
    doom = {"classes": {"bonus": ["healthbonus"]}, "buttons": ["move_forward", "turn_left"], "reward": {"health": 3}}
    env = make(ROOM, "labels", settings={"doom": doom | {"score": {"ITEMCOUNT": 2, "steps": 1}}})
    assert env.action_space.n == 4
    assert env.reset(seed=0)[0]["labels"].any()
    steps = [env.step(3 if step < 3 else 2) for step in range(100)]
    collected = sum(reward for _, reward, *_ in steps) / 3
    assert collected > 0
    assert steps[-1][3:] == (True, {"score": 2 * collected + 100})


def test_the_default_classes_are_the_engines_categories(make):
    env = make(ROOM, "labels", settings={"doom.buttons": ["TURN_LEFT"]})
    assert env.reset(seed=0)[0]["labels"][list(env.scenario.classes).index("health")].any()


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("nowhere.cfg", {}, "nowhere.cfg does not exist"),
        (ROOM, {}, "Name 1 to 10 in doom.buttons"),
        (HEALTH, {"doom.classes": {"bad": ["Poisen"]}}, "'Poisen'. Did you mean 'Poison'"),
        (HEALTH, {"doom.classes": {"a": ["Poison"], "b": ["poison"]}}, "'Poison' twice"),
        (HEALTH, {"doom.buttons": ["ATACK"]}, "Did you mean 'ATTACK'"),
        (HEALTH, {"doom.reward": {"KILLS": 1}}, "game variable 'KILLS'"),
        (HEALTH, {"imports": ["missing.py"]}, "missing.py, which does not exist"),
        ("Odd-v0", TOYS, "Supported are Discrete, and Box"),
        ("CartPol-v1", {}, "Did you mean 'CartPole-v1'"),
    ],
)
def test_a_mistake_in_a_task_is_named(env, settings, message):
    with pytest.raises(UserError, match=re.escape(message)):
        sensorium.make(env, settings=settings)


def test_a_missing_map_or_level_is_named(tmp_path):
    shutil.copy(ROOM, tmp_path)
    with pytest.raises(UserError, match=r"room\.wad, which does not exist"):
        sensorium.make(str(tmp_path / "room.cfg"))
    shutil.copy(EXAMPLES / "own_map/room.wad", tmp_path)
    (tmp_path / "room.cfg").write_text("doom_scenario_path = room.wad\ndoom_map = map07")
    with pytest.raises(UserError, match="no level 'map07'"):
        sensorium.make(str(tmp_path / "room.cfg"))
    (tmp_path / "room.wad").write_text("<html>Not found</html>")
    with pytest.raises(UserError, match="is not a WAD"):
        sensorium.make(str(tmp_path / "room.cfg"))


def test_a_feature_of_the_wrong_shape_is_named_before_training(tmp_path):
    with pytest.raises(UserError, match=re.escape("'too_wide' returned the shape (4,), but its space has (3,)")):
        sensorium.train(HEALTH, "gray+too_wide", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.filterwarnings("ignore")
def test_only_the_named_keys_are_observed(make):
    env = make("Catch-v0", "Numbers+picture", settings=CATCH)
    check_env(env, skip_render_check=True)
    assert list(env.reset(seed=0)[0]) == ["numbers", "picture"]
    assert set(make("Catch-v0", settings=CATCH).observation_space) == {"cells", "numbers", "picture", "things"}
    with pytest.raises(UserError, match="'remark' is a Text space"):
        make("Catch-v0", "remark", settings=CATCH)


def test_noise_on_a_gymnasium_key(make):
    envs = (
        make("Catch-v0", text, settings=CATCH)
        for text in ("cells+numbers+things", "cells:noise=0.3+numbers:noise=0.5+things:dropout=0.2")
    )
    both = list(wander(*envs, steps=2000))
    clean, noisy = ({key: np.array([pair[side][key] for pair in both]) for key in both[0][0]} for side in (0, 1))
    assert (clean["cells"] != noisy["cells"]).mean() == pytest.approx(0.3 * 2 / 3, abs=0.01)
    assert (noisy["numbers"] - clean["numbers"]).std() == pytest.approx(0.5, rel=0.05)
    assert 1 - noisy["things"].any(axis=2).mean() == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize(
    ("space", "slot"),
    [
        (spaces.Discrete(5, start=2), "vector 5"),
        (spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2)]), "vector 5"),
        (spaces.MultiBinary(4), "vector 4"),
        (spaces.Box(-1, 1, (), np.float64), "vector 1"),
        (spaces.Box(0, 255, (40, 30, 3), np.uint8), "image 3×40×30"),
        (spaces.Box(0, 255, (3, 40, 30), np.uint8), "image 3×40×30"),
        (spaces.Box(0, 255, (7, 7, 3), np.uint8), "grid 3×7×7"),
        (spaces.Box(-1, 3, (5, 6), np.int8), "grid 1×5×6"),
        (spaces.Box(-1, 1, (10, 4), np.float32), "set 10×4"),
    ],
)
def test_the_kind_comes_from_the_space(space, slot):
    convert = Converter("key", GymPart(), space)
    assert str(convert.slot) == slot
    space.seed(0)
    assert convert.slot.space.contains(convert(space.sample(), Chance(0, "key")))
