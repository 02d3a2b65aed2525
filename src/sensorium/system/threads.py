"""Background threads whose failures reach the thread that started them."""

import threading
from collections.abc import Callable


class Threads:
    """They run until the process ends."""

    def __init__(self) -> None:
        self._failures: list[Exception] = []

    def start(self, work: Callable[[], None], count: int) -> None:
        for _ in range(count):
            threading.Thread(target=self._guard, args=(work,), daemon=True).start()

    def check(self) -> None:
        if self._failures:
            raise self._failures[0]

    def _guard(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:  # noqa: BLE001  Raised again by `check`.
            self._failures.append(error)
