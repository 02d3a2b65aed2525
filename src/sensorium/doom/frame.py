"""One moment of a game, as features read it. Each part is worked out when first asked for."""

import functools
from typing import Any, NamedTuple

import cv2
import numpy as np
import vizdoom
from numpy.typing import NDArray

from sensorium.doom.camera import HEIGHT, WIDTH, Camera, Grid
from sensorium.doom.engine import Buffers
from sensorium.doom.loading import game_variable
from sensorium.doom.scenarios import Scenario
from sensorium.doom.walls import Walls, still_walls

Image = NDArray[np.uint8]

# Fitted to the map's own geometry: a level of the depth buffer stands for NEAREST + level × UNITS_PER_LEVEL.
_NEAREST, _UNITS_PER_LEVEL = 6.6, 7.14
_CAPPED_LEVEL = 63
"""At 160×120, walls and sprites stop here. Floors and ceilings go on."""
CAPPED_DISTANCE = 460
_WALL, _FLOOR = 0, 1
_GRAY_WEIGHTS = np.array([[0.21, 0.72, 0.07, -0.5]])  # The engine's, and it rounds down.
_INDEXED = vizdoom.ScreenFormat.DOOM_256_COLORS8
_CAMERA = [game_variable(f"CAMERA_{part}") for part in ("POSITION_X", "POSITION_Y", "POSITION_Z", "ANGLE")]


class Sighting(NamedTuple):
    """An object of one of the scenario's classes, with a pixel or more in view."""

    id: int
    channel: int
    value: int
    """Its pixels' value in this frame's label buffer. Values are handed out anew each frame."""
    ahead: float
    left: float


def buffers_for_depth(scenario: Scenario, reach: float) -> Buffers:
    if reach <= CAPPED_DISTANCE:
        return Buffers.DEPTH
    return Buffers.DEPTH | Buffers.LABELS | buffers_for_walls(scenario)


def buffers_for_walls(scenario: Scenario) -> Buffers:
    return Buffers.NONE if scenario.still_walls else Buffers.SECTORS


class Frame:
    """Valid until the game's next step."""

    def __init__(self, game: vizdoom.DoomGame, scenario: Scenario) -> None:
        self.game = game
        self.scenario = scenario
        self.state: Any = game.get_state()
        """ViZDoom's `GameState`, at 160×120."""

    def variable(self, name: str) -> float:
        return self.game.get_game_variable(game_variable(name))

    def gray(self) -> Image:
        screen: Image = self.state.screen_buffer
        if self.game.get_screen_format() == _INDEXED:
            return np.asarray(cv2.LUT(screen, _grays(self.scenario)))
        return screen if screen.ndim == 2 else np.asarray(cv2.transform(screen, _GRAY_WEIGHTS))

    @functools.cached_property
    def camera(self) -> Camera:
        return Camera.at(*map(self.game.get_game_variable, _CAMERA))

    @functools.cached_property
    def walls(self) -> Walls:
        return still_walls(self.scenario) if self.scenario.still_walls else Walls(self.state.sectors)

    @functools.cached_property
    def sprite_pixels(self) -> tuple[NDArray[np.intp], Image]:
        """Where in the flattened screen the sprites are, and the label value at each such pixel."""
        values = self.state.labels_buffer.ravel()
        where = (values > _FLOOR).nonzero()[0]
        return where, values.take(where)

    @functools.cached_property
    def sightings(self) -> list[Sighting]:
        if not (labels := self.state.labels):
            return []
        # The engine also lists objects that nearer ones hide completely.
        shown = self.sprite_pixels[1].tobytes()
        return [
            Sighting(label.object_id, channel, label.value, *self._locate(label))
            for label in labels
            if label.value in shown
            and (channel := self.scenario.class_of(label.object_name, label.object_category)) is not None
        ]

    def depth(self, grid: Grid, reach: float) -> Image:
        """Distance along the view axis at each point of the grid, where 255 stands for `reach` map units or more."""
        levels = self.state.depth_buffer.take(grid.pixels)
        image: Image = _shades(reach).take(levels)
        if reach <= CAPPED_DISTANCE:
            return image
        # Walls are as far as the map says, and sprites as far as their objects. A larger render would cost more.
        values, scale = self.state.labels_buffer.take(grid.pixels).ravel(), 255 / reach
        far = ((levels.ravel() == _CAPPED_LEVEL) & (values == _WALL)).nonzero()[0]
        if len(far) and not self.scenario.still_walls:
            far = far[~self._on_flats(grid.pixels.take(far))]
        if len(far):
            image.put(far, np.minimum(self._to_far_walls(grid, far) * scale + 0.5, 255))
        # Near sprites too, since the engine gives some rows of a small one the depth of whatever it drew before.
        if len(sprites := (values > _FLOOR).nonzero()[0]):
            shades = bytearray(b"\xff" * 256)
            for label in self.state.labels:
                shades[label.value] = max(0, min(round(self._locate(label)[0] * scale), 255))
            image.put(sprites, np.frombuffer(shades, np.uint8).take(values.take(sprites)))
        return image

    def _on_flats(self, pixels: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Some maps' floors have a wall's label. They come steadily nearer away from the horizon, and walls do not."""
        below = pixels // WIDTH - (HEIGHT - 1) / 2
        outer = pixels + np.array([[1], [2]]) * np.where(below > 0, WIDTH, -WIDTH)
        (near, nearer), values = self.state.depth_buffer.take(outer, mode="clip"), self.state.labels_buffer
        in_line = abs(near - _CAPPED_LEVEL * abs(below) / (abs(below) + 1)) < 2
        return np.asarray(in_line & (nearer < near) & (values.take(outer[0], mode="clip") == _WALL))

    def _to_far_walls(self, grid: Grid, points: NDArray[np.intp]) -> NDArray[np.float64]:
        rows, columns = np.divmod(points, grid.pixels.shape[1])
        left, top = columns.min(), rows[0]
        leftward, upward = grid.leftward[left : columns.max() + 1], grid.upward[top : rows[-1] + 1]
        distances = self.walls.distances(self.camera, leftward, upward, CAPPED_DISTANCE - 20)
        return np.asarray(distances[columns - left, rows - top])

    def _locate(self, label: vizdoom.Label) -> tuple[float, float]:
        return self.camera.locate(label.object_position_x, label.object_position_y)


@functools.cache
def _grays(scenario: Scenario) -> Image:
    """Of each colour of the palette, summed in the engine's order so that it rounds alike."""
    red, green, blue = (np.frombuffer(scenario.palette(), np.uint8).reshape(256, 3) * _GRAY_WEIGHTS[:, :3]).T
    return np.asarray(red + green + blue).astype(np.uint8)


@functools.cache
def _shades(reach: float) -> Image:
    distances = _NEAREST + _UNITS_PER_LEVEL * np.arange(256)
    if reach <= CAPPED_DISTANCE:
        distances[_CAPPED_LEVEL] = CAPPED_DISTANCE
    return np.minimum(distances * (255 / reach) + 0.5, 255).astype(np.uint8)
