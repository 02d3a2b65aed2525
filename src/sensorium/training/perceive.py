"""Training a small network to predict labels or depth from the gray screen."""

import itertools
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from sensorium import seeds
from sensorium.envs.loading import Source
from sensorium.envs.task import Task
from sensorium.features.perceiver import Perceiver
from sensorium.features.predicted import PredictedDepth, PredictedLabels
from sensorium.storage.perception import PerceptionRecord
from sensorium.storage.tensors import write_tensors
from sensorium.training.config import PerceptionSettings
from sensorium.training.game import Game

Images = NDArray[np.uint8]
_BATCH, _PEAK_RATE = 32, 8e-3
_HELD_OUT_SHARE = 0.2
_MEAN_REPEATS = 3
"""Random play that holds each action for a few steps gets further from its start."""


def train_perceiver(
    source: Source, target: str, settings: PerceptionSettings, seed: int, file: Path, check: Callable[[], None]
) -> PerceptionRecord:
    task = source.task(f"gray+{target}")
    gray, truth = _collect(task, target, settings.frames, seed, 0, check)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seeds.integer(seed, seeds.Stream.PERCEPTION))
        model = Perceiver(truth.shape[1], binary=target == "labels")
    _fit(model, gray, truth, settings.epochs, seeds.generator(seed, seeds.Stream.PERCEPTION), check)
    gray, truth = _collect(task, target, round(settings.frames * _HELD_OUT_SHARE), seed, 1, check)
    guess = np.concatenate([model.predict(part) for part in np.array_split(gray, math.ceil(len(gray) / _BATCH))])
    if model.binary:
        accuracy = intersections_over_unions(guess, truth, task.captions[target])
    else:
        accuracy = {"mean error in map units": mean_error(guess, truth) * source.scenario().depth_range}
    record = PerceptionRecord.model_validate(
        {
            "env": source.env,
            "target": target,
            "channels": truth.shape[1],
            "frames": settings.frames,
            "accuracy": accuracy,
            "meaning": (PredictedLabels if model.binary else PredictedDepth).meaning(source.scenario()),
        }
    )
    write_tensors(file, {name: tensor.numpy() for name, tensor in model.state_dict().items()}, record.model_dump())
    return record


def intersections_over_unions(guess: Images, truth: Images, classes: list[str]) -> dict[str, float]:
    """Over all frames together. A class that neither has is left out."""
    both, either = (np.count_nonzero(pixels, axis=(0, 2, 3)) for pixels in (guess & truth, guess | truth))
    return {f"IoU of {name}": float(i / u) for name, i, u in zip(classes, both, either, strict=True) if u}


def mean_error(guess: Images, truth: Images) -> float:
    """As a share of the full range."""
    return float((np.maximum(guess, truth) - np.minimum(guess, truth)).mean()) / 255


def _collect(
    task: Task, target: str, frames: int, seed: int, part: int, check: Callable[[], None]
) -> tuple[Images, Images]:
    """Each `part` has episodes of its own."""
    gray, truth = (np.empty((frames, *task.layout[key].shape), np.uint8) for key in ("gray", target))
    rng, episodes = seeds.generator(seed, seeds.Stream.PERCEPTION, part), itertools.count()
    with task.build(None) as env:
        game, over, action = Game(env), True, 0
        for frame in range(frames):
            if over:
                check()
                game.begin(seeds.training_episode(seed, part, next(episodes), seeds.Stream.PERCEPTION), rng)
            gray[frame], truth[frame] = game.observation["gray"], game.observation[target]
            if rng.random() < 1 / _MEAN_REPEATS:
                action = int(rng.integers(len(task.action_names)))
            over = any(game.step(action)[1:3])
    return gray, truth


def _fit(
    model: Perceiver, gray: Images, truth: Images, epochs: int, rng: np.random.Generator, check: Callable[[], None]
) -> None:
    batches = math.ceil(len(gray) / _BATCH)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _PEAK_RATE, total_steps=max(20, epochs * batches), pct_start=0.1
    )
    for _ in range(epochs):
        for rows in np.array_split(rng.permutation(len(gray)), batches):
            check()
            output, wanted = model(torch.from_numpy(gray[rows])), torch.from_numpy(truth[rows]) / 255
            loss = _segmentation_loss(output, wanted) if model.binary else functional.l1_loss(output, wanted)
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            schedule.step()


def _segmentation_loss(logits: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, and a soft Dice loss so that a class of few pixels counts as much as any."""
    guess = logits.sigmoid()
    dice = (2 * (guess * wanted).sum((0, 2, 3)) + 1) / ((guess + wanted).sum((0, 2, 3)) + 1)
    return 10 * functional.binary_cross_entropy_with_logits(logits, wanted) + 1 - dice.mean()
