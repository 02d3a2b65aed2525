"""Learning from the rollout that was just played."""

import math
import operator
from collections.abc import Sequence

import torch

from sensorium.agents.actor_critic import LockstepActorCritic
from sensorium.agents.base import NetworkLearner
from sensorium.training.experience import Experience, join
from sensorium.training.objective import moments, pieces, standardised, to_device
from sensorium.training.runtimes.trainer import Trainer


class Epochs(Trainer):
    material = "collect"

    @staticmethod
    def most_members(learner: NetworkLearner, remembers: bool) -> int:
        """With a memory, the least part of a batch is a game's whole rollout."""
        assert isinstance(learner, LockstepActorCritic)
        batches = math.ceil(learner.envs * learner.rollout / learner.batch_size)
        return max(1, learner.envs // (batches if remembers else math.ceil(batches / learner.rollout)))

    def learn(self, parts: Sequence[Experience], steps: range, updates: int) -> list[list[float]]:
        learner, device, experience = self._trainee.learner, self._trainee.weights.device, join(parts)
        assert isinstance(learner, LockstepActorCritic)
        columns = experience.columns
        if learner.normalise_advantages and len(steps) > 1:  # A lone advantage would become 0.
            sums = self._team.sum(self._member, moments(columns["advantages"]))
            columns["advantages"] = standardised(columns["advantages"], sums)
        columns["returns"] = self._normalised(columns["returns"], len(steps) / steps.stop)
        batch, sequences = to_device(experience, device), len(columns["returns"])
        fewest_sequences = sequences // len(self._games) * (learner.envs // self._team.size)
        count = min(math.ceil(len(steps) / learner.batch_size), fewest_sequences)
        rng, progress, share = self._rng(steps), steps.start / self._setup.budget, len(self._games) / learner.envs
        diagnostics: list[list[float]] = []
        for _ in range(learner.passes):
            order = torch.from_numpy(rng.permutation(sequences)).to(device)
            for minibatch in pieces(batch.map(operator.methodcaller("index_select", 0, order)), count):
                diagnostics.append(self._update(minibatch, share, updates + len(diagnostics), progress))
        return diagnostics
