"""Returns, as pure functions."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]


def lambda_returns(
    rewards: Floats, next_values: Floats, terminated: Flags, ended: Flags, discount: float, trace: float
) -> Floats:
    """G[t] = r[t] + γ·((1 − λ)·V[t+1] + λ·G[t+1]), for arrays of [steps, games].

    Termination stops the bootstrap. Any ending, and the last step, stop the trace: there G[t+1] is V[t+1].
    `next_values` is the value of what each step led to, which at a time limit is the old episode's last frame.
    With λ = 1 this is the n-step return to the end of the segment.
    """
    returns = np.empty_like(rewards)
    discounts, traces = discount * ~terminated, trace * ~ended
    later = next_values[-1]
    for t in reversed(range(len(rewards))):
        later = returns[t] = rewards[t] + discounts[t] * (next_values[t] + traces[t] * (later - next_values[t]))
    return returns
