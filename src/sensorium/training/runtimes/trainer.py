"""Learning in lockstep, alone or as one member of a team that shares the weights."""

from collections.abc import Sequence
from typing import Any, ClassVar

from torch import Tensor

from sensorium import seeds
from sensorium.agents.base import NetworkLearner
from sensorium.returns import Floats
from sensorium.storage.checkpoints import Checkpoint
from sensorium.system.team import Team, shares
from sensorium.training.experience import Batch
from sensorium.training.objective import Objective, RecordedObjective, ReturnScale, gradient_norm, moments
from sensorium.training.runtimes.base import Setup, Trainee


class Trainer:
    """Each member differentiates on its own games' experience, then sums and applies its own part of the gradient."""

    material: ClassVar[str]
    """The method of `Actor` whose results it learns from."""

    def __init__(self, setup: Setup, trainee: Trainee, team: Team, member: int, gradients: Tensor) -> None:
        self._setup, self._trainee, self._team, self._member = setup, trainee, team, member
        objective = RecordedObjective if gradients.is_cuda else Objective
        self._objective = objective(trainee.learner, trainee.weights, gradients[member])
        self._part = trainee.weights.share(member, team.size)
        self._own = gradients[member, self._part]
        self._others = [gradient[self._part] for other, gradient in enumerate(gradients) if other != member]
        self._games = shares(setup.learner.games, team.size)[member]

    @staticmethod
    def most_members(learner: NetworkLearner, remembers: bool) -> int:
        """Each needs a part of its own in every batch."""
        return learner.batch_size

    def learn(self, parts: Sequence[Any], steps: range, updates: int) -> list[list[float]]:
        """From a rollout that took these `steps` of the run, after so many updates. Gives each update's diagnostics."""
        raise NotImplementedError

    def save(self) -> Checkpoint:
        return Checkpoint()

    def restore(self, checkpoint: Checkpoint) -> None:
        pass

    def _rng(self, steps: range) -> Any:
        return seeds.generator(self._setup.config.run.seed, seeds.Stream.LEARNING, steps.start, self._member)

    def _update(self, batch: Batch[Tensor], share: float, done: int, progress: float) -> list[float]:
        team, member, learner = self._team, self._member, self._trainee.learner
        diagnostics = self._objective.differentiate(batch, progress, share)
        team.meet(member)
        for other in self._others:
            self._own.add_(other)
        square = float(self._own.dot(self._own))
        norm = gradient_norm(team.sum(member, [square])[0] if self._others else square)
        self._trainee.optimizer.step(self._own, done, learner.rate(progress), learner.shrink(norm), self._part)
        team.meet(member)
        return diagnostics

    def _normalised(self, returns: Floats, share: float) -> Floats:
        if not self._trainee.learner.normalise_returns:
            return returns
        scale = ReturnScale(self._trainee.weights)  # Before the team meets, since the first member then changes it.
        returns = scale.normalised(returns, self._team.sum(self._member, moments(returns)), share, self._member == 0)
        self._team.meet(self._member)  # The diagnostics read the new scale.
        return returns
