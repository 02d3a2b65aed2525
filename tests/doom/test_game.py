import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest
import vizdoom
from gymnasium.utils.env_checker import check_env
from helpers import DEATHMATCH, HEALTH, engine_of, has_ended, wait_until, wander
from stable_baselines3.common.env_checker import check_env as check_for_sb3

import sensorium
from sensorium.doom.stock import STOCK_SCENARIOS
from sensorium.envs.doom import DoomEnv
from sensorium.envs.loading import Source
from sensorium.errors import EngineError
from sensorium.training.game import Game

WAIT = 0


class EnginesScreen(sensorium.Feature):
    name = "engines_screen"

    def space(self, scenario):
        return gymnasium.spaces.Box(0, 255, (120, 160), np.uint8)

    def observe(self, frame, chance):
        return frame.state.screen_buffer


def episode(env, seed, action=WAIT):
    env.reset(seed=seed)
    steps = [env.step(action)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(action))
    return steps


@pytest.mark.parametrize(("name", "input", "actions"), [(HEALTH, "gray+depth+labels", 8), (DEATHMATCH, "direct", 16)])
@pytest.mark.filterwarnings("ignore")
def test_it_passes_the_checkers(make, name, input, actions):
    env = make(name, input)
    check_env(env, skip_render_check=True)
    check_for_sb3(env)
    assert env.action_space.n == actions


def test_the_observation_has_an_array_for_each_feature(make):
    observation, _ = make(HEALTH, "Labels + direct+GRAY").reset(seed=0)
    shapes = {key: array.shape for key, array in observation.items()}
    assert shapes == {"gray": (1, 48, 64), "labels": (2, 48, 64), "scanline": (64,), "objects": (30, 4)}


def test_reward_and_score_in_health_gathering(make):
    steps = episode(make(HEALTH), seed=3)
    # Standing still, the floor takes 8 health every 32 tics.
    assert {round(reward, 9) for _, reward, *_ in steps} == {0, -0.4}
    assert steps[-1][2:] == (True, False, {"score": len(steps)})
    assert all(info == {} for *_, info in steps[:-1])


def test_a_time_limit_is_a_truncation_with_a_real_last_frame(make):
    limited = make(HEALTH, settings={"doom.time_limit": 10})
    steps = episode(limited, seed=3, action=1)
    unlimited = episode(make(HEALTH), seed=3, action=1)
    assert steps[-1][2:4] == (False, True)
    assert np.array_equal(steps[-1][0]["gray"], unlimited[9][0]["gray"])
    assert not np.array_equal(steps[-1][0]["gray"], steps[-2][0]["gray"])
    assert steps[-1][4]["score"] == 10 + limited.game.get_game_variable(vizdoom.GameVariable.HEALTH)


def test_a_death_on_the_last_step_is_a_termination(make):
    length = len(episode(make(HEALTH), seed=3))
    assert episode(make(HEALTH, settings={"doom.time_limit": length}), seed=3)[-1][2:4] == (True, False)


def test_deathmatch_counts_kills_that_are_not_the_players_and_says_so(make):
    env = make(DEATHMATCH)
    ends = [episode(env, seed)[-1][4] for seed in range(8)]
    assert sum(end["score"] for end in ends) > 0
    assert all(end["damage"] == 0 for end in ends)


def test_own_kills_rewards_only_a_step_with_damage_and_leaves_the_score_alone(make):
    settings = {"doom.reward.killcount": 3, "doom.reward_limit": 0}
    plain, own = (make(DEATHMATCH, settings=settings | {"doom.own_kills": flag}) for flag in (False, True))
    kills = {True: 0, False: 0}
    for seed in range(8):
        plain.reset(seed=seed), own.reset(seed=seed)
        damage, info = 0, {}
        while not info:
            (_, reward, *_, info), (_, own_reward, *_, own_info) = plain.step(5), own.step(5)  # Turn and fire.
            before, damage = damage, plain.game.get_game_variable(vizdoom.GameVariable.DAMAGECOUNT)
            assert (own_reward, own_info) == (reward * (damage > before), info)
            assert reward % 3 == 0
            kills[damage > before] += reward
    assert min(kills.values()) > 0


def test_a_wrong_action_or_a_step_after_the_end_is_refused(make):
    env = make(HEALTH)
    episode(env, seed=0)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset()
    for action in (-1, 8):
        with pytest.raises(ValueError, match="0 to 7"):
            env.step(action)


