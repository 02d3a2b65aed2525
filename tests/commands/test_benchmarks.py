import signal
import subprocess
import sys

import psutil
import pytest
from helpers import ROOT, has_ended


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_benchmark_that_is_ended_leaves_no_contender_running(ending):
    program = """
import contextlib, signal, timing
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup.
with contextlib.closing(timing.watch(["sleep", "30"], 0.05)) as looks:
    for _ in looks:
        print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT / "benchmarks", stdout=subprocess.PIPE) as bench:
        bench.stdout.readline()
        [contender] = psutil.Process(bench.pid).children()
        bench.send_signal(ending)
        bench.wait(20)
    assert has_ended(contender)
