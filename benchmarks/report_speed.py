"""Time the report on synthetic studies: the protocol's size, and ten times as many runs.

python benchmarks/report_speed.py [--scales 1 10]
"""

import argparse
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SEEDS, CELLS, EVALUATIONS, EPISODES = 5, 14, 50, 200
SYNTHETIC = Path(__file__).parents[1] / "tests" / "report" / "synthetic.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], help="multiples of the protocol's 70 runs")
    protocol_study = runpy.run_path(str(SYNTHETIC))["protocol_study"]
    for scale in parser.parse_args().scales:
        with tempfile.TemporaryDirectory() as folder:
            protocol_study(Path(folder), SEEDS * scale, EVALUATIONS, EPISODES)
            start = time.perf_counter()
            subprocess.run([sys.executable, "-m", "sensorium", "report", folder], stdout=subprocess.DEVNULL, check=True)
            seconds = time.perf_counter() - start
        print(f"{CELLS * SEEDS * scale} runs × {EVALUATIONS} evaluations × {EPISODES} episodes: {seconds:.1f} s")


if __name__ == "__main__":
    main()
