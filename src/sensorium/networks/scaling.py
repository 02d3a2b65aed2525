"""Bringing each input to about unit size, so that none is handicapped by its scale."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from sensorium.layout import Slot

_LIMIT = 10
_LEAST_IMAGE_DEVIATION = 255 / _LIMIT
"""A class that random play hardly ever shows must not get a huge scale."""
_TAIL, _TAIL_WEIGHT = 2.0, 2
_LEAST_TAIL_DEVIATION = 0.1


class Scale(nn.Module):
    """(x − mean) × factor, with a pair of numbers for each channel of an image, or each column of anything else."""

    mean: Tensor
    factor: Tensor

    def __init__(self, slot: Slot) -> None:
        super().__init__()
        self.slot = slot
        shape = (slot.shape[0], 1, 1) if slot.kind == "image" else slot.shape[-1:]
        self.is_bytes = slot.kind == "image" and slot.dtype == np.uint8
        self.register_buffer("mean", torch.zeros(shape))
        # Such as a console's memory, which must not be 255 times as large as the screen that it is compared with.
        spans_a_byte = self.is_bytes or ((slot.bounds.low == 0).all() and (slot.bounds.high == 255).all())
        self.register_buffer("factor", torch.full(shape, 1 / 255 if spans_a_byte else 1.0))

    def fit(self, samples: NDArray[np.generic]) -> None:
        values: NDArray[np.floating] = samples.astype(np.float32).reshape(len(samples), *self.slot.shape)
        if self.slot.kind == "image":
            values = np.moveaxis(values, 1, -1)
        values = values.reshape(-1, values.shape[-1])
        if self.slot.kind == "set" and values.any():
            values = values[values.any(axis=1)]
        if self.slot.kind == "list":
            # A row of zeros stands for nothing, and must stay zeros.
            mean, size = np.zeros(values.shape[1]), np.abs(values).max(axis=0) / 2
        else:
            mean, size = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
        never_moves = self.slot.kind == "vector" and not size.any()
        if self.is_bytes:
            size = np.maximum(size, _LEAST_IMAGE_DEVIATION)
        elif self.slot.kind == "vector":
            # Random play may barely move a value that skilled play takes across its whole range.
            span = self.slot.bounds.high.astype(np.float64) - self.slot.bounds.low
            is_credible = span < 1e4 * size + 1e3
            least = np.where(is_credible, span, 0) / (4 * _LIMIT)
            size = np.maximum(size, least)
        # Of a value that random play never moves, only its own size tells the units.
        size = np.select([size > 1e-8, np.abs(mean) > 1e-8], [size, np.abs(mean)], 1)
        # A vector that is always 0 would never get a gradient through a ReLU.
        self.mean.copy_(torch.from_numpy(mean - size * never_moves).view_as(self.mean))
        self.factor.copy_(torch.from_numpy(1 / size).view_as(self.factor))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean).mul_(self.factor)


class TailStretch(nn.Module):
    """For scaled images: what lies over 2 deviations from the mean is stretched until it has most of the variance.

    Small things that stand out hold almost none of an image's variance, so that textures would drown their gradient.
    The map rises strictly, and so loses nothing. Until it is fitted, and for a binary channel, it changes nothing.
    """

    whole: Tensor
    tail: Tensor

    def __init__(self, channels: int, repeats: int) -> None:
        """Each channel takes up `repeats` neighbouring places of the last axis."""
        super().__init__()
        self._repeats = repeats
        self.register_buffer("whole", torch.ones(channels * repeats))
        self.register_buffer("tail", torch.zeros(channels * repeats))

    def fit(self, channel: int, scaled: Tensor) -> None:
        deviation, tails = scaled.std().item(), functional.softshrink(scaled, _TAIL)
        if deviation > 0 and tails.any():
            gain = _TAIL_WEIGHT / max(tails.std().item(), _LEAST_TAIL_DEVIATION)
            shrink = deviation / (scaled + gain * tails).std().item()
            places = slice(channel * self._repeats, (channel + 1) * self._repeats)
            self.whole[places], self.tail[places] = shrink, shrink * gain

    def forward(self, scaled: Tensor) -> Tensor:
        tails = functional.softshrink(scaled, _TAIL)
        return scaled.mul_(self.whole).addcmul_(tails, self.tail)
