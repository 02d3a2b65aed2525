"""Telling the user's own modules from installed ones."""

import functools
import importlib
import importlib.metadata
import os
import re
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sensorium.system.crew import apart

_NOT_THE_USERS = (sysconfig.get_path("stdlib") + os.sep, str(Path(__file__).parents[1]) + os.sep)


def own_modules() -> dict[str, Path]:
    """What this process has imported, apart from its script and all that is installed."""
    return {name: file for name in _own_among(tuple(sys.modules)) if (file := own_file_of(name))}


def apart_but_for_imports[T](play: Callable[[], T]) -> T:
    """The user's modules that it imports come to this process too, so that all of a run's forks share one copy."""
    result, modules = apart(lambda: (play(), list(own_modules())))
    for name in modules:
        with suppress(ImportError):  # The user's code found it by a way of its own, and will again.
            importlib.import_module(name)
    return result


@functools.lru_cache(maxsize=1)
def _own_among(modules: tuple[str, ...]) -> list[str]:
    """A plan asks for each of its cells, and there are thousands of modules."""
    return [name for name in modules if name not in ("__main__", "__mp_main__") and own_file_of(name)]


def own_file_of(module: str) -> Path | None:
    # Not `getattr`, to which some lazy modules answer by importing more.
    name = vars(sys.modules[module]).get("__file__") if hasattr(sys.modules.get(module), "__dict__") else None
    if not isinstance(name, str) or name.startswith(_NOT_THE_USERS) or re.search("/(site|dist)-packages/", name):
        return None
    file = Path(name).absolute()
    root = root_of(module, file)
    return file if file.is_file() and file.relative_to(root).parts[0] not in _installed_in(root) else None


def file_in(folder: Path, module: str) -> Path | None:
    """The one that an import from this folder would get."""
    place = folder.joinpath(*module.split("."))
    return next(filter(Path.is_file, (place / "__init__.py", Path(f"{place}.py"))), None)


def root_of(module: str, file: Path) -> Path:
    """The folder from which an import finds it."""
    return file.parents[min(module.count(".") + (file.name == "__init__.py"), len(file.parents) - 1)]


@functools.cache
def _installed_in(folder: Path) -> set[str]:
    records = (importlib.metadata.Distribution.at(path).files for path in folder.glob("*.dist-info"))
    return {file.parts[0] for record in records for file in record or ()}
