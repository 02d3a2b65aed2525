"""Running the user's imports, so that the caller's process has what a run's fresh one would."""

import contextlib
import functools
import importlib
import importlib.metadata
import importlib.util
import os
import re
import sys
import sysconfig
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from pathlib import Path

from sensorium.envs import registration
from sensorium.errors import UserError, describe

FROM_FILE = "user_code_"
"""How the names of modules begin that were imported by their path."""
_NOT_THE_USERS = (sysconfig.get_path("stdlib") + os.sep, str(Path(__file__).parents[1]) + os.sep)


@dataclass
class _InForce:
    """The files that were imported last, and what they brought."""

    files: tuple[str, ...] = ()
    has_forerunner: bool = False
    done: set[Path] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)
    stamps: dict[Path, tuple[int, int] | None] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)


_in_force = _InForce()


def make_way_for(files: tuple[str, ...]) -> None:
    """Forget any other files than these, and their neighbours. They may have used the same names."""
    global _in_force
    if files and files != _in_force.files:
        for name in _in_force.modules:
            sys.modules.pop(name, None)
        sys.path[:] = [folder for folder in sys.path if folder not in _in_force.folders]
        importlib.invalidate_caches()
        _in_force = _InForce(files, has_forerunner=bool(_in_force.modules))


def notice_edits() -> None:
    """Have edited files imported anew. A run's own process never calls this in mid-run."""
    if any(_stamp(file) != stamp for file, stamp in _in_force.stamps.items()):
        _in_force.files = ()


def import_file(file: Path) -> None:
    """By its full path, after `make_way_for`."""
    if file in _in_force.done:
        return
    if not file.is_file():
        raise UserError(f"imports names {file}, which does not exist.")
    spec = importlib.util.spec_from_file_location(f"{FROM_FILE}{zlib.crc32(bytes(file))}", file)
    assert spec is not None
    assert spec.loader is not None
    hint = " A file in a package is named as a module, such as my_package.task." * file.with_stem("__init__").exists()
    with _among_its_neighbours(file), _importing(str(file), hint):
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        with _replacing() if _in_force.has_forerunner else contextlib.nullcontext():
            spec.loader.exec_module(module)
    _in_force.done.add(file)


def import_module(name: str, fallback: Path | None = None) -> None:
    """`fallback` is a folder to look in if Python does not find it."""
    top = name.partition(".")[0]
    with _importing(name):
        if fallback and top not in sys.modules and importlib.util.find_spec(top) is None:
            sys.path += [str(fallback)] * bool(PathFinder.find_spec(top, [str(fallback)]))
        importlib.import_module(name)


def brought_by_files() -> list[Path]:
    """The user's modules that those files imported, wherever they lie."""
    return list(_in_force.stamps)


def own_modules() -> dict[str, Path]:
    """What this process has imported, apart from its script and all that is installed."""
    return {name: file for name in sys.modules.keys() - {"__main__", "__mp_main__"} if (file := own_file_of(name))}


def own_file_of(module: str) -> Path | None:
    # Not `getattr`, to which some lazy modules answer by importing more.
    name = vars(sys.modules[module]).get("__file__") if hasattr(sys.modules.get(module), "__dict__") else None
    if not isinstance(name, str) or name.startswith(_NOT_THE_USERS) or re.search("/(site|dist)-packages/", name):
        return None
    file = Path(name).absolute()
    root = root_of(module, file)
    return file if file.is_file() and file.relative_to(root).parts[0] not in _installed_in(root) else None


def root_of(module: str, file: Path) -> Path:
    """The folder from which an import finds it."""
    return file.parents[min(module.count(".") + (file.name == "__init__.py"), len(file.parents) - 1)]


@functools.cache
def _installed_in(folder: Path) -> set[str]:
    records = (importlib.metadata.Distribution.at(path).files for path in folder.glob("*.dist-info"))
    return {file.parts[0] for record in records for file in record or ()}


@contextlib.contextmanager
def _among_its_neighbours(file: Path) -> Iterator[None]:
    """Meanwhile they come first, as a script's do. Afterwards they come last, and hide no library."""
    folder, before = str(file.parent), own_modules()
    rivals = {
        name: sys.modules.pop(name)
        for name, other in before.items()
        if root_of(name, other).resolve() != file.parent and _is_in(folder, name.partition(".")[0])
    }
    sys.path.insert(0, folder)
    try:
        yield
        for name in sorted(rivals.keys() & sys.modules.keys()):
            raise UserError(
                f"{file} imports its neighbour {name}, but {before[name]} has that name already. Rename one."
            )
    finally:
        sys.modules.update(rivals)
        with contextlib.suppress(ValueError):
            sys.path.remove(folder)
        if folder not in sys.path:
            sys.path.append(folder)
            _in_force.folders.append(folder)
        brought = {name: own for name, own in own_modules().items() if name not in before}
        _in_force.modules |= brought.keys()
        _in_force.stamps |= {own: _stamp(own) for own in brought.values()}


@contextlib.contextmanager
def _replacing() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Overriding environment")
        yield


def _is_in(folder: str, module: str) -> bool:
    return (spec := PathFinder.find_spec(module, [folder])) is not None and spec.has_location


@contextlib.contextmanager
def _importing(target: str, hint: str = "") -> Iterator[None]:
    try:
        with registration.by_import(target):
            yield
    except Exception as error:
        raise UserError(
            f"Importing {target} failed. {describe(error)}{hint * isinstance(error, ImportError)}"
        ) from error


def _stamp(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_mtime_ns, file.stat().st_size) if file.is_file() else None
