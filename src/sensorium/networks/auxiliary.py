"""Predicting a feature from what the actor makes of its own input, as an extra loss."""

from torch import Tensor, nn
from torch.nn import functional

from sensorium.networks.scaling import Scale

_POOLING = 4
"""Images are predicted at a quarter of their width, which is as fine as the first convolution sees."""


class AuxiliaryHead(nn.Module):
    def __init__(self, key: str, scale: Scale, width: int) -> None:
        super().__init__()
        self.key, self._scales, slot = key, [scale], scale.slot
        outputs = slot.size
        if slot.kind == "image":
            outputs = slot.shape[0] * -(-slot.shape[1] // _POOLING) * -(-slot.shape[2] // _POOLING)
        elif slot.kind == "grid":
            outputs *= int(slot.space.high.max()) + 1
        self.layer = nn.Linear(width, outputs)

    def forward(self, hidden: Tensor, target: Tensor) -> Tensor:
        """The mean loss."""
        scale, guess = self._scales[0], self.layer(hidden)
        if scale.slot.kind == "grid":
            return functional.cross_entropy(guess.view(target.numel(), -1), target.flatten().long())
        if scale.slot.kind == "image":
            target = functional.avg_pool2d(target.float(), _POOLING, ceil_mode=True)
        return functional.mse_loss(guess, scale(target).flatten(1))
