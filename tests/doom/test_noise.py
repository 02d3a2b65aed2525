"""Each imperfection is measured on the real engine, beside the same game without it."""

from collections import Counter

import numpy as np
import pytest
from helpers import DEATHMATCH, HEALTH, wander

from sensorium.doom.frame import Frame
from sensorium.features.detector import Detector
from sensorium.features.direct import Direct
from sensorium.features.labels import Labels
from sensorium.features.noise import Chance

pytestmark = pytest.mark.usefixtures("used_engines")


@pytest.fixture
def pairs(make):
    def _pairs(clean, noisy, key, steps=600, env=HEALTH):
        """The clean feature is the critic's, so that one engine serves both."""
        played = wander(make(env, f"{clean}:role=critic+{noisy}"), steps=steps)
        both = [[seen[f"critic_{key}"], seen[key]] for [seen] in played]
        return np.moveaxis(np.array(both, float), 1, 0)

    return _pairs


def count(objects):
    return objects[..., :2].sum()


def test_at_zero_nothing_changes(make):
    zeros = "noise=0,dropout=0,delay=0"
    detector = "miss=0,miss_far=0,ghost=0,confuse=0,jitter=0,persist=7"
    quiet = make(HEALTH, f"gray:{zeros},size=64+depth:{zeros}+labels:{zeros},{detector}+direct:{zeros},{detector}")
    for one, other in wander(make(HEALTH, "gray+depth+labels+direct"), quiet, steps=200):
        assert all(np.array_equal(one[key], other[key]) for key in one)


def test_noise_leaves_the_game_and_other_features_alone(make):
    envs = (
        make(HEALTH, "gray"),
        make(HEALTH, "labels:miss=0.5,ghost=1"),
        make(HEALTH, "gray+depth:noise=0.2+labels:miss=0.5,ghost=1"),
    )
    for gray, labels, together in wander(*envs, steps=200):
        assert np.array_equal(gray["gray"], together["gray"])
        assert np.array_equal(labels["labels"], together["labels"])


def test_miss(pairs):
    clean, noisy = pairs("direct", "direct:miss=0.3", "objects", 1500, DEATHMATCH)
    assert 1 - count(noisy[clean[:, -1, :2].sum(1) == 0]) / count(clean[clean[:, -1, :2].sum(1) == 0]) == pytest.approx(
        0.3, abs=0.025
    )
    clean, noisy = pairs("labels", "labels:miss=0.3", "labels", 1500)
    assert (noisy <= clean).all()
    shown = clean.sum(axis=(1, 2, 3))
    assert np.mean(1 - noisy.sum(axis=(1, 2, 3))[shown > 0] / shown[shown > 0]) == pytest.approx(0.3, abs=0.04)


def test_misses_grow_with_distance(pairs):
    clean, noisy = pairs("direct", "direct:miss=0.1,miss_far=0.8", "objects", 2500)
    for near, far in (0, 200), (300, 1000):
        there, found = (1200 * d[(d > near / 1200) & (d < far / 1200)] for d in (clean[..., 2], noisy[..., 2]))
        assert 1 - len(found) / len(there) == pytest.approx(0.1 + 0.8 * there.mean() / 1000, abs=0.05)


@pytest.mark.parametrize("persist", [1, 8])
def test_misses_persist_and_keep_their_rate(make, persist):
    env, detector, chance, tally = (
        make(DEATHMATCH, "labels"),
        Detector(miss=0.4, persist=persist),
        Chance(0, ""),
        Counter(),
    )
    frame = next(frame for _ in wander(env, steps=500) if len((frame := Frame(env.game, env.scenario)).sightings) > 4)
    before = set()
    for _ in range(4000):
        missed = set(frame.sightings) - set(detector.detect(frame, chance))
        tally.update(seen=len(frame.sightings), missed=len(missed), again=len(missed & before))
        before = missed
    assert tally["missed"] / tally["seen"] == pytest.approx(0.4, abs=0.03)
    assert tally["again"] / tally["missed"] == pytest.approx(1 - 0.6 / persist, abs=0.02)


