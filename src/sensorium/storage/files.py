"""Writing files so that a crash leaves the old content or the new, and reading versioned records."""

import json
import os
import uuid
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
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{path} is damaged, or was not written by Sensorium.") from None

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=2) + "\n")
