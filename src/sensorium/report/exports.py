"""The figure and table files that lie beside the page."""

import re
from collections.abc import Iterable
from itertools import chain, count
from pathlib import Path
from urllib.parse import unquote

from sensorium.storage.files import write_atomically
from sensorium.storage.study import StudyFolder

_LIST_FILE = ".report-files"
_EXPORT = re.compile(r"(figures|tables)/[\w-]+\.(png|pdf|csv|tex)")
_LINK = re.compile(r'<a href="([^"]+)">(?:PNG|PDF|CSV|LaTeX)</a>')
_LONGEST_PART = 32


class Exports:
    """Files by their path within the report's folder."""

    def __init__(self, folder: StudyFolder) -> None:
        self._folder = folder.path
        self._files: dict[str, bytes | str] = {}
        # The page counts too, since a copy of the folder may lack the hidden list.
        linked = map(unquote, _LINK.findall(_text(folder.report_file)))
        self.earlier = set(filter(_EXPORT.fullmatch, (*_text(folder.path / _LIST_FILE).splitlines(), *linked)))
        """The files of earlier reports. Any others are the user's, and their names are taken."""
        present = (f"{part}/{file.name}" for part in ("figures", "tables") for file in folder.path.glob(f"{part}/*"))
        self._taken = set(present) - self.earlier

    def add(self, subfolder: str, name_parts: list[str], contents: dict[str, bytes | str]) -> dict[str, str]:
        """Keep a file for each suffix, under a safe name that no other has, and return their paths."""
        slug = "-".join(re.sub(r"\W+", "-", part.lower()).strip("-")[:_LONGEST_PART] for part in name_parts)
        # A file name is limited in bytes, of which a character can take four.
        slug = slug.encode()[:180].decode(errors="ignore").strip("-")
        candidates = (f"{subfolder}/{slug}{ending}" for ending in chain([""], (f"-{n}" for n in count(2))))
        stem = next(stem for stem in candidates if all(f"{stem}.{suffix}" not in self._taken for suffix in contents))
        self._files |= (files := {f"{stem}.{suffix}": content for suffix, content in contents.items()})
        self._taken |= files.keys()
        return {suffix: f"{stem}.{suffix}" for suffix in contents}

    def write(self) -> None:
        """Write the files, and remove those of the last report that are gone. The user's own files stay."""
        self._list(self.earlier | self._files.keys())  # First, so that a report that is cut off leaves no strangers.
        for name, content in self._files.items():
            (self._folder / name).parent.mkdir(exist_ok=True)
            write_atomically(self._folder / name, content)
        for name in self.earlier - self._files.keys():
            (self._folder / name).unlink(missing_ok=True)
        self._list(self._files)

    def _list(self, names: Iterable[str]) -> None:
        write_atomically(self._folder / _LIST_FILE, "".join(f"{name}\n" for name in sorted(names)))


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
