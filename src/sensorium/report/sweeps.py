"""Score against a numeric option of a feature, such as the share of objects that a detector misses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeGuard

from sensorium.report.break_even import BreakEven, break_even
from sensorium.report.cells import Cell, as_written, group_by, with_options
from sensorium.report.comparison import Comparison
from sensorium.report.input_text import feature_names, written_number, written_options
from sensorium.report.wording import setting

Levels = dict[float, dict[int, float]]

_NOISES = {"noise", "dropout", "delay", "miss", "miss_far", "confuse", "ghost", "jitter"}


@dataclass(eq=False)
class Series:
    cell: Cell
    """One of the cells that it is drawn from."""
    name: str
    training: str
    """How its agents came to meet the option's levels."""
    levels: Levels
    """The score of each seed at each level."""
    left_out: Sequence[float] = ()
    """The levels that only some of those seeds have met."""
    break_even: BreakEven | None = None


@dataclass(eq=False)
class Sweep:
    key: str
    note: str | None
    """What the option means: the noise model."""
    baseline: Cell | None
    series: list[Series]
    unmet: dict[Cell, int]
    """For cells that trained clean, how many runs lack a level and have no weights left to meet it."""


def is_noise(key: str) -> bool:
    """As opposed to an option such as a size, of which 0 is not the clean input."""
    return key.rpartition(".")[2] in _NOISES


def _noise_model(key: str, notes: dict[str, str]) -> str | None:
    """The swept option, and then the options of the same feature that the study holds at other than their defaults."""
    if key not in notes:
        return None
    beside = (other for other in notes if other != key and other.rpartition(".")[0] == key.rpartition(".")[0])
    return "; ".join([notes[key].rstrip("."), *(f"{other}: {notes[other]}" for other in beside)])


def find_sweeps(comparison: Comparison) -> list[Sweep]:
    by_key = defaultdict(list)
    for key, series in (*_trained(comparison), *_transferred(comparison)):
        if len(series.levels) > 1:
            by_key[key].append(series)
    records = [record for cell in comparison.cells for record in cell.records]
    notes = {key: note for record in records for key, note in record.option_notes.items()}
    sweeps = [
        Sweep(key, _noise_model(key, notes), _baseline(comparison, key, series), series, _unmet(comparison, key))
        for key, series in by_key.items()
    ]
    for sweep in sweeps:
        if sweep.baseline:
            for series in sweep.series:
                series.break_even = break_even(series.levels, comparison.finals[sweep.baseline])
    return sweeps


def _baseline(comparison: Comparison, key: str, series: list[Series]) -> Cell | None:
    """The study's, unless it lies on one of the lines itself; else the first input without the option's feature."""
    apart = [cell for cell in comparison.cells if key not in cell.options and all(s.cell is not cell for s in series)]
    untouched = (cell.input for cell in apart if key.partition(".")[0] not in feature_names(cell.input))
    baseline = comparison.baseline if comparison.baseline in apart else as_written(next(untouched, None), apart)
    return baseline if baseline in comparison.finals else None


def _unmet(comparison: Comparison, key: str) -> dict[Cell, int]:
    swept = [cell for cell in comparison.cells if key in cell.options and comparison.metric == "score"]
    unmet = {}
    for cell in swept:
        # An input spells only the options that are not at their defaults.
        if cell.full_input == cell.input and key.partition(".")[0] in feature_names(cell.deployed_input):
            due = [{key: other.options[key]} for other in swept if other.options[key] != cell.options[key]]
            unmet[cell] = sum(
                any(options not in [transfer.options for transfer in run.transfers] for options in due)
                for run in cell.scored
                if not run.folder.policy_file.is_file()
            )
    return {cell: runs for cell, runs in unmet.items() if runs}


def _trained(comparison: Comparison) -> Iterator[tuple[str, Series]]:
    points = [
        (key, _name(cell, key), cell)
        for cell in comparison.cells
        for key, level in cell.options.items()
        if cell.scored and _is_number(level)
    ]
    for line in group_by(points, lambda point: point[:2]):
        key, name, first = line[0]
        levels = {float(cell.options[key]): _by_seed(cell, comparison.metric) for _, _, cell in line}
        yield key, Series(first, name, "trained with the noise" if is_noise(key) else "trained at each level", levels)


def _transferred(comparison: Comparison) -> Iterator[tuple[str, Series]]:
    if comparison.metric != "score":
        return  # A transfer record holds no other measure.
    for cell in comparison.cells:
        by_key: dict[str, Levels] = defaultdict(lambda: defaultdict(dict))
        for run in cell.scored:
            for transfer in run.transfers:
                for key, level in transfer.options.items():
                    if run.plan and len(transfer.options) == 1 and _is_number(level):
                        by_key[key][float(level)][run.plan.seed] = transfer.score
        for key, levels in by_key.items():
            seeds, own = max(levels.values(), key=len).keys(), _own_level(cell, key)
            if own is not None:
                levels[float(own)] = _by_seed(cell, "score")
            if is_noise(key) and not own:
                mixed = _has_other_noise(comparison, key)
                training = "trained without this noise, met it" if mixed else "trained clean, met the noise"
            else:
                training = f"trained at {'its default' if own is None else setting(own)}, met other levels"
            # Between levels with other seeds, the line would bend by the luck of the seeds.
            whole = {level: {seed: by[seed] for seed in seeds} for level, by in levels.items() if seeds <= by.keys()}
            yield key, Series(cell, _name(cell, key), f"{training} later", whole, sorted(levels.keys() - whole))


def _has_other_noise(comparison: Comparison, key: str) -> bool:
    """In any input with the option's feature, so that all their lines share a panel."""
    texts = [cell.deployed_input for cell in comparison.cells]
    return any(
        is_noise(other) and other != key and written_number(text, other) != 0
        for text in texts
        if key.partition(".")[0] in feature_names(text)
        for other in written_options(text)
    )


def _name(cell: Cell, key: str) -> str:
    others = {name: value for name, value in cell.options.items() if name != key}
    return with_options(cell.input, others) if key in cell.options else cell.label


def _own_level(cell: Cell, key: str) -> float | None:
    """The level that a cell trained at, if that is known."""
    recorded = (transfer.trained_with.get(key) for run in cell.scored for transfer in run.transfers)
    return next(filter(_is_number, [*recorded, cell.options.get(key), written_number(cell.deployed_input, key)]), None)


def _by_seed(cell: Cell, metric: str) -> dict[int, float]:
    return {run.plan.seed: run.final(metric) for run in cell.scored if run.plan}


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)
