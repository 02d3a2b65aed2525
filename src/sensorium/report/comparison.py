"""Judging the cells of a group: the ranking, the floor, and the tests between pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np

from sensorium.report.cells import Cell, Group, as_written, group_by, make_groups
from sensorium.report.statistics import ALPHA, Estimate, Floats, holm, late_gain, mean, shared, still_rising, welch
from sensorium.report.wording import assignments, count, listed, plural, rounded_down
from sensorium.storage.run import TaskFacts
from sensorium.storage.study import Compare

Outcome = Literal["better", "worse", "as good as", "undecided"]

FINAL, AREA = "final", "area under the curve"
SUMMARIES: dict[str, Callable[[Cell, str], Floats]] = {FINAL: Cell.finals, AREA: Cell.areas}
TARGET_SHARE = 0.8


@dataclass
class Difference:
    """`first` − `second`. The p-values are Holm-adjusted."""

    first: Cell
    second: Cell
    estimate: Estimate
    p_different: float | None = None
    p_equivalent: float | None = None

    @property
    def outcome(self) -> Outcome:
        # A difference that is surely under the margin does not matter, even if it is surely not zero.
        if self.p_equivalent is not None and self.p_equivalent < ALPHA:
            return "as good as"
        if self.p_different is not None and self.p_different < ALPHA:
            return "better" if self.estimate.value > 0 else "worse"
        return "undecided"


@dataclass(frozen=True)
class Floor:
    name: str
    estimate: Estimate
    unit: str
    """What its error is taken over."""

    @property
    def value(self) -> float:
        return self.estimate.value


@dataclass(eq=False)
class Comparison:
    group: Group
    compare: Compare
    differences: dict[str, list[Difference]] = field(default_factory=dict)
    """For each of the summaries."""

    @property
    def cells(self) -> list[Cell]:
        return self.group.cells

    @cached_property
    def task(self) -> TaskFacts:
        """That of the furthest run, since one that failed at its start may not have learned the facts."""
        records = [record for cell in self.cells for record in cell.records]
        return max(records, key=lambda record: record.steps).task if records else TaskFacts()

    def has(self, measure: str) -> bool:
        return all(measure in run.curves for cell in self.cells for run in cell.runs if run.curves)

    @cached_property
    def metric(self) -> str:
        return self.compare.metric if self.has(self.compare.metric) else "score"

    @property
    def meaning(self) -> str:
        return self.task.score if self.metric == "score" else self.metric

    @property
    def landmarks(self) -> dict[str, float]:
        return self.task.landmarks if self.metric == "score" else {}

    @cached_property
    def companion(self) -> str | None:
        """The measure to show beside the metric. When the companion is itself the metric, that is the score."""
        name = "score" if self.task.companion == self.metric else self.task.companion
        return name if name and self.has(name) else None

    @cached_property
    def finals(self) -> dict[Cell, Estimate]:
        """The cells that have a score, highest first."""
        finals = {cell: mean(cell.finals(self.metric)) for cell in self.cells if cell.scored}
        return dict(sorted(finals.items(), key=lambda item: -item[1].value))

    @cached_property
    def baseline(self) -> Cell | None:
        name = self.compare.baseline
        if self.group.subject == "learner" and len({cell.input for cell in self.cells}) == 1:
            return next((cell for cell in self.cells if name in (cell.label, cell.agent)), None)
        return as_written(name, self.cells)

    def pairs(self) -> list[tuple[Cell, Cell]]:
        if self.baseline is None:
            return list(combinations(self.finals, 2))
        others = [cell for cell in self.finals if cell is not self.baseline]
        return [(cell, self.baseline) for cell in others if self.baseline.scored]

    @cached_property
    def floor(self) -> Floor | None:
        runs = [run for cell in self.cells for run in cell.runs]
        if random := [run.floor[self.metric] for run in runs if self.metric in run.floor]:
            return Floor("random play", shared(random), "episode")  # Every run plays the same ones.
        untrained = [run for run in runs if run.curves and run.curves["step"][0] == 0]
        # Untrained runs of one seed act nearly alike, whatever their input.
        by_seed = group_by(untrained, lambda run: run.plan.seed if run.plan else None)
        starts = [np.mean([run.curves[self.metric][0] for run in same]) for same in by_seed]
        return Floor("the untrained agent", mean(starts), "seed") if starts else None

    @cached_property
    def rising(self) -> list[Cell]:
        if not self.finals:
            return []
        span = float(np.ptp(np.concatenate([cell.aligned(self.metric)[2].mean(axis=0) for cell in self.finals])))
        return [
            cell
            for cell in self.finals
            if still_rising([late_gain(run.curves["step"], run.curves[self.metric]) for run in cell.scored], span)
        ]

    @cached_property
    def target(self) -> float | None:
        """The study's, or a round number most of the way from the floor to the best mean."""
        if self.compare.target is not None or not self.finals or self.floor is None:
            return self.compare.target
        gain = next(iter(self.finals.values())).value - self.floor.value
        return rounded_down(self.floor.value + TARGET_SHARE * gain, gain / 10) if gain > 1e-9 else None

    @property
    def setup(self) -> str:
        """The learner, the budget and the evidence, such as "ppo, 600k steps, 3 seeds"."""
        first = self.cells[0]
        inputs = dict.fromkeys(cell.full_input for cell in self.cells)
        parts = [first.agent if self.group.subject == "input" else f"input{'s' * (len(inputs) > 1)} {listed(inputs)}"]
        if conditions := {key: value for key, value in self.group.conditions.items() if key != "steps"}:
            parts.append(assignments(conditions))
        if budgets := [record.config.get("steps", record.steps) for cell in self.cells for record in cell.records]:
            parts.append(f"{count(budgets[0])} steps")
        if sizes := sorted({len(cell.scored) for cell in self.finals}):
            parts.append(plural(sizes[0], "seed") if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]} seeds")
        return ", ".join(parts)

    @property
    def title(self) -> str:
        return f"{self.group.env} ({self.setup})"


