"""Learning from one rollout, alone or as one member of a team that shares the weights."""

import math

import numpy as np
import torch
from torch import Tensor

from sensorium import seeds
from sensorium.agents.base import LockstepLearner
from sensorium.networks.optimizer import Optimizer
from sensorium.networks.weights import Weights
from sensorium.system.team import Team, shares
from sensorium.training.experience import Experience
from sensorium.training.objective import Objective, require_finite, to_device
from sensorium.training.runtimes.base import Setup

_SLOWEST_SCALE_RATE = 0.01
_LEAST_DEVIATION = 0.01


class Epochs:
    """Each member differentiates on its own games' experience, then sums and applies its own part of the gradient."""

    def __init__(
        self, setup: Setup, weights: Weights, optimizer: Optimizer, team: Team, member: int, gradients: Tensor
    ) -> None:
        assert isinstance(setup.learner, LockstepLearner)
        self._setup, self._learner, self._team, self._member = setup, setup.learner, team, member
        self._weights, self._optimizer = weights, optimizer
        self._objective = Objective(setup.learner, setup.distribution, weights, gradients[member])
        self._part = weights.share(member, team.size)
        self._own = gradients[member, self._part]
        self._others = [gradient[self._part] for other, gradient in enumerate(gradients) if other != member]
        self._games = len(shares(setup.learner.envs, team.size)[member])

    def learn(self, experience: Experience, steps: int, updates: int) -> list[list[float]]:
        """`steps` and `updates` are the run's counts before this rollout. Gives the diagnostics of each update."""
        learner, (sequences, length) = self._learner, experience.columns["returns"].shape
        total = sequences * length // self._games * learner.envs
        self._normalise(experience, total, steps)
        batch = to_device(experience, self._weights.device)
        fewest_sequences = sequences // self._games * (learner.envs // self._team.size)
        count = min(math.ceil(total / learner.minibatch), fewest_sequences)
        rng = seeds.generator(self._setup.seed, seeds.Stream.LEARNING, steps, self._member)
        progress, diagnostics = steps / self._setup.budget, []
        for _ in range(learner.epochs):
            for rows in torch.from_numpy(rng.permutation(sequences)).to(self._weights.device).tensor_split(count):
                minibatch = batch.map(lambda tensor, rows=rows: tensor.index_select(0, rows))  # type: ignore[misc]
                diagnostics.append(self._objective.differentiate(minibatch, progress, self._games / learner.envs))
                self._apply(updates + len(diagnostics) - 1, progress)
        return diagnostics

    def _apply(self, done: int, progress: float) -> None:
        team, member = self._team, self._member
        team.meet(member)
        for other in self._others:
            self._own += other
        norm = math.sqrt(team.sum(member, [float(self._own @ self._own)])[0])
        require_finite(norm, "gradient")
        self._optimizer.step(self._own, done, self._learner.rate(progress), self._learner.shrink(norm), self._part)
        team.meet(member)

    def _normalise(self, experience: Experience, total: int, steps: int) -> None:
        columns, scale = experience.columns, self._weights.network.value_scale
        mean, deviation = scale.tolist()
        powers = [
            np.power(columns[key], n, dtype=np.float64).sum() for key in ("advantages", "returns") for n in (1, 2)
        ]
        advantage, advantage_square, fresh, fresh_square = (self._team.sum(self._member, powers) / total).tolist()
        if self._learner.normalise_advantages:
            columns["advantages"] = (columns["advantages"] - advantage) / _deviation(advantage, advantage_square, 1e-8)
        if self._learner.normalise_returns:
            rate = max(total / (steps + total), _SLOWEST_SCALE_RATE)
            square = (1 - rate) * (deviation**2 + mean**2) + rate * fresh_square
            mean += rate * (fresh - mean)
            deviation = _deviation(mean, square, _LEAST_DEVIATION)
            columns["returns"] = (columns["returns"] - mean) / deviation
            if self._member == 0:
                scale.copy_(torch.tensor([mean, deviation]))


def _deviation(mean: float, square: float, least: float) -> float:
    return math.sqrt(max(square - mean**2, least**2))
