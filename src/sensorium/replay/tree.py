"""Drawing in proportion to weights, in time that grows with the logarithm of their number."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Rows = NDArray[np.intp]
# Each level costs a handful of NumPy calls, so nodes are wide, and the top is one long row.
_BRANCHES, _MOST_AT_THE_TOP = 16, 2048


class SumTree:
    """Sums are worked out anew from their parts, so they never drift, and the leaves alone restore the tree."""

    def __init__(self, size: int) -> None:
        self._levels: list[NDArray[np.float64]] = []
        while size > _MOST_AT_THE_TOP:
            size = -(-size // _BRANCHES)
            self._levels.append(np.zeros((size, _BRANCHES)))
        self._levels.append(np.zeros(size))

    @property
    def total(self) -> float:
        return float(self._levels[-1].sum())

    def weights(self, rows: Rows) -> NDArray[np.float64]:
        return self._levels[0].take(rows)

    def set(self, rows: Rows, weights: ArrayLike) -> None:
        self._levels[0].put(rows, weights)
        for below, above in zip(self._levels, self._levels[1:], strict=False):
            rows = rows // _BRANCHES if len(rows) < len(below) else np.arange(len(below))
            above.put(rows, below[rows].sum(axis=1))

    def draw(self, count: int, rng: np.random.Generator) -> Rows:
        # A fresh number from (0, 1] at each level, so that rounding can never lead to a leaf without weight.
        shares, top = 1 - rng.random((len(self._levels), count)), self._levels[-1].cumsum()
        rows: Rows = top.searchsorted(shares[0] * top[-1])
        for level, share in zip(self._levels[-2::-1], shares[1:], strict=True):
            sums = level[rows].cumsum(axis=1)
            rows = rows * _BRANCHES + (sums >= (share * sums[:, -1])[:, None]).argmax(axis=1)
        return rows
