"""The tables of one comparison."""

import math
from collections import Counter

import numpy as np

from sensorium.report.cells import group_by
from sensorium.report.comparison import AREA, FINAL, TARGET_SHARE, Comparison
from sensorium.report.statistics import Estimate, first_reached, mean
from sensorium.report.sweeps import Sweep
from sensorium.report.table import HIGH, LOW, Table, Value
from sensorium.report.wording import count, number, p_value, setting

Row = dict[str, Value]


def _estimate(name: str, estimate: Estimate) -> Row:
    low, high = estimate.interval() or (None, None)
    return {name: estimate.value, LOW: low, HIGH: high}


def _spread_note(estimate: Estimate) -> str:
    return "one seed, so no interval" if estimate.error is None else "" if estimate.error else "the same on every seed"


def ranking(comparison: Comparison) -> Table:
    rows = []
    for cell in [*comparison.finals, *(cell for cell in comparison.cells if not cell.scored)]:
        row: Row = {comparison.group.subject: cell.label, "seeds": len(cell.scored)}
        unfinished = Counter(run.status for run in cell.runs if run.status != "done")
        notes = [f"{amount} {status}" for status, amount in unfinished.items()]
        if estimate := comparison.finals.get(cell):
            row |= _estimate(f"final {comparison.metric}", estimate)
            row[AREA] = float(cell.areas(comparison.metric).mean())
            if comparison.companion:
                row[f"mean {comparison.companion}"] = float(cell.finals(comparison.companion).mean())
            notes += [_spread_note(estimate), "still rising" if cell in comparison.rising else ""]
        rows.append(row | {"note": "; ".join(filter(None, notes))})
    caption = (
        "A run's score is its last evaluation. Intervals are Student's t over seeds. The area under the curve "
        "is divided by the budget, so it is the mean score over training."
    )
    return Table("ranking", "", caption, rows, estimated=[f"final {comparison.metric}", AREA])


def differences(comparison: Comparison, summary: str) -> Table:
    rows: list[Row] = [
        {
            comparison.group.subject: difference.first.label,
            "verdict": difference.outcome,
            "against": difference.second.label,
            **_estimate("difference", difference.estimate),
            "p, different": difference.p_different,
            "p, within margin": difference.p_equivalent,
            "note": _spread_note(difference.estimate),
        }
        for difference in comparison.differences[summary]
    ]
    margin = comparison.compare.margin
    caption = (
        "Welch's test. The p-values have Holm's correction within the environment and the intervals do not, "
        "so an interval can exclude 0 while the verdict is undecided. "
    ) + (
        f"“As good as” means that two one-sided tests put the difference within ±{number(margin)}."
        if margin
        else "Undecided does not mean equal: set compare.margin to test for “as good as”."
    )
    name, title = ("final", f"final {comparison.metric}") if summary == FINAL else ("area", summary)
    formats = dict.fromkeys(["p, different", "p, within margin"], p_value)
    return Table(f"differences-{name}", f"Differences in {title}", caption, rows, formats, ["difference"])


def steps_to_target(comparison: Comparison) -> Table:
    target, metric = comparison.target, comparison.metric
    if target is None:
        caption = "No mean rose above the floor, so there is no default target. Set compare.target to choose one."
        return Table("steps-to-target", "Steps to reach a score", caption, [])
    rows: list[Row] = []
    for cell in comparison.finals:
        steps = [first_reached(run.curves["step"], run.curves[metric], target) for run in cell.scored]
        seconds = [first_reached(run.seconds, run.curves[metric], target) for run in cell.scored]
        reached = sum(map(math.isfinite, steps))
        in_most = reached > len(steps) / 2
        rows.append(
            {
                comparison.group.subject: cell.label,
                "runs that reached it": f"{reached} of {len(steps)}",
                "median steps": float(np.median(steps)) if in_most else None,
                "median seconds": float(np.median(seconds)) if in_most else None,
                "fastest run, steps": min(steps) if reached else None,
                "note": "" if in_most else "too few runs reached it for a median" if reached else "never reached",
            }
        )
    caption = "A run reaches the target at its first evaluation at or above it."
    if comparison.compare.target is None:
        caption += f" The target is {TARGET_SHARE:.0%} of the way from the floor to the best mean, rounded down;"
        caption += " compare.target sets another."
    formats = dict.fromkeys(["median steps", "fastest run, steps"], count)
    return Table("steps-to-target", f"Steps to reach {metric} {target:g}", caption, rows, formats)


def cost(comparison: Comparison) -> Table:
    any_lighter = any(cell.deployed_input != cell.full_input for cell in comparison.cells)
    rows: list[Row] = []
    for cell in comparison.cells:
        if records := cell.records:
            speeds = [record.steps / record.train_seconds for record in records if record.train_seconds > 0]
            rows.append(
                {
                    comparison.group.subject: cell.label,
                    "steps per second": float(np.median(speeds)) if speeds else None,
                    "parameters": max(record.parameters for record in records) or None,
                    "bytes per observation": max(record.observation_bytes for record in records) or None,
                    "needs when deployed": cell.deployed_input if any_lighter else None,
                }
            )
    return Table("cost", "Cost", "Speed is the median over runs, without start-up and evaluation.", rows)


def sweep_levels(comparison: Comparison, sweep: Sweep) -> Table:
    rows: list[Row] = [
        {
            "input": series.name,
            "training": series.training,
            sweep.key: level,
            "seeds": len(scores),
            **_estimate(comparison.metric, mean(list(scores.values()))),
        }
        for series in sweep.series
        for level, scores in sorted(series.levels.items())
    ]
    return Table(f"sweep-{sweep.key}", "", "", rows, {sweep.key: setting}, [comparison.metric])


def transfers(comparison: Comparison) -> Table:
    rows: list[Row] = []
    for cell in comparison.finals:
        for same in group_by((record for run in cell.scored for record in run.transfers), lambda record: record.input):
            estimate = mean([record.score for record in same])
            row: Row = {"trained with": cell.label, "evaluated with": same[0].input, "seeds": len(same)}
            rows.append(row | _estimate("score", estimate) | {"note": _spread_note(estimate)})
    caption = "Final policies that met another input only after training. They take no part in the ranking."
    return Table("transfer", "Trained with one input, evaluated with another", caption, rows, estimated=["score"])
