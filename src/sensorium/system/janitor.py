"""A private folder for each process, and a janitor that clears up after that process however it ends.

The janitor is this file, run as a program. It waits for its owner's end of a pipe to close, which even SIGKILL does,
then ends every engine that was started from the folder and removes the folder.
"""

import atexit
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

SHARED_MEMORY = Path("/dev/shm")
STARTING = ".starting"
"""The suffix of a file that exists while an engine starts."""

_janitor: tuple[Path, subprocess.Popen[bytes], int] | None = None


def private_folder() -> Path:
    global _janitor
    if _janitor is None:
        folder = Path(tempfile.gettempdir(), f"sensorium-{os.getpid()}-{os.urandom(4).hex()}").absolute()
        watched, held = os.pipe()
        command = [sys.executable, "-P", __file__, str(folder)]
        _janitor = (
            folder,
            subprocess.Popen(command, stdin=watched, stdout=subprocess.PIPE, cwd="/", start_new_session=True),
            held,
        )
        os.close(watched)
        _janitor[1].wait()  # It forks, and its first half ends at once.
    # Made anew each time, because system cleaners remove temporary folders from under long runs.
    _janitor[0].mkdir(mode=0o700, exist_ok=True)
    return _janitor[0]


@atexit.register
def dismiss() -> None:
    """Have the janitor clear up now, and wait for that."""
    if janitor := _let_go():
        folder, process = janitor
        if not process.communicate()[0]:
            clear_up(folder)


def _let_go() -> tuple[Path, subprocess.Popen[bytes]] | None:
    global _janitor
    if _janitor is None:
        return None
    (folder, process, held), _janitor = _janitor, None
    os.close(held)
    return folder, process


# A forked child gets its own janitor, and must not keep its parent's waiting.
os.register_at_fork(after_in_child=_let_go)


def kill_engines(settings_prefix: Path) -> None:
    """End the engines whose settings file has this prefix, which only this process has handed out."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            words = process.cmdline()
            if "-config" in words and any(word.startswith(str(settings_prefix)) for word in words):
                process.kill()


def remove_abandoned_memory(since: float) -> None:
    """Remove the shared-memory files of an engine that was cut off while it started, before it could tell its id."""
    suspects = set()
    for file in SHARED_MEMORY.glob("ViZDoom*"):
        with contextlib.suppress(OSError):
            if (status := file.stat()).st_uid == os.getuid() and status.st_mtime >= since:
                suspects.add(file)
    if not suspects:
        return
    time.sleep(0.5)  # A living engine maps its files right after it makes them.
    for maps in Path("/proc").glob("[0-9]*/maps"):
        with contextlib.suppress(OSError):
            mapped = maps.read_bytes()
            suspects = {file for file in suspects if file.name.encode() not in mapped}
    for file in suspects:
        file.unlink(missing_ok=True)


def clear_up(folder: Path) -> None:
    starts = [file.stat().st_mtime for file in folder.glob(f"*{STARTING}")]
    if starts:
        time.sleep(0.2)  # An engine between fork and exec has no command line to know it by.
    kill_engines(folder)
    if starts:
        remove_abandoned_memory(min(starts))
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A batch system sends it to every process of a job.
    if os.fork():
        os._exit(0)  # Ray kills the children of an actor that it ends, but not their children.
    sys.stdin.buffer.read()
    clear_up(Path(sys.argv[1]))
    with contextlib.suppress(OSError):
        os.write(1, b"done")
