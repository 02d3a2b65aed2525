"""The replay: segments of each game's play, from which n-step transitions are drawn."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensorium import seeds
from sensorium.layout import Arrays, Layout
from sensorium.replay.frames import Frames, stored_bytes
from sensorium.replay.stretch import Stretch
from sensorium.replay.tree import Rows, SumTree
from sensorium.returns import Flags, Floats

_SEGMENT = 256
_LEAST_SURPRISE = 1e-3
"""So that every transition can be drawn again."""
_ROW_BYTES = 32
"""About what a row takes beside its frame."""


@dataclass(frozen=True)
class Design:
    layout: Layout
    capacity: int
    games: int
    frames: int = 1
    n_step: int = 1
    priority: float = 0
    keep_surprises: bool = False
    heads: int = 1
    head_share: float = 1
    seed: int = 0

    @property
    def overlap(self) -> int:
        return self.frames - 1 + self.n_step

    @property
    def shape(self) -> tuple[int, int]:
        """Segments, and the rows of each. Every game has one more segment, which it is filling."""
        fresh = max(4, min(_SEGMENT, self.capacity // self.games // 8))
        return -(-self.capacity // fresh) + self.games, self.overlap + fresh

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * (stored_bytes(self.layout) + _ROW_BYTES)


class Draw(NamedTuple):
    rows: Rows
    observations: Arrays
    actions: NDArray[np.int64]
    rewards: Floats
    """[n, batch], as are the flags. What follows the first ending means nothing."""
    terminated: Flags
    ended: Flags
    later: Arrays
    """The observation after n steps, or the last one of an episode that was cut short."""
    chances: NDArray[np.float64]
    """In proportion to the probability of being drawn."""
    masks: NDArray[np.uint32]
    """A bit for each head that learns from the transition."""


@dataclass
class Stream:
    """Where one game's play goes."""

    segment: int
    used: int = 0
    age: int = -1
    """Of its last row: how many steps into the episode, up to the size of a stack."""
    waiting: list[int] = field(default_factory=list)
    """The rows whose n steps are not over yet."""


