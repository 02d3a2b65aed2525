"""Numbers, lists and users' names as text."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from sensorium.report.statistics import Estimate

_MOST_DIGITS = 7
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def number(value: float, gap: float | None = None) -> str:
    """Three significant digits, every digit before the point, and as many more as show a difference of `gap`."""
    if value and gap is not None:
        before_point = 1 + math.floor(math.log10(abs(value)))
        digits = min(before_point - math.floor(math.log10(gap)), _MOST_DIGITS) if gap else _MOST_DIGITS
        if digits > max(3, before_point):
            return f"{value:,.{digits - before_point}f}" if gap else f"{value:,.{digits}g}"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value + 0.0:.3g}"


def count(value: float) -> str:
    """600k, 32M."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def time_unit(seconds: float) -> tuple[str, float]:
    """The name and length of a unit that suits a duration."""
    return ("hours", 3600) if seconds >= 7200 else ("minutes", 60) if seconds >= 180 else ("seconds", 1)


def rounded_down(value: float, precision: float) -> float:
    """`value` without the digits that are finer than `precision`."""
    unit = 10.0 ** math.floor(math.log10(precision))
    return float(f"{math.floor(value / unit) * unit:.12g}")


def with_interval(estimate: Estimate, gap: float | None = None) -> str:
    """`gap` is to another figure that it must be told from."""
    interval = estimate.interval()
    if interval is None:
        return f"{number(estimate.value, gap)} (one seed, so no interval)"
    gap = min(interval[1] - estimate.value, gap or math.inf)
    value, low, high = (number(figure, gap) for figure in (estimate.value, *interval))
    return f"{value} (95% interval {low} to {high})" if estimate.error else f"{value} (the same on every seed)"


def plural(amount: int, noun: str) -> str:
    return f"{amount} {noun}{'' if amount == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False).removesuffix(".0")


def assignments(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={setting(value)}" for key, value in values.items())


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a name cannot steer a terminal or break a line."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
