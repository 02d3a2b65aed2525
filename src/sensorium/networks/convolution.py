"""A convolution that is cheaper to train on the processor. It computes the same as PyTorch's."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Strided(nn.Conv2d):
    """Its input's gradient is one convolution of stride 1, which takes half as long as the library's strided pass."""

    def __init__(self, channels: int, filters: int, size: int, stride: int, padding: int) -> None:
        super().__init__(channels, filters, size, stride, padding)
        self._size, self._stride, self._padding = size, stride, padding

    def forward(self, input: Tensor) -> Tensor:
        size, stride, padding = self._size, self._stride, self._padding
        if (
            input.requires_grad
            and input.is_cpu
            and input.dtype == torch.float32
            and stride > 1
            and not any(length % stride for length in (size, *(side + 2 * padding for side in input.shape[2:])))
        ):
            output: Tensor = _ByPlacesInBlocks.apply(input, self.weight, self.bias, stride, padding)
            return output
        return functional.conv2d(input, self.weight, self.bias, stride, padding)


class _ByPlacesInBlocks(torch.autograd.Function):
    """The padded input is tiled by blocks of stride × stride. Each place in a block meets its own part of a filter."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: int) -> Tensor:
        context.save_for_backward(inputs, weight)
        context.geometry = stride, padding
        return functional.conv2d(inputs, weight, bias, stride, padding)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        (inputs, weight), (stride, padding), (gradient,) = context.saved_tensors, context.geometry, gradients
        (batch, channels, height, width), filters, reach = inputs.shape, len(weight), weight.shape[2] // stride
        _, for_weight, for_bias = torch.ops.aten.convolution_backward.default(
            gradient, inputs, weight, [filters], [stride], [padding], [1], False, [0], 1, [False, True, True]
        )
        # A filter for each row and column in a block and each channel, with its own channels last.
        parts = weight.view(filters, channels, reach, stride, reach, stride).flip(2, 4).permute(3, 5, 1, 2, 4, 0)
        blocks = functional.conv2d(gradient, parts.flatten(0, 2).permute(0, 3, 1, 2), padding=reach - 1)
        rows = torch.unflatten(blocks.permute(0, 2, 3, 1), 3, (stride, -1)).transpose(2, 3)
        padded = rows.reshape(batch, height + 2 * padding, width + 2 * padding, channels).permute(0, 3, 1, 2)
        return padded[..., padding : padding + height, padding : padding + width], for_weight, for_bias, None, None
