"""The figures of one comparison."""

import textwrap
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from sensorium.report.cells import Cell, group_by
from sensorium.report.comparison import AREA, FINAL, SUMMARIES, Comparison
from sensorium.report.input_text import feature_names
from sensorium.report.statistics import Estimate, Floats, mean
from sensorium.report.style import Look, Palette
from sensorium.report.sweeps import Series, Sweep
from sensorium.report.wording import count, printable, time_unit

Looks = Mapping[Cell, Look]
Legend = dict[str, Artist]

_WIDTH = 7.2
_GUIDE = "#777777"
_LEGEND_CHARACTERS = 110
_BAR: dict[str, Any] = {"linewidth": 2.5, "solid_capstyle": "butt", "markeredgecolor": "black", "markeredgewidth": 0.6}
_ROW, _MOST_FOR_BARS = 0.04, 0.4
"""As shares of a panel's height."""


def ranking(comparison: Comparison, looks: Looks) -> Figure:
    cells = list(comparison.finals)
    labels = [_fit(cell.label, 36) for cell in cells]
    lines = max(label.count("\n") for label in labels)
    figure, panels = _figure(comparison, 2, 1.15 + (0.27 + 0.12 * lines) * len(cells), share_x=True)
    for axes, (summary, values_of) in zip(panels, SUMMARIES.items(), strict=True):
        for row, cell in enumerate(cells):
            values, look = values_of(cell, comparison.metric), looks[cell]
            estimate = mean(values)
            if interval := estimate.interval():
                axes.plot(interval, [row, row], color=look.colour, linewidth=7, alpha=0.3, solid_capstyle="butt")
            axes.plot([estimate.value] * 2, [row - 0.3, row + 0.3], color=look.colour, linewidth=2)
            _draw_seeds(axes, values, row + _spread(len(values), 0.14), look)
        legend = _draw_guides(axes, comparison, vertical=True)
        axes.set_title({FINAL: "Last evaluation", AREA: "Area under the curve"}[summary])
        axes.set_xlabel(_fit(comparison.meaning, 45))
        axes.grid(visible=False, axis="y")
        axes.tick_params(axis="y", length=0)
    panels[0].set_yticks(range(len(cells)), labels)
    panels[0].set_ylim(len(cells) - 0.4, -0.6)
    return _with_legend(figure, legend)


def learning_curves(comparison: Comparison, looks: Looks) -> Figure:
    figure, (by_steps, by_time) = _figure(comparison, 2, 3.0)
    runs = [run for cell in comparison.cells for run in cell.runs if run.curves]
    unit, unit_seconds = time_unit(max(run.seconds[-1] for run in runs))
    legend: Legend = {}
    for cell in comparison.cells:
        look = looks[cell]
        if any(run.curves for run in cell.runs):
            legend[cell.label] = Line2D([], [], color=look.colour, linestyle=look.dashes)
        for run in cell.runs:
            if run.curves and not run.scored:
                for axes, x in ((by_steps, run.curves["step"]), (by_time, run.seconds / unit_seconds)):
                    axes.plot(x, run.curves[comparison.metric], color=look.colour, linewidth=0.6, marker=".", ms=2)
        if cell.scored:
            steps, seconds, scores = cell.aligned(comparison.metric)
            band = np.array([_bounds(mean(column)) for column in scores.T]).T
            for axes, x in ((by_steps, steps), (by_time, seconds / unit_seconds)):
                _draw_curve(axes, x, scores.mean(axis=0), band, look)
    if not all(run.scored for run in runs):
        legend["an unfinished run"] = Line2D([], [], color=_GUIDE, linewidth=0.6, marker=".", ms=2)
    for axes in (by_steps, by_time):
        guides = _draw_guides(axes, comparison)
        axes.set_xlim(left=0)
    _label_steps(by_steps)
    by_time.set_xlabel(f"training time ({unit})")
    _frame_scores(by_steps, comparison, (run.curves[comparison.metric] for run in runs))
    return _with_legend(figure, legend | guides)


