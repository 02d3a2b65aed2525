"""What a reader must know before trusting the verdict: an unfinished study, damage, or a mix of unlike things."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sensorium.errors import UserError
from sensorium.report.evidence import Evidence
from sensorium.report.runs import MEND
from sensorium.report.toml import toml_value
from sensorium.report.wording import listed, plural
from sensorium.storage.run import UNREPEATABLE, UNTRAINED
from sensorium.storage.study import StudyFolder

_FEWEST_CONFIRMING_SEEDS = 3
_NOT_COUNTED = {"not in the plan": "not in the study's plan", "duplicate": "the same seed and settings as another"}


@dataclass(frozen=True)
class Exploratory:
    reason: str
    command: str | None
    """What confirms the verdict on fresh seeds. Runs that are not those of one study have no such command."""


def exploratory(evidence: Evidence) -> Exploratory | None:
    reasons = []
    runs = evidence.counted
    if unfinished := Counter(run.status for run in runs if run.status != "done"):
        states = ", ".join(f"{amount} {status}" for status, amount in unfinished.items())
        reasons.append(f"{len(runs) - unfinished.total()} of {plural(len(runs), 'run')} finished ({states})")
    for found in evidence.studies:
        if mark := found.record.exploratory:
            reasons.append(mark.rstrip(".") + ("" if evidence.study else f" ({evidence.place(found)})"))
    return Exploratory(", and ".join(reasons), _confirming_command(evidence)) if reasons else None


def _confirming_command(evidence: Evidence) -> str | None:
    if evidence.study is None:
        return None
    # A relative path could be read as an option or as a built-in study, and "." has no name to extend.
    homes = [home.resolve() for home in evidence.studies[0].homes]
    beside = homes[0] if len(homes) == 1 else evidence.folder.resolve()
    seen = [*evidence.tuning.seeds, *(run.plan.seed for run in evidence.runs if run.plan)]
    out, attempt = Path(f"{beside}-confirm"), 1
    while out.exists():
        with suppress(UserError, OSError):
            seen += [plan.seed for plan in earlier.runs] if (earlier := StudyFolder(out).record()) else []
        attempt += 1
        out = Path(f"{beside}-confirm-{attempt}")
    first = 1 + max(seen, default=-1)
    amount = max(len({plan.seed for plan in evidence.study.runs}), _FEWEST_CONFIRMING_SEEDS)
    seeds = ",".join(map(str, range(first, first + amount)))
    changes = {key: toml_value(value) for key, value in evidence.study.restoring.items()} | {"seeds": f"[{seeds}]"}
    options = [word for key, text in changes.items() for word in ("--set", f"{key}={text}")]
    return shlex.join(["sensorium", "study", str(homes[0]), *options, "--out", str(out)])


def damaged_runs(evidence: Evidence) -> dict[str, str]:
    """What is wrong with each and how to mend it, by its folder. No command trains a finished run again."""
    return {
        run.name: f"{run.notes[-1]} {MEND}"
        for run in evidence.counted
        if run.status == "damaged" and (run.record is None or run.record.status == "done")
    }


def provenance_warnings(evidence: Evidence) -> list[str]:
    records = [run.record for run in evidence.counted if run.record]
    warnings = []
    if keys := _mixed(record.hardware for record in records):
        warnings.append(
            f"Mixed hardware: the runs differ in {listed(keys)}. Their times cannot be compared, "
            "and they may not repeat bit for bit."
        )
    if keys := _mixed(record.versions for record in records):
        warnings.append(f"Mixed versions: the runs differ in {listed(keys)}.")
    if untrained := sum(UNTRAINED in record.notes for record in records):
        warnings.append(f"Untrained: the budget of {plural(untrained, 'run')} ended before the first update.")
    if unrepeatable := sum(UNREPEATABLE in record.notes for record in records):
        warnings.append(f"Not repeatable: in {plural(unrepeatable, 'run')}, a seed does not replay its episode.")
    if evidence.closed:
        warnings.append(f"Not searched for runs, for lack of permission: {listed(evidence.closed)}.")
    for status, why in _NOT_COUNTED.items():
        if left_out := sum(run.status == status for run in evidence.runs):
            warnings.append(f"Listed but not counted: {plural(left_out, 'run')} ({why}).")
    return warnings


def several_studies(evidence: Evidence) -> list[str]:
    if len(evidence.studies) < 2:
        return []
    sentences = [f"This pools different studies: {listed(map(evidence.place, evidence.studies))}."]
    if any(found.record.compare != evidence.compare for found in evidence.studies):
        sentences.append("Their [compare] tables differ, so none is used.")
    if any("tune" in found.record.spec for found in evidence.studies):
        sentences.append("Settings that tuning chose count as unequal here.")
    return [" ".join([*sentences, "Report on a study's own folder for its verdict."])]


def _mixed(tables: Iterable[Mapping[str, str]]) -> list[str]:
    values_per_key = Counter(key for key, _ in {pair for table in tables for pair in table.items()})
    return sorted(key for key, amount in values_per_key.items() if amount > 1)
