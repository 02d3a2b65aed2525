"""What every table of settings shares: strict keys, counts such as "1M", and errors in plain words."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from sensorium.errors import UserError, unknown

Table = dict[str, Any]

_COUNT = re.compile(r"(\d+(?:\.\d+)?(?:e\+?\d{1,2})?)\s*([kmb]?)")
_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[,\s]\d{3})+")


def _count(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = value.strip().lower().replace("_", "")
    if _THOUSANDS.fullmatch(text):
        return int(re.sub(r"\D", "", text))
    if re.fullmatch(r"\d{1,3}\.\d{3}", text):
        raise ValueError("the dot could mark thousands or decimals; leave it out")
    match = _COUNT.fullmatch(text)
    if not match or (count := Decimal(match[1]) * _MULTIPLIERS[match[2]]) % 1:
        raise ValueError("expected a whole number such as 1000000, 1e6, 500k or 1M")
    return int(count)


Count = Annotated[int, BeforeValidator(_count)]
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """An immutable table of settings that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _as_people_mean_it(cls, value: object, info: ValidationInfo) -> object:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and annotation not in (bool, bool | None):
            raise ValueError("this is not a true-or-false setting")
        if not isinstance(value, str):
            return value
        literals = (kind for kind in (annotation, *get_args(annotation)) if get_origin(kind) is Literal)
        spellings = {str(choice).lower(): choice for kind in literals for choice in get_args(kind)}
        return spellings.get(value.strip().lower(), value)


def check_table(kind: type[Settings], values: object, table: str) -> None:
    """Only that it is a table, and that its keys exist."""
    prefix = f"{table}." if table else ""
    if not isinstance(values, Mapping):
        raise UserError(f"{table} must be a table of settings, such as {prefix}{next(iter(kind.model_fields))} = ...")
    for key in values:
        if key not in kind.model_fields:
            raise unknown("key", prefix + key, (prefix + name for name in kind.model_fields))


def parse[S: Settings](kind: type[S], values: object, table: str = "") -> S:
    """Check a user's `values`, and name the first fault by its full key."""
    check_table(kind, values, table)
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if not fault["loc"]:
            raise UserError(f"{table}: {reason}." if table else f"{reason}.") from None
        key = f"{table}.{fault['loc'][0]}".lstrip(".")
        if fault["type"] == "missing":
            raise UserError(f"{key} is missing.") from None
        raise UserError(f"{key} cannot be {fault['input']!r:.80}: {reason}.") from None


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of a nested table under its dotted key."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def override(table: Mapping[str, Any], changes: Mapping[str, Any]) -> Table:
    """A copy of `table` with `changes` laid over it. They may be nested, or have dotted keys."""
    result = dict(table)
    for key, value in changes.items():
        head, _, rest = key.partition(".")
        change = {rest: value} if rest else value
        if isinstance(change, Mapping):
            inner = result.get(head)
            change = override(inner if isinstance(inner, Mapping) else {}, change)
        result[head] = change
    return result
