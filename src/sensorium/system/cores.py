"""Which cores this process may use, and keeping work on them."""

import contextlib
import fcntl
import math
import os
from collections.abc import Sequence
from pathlib import Path

import psutil

from sensorium.system import cgroup

CAN_PIN = hasattr(os, "sched_setaffinity")
CORE_FOLDERS = Path("/sys/devices/system/cpu")
_EVERY_SEAT = -1


def usable_cores() -> int:
    """The count that both the CPU affinity and the container's quota allow."""
    allowed = len(os.sched_getaffinity(0)) if CAN_PIN else os.cpu_count() or 1
    return max(1, math.floor(min(allowed, cgroup.cpu_quota())))


class Seats:
    """A run's claim on cores, one for each of its seats.

    Each tic is a round trip between an engine and its caller, which is about twice as fast on one core as across two.
    A claim is a lock on the core's folder in sysfs: every command on the machine sees it, and it ends with the process.
    A seat that finds no free core stays unpinned and asks again later.
    """

    def __init__(self, count: int) -> None:
        self._allowed = os.sched_getaffinity(0) if CAN_PIN else set()
        self._count = count
        self._claims: dict[int, int] = {}
        self._seated = {os.getpid(): 0}
        if self._allowed:
            # Other programs, and commands in other containers, hold no claims, so look at the load too.
            load = dict(enumerate(psutil.cpu_percent(0.05, percpu=True)))
            self._by_preference = sorted(self._allowed, key=lambda core: (load.get(core, 0) > 50, core))
        self.claim_free_cores()

    def seat(self, pids: Sequence[int]) -> None:
        """Give processes the seats in turn. Their threads and children, present and future, sit with them.

        This process sits on the first seat until it has seated others, and from then on may use any of the seats.
        """
        self._seated |= {os.getpid(): _EVERY_SEAT} | {pid: place % self._count for place, pid in enumerate(pids)}
        self._pin()

    def claim_free_cores(self) -> bool:
        """Take cores for the seats that have none, and say whether there were any."""
        before = len(self._claims)
        for core in self._by_preference if self._allowed else ():
            if len(self._claims) < self._count and core not in self._claims and (lock := _claim(core)) is not None:
                self._claims[core] = lock
        if len(self._claims) > before:
            self._pin()
        return len(self._claims) > before

    def _pin(self) -> None:
        cores = list(self._claims)
        for pid, seat in self._seated.items() if self._allowed else ():
            if seat == _EVERY_SEAT:
                self._pin_family(pid, set(cores) if len(cores) == self._count else self._allowed)
            else:
                self._pin_family(pid, {cores[seat]} if seat < len(cores) else self._allowed)

    def _pin_family(self, pid: int, cores: set[int]) -> None:
        # A process may end meanwhile, and a sandbox may forbid pinning. Neither changes any result.
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            for thread in process.threads():
                os.sched_setaffinity(thread.id, cores)
            for child in process.children():
                if child.pid not in self._seated:
                    self._pin_family(child.pid, cores)


def _claim(core: int) -> int | None:
    try:
        lock = os.open(CORE_FOLDERS / f"cpu{core}", os.O_RDONLY)
    except OSError:
        return os.open(os.devnull, os.O_RDONLY)  # No sysfs: pin by load alone.
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    except OSError:
        pass  # A sysfs without locks: likewise.
    return lock
