"""A table of words and numbers, and its forms in CSV and LaTeX."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from sensorium.report.wording import number, printable

Value = str | float | None
LOW, HIGH = "95% low", "95% high"

_FORMULA = re.compile(r"\s*(?!-[\d.]+$)[=+\-@]")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # Bare, these would join the \\ of the row above, or form ligatures.
    | {character: f"{{{character}}}" for character in "[]*-"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
    }
)


@dataclass
class Table:
    name: str
    title: str
    caption: str
    rows: Sequence[Mapping[str, Value]]
    formats: Mapping[str, Callable[[float], str]] = field(default_factory=dict)
    """For the columns whose numbers are not scores."""
    estimated: Sequence[str] = ()
    """The columns that get the digits which their row's interval calls for."""

    @property
    def columns(self) -> list[str]:
        """Those that hold anything."""
        every = dict.fromkeys(column for row in self.rows for column in row)
        return [column for column in every if any(row.get(column) not in (None, "") for row in self.rows)]

    @property
    def numeric_columns(self) -> set[str]:
        return {column for row in self.rows for column, value in row.items() if isinstance(value, int | float)}

    def text(self, row: Mapping[str, Value], column: str) -> str:
        value = row.get(column)
        if value is None or isinstance(value, str):
            return value or ""
        if column in self.formats:
            return self.formats[column](value)
        low, high = row.get(LOW), row.get(HIGH)
        if column in (*self.estimated, LOW, HIGH) and isinstance(low, float) and isinstance(high, float):
            return number(value, (high - low) / 2 if high > low or value == low else None)
        return number(value)

    def csv(self) -> str:
        return to_csv(self.columns, self.rows)

    def latex(self) -> str:
        """A `tabular` for the booktabs package."""
        columns = self.columns
        header = " & ".join(map(_latex_text, columns))
        body = [" & ".join(self._latex_cell(row, column) for column in columns) + r" \\" for row in self.rows]
        alignment = "".join("r" if column in self.numeric_columns else "l" for column in columns)
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", rf"{header} \\", r"\midrule", *body]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def _latex_cell(self, row: Mapping[str, Value], column: str) -> str:
        text = _latex_text(self.text(row, column))
        return text if isinstance(row.get(column), str) else text.replace("{-}", "$-$")


def to_csv(columns: Sequence[str], rows: Sequence[Mapping[str, Value]]) -> str:
    """Numbers keep their full precision."""
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    writer.writerows([_csv_cell(row.get(column)) for column in columns] for row in rows)
    return file.getvalue()


def _csv_cell(value: Value) -> Value:
    if not isinstance(value, str):
        return value
    text = printable(value)
    # The apostrophe keeps a spreadsheet from running the text as a formula.
    return f"'{text}" if _FORMULA.match(text) else text


def _latex_text(text: str) -> str:
    return printable(text).translate(_LATEX)
