"""Features against the engine's own positions, and against a render large enough not to saturate."""

import math

import numpy as np
import pytest
import vizdoom
from helpers import DEATHMATCH, HEALTH, wander

from sensorium.doom.camera import grid
from sensorium.doom.engine import Buffers, Engine, configure
from sensorium.doom.frame import Frame

pytestmark = pytest.mark.usefixtures("used_engines")
SAMPLED = np.divmod(grid(64).pixels, 160)
both_scenarios = pytest.mark.parametrize("name", [HEALTH, DEATHMATCH])


def visible(env):
    """Each classified object in view, with its pixels, distance and bearing."""
    state, read = env.game.get_state(), env.game.get_game_variable
    x, y, angle = (read(getattr(vizdoom.GameVariable, name)) for name in ("POSITION_X", "POSITION_Y", "ANGLE"))
    for label in state.labels:
        pixels = state.labels_buffer == label.value
        if (
            label.value > 1
            and pixels.any()
            and any(label.object_name in names for names in env.scenario.classes.values())
        ):
            dx, dy = label.object_position_x - x, label.object_position_y - y
            yield label, pixels, math.hypot(dx, dy), (math.degrees(math.atan2(dy, dx)) - angle + 180) % 360 - 180


@both_scenarios
def test_depth_agrees_with_object_positions_near_and_far(make, name):
    env, errors = make(name, "depth:range=1500"), {"near": [], "far": []}
    for [observation] in wander(env, steps=2500):
        for _, pixels, distance, bearing in visible(env):
            if pixels[SAMPLED].any() and (ahead := distance * math.cos(math.radians(bearing))) < 1500:
                shown = np.median(observation["depth"][0][pixels[SAMPLED]]) / 255 * 1500
                errors["far" if ahead > 470 else "near"].append(abs(shown - ahead))
    for found in errors.values():
        assert len(found) > 30
        assert np.percentile(found, 95) < 15


def test_walls_keep_their_depth_when_they_are_shot(make):
    env, points, wrong = make(DEATHMATCH, "depth:range=1800"), grid(64), []
    for [observation] in wander(env, steps=500):
        frame = Frame(env.game, env.scenario)
        truth = frame.walls.distances(frame.camera, points.leftward, points.upward, beyond=0).T
        wrong.append(abs(observation["depth"][0] / 255 * 1800 - truth)[frame.state.labels_buffer[SAMPLED] == 0] > 30)
    assert np.concatenate(wrong).mean() < 0.005


@both_scenarios
def test_far_depth_agrees_with_a_large_render(make, name):
    env = make(name, "depth")
    game, reach = configure(env.scenario, Buffers.DEPTH), env.scenario.depth_range
    game.set_screen_resolution(vizdoom.ScreenResolution.RES_640X480)
    large, rng, errors = Engine(game), np.random.default_rng(0), []
    for seed in range(6):
        observation, _ = env.reset(seed=seed)
        large.new_episode(seed)
        for action in rng.integers(env.action_space.n, size=40):
            truth = np.minimum(7.14 * game.get_state().depth_buffer[4 * SAMPLED[0] + 2, 4 * SAMPLED[1]] + 6.6, reach)
            errors.append(abs(observation["depth"][0] / 255 * reach - truth)[truth > 470])
            observation, *_ = env.step(action)
            large.press(env.scenario.actions[action])
    large.close()
    errors = np.concatenate(errors)
    assert len(errors) > 2000
    assert np.percentile(errors, 90) < 20


@both_scenarios
def test_the_default_range_clips_little_and_460_clips_more(make, name):
    rows = np.array(
        [
            [seen["depth"][0, 24] for seen in both]
            for both in wander(make(name, "depth"), make(name, "depth:range=460"), steps=1000)
        ]
    )
    default, short = (rows == 255).mean(axis=(0, 2))
    assert default < 0.05 < short


