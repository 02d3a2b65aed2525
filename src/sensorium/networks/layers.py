"""Two standard layers with cheaper backward passes on the processor. They compute the same as PyTorch's."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_FEWEST_WEIGHTS = 2**17
_FEWEST_VALUES = 2**15
_MOST_ACTIVE_SHARE = 0.8


class Dense(nn.Linear):
    """Its backward pass leaves out the units that no sample of the batch has a gradient for.

    Behind a ReLU that is often over half of them. Their terms are exactly zero, so the gradient is the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        # With bfloat16 instructions or a GPU, picking the units out would cost about what it saves.
        if (
            torch.is_grad_enabled()
            and weight.numel() >= _FEWEST_WEIGHTS
            and weight.is_cpu
            and weight.dtype == torch.float32
        ):
            output: Tensor = _SkipIdleUnits.apply(input, weight, self.bias)  # type: ignore[no-untyped-call]
            return output
        return functional.linear(input, weight, self.bias)


class _SkipIdleUnits(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return functional.linear(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (inputs, weight), (gradient,) = context.saved_tensors, gradients
        active = gradient.abs().sum(0).nonzero().T
        if active.numel() > _MOST_ACTIVE_SHARE * len(weight):
            return gradient @ weight, gradient.T @ inputs, gradient.sum(0)
        part = gradient.gather(1, active.expand(len(gradient), -1))
        rows = torch.sparse_coo_tensor(active, part.T @ inputs, weight.shape, check_invariants=False, is_coalesced=True)
        return part @ weight.index_select(0, active[0]), rows, gradient.sum(0)


def relu_(values: Tensor) -> Tensor:
    if values.requires_grad and values.is_cpu and values.numel() >= _FEWEST_VALUES:
        output: Tensor = _ReLU.apply(values)  # type: ignore[no-untyped-call]
        return output
    return values.relu_()


class _ReLU(torch.autograd.Function):
    """PyTorch's own backward pass branches on each element, and takes several times as long as this product."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        context.mark_dirty(values.relu_())
        context.save_for_backward(values)
        return values

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        signs: Tensor = context.saved_tensors[0].sign()
        return signs.mul_(gradients[0])
