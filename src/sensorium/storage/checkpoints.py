"""A run's checkpoints. Two are kept, so that a damaged newest one costs one interval."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sensorium.storage.run import RunFolder
from sensorium.storage.tensors import DamagedFileError, Tensors, read_tensors, write_tensors

Checkpoint = tuple[Tensors, dict[str, Any]]


class Checkpoints:
    """Each also holds how long the run's tables were, and restoring it cuts them back to that."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._tables = {table.path.name: table for table in (folder.evaluations, folder.floor, folder.progress)}

    def save(self, tensors: Tensors, state: Mapping[str, Any]) -> None:
        older = self._files()
        number = _number(older[-1]) + 1 if older else 0
        sizes = self.sync_tables()
        write_tensors(
            self._folder.path / f"checkpoint-{number}.safetensors", tensors, {"tables": sizes, "state": state}
        )
        for file in older[:-1]:
            file.unlink()

    def sync_tables(self) -> dict[str, int]:
        return {name: table.sync() for name, table in self._tables.items()}

    def restore(self) -> Checkpoint | None:
        """The newest whole checkpoint. Without one, the tables are emptied and the run starts over."""
        for file in reversed(self._files()):
            try:
                tensors, note = read_tensors(file)
                if any(self._tables[name].size() < size for name, size in note["tables"].items()):
                    raise DamagedFileError(f"The tables have lost rows that {file} counts on.")
            except DamagedFileError as error:
                self._folder.log(f"{error} Going back further.")
                file.unlink()
                continue
            for name, size in note["tables"].items():
                self._tables[name].truncate(size)
            return tensors, note["state"]
        for table in self._tables.values():
            table.truncate(0)
        return None

    def remove(self) -> None:
        for file in self._files():
            file.unlink()

    def _files(self) -> list[Path]:
        files = self._folder.path.glob("checkpoint-*.safetensors")
        return sorted((file for file in files if file.stem.partition("-")[2].isdecimal()), key=_number)


def _number(file: Path) -> int:
    return int(file.stem.partition("-")[2])
