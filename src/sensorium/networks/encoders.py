"""From the arrays of an observation to one vector: an encoder for each kind, then a dense layer."""

import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sensorium.layout import Arrays, Slot
from sensorium.networks.convolution import Strided
from sensorium.networks.layers import Dense
from sensorium.networks.scaling import Scale, TailStretch
from sensorium.networks.settings import PRESETS, Convolution, NetworkSettings

Activation = Callable[[Tensor], Tensor]
ACTIVATIONS: dict[str, Activation] = {
    "relu": torch.relu_,
    "tanh": torch.tanh_,
    "elu": functional.elu,
    "silu": functional.silu,
}
_ROW_FILTERS, _SET_FILTERS, _EMBEDDING = 16, 64, 16
_FLAT_WIDTH = 256


class Encoder(nn.Module):
    """Takes the arrays under `keys`, and gives [batch, width]."""

    keys: list[str]
    width: int

    def calibrate(self, samples: Arrays) -> None:
        """Called once the scales are fitted to the same samples."""


class Residual(nn.Module):
    def __init__(self, filters: int, activate: Activation) -> None:
        super().__init__()
        self._activate = activate
        self.inner, self.outer = (nn.Conv2d(filters, filters, 3, padding=1) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        return self._activate(x + self.outer(self._activate(self.inner(x))))


class Images(Encoder):
    """Convolutions over images of one size and type, stacked as channels.

    The first, of size 8 and stride 4, is computed as one of size 2 over blocks of 4×4 pixels. That is the same
    function, and several times as fast, because a convolution over few channels leaves the processor's vectors empty.
    """

    mean: Tensor
    factor: Tensor

    def __init__(self, scales: Mapping[str, Scale], settings: NetworkSettings) -> None:
        super().__init__()
        preset, activate = PRESETS[settings.preset], ACTIVATIONS[settings.activation]
        convolutions = preset.convolutions
        self.keys, self._scales, self._activate = list(scales), list(scales.values()), activate
        first, *others = convolutions
        channels = sum(scale.slot.shape[0] for scale in self._scales)
        height, width = self._scales[0].slot.shape[1:]
        self._block = block = first.stride
        # Negative padding cuts off the pixels that no filter reaches.
        self._padding = [
            edge
            for side in (width, height)
            for edge in (first.padding, first.padding - (side + 2 * first.padding) % block)
        ]
        self.layers = nn.ModuleList([nn.Conv2d(channels * block**2, first.filters, first.size // block)])
        for before, layer in zip(convolutions, others, strict=False):
            self.layers.append(Strided(before.filters, *layer))
        self.blocks = nn.ModuleList(Residual(layer.filters, activate) for layer in convolutions if preset.residual)
        self.to(memory_format=torch.channels_last)
        self.width = convolutions[-1].filters * _output_area(self._scales[0].slot, convolutions)
        self._layers = list(itertools.zip_longest(self.layers, self.blocks))
        self.register_buffer("mean", self._by_block("mean"))
        self.register_buffer("factor", self._by_block("factor"))
        shaded = not all(scale.slot.binary for scale in self._scales)
        stretch = settings.stretched and settings.normalise_inputs
        self.stretch = TailStretch(channels, block**2) if stretch and shaded else None
        # A byte's scale has a floor, which keeps black within reach. Another 0 may lie hundreds of deviations away.
        self._pads_with_mean = settings.padding == "mean" and not self._scales[0].is_bytes

    def calibrate(self, samples: Arrays) -> None:
        """Lays the scales out once. Each operation counts, since after the engines' turn the cache is cold."""
        self.mean.copy_(self._by_block("mean"))
        self.factor.copy_(self._by_block("factor"))
        planes = [
            (scale.slot, plane)
            for key, scale in zip(self.keys, self._scales, strict=True)
            for plane in (scale.forward(torch.from_numpy(samples[key])).unbind(1) if self.stretch else ())
        ]
        for channel, (slot, plane) in enumerate(planes):
            if self.stretch and not slot.binary:
                self.stretch.fit(channel, plane)

    def forward(self, dtype: torch.dtype, *images: Tensor) -> Tensor:
        # In float32, since the last axis is too short to fill a vector of bfloat16, whose scalar code is very slow.
        if self._pads_with_mean:
            x = self._blocks([scale.forward(image.float()) for scale, image in zip(self._scales, images, strict=True)])
        else:
            x = self._blocks(images).float().sub_(self.mean).mul_(self.factor)
        x = (x if self.stretch is None else self.stretch.forward(x)).to(dtype).permute(0, 3, 1, 2)
        for layer, block in self._layers:
            x = self._activate(layer.forward(x))
            if block is not None:
                x = block.forward(x)
        return x.permute(0, 2, 3, 1).flatten(1)

    def _blocks(self, images: Sequence[Tensor]) -> Tensor:
        """Padded with zeros, as [batch, rows, columns, channel × row in the block × column in the block]."""
        x = torch.constant_pad_nd(torch.cat([*images], 1) if len(images) > 1 else images[0], self._padding)
        dtype, (batch, channels, height, width), block = x.dtype, x.shape, self._block
        if x.element_size() * block == 4:
            x = x.view(torch.int32)  # Moves four pixels at a time.
        x = x.view(batch, channels, height // block, block, width // block, -1).permute(0, 2, 4, 1, 3, 5)
        return x.reshape(batch, height // block, width // block, -1).contiguous().view(dtype)

    def _by_block(self, part: str) -> Tensor:
        return torch.cat([getattr(scale, part) for scale in self._scales]).flatten().repeat_interleave(self._block**2)


class Vector(Encoder):
    def __init__(self, key: str, scale: Scale, width: int, activate: Activation) -> None:
        super().__init__()
        self.keys, self._scales, self._activate, self.width = [key], [scale], activate, width
        self.layer = nn.Linear(scale.slot.size, width)

    def forward(self, dtype: torch.dtype, values: Tensor) -> Tensor:
        x = self._scales[0].forward(values)
        if x.dim() > 2 or x.dtype != dtype:
            x = x.flatten(1).to(dtype)
        return self._activate(self.layer.forward(x))


class Rows(Encoder):
    """The same filters on each row. A list keeps its rows apart; a set takes their sum and their maximum."""

    def __init__(self, key: str, scale: Scale, activate: Activation) -> None:
        super().__init__()
        rows, features = scale.slot.shape
        self.keys, self._scales, self._activate, self._ordered = [key], [scale], activate, scale.slot.kind == "list"
        self.layer = nn.Linear(features, _ROW_FILTERS if self._ordered else _SET_FILTERS)
        self.width = rows * _ROW_FILTERS if self._ordered else 2 * _SET_FILTERS * scale.slot.frames
        self._frames = scale.slot.frames

    def forward(self, dtype: torch.dtype, rows: Tensor) -> Tensor:
        x = self._activate(self.layer(self._scales[0](rows).to(dtype)))
        if self._ordered:
            return x.flatten(1)
        x = (x * rows.any(-1, keepdim=True)).view(len(x), self._frames, -1, _SET_FILTERS)
        return torch.cat([x.sum(2) / x.shape[2] ** 0.5, x.amax(2)], 2).flatten(1)


class Grid(Encoder):
    """Each cell is the sum of a learned vector for its category in each channel, less that of an average cell."""

    starts: Tensor
    shares: Tensor
    factor: Tensor

    def __init__(self, key: str, slot: Slot) -> None:
        super().__init__()
        channels, categories = (slot.shape[0] if len(slot.shape) == 3 else 1), int(slot.space.high.max()) + 1
        self.keys, self.width = [key], slot.size // channels * _EMBEDDING
        self.register_buffer("starts", torch.arange(channels)[:, None] * categories, persistent=False)
        self.register_buffer("shares", torch.zeros(channels * categories))
        self.register_buffer("factor", torch.ones(1))
        self.table = nn.Parameter(torch.randn(channels * categories, _EMBEDDING) / channels**0.5)

    def calibrate(self, samples: Arrays) -> None:
        """Otherwise a large, empty background drowns the few cells that matter."""
        cells = self._cells(torch.from_numpy(samples[self.keys[0]]))
        self.shares.copy_(cells.flatten().bincount(minlength=len(self.shares)) / cells[:, 0].numel())
        self.factor.copy_((1 - self.shares.square().sum() / len(self.starts)).clamp(min=0.01).rsqrt())

    def forward(self, dtype: torch.dtype, grid: Tensor) -> Tensor:
        cells = functional.embedding(self._cells(grid), self.table).sum(1)
        return ((cells - self.shares.to(dtype) @ self.table) * self.factor.to(dtype)).flatten(1)

    def _cells(self, grid: Tensor) -> Tensor:
        return grid.reshape(len(grid), len(self.starts), -1) + self.starts


class Tower(nn.Module):
    def __init__(self, scales: Mapping[str, Scale], settings: NetworkSettings) -> None:
        super().__init__()
        self._activate, self.width = ACTIVATIONS[settings.activation], settings.width
        self._encoders = _encoders(scales, settings)
        self.encoders = nn.ModuleList(self._encoders)
        can_idle = settings.activation == "relu" and not settings.normed  # A norm gives every unit a gradient.
        self.dense = Dense(sum(encoder.width for encoder in self._encoders), settings.width, can_idle)
        self.norm = nn.LayerNorm(settings.width) if settings.normed else None

    def forward(self, observations: Mapping[str, Tensor]) -> Tensor:
        dtype = self.dense.weight.dtype
        parts = [encoder.forward(dtype, *(observations[key] for key in encoder.keys)) for encoder in self._encoders]
        x = self.dense.forward(torch.cat(parts, 1) if len(parts) > 1 else parts[0])
        x = self._activate(self.norm.forward(x) if self.norm else x)
        return x if dtype == torch.float32 else x.float()


class Flat(nn.Module):
    """In place of a tower: the input itself, scaled, with each cell of a grid one-hot. It has no weights."""

    def __init__(self, scales: Mapping[str, Scale], settings: NetworkSettings) -> None:
        super().__init__()
        self._scales = dict(scales)
        self._categories = {key: int(s.slot.space.high.max()) + 1 for key, s in scales.items() if s.slot.kind == "grid"}
        self.width = sum(scale.slot.size * self._categories.get(key, 1) for key, scale in scales.items())

    def forward(self, observations: Mapping[str, Tensor]) -> Tensor:
        parts = [
            functional.one_hot(observations[key].long(), self._categories[key])
            if key in self._categories
            else scale(observations[key])
            for key, scale in self._scales.items()
        ]
        # A step of the optimizer moves every weight, so its effect would otherwise grow with the size of the input.
        return torch.cat([part.flatten(1).float() for part in parts], 1) * min(1, _FLAT_WIDTH / self.width)


def _encoders(scales: Mapping[str, Scale], settings: NetworkSettings) -> list[Encoder]:
    activate, preset = ACTIVATIONS[settings.activation], PRESETS[settings.preset]
    stacks: dict[tuple[tuple[int, ...], np.dtype[np.generic]], dict[str, Scale]] = {}
    others: list[Encoder] = []
    for key, scale in scales.items():
        slot = scale.slot
        if slot.kind == "image" and _output_area(slot, preset.convolutions):
            stacks.setdefault((slot.shape[1:], slot.dtype), {})[key] = scale
        elif slot.kind == "grid":
            others.append(Grid(key, slot))
        elif slot.kind in ("list", "set"):
            others.append(Rows(key, scale, activate))
        else:
            others.append(Vector(key, scale, min(settings.width, 256), activate))
    return [*(Images(stack, settings) for stack in stacks.values()), *others]


def _output_area(slot: Slot, convolutions: Sequence[Convolution]) -> int:
    """0 for an image that is too small for the convolutions."""
    height, width = slot.shape[1:]
    for _, size, stride, padding in convolutions:
        height, width = ((side + 2 * padding - size) // stride + 1 for side in (height, width))
        if min(height, width) < 1:
            return 0
    return height * width
