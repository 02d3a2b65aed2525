"""Sorting runs into cells, whose runs differ only in seed, and cells into groups that may fairly be compared."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sensorium.report.evidence import Evidence
from sensorium.report.input_text import feature_names
from sensorium.report.runs import Run
from sensorium.report.statistics import Floats, area_under_curve
from sensorium.report.wording import assignments, listed, setting
from sensorium.settings import flatten
from sensorium.storage.run import RunRecord
from sensorium.storage.study import PlannedRun

_YARDSTICK = ("steps", "evaluation.", "map_sha256", "code.", "doom.time_limit", "doom.score", "doom.buttons")
"""The budget, the evaluation and what moves the score of random play must be equal even between learners."""


@dataclass(eq=False)
class Cell:
    env: str
    input: str
    agent: str
    options: dict[str, Any]
    """The swept options of its features."""
    swept: dict[str, Any]
    """The swept settings."""
    settings: dict[str, Any]
    """All settings but those that tuning chose, and the defaults that follow from them."""
    runs: list[Run]
    label: str = ""

    @property
    def scored(self) -> list[Run]:
        return [run for run in self.runs if run.scored]

    @property
    def records(self) -> list[RunRecord]:
        return [run.record for run in self.runs if run.record]

    @property
    def full_input(self) -> str:
        """The input with its swept options."""
        return str(self.records[0].config.get("input", self.input)) if self.records else self.input

    @property
    def deployed_input(self) -> str:
        return next((record.deployed_input for record in self.records if record.deployed_input), self.full_input)

    def finals(self, measure: str) -> Floats:
        return np.array([run.final(measure) for run in self.scored])

    def areas(self, measure: str) -> Floats:
        return np.array([area_under_curve(run.curves["step"], run.curves[measure]) for run in self.scored])

    def aligned(self, measure: str) -> tuple[Floats, Floats, Floats]:
        """Steps [T], mean seconds [T] and scores [runs, T]."""
        steps = max((run.curves["step"] for run in self.scored), key=len)
        seconds = np.mean([np.interp(steps, run.curves["step"], run.seconds) for run in self.scored], axis=0)
        scores = np.array([np.interp(steps, run.curves["step"], run.curves[measure]) for run in self.scored])
        return steps, seconds, scores


@dataclass(eq=False)
class Group:
    env: str
    conditions: dict[str, Any]
    """The settings that set it apart from the environment's other groups."""
    cells: list[Cell]
    subject: str = "input"
    """What differs between its cells."""


