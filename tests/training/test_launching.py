import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from helpers import command

from sensorium.training import launching
from sensorium.training.display import run_with_display
from sensorium.training.side_jobs import SideJob


@dataclass(frozen=True)
class Look(SideJob):
    label: str = "look"
    first_end: str = ""
    mark: Path = Path()

    def run(self, channel):
        if self.first_end and not self.mark.exists():
            self.mark.touch()
            if self.first_end == "exit":
                os._exit(0)
            os.kill(os.getpid() if self.first_end == "worker" else os.getppid(), signal.SIGKILL)
        earlier, sys.left_by_a_job = hasattr(sys, "left_by_a_job"), True
        return os.getpid(), os.getppid(), earlier, np.random.rand(), torch.rand(1).item()  # noqa: NPY002


@pytest.mark.usefixtures("forked_workers")
def test_jobs_share_a_launcher_and_nothing_else():
    outcomes = run_with_display([Look(), Look(), Look()], 1, quiet=True)
    pids, parents, earlier, *draws = zip(*(outcome.result for outcome in outcomes), strict=True)
    assert parents == (pids[2], pids[2], os.getpid())
    assert not any(earlier)
    assert [len(set(values)) for values in (pids, *draws)] == [3, 3, 3]
    assert not any(map(psutil.pid_exists, pids))


@pytest.mark.usefixtures("forked_workers")
@pytest.mark.parametrize("end", ["exit", "worker", "launcher"])
def test_every_job_is_done_although_a_process_ends_too_soon(end, tmp_path):
    outcomes = run_with_display([Look(first_end=end, mark=tmp_path / "mark"), Look(), Look()], 1, quiet=True)
    assert [outcome.status for outcome in outcomes] == ["done"] * 3


def test_a_launcher_that_is_still_importing_ends_with_its_command(tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("import time; time.sleep(600)")
    monkeypatch.syspath_prepend(tmp_path)
    launcher = launching.Launcher()
    launcher.begin(Look(), last=True)
    launching.end([launcher], seconds=60)
    assert launcher.process.returncode == 0


@dataclass(frozen=True)
class Where(SideJob):
    label: str = "where"

    def run(self, channel):
        return Path.cwd(), os.environ.get("SET_BY_AN_IMPORT")


@pytest.mark.usefixtures("forked_workers")
def test_a_launcher_with_a_head_start_catches_up_with_its_command(tmp_path, monkeypatch):
    with launching.head_start():
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("SET_BY_AN_IMPORT", "7")
        assert run_with_display([Where()], 1, quiet=True)[0].result == (tmp_path, "7")


def test_no_process_that_makes_a_users_environment_forks_afterwards_and_all_share_its_imports(tmp_path):
    (tmp_path / "late.py").write_text("import os\nprint(os.getppid(), file=open('imported', 'a'), flush=True)\n")
    (tmp_path / "task.py").write_text(
        "import gymnasium, toys\ndef make():\n    import late\n    return toys.Rendered()\n"
        "gymnasium.register('Late-v0', make, max_episode_steps=5)\n"
    )
    run = "--env Late-v0 --set imports=task.py --steps 20 --set ppo.envs=2 --set evaluation.episodes=2"
    result = command("train", *run.split(), "--out", "run", cwd=tmp_path)
    assert "Score 5." in result.stdout, result.stderr
    assert len((tmp_path / "imported").read_text().split()) == 3  # The command, the worker's first fork, the worker.