def compare_cells(cells: Sequence[Cell], compare: Compare) -> list[Comparison]:
    comparisons = []
    for same_env in group_by(cells, lambda cell: cell.env):
        family = [Comparison(group, compare) for group in make_groups(same_env)]
        for summary in SUMMARIES:
            _test(family, summary, compare.margin)
        comparisons += family
    return comparisons


def unmet_requests(comparisons: Sequence[Comparison]) -> list[str]:
    """A warning for each part of `[compare]` that the runs cannot serve."""
    warnings = []
    for comparison in comparisons:
        asked, env = comparison.compare, comparison.group.env
        if comparison.metric != asked.metric:
            warnings.append(f"Not every run on {env} records {asked.metric}, so it is judged by score.")
        if asked.baseline and comparison.baseline is None:
            labels = listed(cell.label for cell in comparison.cells)
            warnings.append(f"The baseline {asked.baseline} is not among {labels} on {env}, so every pair is tested.")
    return list(dict.fromkeys(warnings))


def _test(family: Sequence[Comparison], summary: str, margin: float | None) -> None:
    """Holm's correction spans all of an environment's tests of one summary."""
    for comparison in family:
        means = {cell: mean(SUMMARIES[summary](cell, comparison.metric)) for cell in comparison.finals}
        comparison.differences[summary] = [Difference(a, b, welch(means[a], means[b])) for a, b in comparison.pairs()]
    differences = [difference for comparison in family for difference in comparison.differences[summary]]
    different = holm([difference.estimate.p_different() for difference in differences])
    equivalent = holm([difference.estimate.p_equivalent(margin) if margin else None for difference in differences])
    for difference, p_different, p_equivalent in zip(differences, different, equivalent, strict=True):
        difference.p_different, difference.p_equivalent = p_different, p_equivalent