def test_ghost(pairs):
    clean, noisy = pairs("direct", "direct:ghost=1.5", "objects", 1500)
    assert (count(noisy) - count(clean)) / len(clean) == pytest.approx(1.5, abs=0.1)
    clean, noisy = pairs("labels", "labels:ghost=0.5", "labels", 1500)
    assert (noisy >= clean).all()
    assert (noisy > clean).any(axis=(1, 2, 3)).mean() == pytest.approx(1 - np.exp(-0.5), abs=0.04)


def test_confuse(pairs):
    clean, noisy = pairs("direct", "direct:confuse=0.25", "objects", 1500)
    assert np.array_equal(clean[..., 2:], noisy[..., 2:])
    assert (clean[..., 0] != noisy[..., 0]).sum() / count(clean) == pytest.approx(0.25, abs=0.04)
    clean, noisy = pairs("labels", "labels:confuse=1", "labels", 200)
    assert clean.any()
    assert np.array_equal(clean, noisy[:, ::-1])


def test_jitter(make):
    env, chance, moves = make(HEALTH, "depth+labels+direct"), Chance(0, ""), []
    for [clean] in wander(env, steps=2000):
        _, _, distance, bearing = clean["objects"][0]
        if count(clean["objects"]) == 1 and abs(bearing) < 0.6 and distance > 0.1:
            break
    frame = Frame(env.game, env.scenario)
    for _ in range(1000):
        images = clean["labels"], Labels(jitter=2).observe(frame, chance)
        before, after = (np.mean(image.nonzero()[1:], axis=1) for image in images)
        changed = Direct(jitter=2).observe(frame, chance)["objects"][0]
        moves.append([*(after - before), 32 * (changed[2] / distance - 1), 32 * (changed[3] - bearing)])
    assert np.std(moves, axis=0) == pytest.approx([2] * 4, rel=0.08)


@pytest.mark.parametrize(
    ("feature", "key", "full"), [("gray", "gray", 255), ("depth", "depth", 255), ("direct", "scanline", 1)]
)
def test_pixel_noise_and_dropout(pairs, feature, key, full):
    clean, noisy = pairs(feature, f"{feature}:noise=0.03", key) / full
    errors = (noisy - clean)[(clean > 0.12) & (clean < 0.88)]
    assert (errors.mean(), errors.std()) == pytest.approx((0, 0.03), abs=0.001)
    clean, noisy = pairs(feature, f"{feature}:dropout=0.2", key)
    assert (noisy[clean > 0] == 0).mean() == pytest.approx(0.2, abs=0.01)
    assert np.array_equal(noisy[noisy > 0], clean[noisy > 0])


def test_noise_on_labels_flips_pixels(pairs):
    clean, noisy = pairs("labels", "labels:noise=0.05", "labels", 100)
    assert set(np.unique(noisy)) == {0, 255}
    assert (clean != noisy).mean() == pytest.approx(0.05, abs=0.002)


def test_noise_on_variables(pairs):
    clean, noisy = pairs("variables", "variables:noise=0.1", "variables")
    assert (noisy - clean).std() == pytest.approx(0.1, rel=0.06)


def test_delay_never_reaches_into_another_episode(make):
    clean, late = make(HEALTH), make(HEALTH, "gray:delay=3")
    for seed in (0, 1):
        now, then = (
            [env.reset(seed=seed)[0]["gray"], *(env.step(5)[0]["gray"] for _ in range(9))] for env in (clean, late)
        )
        assert np.array_equal(then, [now[0]] * 3 + now[:-3])


def test_a_small_size_keeps_the_shape_and_a_large_one_does_not(make):
    small = make(HEALTH, "gray:size=16+depth:size=16").reset(seed=0)[0]
    for image in small.values():
        assert np.array_equal(image, image[:, ::4, ::4].repeat(4, 1).repeat(4, 2))
        assert image.shape == (1, 48, 64)
    env = make(HEALTH, "gray:size=160+labels:size=128")
    large = env.reset(seed=0)[0]
    assert np.array_equal(large["gray"][0], Frame(env.game, env.scenario).gray())
    assert large["labels"].shape == (2, 96, 128)
