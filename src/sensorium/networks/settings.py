"""The `[network]` table."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field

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


_2017 = Convolution(16, 8, 4, 2), Convolution(32, 4, 2, 1)
PRESETS = {
    "small": Preset(_2017, 256, layer_norm=True),
    "2017": Preset(_2017, 1024),
    "nature": Preset((Convolution(32, 8, 4, 0), Convolution(64, 4, 2, 0), Convolution(64, 3, 1, 0)), 512),
}


class NetworkSettings(Settings):
    preset: Annotated[Literal["small", "2017", "nature"], BeforeValidator(str)] = "small"
    hidden: int | None = Field(default=None, ge=1, le=16384)
    """Units of the dense layer; by default the preset's."""
    activation: Literal["relu", "tanh", "elu", "silu"] = "relu"
    layer_norm: bool | None = None
    """On the dense layer; by default as the preset has it."""
    memory: Literal["none", "gru", "lstm"] = "none"
    separate_critic: bool = False
    normalise_inputs: bool = True
    """By the mean and deviation of each channel in random play. Otherwise images are divided by 255."""
    aux_weight: float = Field(default=1, ge=0)

    @property
    def width(self) -> int:
        return self.hidden or PRESETS[self.preset].hidden

    @property
    def normed(self) -> bool:
        return PRESETS[self.preset].layer_norm if self.layer_norm is None else self.layer_norm
