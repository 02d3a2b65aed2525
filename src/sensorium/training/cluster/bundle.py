"""The user's own maps, code and models, packed for a machine that does not have them."""

import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sensorium.doom.scenarios import STOCK, game_file, read_config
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
        files, roots = [Path(file) for file in source.files.values()], []
        if source.env in source.files:
            scenario = source.scenario()
            files += [scenario.map_file(), game_file(read_config(scenario.config))]
        for name in filter(None, (*source.imports, source.env.rpartition(":")[0])):
            if name in source.files:
                roots.append(Path(source.files[name]).parent)
            elif (file := _file_of(name)) and not _is_installed(file):
                roots.append(file.parents[name.count(".") + (file.name == "__init__.py")])
        imported = (_file_of(name) for name in list(sys.modules) if name not in ("__main__", "__mp_main__"))
        files += [
            file for file in imported if file and any(map(file.is_relative_to, roots)) and not _is_installed(file)
        ]
        return cls({file: file.read_bytes() for file in files if not file.is_relative_to(STOCK.parent)}, roots, STOCK)

    def unpack(self, config: RunConfig) -> RunConfig:
        """Into this process's private folder. Gives the config that points there."""
        root = janitor.private_folder() / "files"

        def moved(path: Path) -> Path:
            return STOCK / path.name if path.parent == self.stock else root / path.relative_to(path.anchor)

        for path, content in self.files.items():
            moved(path).parent.mkdir(parents=True, exist_ok=True)
            moved(path).write_bytes(content)
        sys.path[:0] = [str(moved(folder)) for folder in self.search_path]
        return config.with_files({name: str(moved(Path(file))) for name, file in config.source.files.items()})


def _file_of(module: str) -> Path | None:
    # Not `getattr`, to which some lazy modules answer by importing more.
    name = vars(sys.modules[module]).get("__file__") if hasattr(sys.modules.get(module), "__dict__") else None
    return Path(name).absolute() if isinstance(name, str) and Path(name).is_file() else None


def _is_installed(file: Path) -> bool:
    homes: list[str | Path] = [sysconfig.get_path("stdlib"), Path(__file__).parents[2]]
    return not {"site-packages", "dist-packages"}.isdisjoint(file.parts) or any(map(file.is_relative_to, homes))
