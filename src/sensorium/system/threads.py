"""Background threads whose failures reach the thread that started them."""

import threading
from collections.abc import Callable


class Pool:
    """Threads that each do one piece of work after another, until the process ends."""

    def __init__(self, work: Callable[[], None], failures: list[Exception]) -> None:
        self._work, self._failures = work, failures
        self._allowed: list[threading.Event] = []

    def resize(self, count: int) -> None:
        """A thread that is no longer wanted rests once it has finished its present piece."""
        while len(self._allowed) < count:
            self._allowed.append(threading.Event())
            threading.Thread(target=self._repeat, args=(self._allowed[-1],), daemon=True).start()
        for place, allowed in enumerate(self._allowed):
            (allowed.set if place < count else allowed.clear)()

    def _repeat(self, allowed: threading.Event) -> None:
        try:
            while allowed.wait():
                self._work()
        except Exception as error:  # noqa: BLE001  Raised again by `Threads.check`.
            self._failures.append(error)


class Threads:
    def __init__(self) -> None:
        self._failures: list[Exception] = []

    def start(self, work: Callable[[], None], count: int) -> Pool:
        pool = Pool(work, self._failures)
        pool.resize(count)
        return pool

    def check(self) -> None:
        if self._failures:
            raise self._failures[0]
