"""Stopping at a moment of one's own choice."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def children_spared() -> Iterator[None]:
    """Programs started inside do not hear SIGTERM, which a batch system sends to every process of a job."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[], None]]:
    """Ctrl-C and SIGTERM take effect only in the function that this gives, or at the end.

    An exception that a handler raises inside one of Ray's calls may be lost, or come out as another.
    """
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}
    caught: list[int] = []

    def check() -> None:
        while caught:
            number = signal.Signals(caught.pop())
            handlers[number](number, None)

    for number in handlers:
        signal.signal(number, lambda number, _: caught.append(number))
    try:
        yield check
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    check()
