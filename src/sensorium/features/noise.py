"""Noise on pixels, and the stream of randomness that all imperfection draws from."""

import functools
import zlib
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sensorium import seeds
from sensorium.settings import Settings, Share

_LEVELS = 2**16


class Chance:
    """One feature's randomness and memory for one episode.

    It depends on the episode's seed and the feature's name alone, so it leaves the game and other features unchanged.
    """

    def __init__(self, episode_seed: int, feature: str) -> None:
        self._path = episode_seed, seeds.Stream.SENSOR_NOISE, zlib.crc32(feature.encode())
        self.memory: dict[Any, Any] = {}

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        return seeds.generator(*self._path)

    def levels(self, like: NDArray[Any]) -> NDArray[np.uint16]:
        """A uniform 16-bit number for each pixel, at a fraction of the cost of random floats."""
        raw = self.rng.bit_generator.random_raw(like.size // 4 + 1)
        return raw.view(np.uint16)[: like.size].reshape(like.shape)

    def mask(self, like: NDArray[Any], share: float) -> NDArray[np.bool_]:
        return self.levels(like) < round(share * _LEVELS)


class PixelNoise(Settings):
    noise: Share = Field(
        default=0, description="standard deviation of Gaussian noise on each pixel, as a share of the full range"
    )
    dropout: Share = Field(default=0, description="share of pixels set to 0, drawn anew each step")

    def spoil(self, image: NDArray[np.uint8], chance: Chance) -> NDArray[np.uint8]:
        if self.noise:
            image = self._add_noise(image, chance)
        if self.dropout:
            image = image * ~chance.mask(image[0], self.dropout)
        return image

    def _add_noise(self, image: NDArray[np.uint8], chance: Chance) -> NDArray[np.uint8]:
        noisy = _gaussian(self.noise).take(chance.levels(image) >> 4) + image
        np.maximum(noisy, 0, out=noisy)
        np.minimum(noisy, 255, out=noisy)
        return np.asarray(noisy, np.uint8)


@functools.cache
def _gaussian(deviation: float) -> NDArray[np.int16]:
    count = _LEVELS >> 4
    quantiles = [NormalDist(0, 255 * deviation).inv_cdf((rank + 0.5) / count) for rank in range(count)]
    return np.rint(quantiles).astype(np.int16)
