"""A film of one episode: the game beside the agent's inputs, its action probabilities and its value."""

import contextlib
import importlib.util
import itertools
import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from sensorium import seeds
from sensorium.envs import pictures
from sensorium.envs.pictures import PANEL_HEIGHT, PANEL_WIDTH, Panel, Picture
from sensorium.envs.task import Env
from sensorium.errors import EngineError, RunError, UserError, describe
from sensorium.training.player import Player, listed
from sensorium.training.policy import Policy
from sensorium.training.trained import Trained

LONGEST_FILM = 3000
_VALUES_SHOWN = 128
_ENCODINGS = {
    ".mp4": "-vcodec libx264 -pix_fmt yuv420p -crf 15",
    ".gif": "-vf split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none",
}


def film(trained: Trained, out: Path, episode: int) -> float | None:
    """Gives the episode's score, unless the film ends first."""
    if out.suffix.lower() not in _ENCODINGS:
        raise UserError(f"A film's file name ends in .mp4 or .gif, and {out.name} does not.")
    if importlib.util.find_spec("imageio_ffmpeg") is None:
        raise UserError("Films need the video extra. Install it with: pip install imageio-ffmpeg")
    policy, task = Policy(trained, greedy=None, seed=0), trained.task
    with task.build(None) as plain:
        can_render = "rgb_array" in plain.metadata.get("render_modes", ())
    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f".{uuid.uuid4().hex[:8]}{out.suffix}")
    with task.build("rgb_array" if can_render else None) as env, contextlib.ExitStack() as stack:
        stack.callback(partial.unlink, missing_ok=True)
        player = Player(task, [env], policy.behaviour, trained.config.run.seed)
        player.start(listed(seeds.evaluation_episodes(episode + 1)[-1:]), trained.config.evaluation.actions)
        _encode(_frames(trained, player), env.metadata.get("render_fps", 10), partial)
        partial.replace(out)
    return player.finished[0].results["score"] if player.finished else None


def _encode(frames: Iterator[Picture], rate: float, file: Path) -> None:
    """Not by imageio-ffmpeg's writer, which takes no notice when ffmpeg fails at the end."""
    import imageio_ffmpeg

    first = next(frames)
    source = f"-v error -f rawvideo -pix_fmt rgb24 -s {first.shape[1]}x{first.shape[0]} -r {rate:.2f} -i -"
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *f"{source} {_ENCODINGS[file.suffix.lower()]}".split(), file.absolute()]
    ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)  # Ctrl-C is not its failure.
    with contextlib.suppress(BrokenPipeError), ffmpeg:
        assert ffmpeg.stdin
        ffmpeg.stdin.writelines(frame.data for frame in itertools.chain([first], frames))
    if ffmpeg.wait():
        raise RunError(f"ffmpeg could not write the film into {file.parent}.")


def _frames(trained: Trained, player: Player) -> Iterator[Picture]:
    task, game, values = trained.task, player.games[0], list[float]()
    has_value = all(slot.role != "critic" for slot in trained.config.task.layout.values())
    while player.games and len(values) < LONGEST_FILM:
        view, panels = _view(game.env) if game.env.render_mode else None, pictures.panels(task, game.observation)
        prediction = player.step().prediction
        values.append(float(prediction.value[0]))
        shown = player.distribution.shown(prediction.parameters[0])
        names = task.action_names or [f"action {index}" for index in range(len(shown))]
        likeliest = np.sort(np.argsort(shown)[-12:])
        panels.append(
            Panel(f"policy, step {len(values)}", pictures.bars(shown[likeliest], [names[i] for i in likeliest]))
        )
        if has_value:
            panels.append(Panel(f"value {values[-1]:.2f}", _curve(values)))
        sheet = pictures.arrange(panels, columns=max(2, -(-len(panels) // 2)))
        if view is not None:
            sheet = np.hstack([pictures.fit(view, len(sheet) * 2 // 3 * 2, len(sheet)), sheet])
        yield np.ascontiguousarray(sheet)


def _view(env: Env) -> Picture | None:
    try:
        view: object = env.render()
    except EngineError:
        raise
    except Exception as error:
        hint = " Without a display, MuJoCo needs the variable MUJOCO_GL=egl or osmesa." * ("mujoco" in sys.modules)
        raise UserError(f"The environment could not render. {describe(error)}.{hint}") from error
    if view is None:
        return None
    frame = np.atleast_3d(np.asarray(view))
    if frame.shape[2:] not in ((1,), (3,), (4,)):
        raise UserError(f"The environment's render() gives the shape {frame.shape}, not (height, width, 3).")
    if frame.dtype.kind == "f" and frame.max() <= 1:
        frame = frame * 255
    return np.broadcast_to(frame[..., :3], (*frame.shape[:2], 3)).clip(0, 255).astype(np.uint8)


def _curve(values: list[float]) -> Picture:
    picture = np.full((PANEL_HEIGHT, PANEL_WIDTH, 3), 240, np.uint8)
    recent, low, high = np.array(values[-_VALUES_SHOWN:]), min(values), max(values)
    heights = PANEL_HEIGHT - 8 - (recent - low) / ((high - low) or 1) * (PANEL_HEIGHT - 16)
    points = np.stack([np.arange(len(recent)) * PANEL_WIDTH / _VALUES_SHOWN, heights], 1).astype(np.int32)
    cv2.polylines(picture, [points], False, pictures.COLOURS[-1], 2, cv2.LINE_AA)
    return picture
