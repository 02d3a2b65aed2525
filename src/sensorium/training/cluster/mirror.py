"""Keeping a copy of a run's folder, such that the run can go on from the copy whenever it is cut off."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from sensorium.storage.files import write_atomically
from sensorium.storage.run import CHECKPOINTS, RECORD, RunFolder


def names_in(folder: Path) -> list[str]:
    """In the order in which to copy them: a file comes after all that it counts on."""
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()]
    return sorted(names, key=lambda name: (name == RECORD, fnmatch(name, CHECKPOINTS), name))


def write(folder: Path, files: Iterable[tuple[str, bytes]], names: Iterable[str]) -> None:
    """`names` are all that the original has now."""
    for name, content in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)
    kept = set(names)
    for file in RunFolder(folder).checkpoint_files():
        if file.name not in kept:
            file.unlink()


class Watch:
    """Finds what has changed in a folder that a run is writing to."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sent = {name: self._stamp(name) for name in names_in(folder)}

    def has_saved(self) -> bool:
        """A run writes its record after each checkpoint, and when it ends."""
        return self._stamp(RECORD) != self._sent.get(RECORD)

    def changes(self) -> tuple[list[tuple[str, bytes]], list[str]]:
        """The changed files, and the names of all. Raises `FileNotFoundError` if the run saves again meanwhile."""
        # The record is read first and the tables last, so that neither it nor a checkpoint is ahead of the rest.
        stamps = {RECORD: self._stamp(RECORD)}
        record = list(self._read([RECORD])) if stamps[RECORD] else []
        names = names_in(self._folder)
        stamps |= {name: self._stamp(name) for name in names if name != RECORD}
        files = list(self._read(name for name in names if name != RECORD and stamps[name] != self._sent.get(name)))
        self._sent = stamps
        return files + record, names

    def _read(self, names: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        return ((name, (self._folder / name).read_bytes()) for name in names)

    def _stamp(self, name: str) -> tuple[int, int, int] | None:
        if not (file := self._folder / name).exists():
            return None
        status = file.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
