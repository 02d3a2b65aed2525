"""The user's own Python files behind a task."""

import functools
import os
import re
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from sensorium.envs import registration
from sensorium.envs.loading import Source
from sensorium.envs.task import Task
from sensorium.storage.files import sha256

_NOT_THE_USERS = (sysconfig.get_path("stdlib") + os.sep, str(Path(__file__).parents[1]) + os.sep)


def roots(source: Source) -> list[Path]:
    """The folders from which the user's imports find their neighbours."""
    found = []
    for name in filter(None, (*source.imports, source.env.rpartition(":")[0])):
        if name in source.files:
            found.append(Path(source.files[name]).parent)
        elif file := _own_file_of(name):
            found.append(_root_of(name, file))
    return found


def imported_files() -> list[Path]:
    """By this process, apart from its script and all that is installed."""
    return [file for name in sys.modules.keys() - {"__main__", "__mp_main__"} if (file := _own_file_of(name))]


def digests(source: Source, task: Task) -> dict[str, str]:
    """The SHA-256 of each file, by its path from a root. Only a run's own process has imported no others."""
    if not task.foreign or not (folders := roots(source)):
        return {}
    files = {
        os.path.relpath(file, next(filter(file.is_relative_to, folders), folders[0])): file
        for file in sorted(imported_files())
    }
    return {name: sha256(file) for name, file in (files | _named_files(source, task)).items()}


def edited(source: Source, task: Task, earlier: Mapping[str, str], once_named: Mapping[str, str]) -> list[str]:
    """The files that have changed since `digests`, or else what has moved to another file and changed."""
    named, folders, changed = _named_files(source, task), roots(source), []
    for name, digest in earlier.items():
        # A file that `imports` no longer names has left with its input or environment.
        places = [named[name]] if name in named else [root / name for root in folders if name not in once_named]
        if (now := [sha256(place) for place in places if place.is_file()]) and digest not in now:
            changed.append(name)
    return [name for name in changed if name.endswith(".py")] or changed


def _named_files(source: Source, task: Task) -> dict[str, Path]:
    """Those of `imports`, and those that define the environment and each feature, whatever they are called."""
    files = {name: Path(file) for name, file in source.files.items() if name.endswith(".py")}
    files |= {name: file for name, module in task.modules.items() if (file := _own_file_of(module))}
    importer = registration.importer_of(source.env) or ""
    if file := Path(importer) if importer.endswith(".py") else _own_file_of(importer):
        files[f"the file that registers {source.env}"] = file
    return files


def _own_file_of(module: str) -> Path | None:
    # Not `getattr`, to which some lazy modules answer by importing more.
    name = vars(sys.modules[module]).get("__file__") if hasattr(sys.modules.get(module), "__dict__") else None
    if not isinstance(name, str) or name.startswith(_NOT_THE_USERS) or re.search("/(site|dist)-packages/", name):
        return None
    file = Path(name).absolute()
    return file if file.is_file() and not _holds_installed(_root_of(module, file)) else None


def _root_of(module: str, file: Path) -> Path:
    return file.parents[min(module.count(".") + (file.name == "__init__.py"), len(file.parents) - 1)]


@functools.cache
def _holds_installed(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))
