"""A dense layer that is cheaper on the processor. It computes the same as PyTorch's."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sensorium.system import machine

_FEWEST_WEIGHTS = 2**17
_MOST_ACTIVE_SHARE = 0.8
# PyTorch's float32 products come from MKL, which leaves AMD's AVX-512 unused. oneDNN's take half as long there.
_BY_ONEDNN = machine.has_amd_avx512() and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
# On Intel's processors, a large layer takes up to a third less time for these batches as weights × inputs.
_LARGE, _TURNED_BATCHES = 2**20, range(8, 129) if machine.is_intel() else ()


class Dense(nn.Linear):
    """Its backward pass leaves out the units that no sample of the batch has a gradient for.

    Behind a ReLU that is often over half of them. Their terms are exactly zero, so the gradient is the same.
    """

    def __init__(self, inputs: int, units: int, can_idle: bool = True) -> None:
        super().__init__(inputs, units)
        self._plain = inputs * units < _FEWEST_WEIGHTS or not (can_idle or _BY_ONEDNN)

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        # With bfloat16 instructions or a GPU, picking the units out would cost about what it saves.
        if self._plain or not weight.is_cpu or weight.dtype != torch.float32:
            return functional.linear(input, weight, self.bias)
        if not torch.is_grad_enabled():
            return _linear(input, weight, self.bias)
        output: Tensor = _SkipIdleUnits.apply(input, weight, self.bias)
        return output


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if _BY_ONEDNN and inputs.numel() and weight.numel():
        output: Tensor = torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")
        return output
    if bias is not None and weight.numel() > _LARGE and inputs.dim() == 2 and len(inputs) in _TURNED_BATCHES:
        return torch.addmm(bias[:, None], weight, inputs.T.contiguous()).T.contiguous()
    return functional.linear(inputs, weight, bias)


class _SkipIdleUnits(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _linear(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (inputs, weight), (gradient,) = context.saved_tensors, gradients
        active = gradient.abs().sum(0).nonzero().T
        if active.numel() > _MOST_ACTIVE_SHARE * len(weight):
            return _linear(gradient, weight.T), _linear(gradient.T, inputs.T), gradient.sum(0)
        part = gradient.gather(1, active.expand(len(gradient), -1))
        rows = torch.sparse_coo_tensor(
            active, _linear(part.T, inputs.T), weight.shape, check_invariants=False, is_coalesced=True
        )
        return _linear(part, weight.index_select(0, active[0]).T), rows, gradient.sum(0)
