"""The `[network]` table."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from sensorium.settings import Settings


class Convolution(NamedTuple):
    filters: int
    size: int
    stride: int
    padding: int


class Preset(NamedTuple):
    convolutions: tuple[Convolution, ...]
    hidden: int
    layer_norm: bool = False
    stretch_tails: bool = False
    residual: bool = False
    """A block of two 3×3 convolutions, with a way round it, follows each convolution."""


_2017 = Convolution(16, 8, 4, 2), Convolution(32, 4, 2, 1)
PRESETS = {
    "small": Preset(_2017, 256, layer_norm=True, stretch_tails=True),
    "2017": Preset(_2017, 1024),
    "2013": Preset((Convolution(16, 8, 4, 0), Convolution(32, 4, 2, 0)), 256),
    "nature": Preset((Convolution(32, 8, 4, 0), Convolution(64, 4, 2, 0), Convolution(64, 3, 1, 0)), 512),
    "residual": Preset(_2017, 256, layer_norm=True, stretch_tails=True, residual=True),
    "linear": Preset((), 1),
}


class NetworkSettings(Settings):
    preset: Annotated[Literal["small", "2017", "2013", "nature", "residual", "linear"], BeforeValidator(str)] = "small"
    hidden: int | None = Field(default=None, ge=1, le=16384)
    """Units of the dense layer; by default the preset's."""
    activation: Literal["relu", "tanh", "elu", "silu"] = "relu"
    layer_norm: bool | None = None
    """On the dense layer; by default as the preset has it."""
    memory: Literal["none", "gru", "lstm"] = "none"
    frames: int = Field(default=1, ge=1, le=64)
    """How many of the latest steps it sees at once."""
    separate_critic: bool = False
    normalise_inputs: bool = True
    """By the mean and deviation of each channel in random play. Otherwise images are divided by 255."""
    stretch_tails: bool | None = None
    """Of normalised images; by default as the preset has it."""
    padding: Literal["mean", "zeros"] = "mean"
    """Of images that are not bytes."""
    initial_gain: float = Field(default=1, gt=0, le=100)
    """The first weights below the heads have this deviation, over the root of their count of inputs."""
    aux_weight: float = Field(default=1, ge=0)

    @model_validator(mode="after")
    def _linear_has_no_memory(self) -> Self:
        if self.preset == "linear" and self.memory != "none":
            raise ValueError("the linear preset cannot have a memory; network.frames gives it the latest steps")
        return self

    @property
    def width(self) -> int:
        return self.hidden or PRESETS[self.preset].hidden

    @property
    def normed(self) -> bool:
        return PRESETS[self.preset].layer_norm if self.layer_norm is None else self.layer_norm

    @property
    def stretched(self) -> bool:
        return PRESETS[self.preset].stretch_tails if self.stretch_tails is None else self.stretch_tails
