"""Reading a study file."""

import io
import json
import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from sensorium.errors import UserError, unknown
from sensorium.settings import Settings, Table, flatten, override, parse
from sensorium.storage.study import Compare, StudyFolder
from sensorium.study.known import BUILT_IN, built_in_studies
from sensorium.training.config import Seed, Steps
from sensorium.training.resolving import check_keys

MOST_RUNS = 10_000
LARGEST_FILE = 2**20
_RUN_KEYS = ("steps", "cores", "device", "precision", "imports", "tensorboard")
_TABLES = ("compare", "sweep", "tune")

type Several[T] = Annotated[
    list[T], BeforeValidator(lambda value: [value] if isinstance(value, str) else value), Field(min_length=1)
]
Axes = dict[str, list[Any]]


class Grid(Settings):
    envs: Several[str]
    inputs: Several[str] | None = None
    agents: Several[str] = Field(default=["ppo"])
    seeds: Annotated[list[Seed], Field(min_length=1)] = Field(default=[0, 1, 2, 3, 4])

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_or_list(cls, value: object) -> object:
        if isinstance(value, list):
            return value
        if not re.fullmatch(r"[1-9]\d{0,8}(\.0)?", str(value)) or (count := int(float(str(value)))) > MOST_RUNS:
            raise ValueError(f"expected a count from 1 to {MOST_RUNS:,}, or a list of seeds")
        return list(range(count))


class TuningBudget(Settings):
    seeds: int = Field(default=2, ge=1, le=1000)
    steps: Steps | None = None


@dataclass(frozen=True)
class Spec:
    name: str
    table: Table
    base: Path
    """Where its relative paths start."""
    grid: Grid
    compare: Compare
    sweep: Axes
    tune: Axes
    tuning: TuningBudget

    @property
    def run_settings(self) -> Table:
        return {key: value for key, value in self.table.items() if key not in (*Grid.model_fields, *_TABLES)}


def load_spec(spec: str | Path | Mapping[str, Any], changes: Mapping[str, Any]) -> Spec:
    """`spec` is a file, a built-in study's name, a study's folder, or a file's content as a dict."""
    if isinstance(spec, Mapping):
        return _parse("study", override(override({}, spec), changes), Path.cwd())
    path = Path(spec).expanduser()
    if not path.is_file() and str(spec).lower() in built_in_studies():
        path = BUILT_IN / f"{str(spec).lower()}.toml"
    if path.is_dir():
        if (record := StudyFolder(path).record()) is None:
            raise UserError(f"{path} is a folder without a study.json. Name a study file, or a study's folder.")
        return _parse(record.name, override(record.spec, changes), StudyFolder(path).base(record))
    if not path.exists():
        if path.suffix or len(path.parts) > 1:
            raise UserError(f"The study file {path} does not exist.")
        raise unknown("study", str(spec), built_in_studies())
    base = Path.cwd() if path.parent == BUILT_IN else path.absolute().parent
    return _parse(path.stem, override(override({}, _read(path)), changes), base)


def _read(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > LARGEST_FILE:
        raise UserError(f"{path} is larger than {LARGEST_FILE // 2**20} MB, which no study file is.")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    # Text copied from a web page or a chat has no-break spaces.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.{_hint(text, str(error))}") from None
    except RecursionError, ValueError:
        raise UserError(f"{path} has a value that is too long or too deeply nested.") from None


def _hint(text: str, message: str) -> str:
    if not (place := re.search(r"at line (\d+), column (\d+)", message)):
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    culprit, shown = line[int(place[2]) - 1 :][:1], f" The line is: {line.strip()[:100]!r}."
    if not culprit.isascii():
        return f"{shown} It has a {unicodedata.name(culprit, 'special character').lower()} where plain text must be."
    if re.search(r"=\s*\[?\s*[\w.]*[A-Za-z]", line):
        return f'{shown} Text needs quotes, as in steps = "1M".'
    return shown


def _parse(name: str, table: Table, base: Path) -> Spec:
    check_keys(table, [*Grid.model_fields, *_RUN_KEYS, *_TABLES])
    grid = parse(Grid, {key: table[key] for key in Grid.model_fields if key in table})
    refuse_repeats("seeds", grid.seeds)
    tune = _as_table(table, "tune")
    budget = parse(TuningBudget, {key: tune.pop(key) for key in TuningBudget.model_fields if key in tune}, "tune")
    if "tune" in table and not tune:
        raise UserError('[tune] needs a setting to try, such as "ppo.learning_rate" = [3e-4, 1e-3].')
    sweep = _axes("sweep", _as_table(table, "sweep"))
    if both := sweep.keys() & tune.keys():
        raise UserError(f"{both.pop()} is in both [sweep] and [tune].")
    compare = parse(Compare, table.get("compare", {}), "compare")
    return Spec(name, table, base, grid, compare, sweep, _axes("tune", tune), budget)


def _as_table(table: Table, name: str) -> Table:
    if not isinstance(inner := table.get(name, {}), Mapping):
        raise UserError(f"{name} must be a table, written [{name}].")
    return dict(flatten(inner))


def _axes(name: str, table: Table) -> Axes:
    for key, values in table.items():
        if not isinstance(values, list) or not values or not all(isinstance(v, str | int | float) for v in values):
            raise UserError(f"In [{name}], {key} must be a list of the values to try, not {values!r:.80}.")
        refuse_repeats(f"[{name}] {key}", values)
    return dict(sorted(table.items()))


def refuse_repeats(what: str, values: list[Any]) -> None:
    if repeated := [value for value, count in Counter(values).items() if count > 1]:
        raise UserError(f"{what} has {repeated[0]!r} more than once.")
