import os
import subprocess
import sys

import pytest

from sensorium.system import cgroup, cores


def test_a_containers_quota_bounds_the_cores_and_the_memory(tmp_path, monkeypatch):
    (tmp_path / "job/task").mkdir(parents=True)
    files = {
        "self": "0::/job/task",
        "job/cpu.max": "150000 100000",
        "job/task/cpu.max": "max 100000",
        "job/memory.max": "12345",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cgroup, "ROOT", tmp_path)
    monkeypatch.setattr(cgroup, "MEMBERSHIP", tmp_path / "self")
    assert (cgroup.cpu_quota(), cores.usable_cores(), cgroup.memory_bytes()) == (1.5, 1, 12345)


@pytest.mark.skipif(not cores.CAN_PIN or len(os.sched_getaffinity(0)) < 2, reason="needs two cores to choose from")
def test_two_commands_never_take_the_same_core(tmp_path):
    allowed = sorted(os.sched_getaffinity(0))[:2]
    for core in allowed:
        (tmp_path / f"cpu{core}").mkdir()
    program = f"""
import os, pathlib
from sensorium.system import cores
os.sched_setaffinity(0, {allowed})
cores.CORE_FOLDERS = pathlib.Path({str(tmp_path)!r})
seats = cores.Seats(1)
while True:
    print(sorted(os.sched_getaffinity(0)), flush=True)
    input()
    seats.claim_free_cores()
"""
    pipes, commands, seats = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}, [], []
    try:
        for _ in range(3):
            commands.append(subprocess.Popen([sys.executable, "-c", program], text=True, **pipes))
            seats.append(commands[-1].stdout.readline().strip())
        assert sorted(seats[:2]) == sorted(str([core]) for core in allowed)
        assert seats[2] == str(allowed)
        commands[0].kill()
        commands[0].wait()
        print(file=commands[2].stdin, flush=True)
        assert commands[2].stdout.readline().strip() == seats[0]
    finally:
        for process in commands:
            process.kill()
            process.communicate()
