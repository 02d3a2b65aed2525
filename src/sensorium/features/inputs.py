"""The text that names an input, such as `gray+labels:miss=0.3,delay=2`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

from sensorium.errors import UserError, unknown
from sensorium.features.base import Part
from sensorium.layout import Role
from sensorium.settings import parse

_PLUS = re.compile(r"(?<!\d[eE])\+")


@dataclass(frozen=True)
class Input[P: Part]:
    parts: tuple[tuple[str, P], ...]
    """With their names, in one order however the text had them."""

    def __str__(self) -> str:
        return "+".join(_text(name, part) for name, part in self.parts)

    def deployed(self) -> Input[P]:
        """What the trained agent needs in order to act."""
        return Input(tuple((name, part) for name, part in self.parts if part.role == "actor"))

    def has(self, feature: str) -> bool:
        return any(name == feature for name, _ in self.parts)

    def with_option(self, feature: str, option: str, value: object) -> Input[P]:
        """Where a feature is there in several roles, the option goes to the first."""
        parts = list(self.parts)
        index = [name for name, _ in parts].index(feature)
        part = parts[index][1]
        parts[index] = feature, parse(type(part), part.model_dump() | {option: value}, feature)
        return Input(tuple(parts))

    def options(self) -> dict[str, Any]:
        """Every option, under keys such as `labels.miss`."""
        return {f"{name}.{key}": value for name, part in reversed(self.parts) for key, value in part}

    def changed(self) -> set[str]:
        """The options that are not at their defaults, apart from roles."""
        return {
            f"{name}.{key}"
            for name, part in self.parts
            for key in part.model_dump(exclude_defaults=True, exclude={"role"})
        }

    def meaning(self, dotted: str) -> str:
        feature, _, option = dotted.rpartition(".")
        return str(type(dict(reversed(self.parts))[feature]).model_fields[option].description or option)


def parse_input[P: Part](text: str, known: Mapping[str, type[P]]) -> Input[P]:
    """The order of `known` is the order of the parts."""
    spellings = {name.lower(): name for name in known}
    parts: dict[tuple[int, int], tuple[str, P]] = {}
    for piece in pieces(text):
        written, _, options = (half.strip() for half in piece.partition(":"))
        if not written:
            raise UserError(f"The input {text!r} has an empty part. Write it like {'+'.join(list(known)[:2])}.")
        if (name := written if written in known else spellings.get(written.lower())) is None:
            raise unknown("input", written, known)
        part = parse(known[name], _options(options, name, known[name]), name)
        place = get_args(Role).index(part.role), list(known).index(name)
        if place in parts:
            raise UserError(f"The input {text!r} has {name} twice.")
        parts[place] = name, part
    result = Input(tuple(part for _, part in sorted(parts.items())))
    if not result.deployed().parts:
        raise UserError(f"The input {text!r} leaves the actor with nothing to see.")
    return result


def pieces(text: str) -> list[str]:
    return _PLUS.split(text)


def _options(text: str, feature: str, kind: type[Part]) -> dict[str, str]:
    """Values keep their case, which matters to a user's feature that takes a name or a path."""
    options: dict[str, str] = {}
    spellings = {key.lower(): key for key in kind.model_fields}
    for pair in text.split(",") if text else ():
        key, equals, value = (word.strip() for word in pair.partition("="))
        if not (key and equals):
            raise UserError(f"Options of {feature} are written like delay=2, with commas between; {pair!r} is not.")
        if (key := spellings.get(key.lower(), key)) in options:
            raise UserError(f"{feature}.{key} is given twice.")
        options[key] = value
    return options


def _text(name: str, part: Part) -> str:
    changed = sorted(part.model_dump(exclude_defaults=True).items())
    options = ",".join(
        f"{key}={value:.12g}" if isinstance(value, float) else f"{key}={value}" for key, value in changed
    )
    return f"{name}:{options}" if options else name
