"""The limits that a container or a batch system puts on this process."""

import math
from collections.abc import Iterator
from pathlib import Path

import psutil

ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def cpu_quota() -> float:
    """In cores. Infinite where there is no quota."""
    quotas = [_words(folder / "cpu.max") for folder in _folders()]
    quotas.append(_words(ROOT / "cpu/cpu.cfs_quota_us") + _words(ROOT / "cpu/cpu.cfs_period_us"))
    return min((int(q[0]) / int(q[1]) for q in quotas if len(q) == 2 and q[0].isdigit()), default=math.inf)


def memory_bytes() -> int:
    """The machine's memory, or the container's where that is less."""
    files = [*(folder / "memory.max" for folder in _folders()), ROOT / "memory/memory.limit_in_bytes"]
    limits = [int(word) for file in files for word in _words(file) if word.isdigit()]
    return min([psutil.virtual_memory().total, *limits])


def _folders() -> Iterator[Path]:
    """This process's version-2 group and those above it, any of which may hold the limit."""
    own = next((Path(line[4:]) for line in _words(MEMBERSHIP) if line.startswith("0::/")), Path())
    return (ROOT / group for group in (own, *own.parents))


def _words(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except OSError:
        return []