@both_scenarios
def test_direct_lists_the_visible_objects_nearest_first(make, name):
    env, farthest = make(name, "depth+direct"), 0
    for [observation] in wander(env, steps=800):
        classes = list(env.scenario.classes.values())
        rows = [
            [*(label.object_name in names for names in classes), distance / 1200, np.clip(bearing / 45, -1, 1)]
            for label, _, distance, bearing in visible(env)
        ]
        expected = np.zeros((30, 4))
        expected[: min(30, len(rows))] = np.reshape(sorted(rows, key=lambda row: row[2:])[:30], (-1, 4)).clip(max=1)
        np.testing.assert_allclose(observation["objects"], expected, rtol=0, atol=1e-3)
        np.testing.assert_allclose(observation["scanline"], observation["depth"][0, 24] / 255, rtol=1e-6)
        farthest = max(farthest, 1200 * expected[:, 2].max())
    assert farthest > 600


def test_a_positive_bearing_is_on_the_left_of_the_screen(make):
    checked = 0
    for [observation] in wander(make(HEALTH, "labels+direct"), steps=600):
        if (
            np.count_nonzero(observation["objects"].any(axis=1)) == 1
            and abs(bearing := observation["objects"][0, 3]) > 0.3
        ):
            assert (observation["labels"].nonzero()[2].mean() < 32) == (bearing > 0)
            checked += 1
    assert checked > 10


@both_scenarios
def test_each_channel_holds_its_class_and_nothing_else(make, name):
    """So poison never lands among the medikits, nor a corpse among the enemies."""
    env, counts = make(name, "labels"), np.zeros(2)
    for [observation] in wander(env, steps=1500):
        expected = np.zeros((2, 48, 64), np.uint8)
        for label, pixels, *_ in visible(env):
            rows, columns = ((np.array(pixels.nonzero()) + 0.5) / 2.5).astype(int)
            expected[
                [label.object_name in names for names in env.scenario.classes.values()].index(True), rows, columns
            ] = 255
        assert np.array_equal(observation["labels"], expected)
        counts += expected.any(axis=(1, 2))
    assert counts.min() > 20


@both_scenarios
def test_a_feature_looks_the_same_in_any_company(make, name):
    alone = [make(name, input) for input in ("gray", "depth", "labels", "direct")]
    for *singles, together, coloured in wander(
        *alone, make(name, "gray+depth+labels+direct+map"), make(name, "gray+rgb"), steps=200
    ):
        for single in singles:
            assert all(np.array_equal(array, together[key]) for key, array in single.items())
        assert np.abs(coloured["gray"].astype(int) - together["gray"]).max() <= 1


def test_the_map_puts_a_visible_object_where_direct_does(make):
    checked = 0
    for [observation] in wander(make(HEALTH, "direct+map"), steps=300):
        medikit, poison, distance, bearing = observation["objects"][0]
        if medikit + poison and distance < 0.25 and abs(bearing) < 1:
            pixels, angle = distance * 1200 / 16, bearing * math.pi / 4
            assert observation["map"][
                1 + int(poison), int(24 - pixels * math.cos(angle)), int(32 - pixels * math.sin(angle))
            ]
            checked += 1
    assert checked > 30


def test_variables_follow_the_game(make):
    env = make(HEALTH, "variables:names=Health/armor")
    assert env.reset(seed=0)[0]["variables"][1] == 0
    health = [
        (env.step(0)[0]["variables"][0], env.game.get_game_variable(vizdoom.GameVariable.HEALTH)) for _ in range(30)
    ]
    assert all(100 * shown == pytest.approx(true) for shown, true in health)
    assert health[-1] < health[0]


def test_a_floor_with_a_walls_label_keeps_its_depth(make):
    env, shown = make("predict_position", "depth"), []
    for [observation] in wander(env, steps=40):
        # The floor in this row is at the very level at which the engine caps walls.
        state = env.game.get_state()
        floor = (state.depth_buffer[SAMPLED][27] == 63) & (state.labels_buffer[SAMPLED][27] == 0)
        shown += (observation["depth"][0, 27, floor] / 255 * env.scenario.depth_range).tolist()
    assert len(shown) > 1000
    assert shown == pytest.approx([456] * len(shown), abs=20)
