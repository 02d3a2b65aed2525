"""Rebuild the tables and figures of docs/findings.md from the studies in this folder. It trains nothing."""

import math
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np

import sensorium
from sensorium.report.cells import make_cells
from sensorium.report.comparison import FINAL, Comparison, Difference, compare_cells
from sensorium.report.evidence import read_evidence
from sensorium.report.statistics import Estimate, mean
from sensorium.report.wording import listed, number

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
PAGE = DOCS / "findings.md"
STUDIES = sorted(file.stem for file in HERE.glob("*.toml"))
AGREES, DIFFERS, UNDECIDED = "agrees", "differs at this budget", "undecided"
UNLEARNED_KILLS = 3
"""Random play gets about 2."""
GA3C_INPUTS = ("gray", "labels", "gray+labels")


class Level(NamedTuple):
    """The claim that an input's score lies in a range."""

    words: str
    input: str
    low: float = -math.inf
    high: float = math.inf

    def judge(self, comparison: Comparison) -> tuple[str, str]:
        [estimate] = (final for cell, final in comparison.finals.items() if cell.input == self.input)
        low, high = estimate.interval() or (-math.inf, math.inf)
        inside, outside = self.low <= low and high <= self.high, high < self.low or self.high < low
        return with_interval(estimate), AGREES if inside else DIFFERS if outside else UNDECIDED


class Lead(NamedTuple):
    """The claim that an input beats each of some others."""

    words: str
    input: str
    others: tuple[str, ...]

    def judge(self, comparison: Comparison) -> tuple[str, str]:
        differences = [difference(comparison, self.input, other) for other in self.others]
        outcomes = {each.outcome for each in differences}
        verdict = AGREES if outcomes == {"better"} else DIFFERS if outcomes & {"worse", "as good as"} else UNDECIDED
        return listed(f"{each.estimate.value:+.3g} against `{each.second.input}`" for each in differences), verdict


CLAIMS = {
    "health": [
        Lead("`gray` is the best single input", "gray", ("labels", "direct", "depth")),
        Level("`gray` reaches 525", "gray", low=525),
        Level("`depth` stays under 200", "depth", high=200),
        Level("`labels` scores about 350", "labels", 300, 400),
        Level("`direct` stays under 200", "direct", high=200),
        Lead("`gray` beats `gray+depth`", "gray", ("gray+depth",)),
        Level("`gray+labels` scores about 550", "gray+labels", 500, 600),
        Level("`depth+labels` scores about 550", "depth+labels", 500, 600),
    ],
    "deathmatch": [
        Level("`gray` does not learn", "gray", high=UNLEARNED_KILLS),
        Level("`depth` mostly does not learn", "depth", high=UNLEARNED_KILLS),
        Lead("`labels` is one of the two best single inputs", "labels", ("gray", "depth")),
        Lead("`direct` is the other", "direct", ("gray", "depth")),
        Level("`gray+depth` does not learn", "gray+depth", high=UNLEARNED_KILLS),
        Level("`gray+labels` gets about 7", "gray+labels", 6, 8),
        Level("`depth+labels` gets about 7", "depth+labels", 6, 8),
    ],
}
CLAIMS["health_ga3c"] = [
    Lead("`gray` beats `labels`", "gray", ("labels",)),
    *(claim for claim in CLAIMS["health"] if isinstance(claim, Level) and claim.input in GA3C_INPUTS),
]


def difference(comparison: Comparison, first: str, second: str) -> Difference:
    """The report's own test of the pair, turned so that it is `first` − `second`."""
    [pair] = (
        each for each in comparison.differences[FINAL] if {each.first.input, each.second.input} == {first, second}
    )
    if pair.first.input == first:
        return pair
    turned = Estimate(-pair.estimate.value, pair.estimate.error, pair.estimate.freedom)
    return Difference(pair.second, pair.first, turned, pair.p_different, pair.p_equivalent)


def with_interval(estimate: Estimate) -> str:
    interval = estimate.interval()
    return number(estimate.value) + (f" ({number(interval[0])} to {number(interval[1])})" if interval else "")


def table(header: list[str], rows: list[list[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in (header, *rows))
    return "\n".join([head, "|---" * len(header) + "|", *body])


def compared(study: str) -> Comparison:
    evidence = read_evidence(HERE / study)
    [comparison] = compare_cells(make_cells(evidence), evidence.compare)
    return comparison


def scores(comparison: Comparison) -> str:
    """Where the score can mislead, the task has a companion measure, and the episodes' length stands beside that."""
    measures = [comparison.companion, "length"] if comparison.companion else []
    rows = [
        [
            f"`{cell.input}`",
            f"{len(cell.scored)} of {len(cell.runs)}",
            with_interval(final),
            f"{number(cell.finals('score').min())} to {number(cell.finals('score').max())}",
            number(cell.areas("score").mean()),
            *(number(cell.finals(name).mean()) for name in measures),
        ]
        for cell, final in comparison.finals.items()
    ]
    return table(["input", "seeds", "final score", "lowest to highest", "mean over training", *measures], rows)


def progress(study: str) -> str:
    """Each seed's kills at each evaluation, which unfinished runs have too."""
    runs = [run.curves for run in read_evidence(HERE / study).counted if run.curves]
    rows = []
    for index, step in enumerate(max((run["step"] for run in runs), key=len)):
        reached = [run for run in runs if index < len(run["step"])]
        kills, damage = (np.array([run[name][index] for run in reached]) for name in ("score", "damage"))
        rows.append([f"{step:,.0f}", ", ".join(map(number, kills)), with_interval(mean(kills)), number(damage.mean())])
    return table(["steps", "kills of each seed", "mean", "damage dealt"], rows)


def tables() -> dict[str, str]:
    studies = {name: compared(name) for name in CLAIMS}
    found = {"deathmatch_long progress": progress("deathmatch_long")}
    for name, claims in CLAIMS.items():
        rows = [[claim.words, *claim.judge(studies[name])] for claim in claims]
        found[f"{name} scores"] = scores(studies[name])
        found[f"{name} claims"] = table(["in 2017", "here", "verdict"], rows)
    clipping = difference(studies["health"], "depth", "depth:range=460")
    row = [with_interval(clipping.estimate), clipping.outcome]
    return found | {"health clipping": table(["`depth` − `depth:range=460`", "verdict"], [row])}


def rebuilt(page: str) -> str:
    """Each table stands between a comment with its name and an empty one."""
    known = tables()
    return re.sub(r"(<!-- (.+?) -->\n)(?s:.*?)(<!-- -->)", lambda m: f"{m[1]}\n{known[m[2]]}\n\n{m[3]}", page)


if __name__ == "__main__":
    PAGE.write_text(rebuilt(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
    for name in STUDIES:
        print(sensorium.build_report(HERE / name).verdict)
    for name in CLAIMS:
        [figure] = (HERE / name / "figures").glob("*-median-range.png")
        shutil.copy(figure, DOCS / "images" / f"{name}.png")
