"""Running the user's imports, so that the caller's process has what a run's fresh one would.

One process may meet several projects that use the same names, and edits to them. Objects from before may still be in
use, so a project is forgotten only for one of those two reasons.
"""

import contextlib
import importlib
import importlib.util
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, ClassVar

import gymnasium

from sensorium.envs import registration
from sensorium.envs.own_modules import file_in, own_modules, root_of
from sensorium.errors import UserError, describe
from sensorium.features.base import Feature

FROM_FILE = "user_code_"
"""How the names of modules begin that were imported by their path."""
_REGISTRIES: tuple[dict[str, Any], ...] = (gymnasium.registry, Feature.registry)


@dataclass
class _Imported:
    """What a file brought."""

    modules: list[Path]
    entries: list[tuple[dict[str, Any], str, object]]
    """Its environments and features, each with its registry and its name."""


@dataclass
class Project:
    """A folder that imports are run from."""

    folder: Path
    not_ours: set[str]
    """Modules that the caller had imported already."""
    is_on_callers_path: bool
    stamps: dict[Path, tuple[int, int]] = field(default_factory=dict)

    stay: ClassVar[bool] = False
    """Nothing is ever forgotten, as in a run's own process."""

    def modules(self, own: dict[str, Path]) -> dict[str, Path]:
        ours = ((name, file) for name, file in own.items() if name not in self.not_ours and file.suffix == ".py")
        return {name: file for name, file in ours if root_of(name, file) == self.folder}

    def forget(self) -> None:
        for name in self.modules(own_modules()):
            del sys.modules[name]
        self.stamps.clear()
        importlib.invalidate_caches()


_projects: dict[Path, Project] = {}
_imported: dict[Path, _Imported] = {}


def enter(folders: Sequence[Path]) -> None:
    """Let imports find what is in these folders, after all that Python finds itself and before earlier projects."""
    if not folders:
        return
    own = own_modules()
    for folder in (folder for folder in folders if folder not in _projects):
        callers = {name for name, file in own.items() if root_of(name, file) == folder}
        _projects[folder] = Project(folder, callers, str(folder) in sys.path)
    others = [project for project in _projects.values() if project.folder not in folders]
    for project in () if Project.stay else others:
        if any(file_in(folder, name) for name in project.modules(own) for folder in folders):
            project.forget()
    added = _added(dict.fromkeys([*folders, *_projects]))
    sys.path[:] = [*(entry for entry in sys.path if entry not in added), *added]


def watch() -> list[Project]:
    """Note the files that are new, and give the projects in which one has changed since."""
    own, edited = own_modules() if _projects and not Project.stay else {}, []
    for project in _projects.values():
        stamps = {file: (file.stat().st_mtime_ns, file.stat().st_size) for file in project.modules(own).values()}
        project.stamps = stamps | project.stamps
        edited += [project] * any(project.stamps[file] != stamp for file, stamp in stamps.items())
    return edited


def notice_edits() -> None:
    """Have edited projects imported anew."""
    for project in watch():
        project.forget()


def is_from(folder: Path, module: str) -> bool:
    """The folder has it, and either is on the caller's path or would hide nothing that Python finds by itself."""
    added, top = _added(_projects), module.partition(".")[0]
    path = [entry for entry in sys.path if entry not in added]
    found = (finder.find_spec(top, path if finder is PathFinder else None) for finder in sys.meta_path)
    return file_in(folder, module) is not None and (str(folder) in path or not any(found))


def _added(folders: Iterable[Path]) -> list[str]:
    return [str(folder) for folder in folders if not _projects[folder].is_on_callers_path]


def import_module(name: str) -> None:
    with _importing(name):
        importlib.import_module(name)


def import_file(file: Path) -> None:
    """By its full path, once its folder is entered."""
    name = f"{FROM_FILE}{zlib.crc32(bytes(file))}"
    if name in sys.modules:
        _reinstate(file)
        return
    if not file.is_file():
        raise UserError(f"imports names {file}, which does not exist.")
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    assert spec.loader is not None
    hint = " A file in a package is named as a module, such as my_package.task." * file.with_stem("__init__").exists()
    before, registered = own_modules(), [dict(registry) for registry in _REGISTRIES]
    try:
        with _beside_its_neighbours(file), _importing(str(file), hint):
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
    except BaseException:
        sys.modules.pop(name, None)
        _projects[file.parent].forget()  # The user may now mend any of them.
        raise
    _imported[file] = _Imported(
        [own for module, own in own_modules().items() if module not in before],
        [
            (registry, key, value)
            for registry, earlier in zip(_REGISTRIES, registered, strict=True)
            for key, value in registry.items()
            if earlier.get(key) is not value
        ],
    )


def brought_by(file: Path) -> list[Path]:
    """The user's modules that it imported, wherever they lie."""
    return _imported[file].modules if file in _imported else []


def _reinstate(file: Path) -> None:
    """Other files may have taken its names since."""
    by_files = {id(value) for imported in _imported.values() for _, _, value in imported.entries}
    for registry, key, value in _imported[file].entries if file in _imported else ():
        if id(registry.get(key)) in by_files:
            registry[key] = value


@contextlib.contextmanager
def _beside_its_neighbours(file: Path) -> Iterator[None]:
    """Refuses an import that means a neighbour, but gets another module of the user's."""

    def rivals() -> dict[str, Path]:
        return {name: own for name, own in own_modules().items() if _is_rival(name, own, file)}

    # Only a module that is not loaded shows whether the file asks for it.
    earlier = rivals()
    hidden = {name: sys.modules.pop(name) for name in earlier}
    try:
        yield
        for name, other in sorted((rivals() | {name: earlier[name] for name in earlier.keys() & sys.modules}).items()):
            raise UserError(f"{file} imports its neighbour {name}, but {other} has that name too. Rename one.")
    finally:
        sys.modules.update(hidden)


def _is_rival(module: str, loaded: Path, file: Path) -> bool:
    neighbour = file_in(file.parent, module)
    if neighbour is None or neighbour == file or neighbour.samefile(loaded):
        return False
    is_its_package = loaded.name == "__init__.py" and loaded.parent.resolve() in file.parents
    # The caller may stand in a copy of the project.
    is_copy = root_of(module, loaded) not in _projects and loaded.read_bytes() == neighbour.read_bytes()
    return not (is_its_package or is_copy)


@contextlib.contextmanager
def _importing(target: str, hint: str = "") -> Iterator[None]:
    try:
        with registration.by_import(target):
            yield
    except Exception as error:
        hint *= isinstance(error, ImportError)
        raise UserError(f"Importing {target} failed. {describe(error)}{hint}") from error
