"""Drawing observations as the network gets them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sensorium.envs.task import Task
from sensorium.layout import Arrays, Slot

Picture = NDArray[np.uint8]
PANEL_WIDTH, PANEL_HEIGHT = 256, 192
INK, PAPER = (30, 30, 30), (255, 255, 255)
# Okabe and Ito's palette, which stays distinct for colour-blind readers.
COLOURS = [(86, 180, 233), (230, 159, 0), (0, 158, 115), (240, 228, 66), (213, 94, 0), (204, 121, 167), (0, 114, 178)]
_GAP, _CAPTION = 8, 24


class Panel(NamedTuple):
    caption: str
    picture: Picture


def moment(task: Task, seed: int | None = None, step: int | None = None) -> Arrays:
    """What the agent sees after so many random steps, or last if the episode ends sooner. The same for every input."""
    seed, step = task.showcase[0] if seed is None else seed, task.showcase[1] if step is None else step
    with task.build(None) as env:
        observation, _ = env.reset(seed=seed)
        env.action_space.seed(seed)
        for _ in range(step):
            observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
            if terminated or truncated:
                break
    return observation


def panels(task: Task, observation: Arrays) -> list[Panel]:
    return [
        panel
        for key, slot in task.layout.items()
        for panel in _PAINTERS[slot.kind](key, observation[key], slot, task.captions.get(key, []))
    ]


def arrange(parts: Sequence[Panel], columns: int = 4) -> Picture:
    width, height = PANEL_WIDTH + _GAP, PANEL_HEIGHT + _CAPTION + _GAP
    sheet = np.full(
        (math.ceil(len(parts) / columns) * height, min(len(parts), columns) * width + _GAP, 3), 255, np.uint8
    )
    for index, (caption, picture) in enumerate(parts):
        top, left = index // columns * height + _CAPTION, index % columns * width + _GAP
        sheet[top : top + PANEL_HEIGHT, left : left + PANEL_WIDTH] = fit(picture, PANEL_WIDTH, PANEL_HEIGHT)
        write(sheet[:, : left + PANEL_WIDTH], caption, left, top - 7)
    return sheet


def png(picture: Picture) -> bytes:
    return cv2.imencode(".png", picture[..., ::-1])[1].tobytes()


def write(picture: Picture, text: str, x: int, y: int, colour: tuple[int, int, int] = INK) -> None:
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)


def fit(picture: Picture, width: int, height: int) -> Picture:
    scale = min(width / picture.shape[1], height / picture.shape[0])
    size = max(1, round(picture.shape[1] * scale)), max(1, round(picture.shape[0] * scale))
    frame = np.full((height, width, 3), 255, np.uint8)
    method = cv2.INTER_NEAREST_EXACT if scale >= 1 else cv2.INTER_AREA
    frame[: size[1], : size[0]] = cv2.resize(np.ascontiguousarray(picture), size, interpolation=method)
    return frame


def bars(values: NDArray[Any], names: Sequence[str] = ()) -> Picture:
    picture = np.full((PANEL_HEIGHT, PANEL_WIDTH, 3), 240, np.uint8)
    values = np.nan_to_num(values)
    low, high = min(0.0, float(values.min())), max(1.0, float(values.max()))
    ends = np.array([*values, 0], float)  # Of each bar, and last the end that they share.
    if len(names) == len(values) <= 16:
        across = np.rint((ends - low) / (high - low) * (PANEL_WIDTH - 1)).astype(int).tolist()
        pitch = min(24, PANEL_HEIGHT // len(values))
        for row, name in enumerate(names):
            cv2.rectangle(picture, (across[-1], row * pitch), (across[row], (row + 1) * pitch - 2), COLOURS[0], -1)
            write(picture, f"{name}  {values[row]:.2f}", 4, row * pitch + pitch // 2 + 4)
        return picture
    down = np.rint((high - ends) / (high - low) * (PANEL_HEIGHT - 1)).astype(int).tolist()
    edges = np.linspace(0, PANEL_WIDTH, len(values) + 1).astype(int).tolist()
    for index in range(len(values)):
        right = max(edges[index], edges[index + 1] - 2)
        cv2.rectangle(picture, (edges[index], down[-1]), (right, down[index]), COLOURS[-1], -1)
    return picture


def _shades(plane: NDArray[Any]) -> Picture:
    if plane.dtype != np.uint8:
        plane = np.nan_to_num(plane.astype(np.float64))
        plane = (255 * (plane - plane.min()) / (np.ptp(plane) or 1)).astype(np.uint8)
    return plane


def _image(key: str, array: NDArray[Any], slot: Slot, captions: list[str]) -> list[Panel]:
    if len(array) == 3 and captions in ([], ["red", "green", "blue"]):
        return [Panel(key, _shades(array).transpose(1, 2, 0))]
    names = captions or [str(channel) for channel in range(len(array))]
    return [
        Panel(f"{key}: {name}" if len(array) > 1 or captions else key, np.dstack([_shades(plane)] * 3))
        for name, plane in zip(names[:12], array, strict=False)
    ]


def _grid(key: str, array: NDArray[Any], slot: Slot, captions: list[str]) -> list[Panel]:
    palette = np.array([INK, *COLOURS, (150, 150, 150), (120, 70, 30), (200, 200, 255)], np.uint8)
    planes = array.reshape((1, 1, *array.shape)[-3:])[:12]
    return [Panel(f"{key}: {channel}", palette[plane % len(palette)]) for channel, plane in enumerate(planes)]


def _vector(key: str, array: NDArray[Any], slot: Slot, captions: list[str]) -> list[Panel]:
    return [Panel(key, bars(array.ravel()[:1024], captions))]


def _rows(key: str, array: NDArray[Any], slot: Slot, captions: list[str]) -> list[Panel]:
    return [Panel(key, np.dstack([_shades(array)] * 3))]


def _objects(key: str, array: NDArray[Any], slot: Slot, captions: list[str]) -> list[Panel]:
    """As a radar screen, with the player at the bottom."""
    picture = np.full((PANEL_HEIGHT, PANEL_WIDTH, 3), INK, np.uint8)
    origin, radius = (PANEL_WIDTH // 2, PANEL_HEIGHT - 4), PANEL_HEIGHT - 12
    cv2.ellipse(picture, origin, (radius, radius), 0, -135, -45, (70, 70, 70), -1, cv2.LINE_AA)
    for *one_hot, distance, bearing in array[array.any(axis=1)].tolist():
        angle = bearing * math.pi / 4
        place = (
            round(origin[0] - radius * distance * math.sin(angle)),
            round(origin[1] - radius * distance * math.cos(angle)),
        )
        cv2.circle(picture, place, 3, COLOURS[int(np.argmax(one_hot)) % len(COLOURS)], -1, cv2.LINE_AA)
    for index, name in enumerate(captions[:-2][:5]):
        write(picture, name, 4, PANEL_HEIGHT - 6 - 14 * index, COLOURS[index])
    return [Panel(key, picture)]


_PAINTERS = {"image": _image, "grid": _grid, "vector": _vector, "set": _rows, "list": _objects}
