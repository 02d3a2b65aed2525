"""The user's own files that a study names, kept so that the study's folder can move with them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_SUFFIXES = {"envs": ".cfg", "imports": ".py"}
MODELS = ("labels", "depth")
"""The keys of `[perception]` that name a file."""


def names(table: Mapping[str, Any], key: str) -> list[str]:
    """A study file may give one name in place of a list."""
    value = table.get(key) or []
    return [name.strip() for name in ([value] if isinstance(value, str) else value)]


def stored_base(table: Mapping[str, Any], base: Path, folder: Path) -> str:
    """From a study's folder to where its relative paths start, or "." if it has none."""
    files = [name for key in _SUFFIXES for name in names(table, key) if is_file(key, name)]
    files += [name for key in MODELS for name in names(table.get("perception", {}), key)]
    return os.path.relpath(base.resolve(), folder.resolve()) if any(map(_is_relative, files)) else "."


def is_file(key: str, name: str) -> bool:
    return name.lower().endswith(_SUFFIXES[key])


def rebased(file: str, old: Path, new: Path) -> str:
    """The same file, for paths that start from another folder."""
    return os.path.relpath(old.resolve() / file, new.resolve()) if _is_relative(file) else file


def _is_relative(file: str) -> bool:
    return not Path(file).expanduser().is_absolute()
