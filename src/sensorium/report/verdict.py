"""The verdict on a comparison, in plain words."""

import math
from collections.abc import Iterator, Sequence

from sensorium.report.break_even import BreakEven
from sensorium.report.cells import Cell
from sensorium.report.comparison import FINAL, Comparison, Difference
from sensorium.report.statistics import clearly_above
from sensorium.report.sweeps import Series, Sweep, is_noise
from sensorium.report.wording import listed, number, plural, with_interval

_RELATIONS = {
    "better": "better than",
    "as good as": "as good as",
    "worse": "worse than",
    "undecided": "undecided against",
}


def verdict_lines(comparison: Comparison, sweeps: Sequence[Sweep]) -> list[str]:
    if not comparison.finals:
        trained = any(run.status == "done" for cell in comparison.cells for run in cell.runs)
        return ["No verdict: evaluation was turned off." if trained else "No verdict: no run has finished."]
    break_evens = [line for sweep in sweeps for line in break_even_lines(sweep)]
    lines = [_leader(comparison), *break_evens, *_tests(comparison), *_companion(comparison)]
    if comparison.rising:
        lines.append(f"Still rising at the end: {_labels(comparison.rising)}. A longer budget could change the result.")
    if waiting := [cell for cell in comparison.cells if not cell.scored]:
        lines.append(f"No finished run: {_labels(waiting)}.")
    lines += [
        f"When deployed, {cell.label} needs only {cell.deployed_input}."
        for cell in comparison.cells
        if cell.deployed_input != cell.full_input
    ]
    return lines


def _labels(cells: Sequence[Cell]) -> str:
    return listed(cell.label for cell in cells)


def _leader(comparison: Comparison) -> str:
    best, estimate = next(iter(comparison.finals.items()))
    tied = [cell for cell, other in comparison.finals.items() if other.value == estimate.value]
    opening = f"Highest {comparison.metric}" if len(comparison.finals) > 1 else f"Final {comparison.metric}"
    if len(tied) > 1:
        opening += f", shared with {_labels(tied[1:])}"
    floor = comparison.floor
    gap = abs(estimate.value - floor.value) or None if floor else None
    sentence = f"{opening}: {best.label}, {with_interval(estimate, gap)}"
    if floor is None:
        return f"{sentence}. The score of random play was not recorded."
    against = f"{floor.name} ({number(floor.value, gap)})"
    if estimate.value <= floor.value:
        return f"{sentence}, no better than {against}."
    if estimate.error is None or floor.estimate.error is None:
        sample = "seed" if estimate.error is None else floor.unit
        return f"{sentence}, above {against}, though one {sample} cannot show that."
    clearly = clearly_above(estimate, floor.estimate, len(comparison.finals))
    return f"{sentence}, {'clearly' if clearly else 'not clearly'} above {against}."


def _tests(comparison: Comparison) -> Iterator[str]:
    differences = comparison.differences[FINAL]
    if not differences:
        if len(comparison.finals) > 1:
            yield "Undecided: the baseline has no finished run to test against."
        return
    if all(difference.estimate.error is None for difference in differences):
        yield "Undecided: one seed cannot tell a difference from luck. Run three or more."
        return
    best = next(iter(comparison.finals))
    for summary, differences in comparison.differences.items():
        heading = f"Final {comparison.metric}" if summary == FINAL else summary.capitalize()
        words = _against(comparison.baseline, differences) if comparison.baseline else _of_leader(best, differences)
        equal = all(difference.estimate.error == difference.estimate.value == 0 for difference in differences)
        yield f"{heading}: {words}.{' Every run scored the same.' if equal else ''}"


def _of_leader(best: Cell, differences: Sequence[Difference]) -> str:
    clauses = [
        f"{relation} {_labels(others)}"
        for outcome, relation in _RELATIONS.items()
        if (others := [d.second for d in differences if d.first is best and d.outcome == outcome])
    ]
    return f"{best.label} is {'; '.join(clauses)}"


def _against(baseline: Cell, differences: Sequence[Difference]) -> str:
    return "; ".join(
        f"{_labels(cells)} {'is' if len(cells) == 1 else 'are'} {relation} {baseline.label}"
        for outcome, relation in _RELATIONS.items()
        if (cells := [difference.first for difference in differences if difference.outcome == outcome])
    )


def _companion(comparison: Comparison) -> Iterator[str]:
    if name := comparison.companion:
        means = {cell: float(cell.finals(name).mean()) for cell in comparison.finals}
        order = sorted(means, key=lambda cell: (-comparison.finals[cell].value, -means[cell]))
        by_companion = sorted(order, key=lambda cell: -means[cell])
        line = f"Mean {name}: {', '.join(f'{cell.label} {number(means[cell])}' for cell in by_companion)}."
        if by_companion != order:
            line += f" That ranks the {comparison.group.subject}s differently from {comparison.meaning}."
        yield line


def break_even_lines(sweep: Sweep) -> list[str]:
    lines = [
        f"{series.training.capitalize()}: {series.name} {_break_even(series, result, sweep.key, sweep.baseline.label)}."
        for series in sweep.series
        if (result := series.break_even) and sweep.baseline
    ]
    lines = lines or [f"No break-even level for {sweep.key}: there is no separate baseline with a finished run."]
    lines += [
        f"{runs} of {plural(len(cell.scored), 'run')} of {cell.label} could not be scored at every level of "
        f"{sweep.key} after training. That takes policy.safetensors, or the scores in transfer/."
        for cell, runs in sweep.unmet.items()
    ]
    lines += [
        f"Left out of the line of {series.name}, since not every seed has met it: {sweep.key}={number(level)}."
        for series in sweep.series
        for level in series.left_out
    ]
    heading = f"Noise model, {sweep.key}" if is_noise(sweep.key) else f"Meaning of {sweep.key}"
    return [*lines, f"{heading}: {sweep.note.rstrip('.')}."] if sweep.note else lines


def _break_even(series: Series, result: BreakEven, key: str, baseline: str) -> str:
    lowest, highest = min(series.levels), max(series.levels)
    side = "above" if result.starts_above else "below"
    where = f" at {listed(map(number, result.untested))}" if 0 < len(result.untested) < len(series.levels) else ""
    spread = f"one seed{where}, so no interval"
    if not result.crossings:
        words = f"has no break-even for {key} from {number(lowest)} to {number(highest)}; it stays {side} {baseline}"
        if result.interval:
            words += f", though not clearly from {number(result.interval[0])} to {number(result.interval[1])}"
        return f"{words} ({spread})" if result.untested else words
    if result.starts_equal and result.crossings[0] == highest:
        return f"equals {baseline} at every level of {key}"
    if result.interval:
        low, high = result.interval
        spread = f"95% interval {number(low)}{' or less' * (low <= lowest)}"
        spread += f" to {number(high)}{' or more' * (high >= highest)}"
    words = f"breaks even with {baseline} at {key} = {number(result.crossings[0])} ({spread})"
    first, second, *_ = *result.crossings, math.inf
    if result.starts_equal:
        words += f": it equals it up to there, and then scores {side} it{_doubt(result, first, second)}"
    elif first > lowest:
        words += f", and scores {side} it at lower levels{_doubt(result, -math.inf, first)}"
    if len(result.crossings) > 1:
        words += f"; they meet again at {listed(map(number, result.crossings[1:]))}"
    return words


def _doubt(result: BreakEven, low: float, high: float) -> str:
    return "" if result.untested or any(low < level < high for level in result.apart) else ", though not clearly"
