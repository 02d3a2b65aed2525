"""Forked processes that each hold one object and run its methods on request."""

import multiprocessing
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from multiprocessing.connection import Connection, wait
from types import SimpleNamespace
from typing import Any, NoReturn

from sensorium.errors import RunError, UserError, describe
from sensorium.system import janitor

FORK = multiprocessing.get_context("fork")
_leader = 0


class MemberLostError(Exception):
    """A process of the crew was killed. The run can go on from its last checkpoint."""


class Crew:
    """Each member builds its object after the fork. That object's `close` is called when the crew closes."""

    def __init__(self, builders: Sequence[Callable[[], Any]]) -> None:
        self._lines: list[Connection] = []
        self._processes = []
        for build in builders:
            near, far = FORK.Pipe()
            process = FORK.Process(target=_serve, args=(build, far))
            process.start()
            far.close()
            self._lines.append(near)
            self._processes.append(process)
        self.pids = [process.pid for process in self._processes if process.pid]

    def __len__(self) -> int:
        return len(self._lines)

    def send(self, member: int, method: str, *arguments: object) -> None:
        try:
            self._lines[member].send((method, arguments))
        except OSError:
            raise MemberLostError from None

    def replies(self, timeout: float | None = None) -> list[tuple[int, Any]]:
        """Wait for one member or more to answer, and give (member, answer) pairs."""
        answers = []
        for member, line in enumerate(self._lines) if (ready := wait(self._lines, timeout)) else ():
            if line in ready:
                try:
                    answer, failure = line.recv()
                except EOFError, OSError:
                    raise MemberLostError from None
                if failure:
                    raise RunError(failure)
                answers.append((member, answer))
        return answers

    def gather(self, meanwhile: Callable[[], None] = lambda: None) -> list[Any]:
        """Wait for an answer from every member."""
        answers: dict[int, Any] = {}
        while len(answers) < len(self):
            answers.update(self.replies(timeout=0.2))
            meanwhile()
        return [answers[member] for member in range(len(self))]

    def call(self, method: str, *arguments: object, meanwhile: Callable[[], None] = lambda: None) -> list[Any]:
        return self.call_each(method, [arguments] * len(self), meanwhile)

    def call_each(
        self, method: str, arguments: Iterable[tuple[object, ...]], meanwhile: Callable[[], None] = lambda: None
    ) -> list[Any]:
        for member, own in enumerate(arguments):
            self.send(member, method, *own)
        return self.gather(meanwhile)

    def close(self) -> None:
        for line in self._lines:
            try:
                line.send(None)
            except OSError:
                continue
        deadline = time.monotonic() + 1
        for process in self._processes:
            # A member that is still at work, or waits for one that died, is not waited for. Its janitor clears up.
            process.join(timeout=max(0, deadline - time.monotonic()))
            process.kill()
            process.join()


def keep_fit_to_fork() -> None:
    """From now on, `apart` does its work outside this process."""
    global _leader
    _leader = os.getpid()


def apart[T](function: Callable[[], T]) -> T:
    """For a user's code. Once a process has used OpenGL or a pool of threads, they hang in its forks."""
    if os.getpid() != _leader:
        return function()
    with closing(Crew([lambda: SimpleNamespace(run=function, close=lambda: None)])) as crew:
        result: T = crew.call("run")[0]
        return result


def _serve(build: Callable[[], Any], line: Connection) -> NoReturn:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    member = None
    try:
        while (request := line.recv()) is not None:
            # Built at the first request, so that the process has its seat before it starts any engine.
            member = member or build()
            line.send((getattr(member, request[0])(*request[1]), None))
    except Exception as error:  # noqa: BLE001  Whatever it is, the leader must hear of it.
        if not isinstance(error, UserError):
            traceback.print_exc()
        line.send((None, describe(error)))
    finally:
        if member:
            member.close()
        janitor.dismiss()
        os._exit(0)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    # Siblings forked later hold the parent's sentinel open too, so they end first and this one after them.
    parent.join()
    os._exit(1)
