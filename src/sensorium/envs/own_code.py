"""The user's own Python files behind a task."""

import os
from collections.abc import Mapping
from pathlib import Path

from sensorium.envs import registration
from sensorium.envs.loading import Source
from sensorium.envs.own_modules import file_in, own_file_of, own_modules, root_of
from sensorium.envs.task import Task
from sensorium.storage.files import sha256


def roots(source: Source) -> list[Path]:
    """The folders from which the user's imports find their neighbours."""
    found = []
    for name in dict.fromkeys([*source.imports, *source.modules]):
        if name.endswith(".py"):
            found.append(Path(source.files[name]).parent)
        elif file := own_file_of(name):
            found.append(root_of(name, file))
    return found


def digests(source: Source, task: Task) -> dict[str, str]:
    """The SHA-256 of each file, by its path from a root. Only a run's own process has imported no others."""
    if not task.foreign or not (folders := roots(source)):
        return {}
    files = {
        os.path.relpath(file, next(filter(file.is_relative_to, folders), folders[0])): file
        for file in sorted(own_modules().values())
    }
    return {name: sha256(file) for name, file in (files | _named_files(source, task)).items()}


def edited(source: Source, task: Task, earlier: Mapping[str, str], once_named: Mapping[str, str]) -> list[str]:
    """The files that have changed since `digests`, or else what has moved to another file and changed."""
    named, folders, changed = _named_files(source, task), roots(source), []
    for name, digest in earlier.items():
        # A file that `imports` no longer names has left with its input or environment.
        places = [named[name]] if name in named else [_place(root, name) for root in folders if name not in once_named]
        if (now := [sha256(place) for place in places if place.is_file()]) and digest not in now:
            changed.append(name)
    return [name for name in changed if name.endswith(".py")] or changed


def _place(root: Path, name: str) -> Path:
    """A module may have become a package, or a package a module."""
    module = Path(name.removesuffix(".py").removesuffix("/__init__"))
    return file_in(root / module.parent, module.name) or root / name


def _named_files(source: Source, task: Task) -> dict[str, Path]:
    """Those of `imports`, and those that define the environment and each feature, whatever they are called."""
    files = {name: Path(file) for name, file in source.files.items() if name.endswith(".py")}
    files |= {name: file for name, module in task.modules.items() if (file := own_file_of(module))}
    importer = registration.importer_of(source.env) or ""
    if file := Path(importer) if importer.endswith(".py") else own_file_of(importer):
        files[f"the file that registers {source.env}"] = file
    return files
