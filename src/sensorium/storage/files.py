"""Writing files so that a crash leaves the old content or the new, and reading versioned records."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from sensorium.errors import UserError

FORMAT = 1


def write_atomically(path: Path, content: bytes | str) -> None:
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(folder: Path) -> None:
    """Whether it exists yet or not."""
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UserError(f"Cannot write to {folder}, because {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UserError(f"Cannot write to {folder}, because {nearest} is read-only.")


def check_unclaimed(files: Iterable[Path]) -> None:
    """For a folder that is not ours yet."""
    for file in files:
        if file.exists():
            raise UserError(f"{file.parent} already has a {file.name}, which would be overwritten. Use a new folder.")


def slug(text: str) -> str:
    """A file name for any text. Different texts get different names, also where the file system ignores case."""
    plain = re.sub(r"[^a-z0-9_+=,.-]+", "-", text.lower()).strip(".-")[:80]
    if plain == text:
        return plain
    return f"{plain}-{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:8]}".lstrip("-")


def sha256(file: Path | str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def remove_partial_files(folder: Path) -> None:
    """Clear what a killed writer left. Only the holder of the folder's lock may call this."""
    for path in folder.glob(".*.partial"):
        path.unlink()


def check_format(path: Path, version: int) -> None:
    if version > FORMAT:
        raise UserError(f"{path} has format {version}, and this release reads up to {FORMAT}. Upgrade Sensorium.")


class Record(BaseModel):
    """A JSON file with a format version."""

    format: int = FORMAT

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = json.loads(path.read_bytes())
            check_format(path, content["format"])
            return cls.model_validate(content)
        except UserError:
            raise
        except ValueError, KeyError, TypeError:
            raise UserError(f"{path} is damaged, or was not written by Sensorium.") from None

    def text(self) -> str:
        try:
            return self.model_dump_json(indent=2) + "\n"
        except ValueError as error:
            raise UserError(f"A name or path cannot be stored, as when it is not UTF-8. {error}") from None

    def write(self, path: Path) -> None:
        write_atomically(path, self.text())
