"""How figures look: a colour for each input, fonts for users' names, and the files that a figure becomes."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

import matplotlib.style
import numpy as np
from matplotlib import font_manager
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from sensorium.report.cells import Cell, Group, group_by

Dashes = Literal["-", "--", "-.", ":"]

# Okabe and Ito's colour-blind-safe palette, without its faint yellow. The protocol's inputs keep theirs in
# every report, so that figures of several studies can share a paper.
_COLOURS = {
    "gray+labels": "#0072b2",
    "labels": "#e69f00",
    "depth+labels": "#009e73",
    "gray+depth": "#d55e00",
    "direct": "#cc79a7",
    "depth": "#56b4e9",
    "gray": "#222222",
}
_DASHES: tuple[Dashes, ...] = ("-", "--", "-.", ":")
"""The last is also the floor's."""
_MARKERS = "osD^vP"
_FONT = "DejaVu Sans"
_PALEST = 0.45


@dataclass(frozen=True)
class Look:
    colour: str
    dashes: Dashes = "-"
    marker: str = "o"


class Palette:
    def __init__(self, inputs: Iterable[str]) -> None:
        names = list(dict.fromkeys(inputs))
        self.inputs = {name: Look(_COLOURS[name]) for name in names if name in _COLOURS}
        free = (look for look in _looks() if look not in self.inputs.values())
        self.inputs |= {name: next(free) for name in names if name not in _COLOURS}

    def of(self, group: Group) -> dict[Cell, Look]:
        """The levels of a swept input are shades of its colour. Learners on one input get a colour each."""
        if group.subject == "learner":
            return dict(zip(group.cells, _looks(), strict=False))
        return {
            cell: look
            for levels in group_by(group.cells, lambda cell: cell.input)
            for cell, look in zip(levels, self.shades(levels[0].input, len(levels)), strict=True)
        }

    def shades(self, input_text: str, count: int) -> Iterator[Look]:
        """The input's own look, and then paler ones with other dashes and markers."""
        look = self.inputs[input_text]
        markers = cycle(look.marker + _MARKERS.replace(look.marker, ""))
        for paleness, dashes, marker in zip(np.linspace(0, _PALEST, count), cycle(_DASHES[:-1]), markers):
            red, green, blue = (part + (1 - part) * paleness for part in to_rgb(look.colour))
            yield Look(to_hex((red, green, blue)), dashes if paleness else look.dashes, marker)


def _looks() -> Iterator[Look]:
    """The colours, and then the colours again with other dashes and markers."""
    for dashes, marker in zip(cycle(_DASHES), cycle(_MARKERS)):
        yield from (Look(colour, dashes, marker) for colour in _COLOURS.values())


@contextmanager
def figure_style(texts: Sequence[str]) -> Iterator[None]:
    """The report's look, whatever the user's own Matplotlib settings, with fonts that can write `texts`."""
    style = {
        "font.family": [_FONT, *_fallback_fonts("".join(texts))],
        "font.size": 8.5,
        "text.parse_math": False,
        "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
        "axes.titlesize": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.grid": True,
        "grid.color": "#ececec",
        "legend.frameon": False,
        "lines.linewidth": 1.5,
    }
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        # Where no installed font has a script, the figure shows boxes and the page still has the name.
        warnings.filterwarnings("ignore", message="Glyph .* missing from|Matplotlib currently does not support")
        yield


def _fallback_fonts(text: str) -> list[str]:
    missing = {ord(character) for character in text if character.isprintable()}
    missing -= font_manager.get_font(font_manager.findfont(_FONT)).get_charmap().keys()
    families = []
    for entry in font_manager.fontManager.ttflist:
        if missing and entry.style == "normal" and entry.weight == 400 and "Last Resort" not in entry.name:
            with suppress(OSError, RuntimeError):
                if found := missing & font_manager.get_font(entry.fname).get_charmap().keys():
                    families.append(entry.name)
                    missing -= found
    return families


def render(figure: Figure) -> tuple[bytes, bytes]:
    """The figure as PNG and as PDF. The same data gives the same bytes."""
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=220)
    figure.set_layout_engine("none")  # The layout is settled, and is half the cost of drawing.
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()
