"""What the file of a perception model says about itself."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from sensorium.errors import UserError
from sensorium.storage.tensors import read_tensors


class PerceptionRecord(BaseModel):
    env: str
    target: Literal["labels", "depth"]
    channels: int
    frames: int
    accuracy: dict[str, float]
    """On held-out episodes: each class's intersection over union, or the mean error in map units."""
    meaning: str | None = None
    """Of its outputs: the classes in their order, or the range. Models of releases before 0.4.0 do not say."""

    @classmethod
    def of_model(cls, file: Path) -> Self:
        try:
            return cls.model_validate(read_tensors(file)[1])
        except ValidationError:
            raise UserError(f"{file} is not a model that `sensorium perceive` wrote.") from None

    def __str__(self) -> str:
        figures = ", ".join(f"{name} {value:.3g}" for name, value in self.accuracy.items()) or "no class showed"
        return f"{self.target} from gray in {self.env}, trained on {self.frames:,} frames; held out: {figures}"
