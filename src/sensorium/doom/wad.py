"""Reading a WAD, the archive that holds a game or a map."""

import struct
from pathlib import Path

from sensorium.errors import UserError


def lumps(file: Path) -> list[tuple[str, slice]]:
    """The name of each part, and where in the file it lies."""
    with file.open("rb") as stream:
        try:
            kind, count, start = struct.unpack("<x3sII", stream.read(12))
            stream.seek(start)
            entries = list(struct.iter_unpack("<II8s", stream.read()[: 16 * count])) if kind == b"WAD" else []
        except struct.error:
            entries = []
    if not entries:
        raise UserError(f"{file} is not a WAD or PK3 file, or is damaged.")
    return [(name.partition(b"\0")[0].upper().decode("latin-1"), slice(at, at + size)) for at, size, name in entries]


def read_lump(file: Path, name: str) -> bytes:
    """Empty if there is none."""
    place = dict(lumps(file)).get(name, slice(0, 0))
    with file.open("rb") as stream:
        stream.seek(place.start)
        return stream.read(place.stop - place.start)
