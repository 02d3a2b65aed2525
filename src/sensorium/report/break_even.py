"""The level of an option at which an input's score meets a baseline's, with its interval."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from sensorium.report.statistics import ALPHA, Estimate, mean, welch

ScoresBySeed = Mapping[int, float]

_POINTS_PER_SEGMENT = 50


@dataclass(frozen=True)
class BreakEven:
    crossings: list[float]
    """Where the line through the mean scores meets the baseline. The first is the break-even level.

    Where the two run together, that is where they join, or where they part if they did so from the start."""
    starts_equal: bool
    """They run together from the lowest level, as at a score's ceiling."""
    starts_above: bool
    """Whether the input leads at the lowest level where the two differ."""
    interval: tuple[float, float] | None
    """The span of the levels at which Welch's test cannot tell the two apart, if there are any."""
    apart: list[float]
    """The levels at which Welch's test tells the two apart."""
    untested: list[float]
    """The levels at which either side has only one run. With any, there is no interval."""


def break_even(levels: Mapping[float, ScoresBySeed], baseline: Estimate) -> BreakEven:
    """Join the levels by straight lines, and invert Welch's test along them (Fieller's method).

    The true level is in the interval whenever the test at that level accepts, so it inherits the test's coverage.
    """
    gaps = [(level, welch(mean(list(levels[level].values())), baseline)) for level in sorted(levels)]
    stretches = groupby(gaps, lambda pair: pair[1].value == 0)
    ties = [[level for level, _ in stretch] for is_tied, stretch in stretches if is_tied]
    crossings = {tie[-1] if tie[0] == min(levels) else tie[0] for tie in ties}
    starts_equal = not any(gap.value for _, gap in gaps[:2])
    for (left, before), (right, after) in pairwise(gaps):
        if before.value * after.value < 0:
            crossings.add(left + (right - left) * before.value / (before.value - after.value))
    starts_above = next((gap.value > 0 for _, gap in gaps if gap.value), False)
    if untested := [level for level, gap in gaps if gap.error is None]:
        return BreakEven(sorted(crossings), starts_equal, starts_above, None, [], untested)

    plausible = list(crossings)
    for left, right in pairwise(sorted(levels)):
        weights = np.linspace(0, 1, _POINTS_PER_SEGMENT + 1)
        for index, score in enumerate(_between(levels[left], levels[right], weights.tolist())):
            if (welch(score, baseline).p_different() or 0) >= ALPHA:
                # The neighbours too, so that the grid never makes the interval too short.
                plausible += np.interp(weights[max(index - 1, 0) : index + 2], [0, 1], [left, right]).tolist()
    interval = (min(plausible), max(plausible)) if plausible else None
    apart = [level for level, gap in gaps if (gap.p_different() or 0) < ALPHA]
    return BreakEven(sorted(crossings), starts_equal, starts_above, interval, apart, [])


def _between(left: ScoresBySeed, right: ScoresBySeed, weights: list[float]) -> list[Estimate]:
    """The mean score at each share of the way from one level to the next.

    One seed's scores at two levels are correlated, above all when one policy meets both. Where the seeds
    differ, the correlation is unknown and taken at its worst.
    """
    start, end = mean(list(left.values())), mean(list(right.values()))
    start_error, end_error = start.error or 0.0, end.error or 0.0
    covariance = start_error * end_error
    if covariance and left.keys() == right.keys():
        covariance = float(np.cov([(left[seed], right[seed]) for seed in left], rowvar=False)[0, 1]) / len(left)
    return [
        Estimate(
            (1 - w) * start.value + w * end.value,
            max(((1 - w) * start_error) ** 2 + (w * end_error) ** 2 + 2 * w * (1 - w) * covariance, 0) ** 0.5,
            min(start.freedom, end.freedom),
        )
        for w in weights
    ]
