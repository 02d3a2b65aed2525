"""The figure and table files that lie beside the page."""

import re
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from sensorium.errors import UserError
from sensorium.storage.files import write_atomically

_LIST_FILE = ".report-files"
_EXPORT = re.compile(r"(figures|tables)/[\w-]+\.(png|pdf|csv|tex)")
_LONGEST_PART = 32


class Exports:
    """Files by their path within the report's folder."""

    def __init__(self) -> None:
        self._files: dict[str, bytes | str] = {}
        self._stems: set[str] = set()

    def add(self, subfolder: str, name_parts: list[str], contents: dict[str, bytes | str]) -> dict[str, str]:
        """Keep a file for each suffix, under a safe name that no other has, and return their paths."""
        slug = "-".join(re.sub(r"\W+", "-", part.lower()).strip("-")[:_LONGEST_PART] for part in name_parts)
        # A file name is limited in bytes, of which a character can take four.
        slug = slug.encode()[:180].decode(errors="ignore").strip("-")
        candidates = (f"{subfolder}/{slug}{ending}" for ending in chain([""], (f"-{n}" for n in count(2))))
        stem = next(stem for stem in candidates if stem not in self._stems)
        self._stems.add(stem)
        self._files |= {f"{stem}.{suffix}": content for suffix, content in contents.items()}
        return {suffix: f"{stem}.{suffix}" for suffix in contents}

    def check_unclaimed(self, folder: Path, beside: list[Path]) -> None:
        """Refuse to replace a file that no earlier report wrote."""
        if (folder / _LIST_FILE).exists():
            return
        for file in (*beside, *(folder / name for name in self._files)):
            if file.exists():
                raise UserError(f"The report would overwrite {file}. Move that, or name a folder with only the runs.")

    def write(self, folder: Path) -> None:
        """Write the files, and remove those of the last report that are gone. The user's own files stay."""
        for name, content in self._files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            write_atomically(folder / name, content)
        with suppress(FileNotFoundError):
            for name in (folder / _LIST_FILE).read_text(encoding="utf-8", errors="replace").splitlines():
                if name not in self._files and _EXPORT.fullmatch(name):
                    (folder / name).unlink(missing_ok=True)
        write_atomically(folder / _LIST_FILE, "".join(f"{name}\n" for name in self._files))
