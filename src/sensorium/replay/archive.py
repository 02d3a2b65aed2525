"""A replay on disk. Each checkpoint adds only the segments that are new, in files that never change."""

from collections import Counter
from pathlib import Path

import numpy as np

from sensorium.replay.memory import Replay
from sensorium.storage.checkpoints import Checkpoint, part_name
from sensorium.storage.tensors import read_tensors, write_tensors

_PAGE_BYTES = 2**26


class Archive:
    def __init__(self, replay: Replay, folder: Path, name: str) -> None:
        self._replay, self._folder, self._name = replay, folder, name
        self._segments = {key: a.reshape(replay.segments, -1) for key, a in replay.contents.items()}
        self._page_of: dict[int, int] = {}
        self._sizes: dict[int, int] = {}
        """Of each page that is still needed, in segments."""
        self._pages_written = 0

    def save(self) -> Checkpoint:
        replay = self._replay
        current = Counter(page for segment, page in self._page_of.items() if segment not in replay.changed)
        # A page that is mostly outdated is written anew, or a few long-lived segments would fill the disk.
        self._sizes = {page: size for page, size in self._sizes.items() if 2 * current[page] >= size}
        due = sorted(replay.changed | {segment for segment, page in self._page_of.items() if page not in self._sizes})
        per_page = max(1, _PAGE_BYTES // sum(array[0].nbytes for array in self._segments.values()))
        for start in range(0, len(due), per_page):
            segments, page = due[start : start + per_page], self._pages_written
            content = {key: array[segments] for key, array in self._segments.items()}
            write_tensors(self._folder / self._file(page), content, {"segments": segments})
            self._page_of |= dict.fromkeys(segments, page)
            self._sizes[page] = len(segments)
            self._pages_written += 1
        replay.changed.clear()
        arrays, state = replay.state()
        arrays["pages"] = np.array(sorted(self._page_of.items()), np.int64).reshape(-1, 2)
        return Checkpoint(
            {f"{self._name}.{key}": array for key, array in arrays.items()},
            {self._name: state | {"pages_written": self._pages_written}},
            [self._file(page) for page in self._sizes],
        )

    def restore(self, checkpoint: Checkpoint) -> None:
        prefix, state = f"{self._name}.", checkpoint.state[self._name]
        arrays = {key.removeprefix(prefix): a for key, a in checkpoint.tensors.items() if key.startswith(prefix)}
        self._replay.restore(arrays, state)
        self._page_of, self._pages_written = dict(arrays["pages"].tolist()), state["pages_written"]
        for page in sorted(set(self._page_of.values())):
            content, note = read_tensors(self._folder / self._file(page))
            segments = np.array(note["segments"])
            current = np.array([self._page_of[segment] == page for segment in note["segments"]])
            self._sizes[page] = len(segments)
            for key, array in self._segments.items():
                array[segments[current]] = content[key][current]

    def _file(self, page: int) -> str:
        return part_name(f"{self._name}-{page}")