@pytest.mark.parametrize("name", [HEALTH, DEATHMATCH])
def test_a_used_engine_repeats_a_fresh_one(make, name):
    input = "gray+labels:miss=0.4,persist=5+direct:confuse=0.3,persist=3"
    used, fresh = make(name, input), make(name, input)
    list(wander(used, steps=300, seed=9))
    for one, other in wander(used, fresh, steps=400):
        assert all(np.array_equal(one[key], other[key]) for key in one)


def test_the_working_folder_is_neither_read_nor_written(make, tmp_path, monkeypatch):
    expected, _ = make(HEALTH).reset(seed=0)
    traps = {"_vizdoom.cfg": "render_hud = true", "doom2.wad": "not a game", "vizdoom": "not a program"}
    for name, text in traps.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    assert np.array_equal(make(HEALTH).reset(seed=0)[0]["gray"], expected["gray"])
    assert {file.name for file in tmp_path.iterdir()} == traps.keys()


def test_stock_render_settings_change_nothing(tmp_path):
    source = Source(HEALTH)
    scenario = source.scenario()
    flags = "".join(f"render_{part} = true\n" for part in ("hud", "weapon", "crosshair", "messages", "screen_flashes"))
    text = scenario.config.read_text()
    shutil.copy(scenario.map_file(), tmp_path)
    (tmp_path / "loud.cfg").write_text(f"{text}\n{flags}screen_resolution = RES_640X480\n")
    loud, features = dataclasses.replace(scenario, config=tmp_path / "loud.cfg"), source.task("gray").input
    with DoomEnv(scenario, features) as one, DoomEnv(loud, features) as other:
        assert all(np.array_equal(a["gray"], b["gray"]) for a, b in wander(one, other, steps=40))


@pytest.mark.parametrize("fault", ["kill", "suspend"])
def test_a_lost_engine_is_replaced_in_mid_episode(make, fault, monkeypatch, capsys):
    monkeypatch.setenv("SENSORIUM_STALL_SECONDS", "3")
    hurt, whole = Game(make(HEALTH, "gray:noise=0.1,delay=2")), Game(make(HEALTH, "gray:noise=0.1,delay=2"))
    for game in (hurt, whole):
        game.begin(5, np.random.default_rng())
    for step in range(20):
        if step == 10:
            getattr(victim := engine_of(hurt.env), fault)()
        hurt.press(step % 8)
        assert hurt.step(step % 8) == whole.step(step % 8)
        assert np.array_equal(hurt.observation["gray"], whole.observation["gray"])
    assert not victim.is_running()
    assert "engine was lost" in capsys.readouterr().err


def test_a_plain_environment_says_that_its_engine_died_and_can_be_reset(make):
    env = make(HEALTH)
    first, _ = env.reset(seed=1)
    engine_of(env).kill()
    with pytest.raises(EngineError):
        env.step(0)
    assert np.array_equal(env.reset(seed=1)[0]["gray"], first["gray"])


def test_nothing_outlives_a_killed_program(tmp_path):
    program = f"import sensorium; e = sensorium.make('{HEALTH}'); e.reset(); print(e.game.get_instance_id()); input()"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", program], env=environment, text=True, **pipes) as process:
        instance = process.stdout.readline().strip()
        family = psutil.Process(process.pid).children(recursive=True)
        assert "vizdoom" in [member.name() for member in family]
        assert any(tmp_path.iterdir())
        process.kill()
    # The janitor is no child of the program, and removes the folder only after it has ended the engine.
    wait_until(lambda: all(map(has_ended, family)) and not any(tmp_path.iterdir()), seconds=10)
    assert not [*Path("/dev/shm").glob(f"*{instance}*")]


@pytest.mark.parametrize("name", STOCK_SCENARIOS)
def test_every_stock_scenario_plays_and_has_its_classes(make, name):
    classes = STOCK_SCENARIOS[name].classes
    env = make(name, "depth+labels+map:range=4000", settings={"doom.classes": classes})
    shown = np.zeros(len(classes), bool)
    for [observation] in wander(env, steps=20 if name.startswith("freedoom") else 120):
        assert env.observation_space.contains(observation)
        shown |= observation["map"][1:].any(axis=(1, 2))
    assert shown.all()


@pytest.mark.parametrize("name", [HEALTH, DEATHMATCH, "freedoom1"])
def test_gray_from_the_palette_is_the_engines_own_which_a_users_feature_still_gets(make, name):
    for ours, engines in wander(make(name, "gray:size=160"), make(name, "engines_screen"), steps=200):
        assert np.array_equal(ours["gray"][0], engines["engines_screen"])
