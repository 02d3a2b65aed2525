"""Settings written as TOML, which the standard library only reads."""

import json
import re
from collections.abc import Mapping
from typing import Any


def toml(spec: Mapping[str, Any]) -> str:
    """A study's content as a study file."""
    tables = {key: value for key, value in spec.items() if isinstance(value, Mapping)}
    parts = ["\n".join(_pairs({key: value for key, value in spec.items() if key not in tables}))]
    parts += ["\n".join([f"[{_key(key)}]", *_pairs(table)]) for key, table in tables.items() if table]
    return "\n\n".join(parts)


def _pairs(table: Mapping[str, Any]) -> list[str]:
    return [f"{_key(key)} = {toml_value(value)}" for key, value in table.items() if value is not None]


def _key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else toml_value(key)


def toml_value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(_pairs(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