def median_and_range(comparison: Comparison, looks: Looks) -> Figure:
    """The figure of the 2017 protocol."""

    def size(cell: Cell) -> int:
        return len(feature_names(cell.input))

    cells = sorted((cell for cell in comparison.cells if cell.scored), key=size)
    kinds = group_by(cells, lambda cell: size(cell) > 1)
    figure, panels = _figure(comparison, len(kinds), 3.1)
    legend: Legend = {}
    for axes, kind in zip(panels, kinds, strict=True):
        for cell in kind:
            steps, _, scores = cell.aligned(comparison.metric)
            lowest, median, highest = np.quantile(scores, [0, 0.5, 1], axis=0)
            legend[cell.label] = _draw_curve(axes, steps, median, np.array([lowest, highest]), looks[cell])
        guides = _draw_guides(axes, comparison)
        axes.set_title({1: "Single inputs", 2: "Pairs"}.get(size(kind[-1]), "Combinations"))
        axes.set_xlim(left=0)
        _label_steps(axes)
    panels[0].set_ylabel(_fit(comparison.meaning, 40))
    return _with_legend(figure, legend | guides)


def score_against_option(comparison: Comparison, sweep: Sweep, palette: Palette) -> Figure:
    """A panel for the agents that trained with the noise, and one for those that met it later."""
    kinds = group_by(sweep.series, lambda series: series.training)
    figure, panels = _figure(comparison, len(kinds), 3.2, share_x=True)
    legend: Legend = {}
    scores = [np.array(list(seeds.values())) for series in sweep.series for seeds in series.levels.values()]
    looks, rows = dict[str, Look](), 0
    for same_input in group_by(sweep.series, lambda series: series.cell.input):
        names = dict.fromkeys(series.name for series in same_input)
        looks.update(zip(names, palette.shades(same_input[0].cell.input, len(names)), strict=True))
    for axes, kind in zip(panels, kinds, strict=True):
        for series in kind:
            legend[series.name] = _draw_series(axes, series, looks[series.name])
        rows = max(rows, _draw_break_evens(axes, kind, looks))
        if baseline := sweep.baseline:
            scores.append(baseline.finals(comparison.metric))
            line = _draw_baseline(axes, scores[-1], palette.inputs[baseline.input])
            legend[f"{baseline.label} (baseline)"] = line
        guides = _draw_guides(axes, comparison)
        axes.set_title(_fit(kind[0].training.capitalize(), 45))
        axes.set_xlabel(_fit(sweep.key, 45))
    if rows:
        legend["break-even, with its 95% interval"] = Line2D([], [], color=_GUIDE, marker="o", **_BAR)
    strip = min(_ROW * (rows + 2), _MOST_FOR_BARS + _ROW)
    _frame_scores(panels[0], comparison, scores, below=strip / (1 - strip))
    return _with_legend(figure, legend | guides)


def _draw_series(axes: Axes, series: Series, look: Look) -> Artist:
    levels = np.array(sorted(series.levels))
    samples = [np.array(list(series.levels[level].values())) for level in levels]
    estimates = [mean(sample) for sample in samples]
    for level, sample in zip(levels, samples, strict=True):
        _draw_seeds(axes, level + _spread(len(sample), 0.012 * np.ptp(levels)), sample, look)
    band = np.array([_bounds(estimate) for estimate in estimates]).T
    _draw_curve(axes, levels, np.array([estimate.value for estimate in estimates]), band, look)
    return _legend_line(look)


def _draw_break_evens(axes: Axes, lines: Sequence[Series], looks: Mapping[str, Look]) -> int:
    """Along the bottom, each in a row of its own. Gives the number of rows."""
    met = [(result, looks[line.name]) for line in lines if (result := line.break_even) and result.crossings]
    for row, (result, look) in enumerate(met, 1):
        height = row * min(_ROW, _MOST_FOR_BARS / len(met))
        style = {"color": look.colour, "transform": axes.get_xaxis_transform(), **_BAR}
        if result.interval:
            axes.plot(result.interval, [height] * 2, **style)
        axes.plot(result.crossings[0], height, look.marker, **style)
    return len(met)


