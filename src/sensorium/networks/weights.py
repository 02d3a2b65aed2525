"""A network's weights as one flat vector, which forked processes share and one kernel updates."""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from sensorium.errors import UserError
from sensorium.layout import Arrays
from sensorium.networks.model import Network
from sensorium.system.sharing import shared_zeros

Precision = Literal["float32", "bfloat16"]
_ALIGNMENT = 32


def flat_zeros(shape: tuple[int, ...], device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    if device.type != "cpu":
        return torch.zeros(shape, dtype=dtype, device=device)
    return torch.from_numpy(shared_zeros(shape, np.dtype(f"int{8 * dtype.itemsize}"))).view(dtype)


class Weights:
    """Takes over the network's parameters and buffers.

    `values` is the float32 truth. At bfloat16, the towers compute on a rounded copy, which `publish` brings up to date.
    """

    def __init__(self, network: Network, precision: Precision = "float32", device: str = "cpu") -> None:
        self.device = torch.device(device)
        self.network = network.to(self.device)
        named = {name: parameter for name, parameter in network.named_parameters() if parameter.numel()}
        self._names, self._parameters = list(named), list(named.values())
        sizes = [-(-parameter.numel() // _ALIGNMENT) * _ALIGNMENT for parameter in self._parameters]
        self._starts = np.cumsum([0, *sizes]).tolist()
        self.size: int = self._starts[-1]
        self.count = sum(parameter.numel() for parameter in self._parameters)
        self.values = flat_zeros((self.size,), self.device)
        self._rounded = flat_zeros((self.size,), self.device, torch.bfloat16) if precision == "bfloat16" else None
        in_towers = {id(parameter) for tower in network.towers() for parameter in tower.parameters()}
        rounded = self.views(self.values if self._rounded is None else self._rounded)
        for parameter, exact, rough in zip(self._parameters, self.views(self.values), rounded, strict=True):
            exact.copy_(parameter.detach())
            parameter.data = rough if id(parameter) in in_towers else exact
        self._buffers = list(network.buffers())
        for buffer in self._buffers:
            buffer.data = flat_zeros(tuple(buffer.shape), self.device, buffer.dtype).copy_(buffer)
        # A module finds its own parts only after a failed lookup, which in a small network takes a tenth of the time.
        for module in network.modules():
            vars(module).update(module._parameters, **module._buffers, **module._modules)
        self.publish()

    def views(self, flat: Tensor) -> list[Tensor]:
        """A flat vector's piece for each parameter, laid out as that parameter is."""
        return [
            flat[start:].as_strided(parameter.shape, parameter.stride())
            for parameter, start in zip(self._parameters, self._starts, strict=False)
        ]

    def share(self, index: int, count: int) -> slice:
        """One of `count` parts of the flat vector."""
        blocks = self.size // _ALIGNMENT
        return slice(blocks * index // count * _ALIGNMENT, blocks * (index + 1) // count * _ALIGNMENT)

    def differentiate(self, loss: Tensor, into: list[Tensor]) -> None:
        """`into` is the `views` of a flat vector."""
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        for view, gradient in zip(into, gradients, strict=True):
            if gradient.is_sparse:
                view.zero_().index_copy_(0, gradient.indices()[0], gradient.values())
            else:
                view.copy_(gradient)

    def publish(self, part: slice = slice(None)) -> None:
        if self._rounded is not None:
            self._rounded[part].copy_(self.values[part])

    def follow(self, other: Weights, share: float = 1) -> None:
        """Move this share of the way to other weights of the same shape."""
        for own, theirs in zip([self.values, *self._buffers], [other.values, *other._buffers], strict=True):
            if share == 1:
                own.copy_(theirs)
            elif own.is_floating_point():
                own.lerp_(theirs, share)
        self.publish()

    def export(self, prefix: str = "") -> Arrays:
        """As the network's `state_dict` names them."""
        return {prefix + name: tensor.cpu().numpy().copy() for name, tensor in self._state()}

    def load(self, arrays: Mapping[str, np.ndarray], prefix: str = "") -> None:
        for own, tensor in self._state():
            name = prefix + own
            if name not in arrays or arrays[name].shape != tensor.shape:
                raise UserError(f"The stored weights do not fit this network and input: {name} differs.")
            tensor.copy_(torch.tensor(arrays[name]))  # Not `from_numpy`, which warns of an array that is read-only.
        self.publish()

    def _state(self) -> Iterator[tuple[str, Tensor]]:
        yield from zip(self._names, self.views(self.values), strict=True)
        stored = self.network.state_dict()
        yield from ((name, buffer) for name, buffer in self.network.named_buffers() if name in stored)