class Replay:
    """A row is a frame and the step that was taken from it. A segment is a run of one game's rows.

    A segment begins with a copy of the few rows that its first transitions need from the one before. It thus stands on
    its own, and can be evicted whatever becomes of its neighbours.
    """

    def __init__(self, design: Design) -> None:
        self._design, self._overlap = design, design.overlap
        self.segments, self.length = design.shape
        rows = self.segments * self.length
        self._frames, self._tree = Frames(design.layout, rows), SumTree(rows)
        kinds = {"actions": "i4", "rewards": "f4", "terminated": "?", "ended": "?", "ages": "u1", "masks": "u4"}
        self._columns: Arrays = {name: np.zeros(rows, kind) for name, kind in kinds.items()}
        self.contents = self._columns | {f"frames.{key}": array for key, array in self._frames.arrays.items()}
        """Everything that never changes once its segment is full."""
        self.surprises = np.zeros(rows, np.float32)
        """The size of each transition's last error. 0 for a row that cannot be drawn, and negative for a guess."""
        self.changed: set[int] = set()
        """The segments that were written to since someone last emptied this."""
        self._streams: dict[int, Stream] = {}
        self._opened = np.zeros(self.segments, np.int64)
        self._openings, self._additions, self._most_surprise = 0, 0, 1.0
        self._ready: list[int] = []

    def __bool__(self) -> bool:
        return self._tree.total > 0

    def add(self, stretch: Stretch) -> None:
        frames, steps = self._frames.newest(stretch.observations), stretch.actions.shape[1]
        columns = {name: getattr(stretch, name) for name in ("actions", "rewards", "terminated", "ended")}
        if (design := self._design).heads > 1:
            self._additions += 1
            rng = seeds.generator(design.seed, seeds.Stream.HEADS, stretch.games.start, self._additions)
            chosen = rng.random((*stretch.actions.shape, design.heads)) < design.head_share
            columns["masks"] = chosen @ (1 << np.arange(design.heads))
        parts = [(self._columns[name], values) for name, values in columns.items()]
        parts += [(self._frames.arrays[key], values) for key, values in frames.items()]
        flags = zip(stretch.games, stretch.first.tolist(), stretch.ended.tolist(), strict=True)
        for index, (game, first, ended) in enumerate(flags):
            if (stream := self._streams.get(game)) is None:
                stream = self._streams[game] = Stream(self._open())
            start = 0
            while start < steps:
                if first[start]:
                    stream.age, stream.waiting = -1, []  # Any that still wait belong to a game that was lost.
                episode_end = ended.index(True, start) + 1 if True in ended[start:] else steps
                rows = self._extend(stream, episode_end - start)
                stop = start + len(rows)
                for array, values in parts:
                    array[rows.start : rows.stop] = values[index, start:stop]
                if ended[stop - 1]:
                    self._end_episode(stream, stretch.cut_short.get((index, stop - 1)))
                start = stop
        self._release()

    def draw(self, count: int, rng: np.random.Generator) -> Draw:
        rows, columns, n = self._tree.draw(count, rng), self._columns, self._design.n_step
        window = rows + np.arange(n)[:, None]
        rewards, terminated, ended = (columns[name].take(window, mode="clip") for name in _STEP)
        last = np.where(ended.any(axis=0), ended.argmax(axis=0), n - 1)
        later = rows + last + ~terminated[last, np.arange(count)]
        actions, chances, masks = columns["actions"][rows], self._tree.weights(rows), columns["masks"][rows]
        return Draw(
            rows,
            self._seen(rows),
            actions.astype(np.int64),
            rewards,
            terminated,
            ended,
            self._seen(later),
            chances,
            masks,
        )

    def note_errors(self, rows: Rows, errors: Floats) -> None:
        """A row that was evicted since it was drawn stays out of reach."""
        kept = self.surprises[rows] != 0
        self._set_surprises(rows[kept], np.abs(errors[kept]) + _LEAST_SURPRISE)
        self._most_surprise = max(self._most_surprise, float(np.abs(errors).max()))

    def state(self) -> tuple[Arrays, dict[str, Any]]:
        """All but the `contents`."""
        used = min(self._openings, self.segments)
        streams = {str(game): vars(stream) for game, stream in self._streams.items()}
        return (
            {"surprises": self.surprises[: used * self.length], "opened": self._opened[:used]},
            {"streams": streams, "counts": [self._openings, self._additions, self._most_surprise]},
        )

    def restore(self, arrays: Arrays, state: dict[str, Any]) -> None:
        self._streams = {int(game): Stream(**stream) for game, stream in state["streams"].items()}
        self._openings, self._additions, self._most_surprise = state["counts"]
        self._opened[: len(arrays["opened"])] = arrays["opened"]
        self._set_surprises(np.arange(len(arrays["surprises"])), arrays["surprises"])

    def _seen(self, rows: Rows) -> Arrays:
        """Until an episode has enough frames for a stack, its first stands in."""
        if self._design.frames == 1:
            return self._frames.stacks(rows[:, None])
        back = np.arange(self._design.frames)[::-1]
        ages = self._columns["ages"][rows, None]
        within_episode = np.minimum(back, ages)
        return self._frames.stacks(rows[:, None] - within_episode)

    def _extend(self, stream: Stream, most: int) -> range:
        """The stream's next rows: as many as its segment has room for."""
        if stream.used == self.length:
            self._roll_over(stream)
        start, frames = stream.segment * self.length + stream.used, self._design.frames
        rows = range(start, start + min(most, self.length - stream.used))
        stream.used += len(rows)
        for row in rows if frames > 1 else ():
            self._columns["ages"][row] = stream.age = min(stream.age + 1, frames)
        self.changed.add(stream.segment)
        waiting = [*stream.waiting, *rows]
        self._ready += waiting[: -self._design.n_step]
        stream.waiting = waiting[-self._design.n_step :]
        return rows

    def _end_episode(self, stream: Stream, last: Arrays | None) -> None:
        if last is not None:
            self._extend(stream, 1)
            row = stream.waiting.pop()
            for key, frame in self._frames.newest(last).items():
                self._frames.arrays[key][row] = frame
        self._ready += stream.waiting
        stream.waiting = []

    def _roll_over(self, stream: Stream) -> None:
        source = (stream.segment + 1) * self.length - self._overlap
        stream.segment, stream.used = self._open(), self._overlap
        start = stream.segment * self.length
        for array in self.contents.values():
            array[start : start + self._overlap] = array[source : source + self._overlap]
        stream.waiting = [row - source + start for row in stream.waiting]

    def _open(self) -> int:
        segment = self._openings
        if segment >= self.segments:
            self._release()
            segment = self._least_wanted()
            rows = np.arange(segment * self.length, (segment + 1) * self.length)
            self._set_surprises(rows, np.zeros(self.length, np.float32))
        self._opened[segment] = self._openings
        self._openings += 1
        return segment

    def _least_wanted(self) -> int:
        worth = self._opened.astype(np.float64)
        if self._design.keep_surprises:
            # Guesses do not count. A segment that has only those goes last, and age decides between such.
            known = self.surprises.reshape(self.segments, -1).clip(min=0)
            counts = np.count_nonzero(known, axis=1)
            worth = np.where(counts, known.sum(axis=1) / np.maximum(counts, 1), 2 * self._most_surprise + worth)
        worth[[stream.segment for stream in self._streams.values()]] = np.inf
        return int(worth.argmin())

    def _release(self) -> None:
        """A new transition counts as the most surprising yet, until it has been learned from."""
        rows, self._ready = np.array(self._ready, np.intp), []
        self._set_surprises(rows, np.full(len(rows), -self._most_surprise, np.float32))

    def _set_surprises(self, rows: Rows, surprises: NDArray[Any]) -> None:
        self.surprises[rows] = surprises
        stored = np.abs(self.surprises[rows], dtype=np.float64)  # A row may be there twice.
        self._tree.set(rows, np.where(stored > 0, stored**self._design.priority, 0))


_STEP = ("rewards", "terminated", "ended")
