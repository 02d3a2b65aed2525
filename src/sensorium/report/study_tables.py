"""The tables that span the whole study: its runs, its tuning, and what it takes to repeat it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sensorium.report.cells import group_by
from sensorium.report.evidence import Evidence
from sensorium.report.runs import Run
from sensorium.report.table import Table, Value, to_csv
from sensorium.report.wording import assignments, listed, plural, setting
from sensorium.settings import flatten

_RESULT_COLUMNS = ("env", "input", "agent", "seed", "steps", "score", "train_seconds")


def results_csv(evidence: Evidence, unequal: Sequence[str]) -> str:
    """With all that it takes to pool the runs as the page does. They differ in the `unequal` settings."""
    swept = dict.fromkeys(key for run in evidence.counted if run.plan for key in run.plan.swept)
    metric, rows = evidence.compare.metric, []
    for run in (run for run in evidence.runs if run.status in ("done", "duplicate")):
        row = {key: _value(value) for key, value in run.settings().items() if key in unequal} | _result(run)
        row |= {metric: run.final(metric)} if metric in run.curves else {}
        rows.append(row | {"duplicate": "true"} if run.status == "duplicate" else row)
    return to_csv(list(dict.fromkeys([*_RESULT_COLUMNS, *swept, *(key for row in rows for key in row)])), rows)


def _result(run: Run) -> dict[str, Value]:
    row: dict[str, Value] = {}
    if plan := run.plan:
        row |= {"env": plan.env, "input": plan.input, "agent": plan.agent, "seed": plan.seed}
        row |= {key: _value(value) for key, value in plan.swept.items()}
    if record := run.record:
        score = run.final("score") if run.curves else None
        row |= {"steps": record.steps, "score": score, "train_seconds": record.train_seconds}
    return row


def _value(value: object) -> Value:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else setting(value)


def all_runs(evidence: Evidence) -> Table:
    caption = "The score of an unfinished run is its latest evaluation, and does not count."
    return _run_table("runs", "", caption, evidence.runs)


def troubled_runs(evidence: Evidence) -> Table:
    runs = [run for run in evidence.runs if run.status != "done" or run.notes]
    hidden = ("folder", "score", "train_seconds")
    return _run_table("unfinished-runs", "Unfinished, or with a note", "", runs, hidden)


def _run_table(name: str, title: str, caption: str, runs: Sequence[Run], hidden: Sequence[str] = ()) -> Table:
    rows = []
    for run in runs:
        row = {"status": run.status, **_result(run), "folder": run.name, "notes": " ".join(run.notes)}
        # A run without a plan has only its folder for a name.
        rows.append({column: None if column in hidden and run.plan else value for column, value in row.items()})
    exact = dict.fromkeys(["seed", *(key for run in runs if run.plan for key in run.plan.swept)], setting)
    return Table(name, title, caption, rows, exact)


def tuning(evidence: Evidence) -> Table:
    rows: list[dict[str, Value]] = []
    for choice in evidence.tuning.choices:
        trials = {assignments(trial.settings): trial.score for trial in choice.trials}
        chosen = assignments(choice.chosen)
        for settings, score in (trials | {chosen: trials.get(chosen)}).items():
            row: dict[str, Value] = {"env": choice.env, "input": choice.input, "agent": choice.agent}
            row |= {"settings": settings, choice.metric: score}
            rows.append(row | {"chosen": "chosen" if settings == chosen else ""})
    seeds = ", ".join(map(str, evidence.tuning.seeds))
    caption = f"Each input's settings were picked on the tuning seeds ({seeds}), whose runs count nowhere else."
    return Table("tuning", "Tuning", caption, rows)


def perception(evidence: Evidence) -> Table:
    rows: list[dict[str, Value]] = [
        {"env": run.plan.env, "input": run.plan.input, "seed": run.plan.seed, "model": summary}
        for run in evidence.counted
        if run.record and run.plan
        for summary in run.record.perception.values()
    ]
    caption = "Accuracy is measured on held-out episodes of random play."
    return Table("perception", "Learned perception", caption, rows, {"seed": setting})


def settings(evidence: Evidence) -> Table:
    return Table("settings", "Settings", "", _values_and_their_runs(evidence, Run.settings))


def versions(evidence: Evidence) -> Table:
    def facts(run: Run) -> dict[str, Any]:
        return dict(flatten({"version": run.record.versions, "hardware": run.record.hardware})) if run.record else {}

    return Table("versions", "Versions and hardware", "", _values_and_their_runs(evidence, facts))


def _values_and_their_runs(evidence: Evidence, read: Callable[[Run], Mapping[str, Any]]) -> list[dict[str, Value]]:
    runs = [run for run in evidence.counted if run.record]
    facts = [(key, _value(value), run) for run in runs for key, value in read(run).items()]
    return [
        {"key": same[0][0], "value": setting(same[0][1]), "runs": _describe([run for *_, run in same], runs)}
        for same_key in group_by(facts, lambda fact: fact[0])
        for same in group_by(same_key, lambda fact: fact[1])
    ]


def _describe(some: Sequence[Run], every: Sequence[Run]) -> str:
    """Name `some` runs by the one axis that picks them out, or else count them."""
    if len(some) == len(every):
        return "all"
    for axis in ("env", "agent", "input"):
        names = dict.fromkeys(getattr(run.plan, axis) for run in some)
        if sum(getattr(run.plan, axis) in names for run in every) == len(some):
            return listed(names)
    return listed(run.name for run in some) if len(some) <= 3 else plural(len(some), "run")
