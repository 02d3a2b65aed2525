import math

import numpy as np
import pytest
from scipy import stats

from sensorium.report.break_even import break_even
from sensorium.report.statistics import (
    area_under_curve,
    clearly_above,
    first_reached,
    holm,
    late_gain,
    mean,
    shared,
    still_rising,
    welch,
)


def covers(interval, truth):
    return interval is not None and interval[0] <= truth <= interval[1]


def test_t_interval_of_worked_numbers():
    half = 4.302653 * 2 / math.sqrt(3)
    assert mean([2, 4, 6]).interval() == pytest.approx((4 - half, 4 + half))


def test_welch_and_equivalence_agree_with_scipy():
    first, second = np.array([10.0, 14, 11, 19]), np.array([9.0, 10, 8.5])
    difference, expected = welch(mean(first), mean(second)), stats.ttest_ind(first, second, equal_var=False)
    assert difference.p_different() == pytest.approx(expected.pvalue)
    assert difference.interval() == pytest.approx(tuple(expected.confidence_interval()))
    below = stats.ttest_ind(first - 9, second, equal_var=False, alternative="less").pvalue
    above = stats.ttest_ind(first + 9, second, equal_var=False, alternative="greater").pvalue
    assert difference.p_equivalent(9) == pytest.approx(max(below, above))


def test_holm_steps_down_and_skips_missing_tests():
    assert holm([0.04, None, 0.01, 0.03, 0.9]) == pytest.approx([0.09, None, 0.04, 0.09, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]


def test_one_seed_has_no_test():
    difference = welch(mean([5]), mean([1, 2, 3]))
    assert (difference.value, difference.interval(), difference.p_different()) == (3, None, None)


def test_rounding_is_not_a_difference():
    difference = welch(mean([0.1 + 0.2] * 3), mean([0.3] * 5))
    assert (difference.value, difference.p_different(), difference.p_equivalent(0.1)) == (0, 1, 0)


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_t_interval_has_its_coverage(seeds):
    samples = np.random.default_rng(seeds).normal(7, 3, (4000, seeds))
    assert np.mean([covers(mean(sample).interval(), 7) for sample in samples]) == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize(("seeds", "other_seeds", "other_spread"), [(3, 3, 1), (5, 5, 4), (10, 4, 3)])
def test_welch_interval_has_its_coverage(seeds, other_seeds, other_spread):
    random = np.random.default_rng(0)
    pairs = zip(random.normal(2, 1, (4000, seeds)), random.normal(0, other_spread, (4000, other_seeds)), strict=True)
    assert 0.935 < np.mean([covers(welch(mean(a), mean(b)).interval(), 2) for a, b in pairs]) < 0.975


@pytest.mark.parametrize(("inputs", "seeds"), [(1, 10), (7, 5)])
def test_random_play_is_seldom_called_clearly_above_itself(inputs, seeds):
    """Runs are means over 50 episodes, and all share one floor of 50. The test promises 2.5%."""
    random, claims = np.random.default_rng(0), []
    for _ in range(1000):
        floor = shared([mean(random.normal(100, 30, 50))] * seeds)
        finals = random.normal(100, 30 / math.sqrt(50), (inputs, seeds))
        claims.append(clearly_above(mean(finals[finals.mean(axis=1).argmax()]), floor, inputs))
    assert 0.005 < np.mean(claims) < 0.035


def test_area_is_the_mean_height_of_the_curve():
    assert area_under_curve(np.array([0, 1, 4.0]), np.array([0, 2, 2.0])) == pytest.approx(7 / 4)


def test_late_gain_looks_only_at_the_last_third():
    steps = np.arange(10.0)
    assert late_gain(steps, 2 * steps) == pytest.approx(6)
    assert late_gain(steps, np.minimum(steps, 6)) == pytest.approx(0, abs=1e-9)


def test_late_gain_reaches_back_past_an_evaluation_just_before_the_end():
    steps = np.array([0, 33, 66, 99, 100.0])
    assert late_gain(steps, 2 * steps) == pytest.approx(68)


def test_rising_needs_a_gain_both_large_and_steady():
    assert still_rising([20, 25, 30], span=100)
    assert not still_rising([2, 2.5, 3], span=100)
    assert not still_rising([-60, 25, 110], span=100)


def test_first_reached():
    steps, scores = np.array([0, 10, 20, 30.0]), np.array([1, 5, 3, 6.0])
    assert [first_reached(steps, scores, target) for target in (5, 6, 7)] == [10, 30, math.inf]


def test_break_even_of_worked_numbers():
    # Every level has an error of 1/√3 and the baseline none, so the interval is ± t × error / slope.
    levels = {level: {seed: 100 - 20 * level + seed - 1 for seed in range(3)} for level in (0, 0.5, 1)}
    result, half = break_even(levels, mean([85, 85, 85])), 4.302653 / math.sqrt(3) / 20
    assert result.crossings == [pytest.approx(0.75)]
    assert result.starts_above
    assert result.interval == pytest.approx((0.75 - half, 0.75 + half), abs=0.01)


@pytest.mark.parametrize(("seeds", "shared_spread"), [(3, 0), (5, 0), (5, 40)])
def test_break_even_interval_has_its_coverage(seeds, shared_spread):
    """With a shared spread, a seed that is good at one level is good at all, as when one policy meets them."""
    random, truth, hits = np.random.default_rng(1), 0.4, []
    for _ in range(600):
        talent = random.normal(0, shared_spread, seeds)
        levels = {x: dict(enumerate(500 - 300 * x + talent + random.normal(0, 20, seeds))) for x in (0, 0.25, 0.5, 1)}
        hits.append(covers(break_even(levels, mean(random.normal(500 - 300 * truth, 20, seeds))).interval, truth))
    assert 0.93 < np.mean(hits) < 0.99


def test_an_interval_that_holds_the_floor_is_never_clearly_above_it():
    floor = mean([0, 0, 0, 1] * 5)
    assert not clearly_above(mean([0.95, 1.1]), floor, candidates=1)
    assert clearly_above(mean([1.0, 1.05]), floor, candidates=1)
