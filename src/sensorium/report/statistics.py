"""The report's statistics, as pure functions. A sample holds one number per training run, or per random episode."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

Floats = NDArray[np.float64]

ALPHA = 0.05
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and degrees of freedom. One run leaves the error unknown."""

    value: float
    error: float | None = None
    freedom: float = 1

    def interval(self, alpha: float = ALPHA) -> tuple[float, float] | None:
        """value ± t(1 − α/2) × error."""
        if self.error is None:
            return None
        half = float(stdtrit(self.freedom, 1 - alpha / 2)) * self.error
        return self.value - half, self.value + half

    def p_different(self) -> float | None:
        """The two-sided p-value of "the true value is 0"."""
        return None if self.error is None else 2 * self._tail(abs(self.value))

    def p_equivalent(self, margin: float) -> float | None:
        """The larger p-value of the two one-sided tests of "the true value lies outside ±margin"."""
        return None if self.error is None else self._tail(margin - abs(self.value))

    def _tail(self, distance: float) -> float:
        if not self.error:
            return (1 - float(np.sign(distance))) / 2
        return float(stdtr(self.freedom, -distance / self.error))


def mean(sample: ArrayLike) -> Estimate:
    """Student's estimate: error = s / √n, with n − 1 degrees of freedom."""
    values = np.asarray(sample, dtype=float)
    if len(values) < 2:
        return Estimate(float(values[0]))
    if np.ptp(values) <= _ROUNDING * np.abs(values).max():
        return Estimate(float(values[0]), 0.0, len(values) - 1)
    return Estimate(float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values)), len(values) - 1)


def welch(first: Estimate, second: Estimate) -> Estimate:
    """first − second, with error² = e₁² + e₂² and freedom = error⁴ / (e₁⁴/f₁ + e₂⁴/f₂)."""
    value = 0.0 if math.isclose(first.value, second.value, rel_tol=_ROUNDING) else first.value - second.value
    if first.error is None or second.error is None:
        return Estimate(value)
    error = math.hypot(first.error, second.error)
    if not error:
        return Estimate(value, 0.0)
    freedom = 1 / ((first.error / error) ** 4 / first.freedom + (second.error / error) ** 4 / second.freedom)
    return Estimate(value, error, freedom)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down adjustment. A test that could not be made stays None and does not count."""
    ascending = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ascending):
        adjusted[index] = highest = min(1.0, max(highest, p * (len(ascending) - rank)))
    return adjusted


def shared(estimates: Sequence[Estimate]) -> Estimate:
    """The average of estimates from one and the same sample. More copies of it do not shrink the error."""
    value = float(np.mean([estimate.value for estimate in estimates]))
    errors = [estimate.error for estimate in estimates if estimate.error is not None]
    if len(errors) < len(estimates):
        return Estimate(value)
    return Estimate(value, float(np.mean(errors)), min(estimate.freedom for estimate in estimates))


def clearly_above(highest: Estimate, floor: Estimate, candidates: int) -> bool:
    """Whether Welch's interval lies above 0, at α / candidates (Bonferroni) since the highest of them was picked."""
    lead, own = welch(highest, floor).interval(ALPHA / candidates), highest.interval()
    # With very few seeds, the floor's many episodes would lend the test their degrees of freedom.
    return lead is not None and own is not None and lead[0] > 0 and own[0] > floor.value


def area_under_curve(steps: Floats, scores: Floats) -> float:
    """The trapezoid area divided by its width: the mean score over training, in the score's own units."""
    width = steps[-1] - steps[0]
    return float(np.trapezoid(scores, steps) / width if width else scores[-1])


def late_gain(steps: Floats, scores: Floats) -> float:
    """How much a fitted line climbs over the last third of training, or a quarter or more if evaluations are few."""
    if len(steps) < 3:
        return 0.0
    late = steps >= min(steps[-1] * 2 / 3, steps[steps <= steps[-1] * 3 / 4].max(initial=0))
    return float(np.polyfit((steps[late] - steps[-1]) / np.ptp(steps[late]), scores[late], 1)[0])


def still_rising(gains: ArrayLike, span: float) -> bool:
    """Whether the runs' late gains exceed a twentieth of `span` and pass a one-sided test at 10%.

    The level is lenient because a missed warning costs more than a needless one.
    """
    gain = mean(gains)
    interval = gain.interval(alpha=0.2)
    return gain.value > span / 20 > 0 and (interval is None or interval[0] > 0)


def first_reached(positions: Floats, scores: Floats, target: float) -> float:
    """The position of the first evaluation at or above `target`; infinite if there is none."""
    reached = positions[scores >= target]
    return float(reached[0]) if len(reached) else math.inf
