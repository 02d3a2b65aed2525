"""The program of a launcher. It and its present worker take turns on one line to the command.

Each job has a process of its own, and so its own signals, user's modules and seats on the cores.
"""

import contextlib
import gc
import importlib
import os
import select
import signal
import sys
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import NoReturn

_ANSWERED = 75
"""The status of a worker that has sent its outcome. Not 0, with which a user's code may end it sooner."""
_SECONDS_BETWEEN_LOOKS = 0.2


def main(descriptor: int) -> NoReturn:
    line = Connection(descriptor)
    os.set_inheritable(descriptor, False)
    with _until_hung_up(line), _without_collecting():
        from sensorium.training.worker import work

        with contextlib.suppress(Exception):  # The job then meets the same error, and reports it.
            importlib.import_module("sensorium.training.driver")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The command waits for this process while its worker saves.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    while True:
        try:
            surroundings, last = line.recv()
        except EOFError, OSError:
            os._exit(0)
        if last or not (worker := os.fork()):
            work(line, surroundings)
            os._exit(0 if last else _ANSWERED)  # Threads of the runtime are still waiting for work.
        # Any other worker may have left half a message on the line.
        if (status := os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])) != _ANSWERED:
            os._exit(status if status >= 0 else 128 - status)


@contextlib.contextmanager
def _until_hung_up(line: Connection) -> Iterator[None]:
    """A timer looks, since a process with a thread cannot safely fork."""
    hung_up = select.poll()
    hung_up.register(line, select.POLLHUP)
    signal.signal(signal.SIGALRM, lambda *_: hung_up.poll(0) and os._exit(0))
    signal.setitimer(signal.ITIMER_REAL, _SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_LOOKS)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """A fifth of the imports' time would go into looking for garbage among objects that all stay."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    main(int(sys.argv[1]))
