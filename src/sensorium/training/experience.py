"""What a loss takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass
class Batch[A]:
    """Arrays of [sequences, steps, ...]. Without a memory, each sequence is one step."""

    observations: dict[str, A]
    columns: dict[str, A]
    """`actions`, `returns`, and `memory` as it was before each sequence. From play also `first`, `advantages` and a
    policy's `log_probs`; from a replay perhaps `weights`."""

    def map[B](self, function: Callable[[A], B]) -> Batch[B]:
        return Batch(*({key: function(a) for key, a in part.items()} for part in (self.observations, self.columns)))


Experience = Batch[NDArray[Any]]


def join(batches: Sequence[Experience]) -> Experience:
    if len(batches) == 1:
        return batches[0]
    return Batch(
        {key: np.concatenate([batch.observations[key] for batch in batches]) for key in batches[0].observations},
        {key: np.concatenate([batch.columns[key] for batch in batches]) for key in batches[0].columns},
    )