def group_by[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def with_options(input_text: str, options: Mapping[str, Any]) -> str:
    """`labels (miss=0.25)`. With several features, an option keeps its feature's name."""
    if len(feature_names(input_text)) == 1:
        options = {key.rpartition(".")[2]: value for key, value in options.items()}
    return f"{input_text} ({assignments(options)})" if options else input_text


def as_written(input_text: str | None, cells: Sequence[Cell]) -> Cell | None:
    """A swept input at the levels that its text gives, or else at its first."""
    matches = [cell for cell in cells if cell.full_input == input_text and (cell.records or not cell.options)]
    return next(iter(matches or [cell for cell in cells if cell.input == input_text]), None)


def make_cells(evidence: Evidence) -> list[Cell]:
    option_keys = {key for run in evidence.runs if run.record for key in run.record.option_notes}
    singles = []
    for run in evidence.counted:
        if plan := run.plan:
            # Before any run has started, only its name shows that a key belongs to a feature.
            features = set() if run.record else feature_names(plan.input)
            options = {k: v for k, v in plan.swept.items() if k in option_keys or k.partition(".")[0] in features}
            swept = {key: value for key, value in plan.swept.items() if key not in options}
            singles.append(Cell(plan.env, plan.input, plan.agent, options, swept, _untuned(run, plan, evidence), [run]))
    for peers in group_by(singles, _recipe):
        usual = max(group_by((cell.settings for cell in peers if cell.records), _frozen), key=len, default=[{}])[0]
        for cell in peers:
            cell.settings = cell.settings if cell.records else usual
    cells = []
    for first, *rest in group_by(singles, lambda c: (_recipe(c), c.input, _frozen(c.options), _frozen(c.settings))):
        first.runs += [cell.runs[0] for cell in rest]
        first.label = with_options(first.input, first.options)
        cells.append(first)
    return cells


def make_groups(cells: Sequence[Cell]) -> list[Group]:
    """One environment's cells: a group of inputs for each learner and its settings.

    With only one input, the learners or settings are what the study compares, and they form one group. So do all
    cells when one learner has a single input and another has others, as a table of bins beside a network has.
    """
    groups = []
    for peers in group_by(cells, _recipe):
        unequal = _unequal_keys(peers)
        for members in group_by(peers, lambda cell: _frozen(cell.settings)):
            conditions = members[0].swept | {key: members[0].settings.get(key, "unset") for key in unequal}
            groups.append(Group(members[0].env, conditions, members))
    one_input = len({cell.label for cell in cells}) == 1
    by_agent = [{cell.label for cell in own} for own in group_by(cells, lambda cell: cell.agent)]
    across = one_input or (len(by_agent) > 1 and min(map(len, by_agent)) == 1 and not any(c.options for c in cells))
    if not across:
        return groups
    alike = group_by(groups, lambda group: _frozen(_yardstick(group.cells[0].swept)))
    return [group for peers in alike for group in _as_learners(peers, one_input)]


def _as_learners(groups: list[Group], one_input: bool) -> list[Group]:
    """One group of them all, if they can be held against each other."""
    cells = [cell for group in groups for cell in group.cells]
    if len(groups) == 1 or len({_frozen(_yardstick(cell.settings)) for cell in cells if cell.records}) > 1:
        return groups
    common = _yardstick(cells[0].swept)
    for group in groups:
        own = {key: value for key, value in group.conditions.items() if key not in common}
        for cell in group.cells:
            learner = f"{cell.agent} ({assignments(own)})" if own else cell.agent
            cell.label = learner if one_input else f"{learner} on {cell.label}"
    return [Group(cells[0].env, common, cells, subject="learner")]


def unfair_settings(cells: Sequence[Cell]) -> list[str]:
    """A warning for each learner whose runs differ in something that the study does not vary."""
    return [
        f"The {peers[0].agent} runs on {peers[0].env} differ in {listed(keys)}. Runs that differ are never pooled, "
        "and inputs are compared only under equal settings."
        for peers in group_by(cells, _recipe)
        if (keys := _unequal_keys(peers))
    ]


def unequal_settings(cells: Sequence[Cell]) -> list[str]:
    """The keys that those warnings name."""
    return [key for peers in group_by(cells, _recipe) for key in _unequal_keys(peers)]


def _recipe(cell: Cell) -> Hashable:
    return cell.env, cell.agent, _frozen(cell.swept)


def _yardstick(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key.startswith(_YARDSTICK)}


def _frozen(values: Mapping[str, Any]) -> frozenset[tuple[str, str]]:
    return frozenset((key, setting(value)) for key, value in values.items())


def _unequal_keys(cells: Sequence[Cell]) -> list[str]:
    settings = [_frozen(cell.settings) for cell in cells]
    return sorted({key for key, _ in frozenset.union(*settings) - frozenset.intersection(*settings)})


def _untuned(run: Run, plan: PlannedRun, evidence: Evidence) -> dict[str, Any]:
    inputs = (plan.input, run.record.config.get("input") if run.record else None)
    choices = [
        choice
        for choice in evidence.tuning.choices
        if (choice.env, choice.agent) == (plan.env, plan.agent) and choice.input in inputs
    ]
    chosen = [pair for choice in choices for pair in flatten(choice.chosen)]
    following = {key for choice in choices for key in choice.followers} - set(run.record.given if run.record else ())
    return {key: value for key, value in run.settings().items() if (key, value) not in chosen and key not in following}
