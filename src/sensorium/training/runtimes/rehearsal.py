"""Learning from a replay, into which each rollout goes first."""

import functools
from collections.abc import Sequence

import torch

from sensorium.agents.dqn import DQN
from sensorium.replay.archive import Archive
from sensorium.replay.memory import Replay
from sensorium.replay.stretch import Stretch
from sensorium.storage.checkpoints import Checkpoint
from sensorium.system.team import shares
from sensorium.training.objective import pieces, to_device
from sensorium.training.runtimes.trainer import Trainer
from sensorium.training.sizing import replay_design
from sensorium.training.targets import lesson


class Rehearsal(Trainer):
    """Each member keeps its own games' replay. The batches of one round are drawn, and their targets found, at once."""

    material = "explore"

    @functools.cached_property
    def _replay(self) -> Replay:
        return Replay(replay_design(self._setup.config, len(self._games)))

    @functools.cached_property
    def _archive(self) -> Archive:
        return Archive(self._replay, self._setup.folder, f"replay-{self._member}")

    def remember(self, parts: Sequence[Stretch]) -> None:
        for stretch in parts:
            self._replay.add(stretch)

    def learn(self, parts: Sequence[Stretch], steps: range, updates: int) -> list[list[float]]:
        self.remember(parts)
        return self.rehearse(steps, steps.stop, updates)

    def rehearse(self, steps: range, remembered: int, updates: int) -> list[list[float]]:
        """For the round that takes these `steps`, when the run's first `remembered` have gone into the replay."""
        trainee, learner = self._trainee, self._trainee.learner
        assert isinstance(learner, DQN)
        assert trainee.target is not None
        diagnostics: list[list[float]] = []
        if due := learner.updates_due(remembered) - updates:
            size, progress = len(shares(learner.batch, self._team.size)[self._member]), steps.start / self._setup.budget
            draw = self._replay.draw(due * size, self._rng(steps))
            experience = lesson(learner, draw, trainee.weights, trainee.target, progress)
            experience.columns["returns"] = self._normalised(experience.columns["returns"], due / (updates + due))
            errors = []
            for done, batch in enumerate(pieces(to_device(experience, trainee.weights.device), due), updates):
                diagnostics.append(self._update(batch, size / learner.batch, done, progress))
                errors.append(self._objective.errors)
            if learner.needs_errors:
                self._replay.note_errors(draw.rows, torch.cat(errors).cpu().numpy())
        if learner.target_move(steps.start, steps.stop):
            if self._member == 0:
                trainee.move_target(steps.start, steps.stop)
            self._team.meet(self._member)
        return diagnostics

    def save(self) -> Checkpoint:
        return self._archive.save()

    def restore(self, checkpoint: Checkpoint) -> None:
        self._archive.restore(checkpoint)
