"""Environments, pictures, films and policies, all in the caller's own process."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sensorium.envs import pictures
from sensorium.envs.atari import is_atari
from sensorium.envs.task import Env
from sensorium.errors import UserError, unknown
from sensorium.settings import override
from sensorium.storage.files import check_writable, write_atomically
from sensorium.storage.run import RunFolder
from sensorium.training.config import MOST_EPISODES
from sensorium.training.resolving import models_for_playing, source_of
from sensorium.training.trained import Trained

if TYPE_CHECKING:
    from sensorium.training.policy import Policy


def make(
    env: str, input: str | None = None, *, render_mode: str | None = None, settings: Mapping[str, Any] | None = None
) -> Env:
    """A Gymnasium environment whose observation is a dict of the input's arrays. Images have their channels first.

    The input is `gray` by default, and `raw` outside Doom. `info["score"]` comes with an episode's last step.
    `settings` may hold `doom`, `perception` and `imports`, as a study file does.
    """
    source = source_of(env, override({}, settings or {}))
    if (source.is_doom or is_atari(source.env)) and render_mode not in (None, "rgb_array"):
        raise unknown("render mode", str(render_mode), ["rgb_array"])
    return source.playable(input).build(render_mode)


def look(
    env: str,
    input: str | Sequence[str] | None = None,
    *,
    out: str | Path,
    seed: int | None = None,
    step: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Path:
    """Draw one or more inputs side by side in a PNG file, after `step` random steps of the episode with this seed."""
    source, file = source_of(env, override({}, settings or {})), Path(out).expanduser()
    texts: Sequence[str | None] = [input] if isinstance(input, str) else input or [None]
    tasks = [source.playable(text) for text in texts]
    if file.suffix.lower() != ".png" or file.is_dir():
        raise UserError(f"The picture is a file whose name ends in .png, and {file} is not.")
    if min(seed or 0, step or 0) < 0:
        raise UserError("The seed and the step cannot be negative.")
    check_writable(file.parent)
    panels = [
        panel._replace(caption=f"{number}. {panel.caption}") if len(tasks) > 1 else panel
        for number, task in enumerate(tasks, 1)
        for panel in pictures.panels(task, pictures.moment(task, seed, step))
    ]
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, pictures.png(pictures.arrange(panels)))
    return file


def load_policy(run: str | Path, *, greedy: bool | None = None, seed: int = 0) -> "Policy":  # noqa: UP037  For `inspect`.
    """A finished run's agent, as a function from an observation to an action. By default it acts as in evaluation."""
    trained = Trained(RunFolder(Path(run).expanduser()))
    trained.warn_of_edits()
    from sensorium.training.policy import Policy  # PyTorch is slow to import, and `make` needs none of it.

    return Policy(trained, greedy, seed)


def watch(
    run: str | Path,
    out: str | Path,
    *,
    episode: int = 0,
    input: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> float | None:
    """Film one of the evaluation episodes as MP4 or GIF. Gives its score, unless it outlasts 3,000 steps.

    `input` and `settings` are as in `evaluate`.
    """
    trained = Trained(RunFolder(Path(run).expanduser()), input, models_for_playing(settings or {}))
    file = Path(out).expanduser()
    if not 0 <= episode < MOST_EPISODES:
        raise UserError(f"Episodes are numbered from 0 to {MOST_EPISODES - 1:,}, and {episode} is not among them.")
    check_writable(file.parent)
    trained.warn_of_edits()
    from sensorium.training.film import film

    return film(trained, file, episode)
