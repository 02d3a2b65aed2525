"""Adam on the flat weights, with its state in memory that processes share."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from sensorium.layout import Arrays
from sensorium.networks.weights import Weights, flat_zeros


class Optimizer:
    def __init__(self, weights: Weights, betas: tuple[float, float], epsilon: float) -> None:
        self._weights, self._betas, self._epsilon = weights, betas, epsilon
        self._moments = flat_zeros((2, weights.size), weights.device)

    def step(self, gradient: Tensor, done: int, rate: float, shrink: float = 1, part: slice = slice(None)) -> None:
        """Update a part of the weights by that part's `gradient` divided by `shrink`, after `done` earlier updates."""
        device = self._weights.device
        # The function, not the class: it is the same kernel, and the class takes a second to import.
        adam(
            [self._weights.values[part]],
            [gradient],
            [self._moments[0, part]],
            [self._moments[1, part]],
            [],
            [torch.full((), done, dtype=torch.float32, device=device)],
            fused=True,
            grad_scale=torch.full((), shrink, dtype=torch.float32, device=device) if shrink > 1 else None,
            amsgrad=False,
            beta1=self._betas[0],
            beta2=self._betas[1],
            lr=rate,
            weight_decay=0,
            eps=self._epsilon,
            maximize=False,
        )
        self._weights.publish(part)

    def export(self) -> Arrays:
        return {"optimizer.moments": self._moments.cpu().numpy()}

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._moments.copy_(torch.from_numpy(arrays["optimizer.moments"]))
