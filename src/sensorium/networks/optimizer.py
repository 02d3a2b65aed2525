"""PyTorch's optimizers on the flat weights, with their state in memory that processes share."""

import functools
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

# The functions, not the classes: they are the same kernels, and the classes take a second to import.
from torch.optim.adadelta import adadelta
from torch.optim.adagrad import adagrad
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

from sensorium.layout import Arrays
from sensorium.networks.weights import Weights, flat_zeros


class Optimizer:
    """The first of the `betas` is also the momentum, and the second the decay of every average of squares."""

    def __init__(self, weights: Weights, name: str, betas: tuple[float, float], epsilon: float) -> None:
        self._weights, self._name, self._betas, self._epsilon = weights, name, betas, epsilon
        self._moments = flat_zeros((2, weights.size), weights.device)
        self._state_of = functools.cache(lambda part: [[flat[part]] for flat in (weights.values, *self._moments)])

    def step(self, gradient: Tensor, done: int, rate: float, shrink: float = 1, part: slice = slice(None)) -> None:
        """Update a part of the weights by that part's `gradient` divided by `shrink`, after `done` earlier updates."""
        name, (momentum, decay), epsilon = self._name, self._betas, self._epsilon
        (values, first, second), gradients = self._state_of(part), [gradient]
        count = [gradient.new_full((), done + 1)]
        divisor = gradient.new_full((), shrink) if shrink > 1 else None
        if divisor is not None and name != "adam":  # Whose fused kernel divides on the way.
            gradient.div_(divisor)
        # fmt: off
        if name == "adam":  # The kernel itself: for a small network, its wrapper takes several times as long.
            torch._fused_adam_(values, gradients, first, second, [], count, amsgrad=False, beta1=momentum, beta2=decay,
                               lr=rate, eps=epsilon, grad_scale=divisor, weight_decay=0, maximize=False)
        elif name == "adagrad":
            adagrad(values, gradients, second, count, foreach=False, lr=rate, lr_decay=0, eps=epsilon, weight_decay=0,
                    maximize=False)
        elif name == "adadelta":
            adadelta(values, gradients, second, first, count, foreach=False, lr=rate, rho=decay, eps=epsilon,
                     weight_decay=0, maximize=False)
        elif name.endswith("rmsprop"):
            rmsprop(values, gradients, second, first, [], count, foreach=False, lr=rate, alpha=decay, eps=epsilon,
                    momentum=0, centered=name != "rmsprop", weight_decay=0)
        else:
            sgd(values, gradients, [*first], foreach=False, lr=rate, momentum=momentum * (name != "sgd"), dampening=0,
                nesterov=name == "nesterov", weight_decay=0, maximize=False)
        # fmt: on
        self._weights.publish(part)

    def export(self) -> Arrays:
        return {"optimizer.moments": self._moments.cpu().numpy()}

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._moments.copy_(torch.tensor(arrays["optimizer.moments"]))
