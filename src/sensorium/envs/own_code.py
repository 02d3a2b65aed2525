"""The user's own Python files behind a task."""

import hashlib
import sys
import sysconfig
from pathlib import Path

from sensorium.envs.loading import Source
from sensorium.envs.task import Task
from sensorium.storage.files import sha256


def roots(source: Source) -> list[Path]:
    """The folders from which the user's imports find their neighbours."""
    found = []
    for name in filter(None, (*source.imports, source.env.rpartition(":")[0])):
        if name in source.files:
            found.append(Path(source.files[name]).parent)
        elif file := _own_file_of(name):
            found.append(file.parents[name.count(".") + (file.name == "__init__.py")])
    return found


def imported_files(source: Source) -> dict[str, Path]:
    """Those that this process has imported from the roots, by their paths from there."""
    folders = roots(source)
    beginnings = tuple(map(str, folders))
    modules = [name for name in list(sys.modules) if _place_of(name).startswith(beginnings)] if folders else []
    files = filter(None, (_own_file_of(name) for name in modules if name not in ("__main__", "__mp_main__")))
    return {str(file.relative_to(root)): file for file in files for root in folders if file.is_relative_to(root)}


def digests(source: Source, task: Task) -> dict[str, str]:
    """Of each file, and of what defines the environment and each feature, which a file of a new name could replace."""
    named = {name: Path(file) for name, file in source.files.items() if name.endswith(".py")}
    if not task.foreign or not (files := imported_files(source) | named):
        return {}
    homes = {name: sha256(file) for name, module in task.modules.items() if (file := _own_file_of(module))}
    if task.registration:
        homes[source.env] = hashlib.sha256((task.registration + homes.get(source.env, "")).encode()).hexdigest()
    return {name: sha256(file) for name, file in files.items()} | homes


def _place_of(module: str) -> str:
    # Not `getattr`, to which some lazy modules answer by importing more.
    name = vars(sys.modules[module]).get("__file__") if hasattr(sys.modules.get(module), "__dict__") else None
    return name if isinstance(name, str) else ""


def _own_file_of(module: str) -> Path | None:
    file = Path(_place_of(module)).absolute()
    homes: list[str | Path] = [sysconfig.get_path("stdlib"), Path(__file__).parents[1]]
    installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts) or any(map(file.is_relative_to, homes))
    return file if file.is_file() and not installed else None
