"""The `sensorium` command: parse, call, print."""

import contextlib
import gc
import os
import signal
import sys
from pathlib import Path
from types import FrameType

from sensorium.errors import RunError, UserError


class _Stopped(BaseException):
    """Not `KeyboardInterrupt`, which the argument parser would turn into its own message and status."""


def _stop(number: int, _: FrameType | None) -> None:
    raise _Stopped(number)


def main() -> None:
    gc.set_threshold(100_000)  # Or a sixth of the imports' time would go into looking for garbage.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    if sys.stdout:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    os.environ["MPLBACKEND"] = "agg"  # A notebook passes on its own, which this Python may lack.
    try:
        _check_working_folder()
        with _preparing(sys.argv[1:]):
            from sensorium.cli.commands import app

            app(prog_name="sensorium")
    except UserError as error:
        _leave(f"Error: {error}", 2)
    except (RunError, OSError) as error:
        _leave(f"Failed: {error}", 1)
    except _Stopped as stop:
        trains = sys.argv[1:2] in (["study"], ["train"]) and "--dry-run" not in sys.argv
        saved = " Run the same command to go on from the last checkpoint." if trains else ""
        _leave(f"Stopped.{saved}", 128 + stop.args[0])


def _check_working_folder() -> None:
    """Without one, importing ViZDoom aborts."""
    try:
        Path.cwd()
    except FileNotFoundError:
        raise UserError("The working folder has been removed. Change to another one.") from None


def _preparing(words: list[str]) -> contextlib.AbstractContextManager[None]:
    """A worker's imports take seconds. A wrong guess here costs only time."""
    options = {word.partition("=")[0] for word in words}
    if len(words) < 2 or words[0] not in ("study", "train", "evaluate", "perceive") or options & {"--help", "--ray"}:
        return contextlib.nullcontext()
    from sensorium.training.launching import head_start

    return head_start()


def _leave(message: str, status: int) -> None:
    print(message, file=sys.stderr)
    sys.exit(status)
