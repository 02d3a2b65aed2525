"""A run's checkpoints. Two are kept, so that a damaged newest one costs one interval."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sensorium.errors import UserError
from sensorium.storage.run import CHECKPOINT_PARTS, CHECKPOINTS, RunFolder
from sensorium.storage.tensors import DamagedFileError, Tensors, read_tensors, write_tensors


@dataclass(frozen=True)
class Checkpoint:
    tensors: Tensors = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)
    parts: Sequence[str] = ()
    """The files in the run's folder that belong to it too. Checkpoints may share them."""

    def __or__(self, other: Checkpoint) -> Checkpoint:
        return Checkpoint(self.tensors | other.tensors, self.state | other.state, [*self.parts, *other.parts])


def part_name(name: str) -> str:
    return CHECKPOINT_PARTS.replace("*", name)


class Checkpoints:
    """Each also holds how long the run's tables were, and restoring it cuts them back to that."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._tables = {table.path.name: table for table in (folder.evaluations, folder.floor, folder.progress)}
        self._last_parts: Sequence[str] = ()

    def save(self, checkpoint: Checkpoint) -> None:
        older = self._files()
        number = _number(older[-1]) + 1 if older else 0
        note = {"tables": self.sync_tables(), "state": checkpoint.state, "parts": checkpoint.parts}
        write_tensors(self._folder.path / f"checkpoint-{number}.safetensors", checkpoint.tensors, note)
        for file in older[:-1]:
            file.unlink()
        self._remove_parts(but={*self._last_parts, *checkpoint.parts})
        self._last_parts = checkpoint.parts

    def sync_tables(self) -> dict[str, int]:
        return {name: table.sync() for name, table in self._tables.items()}

    def restore(self) -> Checkpoint | None:
        """The newest whole checkpoint. Without one, the tables are emptied and the run starts over."""
        ahead: list[Path] = []
        for file in reversed(self._files()):
            try:
                tensors, note = self._read(file)
            except DamagedFileError as error:
                self._folder.log(f"{error} Going back further.")
                file.unlink()
                continue
            sizes = {self._tables[name]: size for name, size in note["tables"].items()}
            # No result depends on the progress table.
            if short := [t.path for t, size in sizes.items() if t.size() < size and t != self._folder.progress]:
                ahead.append(file)
                continue
            for newer in ahead:
                self._folder.log(f"The tables have lost rows that {newer} counts on. Going back further.")
                newer.unlink()
            for table, size in sizes.items():
                table.truncate(size)
            self._last_parts = note.get("parts", ())
            return Checkpoint(tensors, note["state"], self._last_parts)
        if ahead:
            raise UserError(f"{short[0]} has lost rows. Restore it, or remove the run's folder to train it anew.")
        for table in self._tables.values():
            table.truncate(0)
        return None

    def _read(self, file: Path) -> tuple[Tensors, dict[str, Any]]:
        tensors, note = read_tensors(file)
        for part in note.get("parts", ()):
            if not (self._folder.path / part).is_file():
                raise DamagedFileError(f"{part} is missing, and {file} counts on it.")
            read_tensors(self._folder.path / part)
        return tensors, note

    def remove(self) -> None:
        for file in self._files():
            file.unlink()
        self._remove_parts(but=set())

    def _remove_parts(self, but: set[str]) -> None:
        for file in self._folder.path.glob(CHECKPOINT_PARTS):
            if file.name not in but:
                file.unlink()

    def _files(self) -> list[Path]:
        files = self._folder.path.glob(CHECKPOINTS)
        return sorted((file for file in files if file.stem.partition("-")[2].isdecimal()), key=_number)


def _number(file: Path) -> int:
    return int(file.stem.partition("-")[2])
