"""The user's own maps, code and models, packed for a machine that does not have them."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sensorium.doom.scenarios import STOCK, game_file, read_config
from sensorium.envs import imports, own_code
from sensorium.envs.own_modules import own_modules
from sensorium.system import janitor
from sensorium.training.config import RunConfig


@dataclass(frozen=True)
class Bundle:
    files: dict[Path, bytes]
    """By their full paths, so that they find each other again."""
    search_path: list[Path]
    stock: Path
    """Where ViZDoom's own scenarios lie on the machine that packed this. Every node has those."""

    @classmethod
    def of(cls, config: RunConfig) -> Self:
        """Of the code beside the user's imports, only the modules that were imported travel."""
        source = config.source
        files, roots = [Path(file) for file in source.files.values()], own_code.roots(source)
        files += [file for file in own_modules().values() if any(map(file.is_relative_to, roots))]
        files += [module for file in source.files.values() for module in imports.brought_by(Path(file))]
        if source.env in source.files:
            scenario = source.scenario()
            files += [scenario.map_file(), game_file(read_config(scenario.config))]
        packed = {file: file.read_bytes() for file in files if not file.is_relative_to(STOCK.parent)}
        return cls(packed, roots, STOCK)

    def unpack(self, config: RunConfig) -> RunConfig:
        """Into this process's private folder, unless all is in place here. Gives the config that points there."""
        # In its own place, code also finds the data files beside it.
        in_place = all(_holds(path, content) for path, content in self.files.items())

        def moved(path: Path) -> Path:
            if path.parent == self.stock:
                return STOCK / path.name
            return path if in_place else janitor.private_folder() / "files" / path.relative_to(path.anchor)

        for path, content in () if in_place else self.files.items():
            moved(path).parent.mkdir(parents=True, exist_ok=True)
            moved(path).write_bytes(content)
        sys.path[:0] = [str(moved(folder)) for folder in self.search_path]
        return config.with_files({name: str(moved(Path(file))) for name, file in config.source.files.items()})


def _holds(file: Path, content: bytes) -> bool:
    return os.access(file, os.R_OK) and file.read_bytes() == content
