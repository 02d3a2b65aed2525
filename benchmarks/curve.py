"""Draw one run's scores in training and in its evaluations."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Path)
parser.add_argument("out", type=Path)
args = parser.parse_args()
progress, episodes = (
    np.genfromtxt(args.run / f"{name}.csv", delimiter=",", names=True) for name in ("progress", "evaluations")
)
steps = np.unique(episodes["step"])
means = [episodes["score"][episodes["step"] == step].mean() for step in steps]
figure = Figure(figsize=(6.4, 3.4), layout="constrained")
axes = figure.subplots()
axes.plot(episodes["step"] / 1000, episodes["score"], ".", color="#0072B2", alpha=0.3, label="an evaluation episode")
axes.plot(steps / 1000, means, color="#0072B2", label="their mean")
axes.plot(progress["step"] / 1000, progress["score"], color="#E69F00", label="the last 100 training episodes")
axes.set(
    xlabel=f"thousands of steps ({progress['train_seconds'][-1] / 60:.0f} minutes of training in all)", ylabel="score"
)
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False)
figure.savefig(args.out, dpi=110)
