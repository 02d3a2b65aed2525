import io
from types import SimpleNamespace

import pytest

from sensorium.training import display
from sensorium.training.channel import Progress


@pytest.mark.parametrize(("resumed_at", "left"), [(0, "0:16:00"), (600_000, "0:06:00")])
def test_the_time_left_follows_the_speed_of_training_however_slow_the_start(resumed_at, left, monkeypatch, capsys):
    job = SimpleNamespace(label="gray", steps=1_000_000)
    monkeypatch.setattr(display, "time", clock := SimpleNamespace(monotonic=lambda: 0))
    shown = display.Display([job], quiet=False)
    for seconds, steps in [(5, 0), (80, 20_000), (100, 40_000)]:  # A minute to start, then 1,000 steps a second.
        clock.monotonic = lambda seconds=seconds: seconds
        shown.progressed(job, Progress(resumed_at + steps))
    *early, last = capsys.readouterr().err.splitlines()
    assert [line.endswith("training") for line in early] == [True, True]
    assert last.endswith(f"training, {left} left")


def test_a_full_log_does_not_stop_the_work(monkeypatch):
    job = SimpleNamespace(label="gray", steps=1000)
    with io.TextIOWrapper(io.FileIO("/dev/full", "w"), write_through=True) as full:
        monkeypatch.setattr("sys.stderr", full)
        (shown := display.Display([job], quiet=False)).progressed(job, Progress(400))
    assert shown.bars.tasks[-1].completed == 400
