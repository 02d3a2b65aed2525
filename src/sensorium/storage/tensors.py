"""Files of arrays, with a JSON note and a checksum. Nothing in them is pickled."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sensorium.errors import UserError
from sensorium.storage.files import FORMAT, check_format, write_atomically

Tensors = dict[str, NDArray[Any]]
# One key, because safetensors writes several in no fixed order, and equal runs must give equal files.
_KEY = "sensorium"


class DamagedFileError(UserError):
    pass


def write_tensors(path: Path, tensors: Mapping[str, NDArray[Any]], note: Mapping[str, Any] | None = None) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    header = {"format": FORMAT, "note": note or {}, "crc32": _checksum(arrays, note or {})}
    write_atomically(path, save(arrays, {_KEY: json.dumps(header)}))


def read_tensors(path: Path) -> tuple[Tensors, dict[str, Any]]:
    if not path.is_file():
        raise UserError(f"{path} does not exist.")
    damaged = DamagedFileError(f"{path} is damaged, or was not written by Sensorium.")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_KEY])
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        version, note, checksum = int(header["format"]), header["note"], header["crc32"]
    except SafetensorError, ValueError, KeyError, TypeError:
        raise damaged from None
    check_format(path, version)
    if _checksum(tensors, note) != checksum:
        raise damaged
    return tensors, note


def _checksum(tensors: Mapping[str, NDArray[Any]], note: Mapping[str, Any]) -> int:
    checksum = zlib.crc32(json.dumps(note).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].data, zlib.crc32(name.encode(), checksum))
    return checksum
