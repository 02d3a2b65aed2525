"""Copies of a run's figures for TensorBoard."""

import math
from collections.abc import Mapping
from pathlib import Path

from torch.utils.tensorboard.writer import SummaryWriter


class Board:
    def __init__(self, folder: Path, from_step: int) -> None:
        """TensorBoard hides what an earlier attempt wrote from that step on."""
        self._writer = SummaryWriter(str(folder), purge_step=from_step)

    def add(self, section: str, step: int, figures: Mapping[str, float]) -> None:
        for name, value in figures.items():
            if name not in ("step", "episode") and not math.isnan(value):
                self._writer.add_scalar(f"{section}/{name}", value, step)
        self._writer.flush()