def _legend_line(look: Look) -> Artist:
    return Line2D([], [], color=look.colour, linestyle=look.dashes, marker=look.marker, ms=4)


def _draw_baseline(axes: Axes, scores: Floats, look: Look) -> Artist:
    estimate = mean(scores)
    axes.axhspan(*_bounds(estimate), color=look.colour, alpha=0.1, linewidth=0)
    across = 0.025 + _spread(len(scores), 0.01)
    axes.plot(across, scores, look.marker, color=look.colour, ms=3, transform=axes.get_yaxis_transform())
    return axes.axhline(estimate.value, color=look.colour)


def _bounds(estimate: Estimate) -> tuple[float, float]:
    return estimate.interval() or (estimate.value, estimate.value)


def _figure(comparison: Comparison, panels: int, height: float, share_x: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    figure.suptitle(_fit(comparison.title, 90), fontsize=9.5)
    return figure, list(figure.subplots(1, panels, sharex=share_x, sharey=True, squeeze=False)[0])


def _draw_curve(axes: Axes, x: Floats, middle: Floats, band: Floats, look: Look) -> Artist:
    axes.fill_between(x, band[0], band[1], color=look.colour, alpha=0.13, linewidth=0)
    return axes.plot(x, middle, color=look.colour, linestyle=look.dashes, marker="o" if len(x) == 1 else "")[0]


def _draw_seeds(axes: Axes, x: Floats, y: Floats, look: Look) -> None:
    axes.plot(x, y, look.marker, color=look.colour, ms=4, markeredgecolor="white", markeredgewidth=0.5, zorder=3)


def _spread(points: int, reach: float) -> Floats:
    """Small offsets that keep equal scores from hiding each other."""
    return np.linspace(-reach, reach, points) if points > 1 else np.zeros(1)


def _guides(comparison: Comparison) -> dict[str, float]:
    return ({comparison.floor.name: comparison.floor.value} if comparison.floor else {}) | comparison.landmarks


def _draw_guides(axes: Axes, comparison: Comparison, vertical: bool = False) -> Legend:
    draw = axes.axvline if vertical else axes.axhline
    return {
        name: draw(value, color=_GUIDE, linewidth=1, dashes=(1, 2) if index == 0 else (3 + 3 * index, 3), zorder=1.8)
        for index, (name, value) in enumerate(_guides(comparison).items())
    }


def _frame_scores(axes: Axes, comparison: Comparison, scores: Iterable[Floats], below: float = 0.06) -> None:
    """Fit the axis to the data. With few seeds an interval can be many times as wide."""
    values = np.concatenate([*scores, list(_guides(comparison).values())])
    span = float(np.ptp(values)) or 1.0
    axes.set_ylim(values.min() - below * span, values.max() + 0.06 * span)
    axes.set_ylabel(_fit(comparison.meaning, 40))


def _label_steps(axes: Axes) -> None:
    axes.set_xlabel("steps")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: count(value)))


def _with_legend(figure: Figure, legend: Legend) -> Figure:
    if legend:
        # The space keeps Matplotlib from skipping a name that starts with an underscore.
        labels = [f" {_fit(label, 90)}" for label in legend]
        columns = _legend_columns(labels)
        figure.legend(legend.values(), labels, loc="outside lower center", ncols=columns, handletextpad=0.4)
        figure.set_figheight(figure.get_figheight() + 0.19 * np.ceil(len(labels) / columns))
    return figure


def _legend_columns(labels: Sequence[str]) -> int:
    """As many as fit the figure's width."""
    widths = np.array([len(label) + 8 for label in labels])
    fitting = (
        columns
        for columns in range(len(labels), 1, -1)
        if sum(column.max() for column in np.array_split(widths, columns)) <= _LEGEND_CHARACTERS
    )
    return next(fitting, 1)


def _fit(text: str, width: int) -> str:
    if any(unicodedata.east_asian_width(character) in "WF" for character in text):
        width //= 2
    return textwrap.fill(printable(text), width, max_lines=3, placeholder="…", break_on_hyphens=False)
