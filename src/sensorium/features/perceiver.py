"""The small network that predicts labels or depth from the gray screen."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from sensorium.storage.perception import PerceptionRecord
from sensorium.storage.tensors import read_tensors


class Perceiver(nn.Module):
    """A U-shaped network of two levels. It runs once for every step of every game, so it is kept small."""

    def __init__(self, channels: int, binary: bool) -> None:
        super().__init__()
        self.binary = binary
        self.fine = nn.Conv2d(1, 16, 6, stride=2, padding=2)
        self.coarse = nn.Conv2d(16, 32, 3, stride=2, padding=1)
        self.context = nn.Conv2d(32, 32, 3, padding=2, dilation=2)
        self.up = nn.Conv2d(32, 16 * 4, 1)
        self.out = nn.Conv2d(16, channels * 4, 3, padding=1)

    @classmethod
    def load(cls, file: Path) -> Self:
        record = PerceptionRecord.of_model(file)
        model = cls(record.channels, binary=record.target == "labels")
        model.load_state_dict({name: torch.from_numpy(array) for name, array in read_tensors(file)[0].items()})
        return model

    def forward(self, gray: Tensor) -> Tensor:
        """Logits of labels, or depth in [0, 1]."""
        fine = self.fine((gray.float() - 64) / 32).relu_()
        coarse = self.coarse(fine).relu_()
        coarse = coarse + self.context(coarse).relu_()
        mixed = (fine + functional.pixel_shuffle(self.up(coarse), 2)).relu_()
        return functional.pixel_shuffle(self.out(mixed), 2)

    def predict(self, gray: NDArray[np.uint8]) -> NDArray[np.uint8]:
        with torch.inference_mode():
            output = self(torch.from_numpy(gray)).numpy()
        image: NDArray[np.uint8] = ((output > 0) * 255 if self.binary else output.clip(0, 1) * 255 + 0.5).astype(
            np.uint8
        )
        return image
