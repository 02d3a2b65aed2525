"""What the page shows, and in which order."""

import base64
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar

from matplotlib.figure import Figure

from sensorium.report import comparison_tables, figures
from sensorium.report.cells import Cell
from sensorium.report.comparison import SUMMARIES, Comparison
from sensorium.report.exports import Exports
from sensorium.report.style import Palette, figure_style, render
from sensorium.report.sweeps import Sweep, find_sweeps
from sensorium.report.table import Table
from sensorium.report.verdict import break_even_lines, verdict_lines


@dataclass
class TableBlock:
    kind: ClassVar[str] = "table"
    table: Table
    files: dict[str, str]


@dataclass
class FigureBlock:
    kind: ClassVar[str] = "figure"
    title: str
    caption: str
    source: str
    files: dict[str, str]
    findings: list[str] = field(default_factory=list)


@dataclass
class Section:
    env: str
    setup: str
    meaning: str
    verdict: list[str]
    colours: dict[str, str]
    blocks: list[TableBlock | FigureBlock]
    pictures: dict[str, str]


def table_block(table: Table, exports: Exports, *name_parts: str) -> TableBlock:
    contents: dict[str, bytes | str] = {"csv": table.csv(), "tex": table.latex()}
    return TableBlock(table, exports.add("tables", [*name_parts, table.name], contents) if table.rows else {})


def make_section(comparison: Comparison, palette: Palette, exports: Exports) -> Section:
    group, sweeps = comparison.group, find_sweeps(comparison)
    texts = [comparison.title, comparison.meaning, *comparison.landmarks, *(cell.label for cell in group.cells)]
    with figure_style([*texts, *(sweep.key for sweep in sweeps)]):
        blocks = _blocks(comparison, sweeps, palette, exports)
    colours = {cell.label: look.colour for cell, look in palette.of(group).items()}
    pictures = {
        cell.label if group.subject == "input" else cell.full_input: source
        for cell in group.cells
        if (source := _picture(cell))
    }
    verdict = verdict_lines(comparison, sweeps)
    return Section(group.env, comparison.setup, comparison.meaning, verdict, colours, blocks, pictures)


def _blocks(
    comparison: Comparison, sweeps: list[Sweep], palette: Palette, exports: Exports
) -> list[TableBlock | FigureBlock]:
    group, looks = comparison.group, palette.of(comparison.group)
    prefix = [group.env, *(cell.agent for cell in group.cells[:1] if group.subject == "input")]
    prefix += [f"{key} {value}" for key, value in group.conditions.items()]
    blocks: list[TableBlock | FigureBlock] = []

    def add_table(table: Table) -> None:
        blocks.append(table_block(table, exports, *prefix))

    def add_figure(name: str, title: str, caption: str, figure: Figure, findings: list[str] | None = None) -> None:
        png, pdf = render(figure)
        files = exports.add("figures", [*prefix, name], {"pdf": pdf, "png": png})
        blocks.append(FigureBlock(title, caption, _data_url(png), files, findings or []))

    if comparison.finals:
        caption = "A dot is one run. The upright stroke is the mean, and the bar its 95% interval."
        add_figure("ranking", "Ranking", caption, figures.ranking(comparison, looks))
        add_table(comparison_tables.ranking(comparison))
    for sweep in sweeps:
        caption = (
            "A dot is one run, a line the mean, and a band its 95% interval. The break-even interval spans the "
            "levels at which Welch's test cannot tell the line from the baseline."
        )
        figure = figures.score_against_option(comparison, sweep, palette)
        add_figure(f"sweep-{sweep.key}", f"Score against {sweep.key}", caption, figure, break_even_lines(sweep))
        add_table(comparison_tables.sweep_levels(comparison, sweep))
    if comparison.pairs():
        for summary in SUMMARIES:
            add_table(comparison_tables.differences(comparison, summary))
    if any(run.curves for cell in group.cells for run in cell.runs):
        caption = "The mean over finished runs, with its 95% interval. Time leaves out start-up and evaluation."
        add_figure("curves", "Learning curves", caption, figures.learning_curves(comparison, looks))
    if comparison.finals:
        caption = "The median over runs, with a band from the lowest run to the highest."
        add_figure("median-range", "Median and range", caption, figures.median_and_range(comparison, looks))
        add_table(comparison_tables.steps_to_target(comparison))
    for table in (comparison_tables.transfers(comparison), comparison_tables.cost(comparison)):
        if table.rows:
            add_table(table)
    return blocks


def _picture(cell: Cell) -> str | None:
    for run in cell.runs:
        with suppress(OSError):
            return _data_url(run.folder.picture_file.read_bytes())
    return None


def _data_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
