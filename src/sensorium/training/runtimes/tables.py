"""Tabular learning: a few games in one process, and an update after each of their steps."""

import functools
import time
from collections.abc import Sequence
from typing import Any

from sensorium.agents.tabular.base import Tabular
from sensorium.agents.tabular.table import Table
from sensorium.system.crew import Crew
from sensorium.training.actor import Games
from sensorium.training.models import Shape, behaviour_of
from sensorium.training.runtimes.base import TURN_SECONDS, Runtime, Setup, Yield
from sensorium.training.table_play import transitions


class TableLearner(Games):
    def __init__(self, setup: Setup, table: Table) -> None:
        learner, task = setup.learner, setup.task
        assert isinstance(learner, Tabular)
        self._learner, self._table, self._budget = learner, table, setup.budget
        build, steps = task.started_anywhere, learner.restart_after
        super().__init__(
            setup.config,
            range(learner.games),
            behaviour_of(table),
            functools.partial(build, steps) if build and steps else None,
        )
        self._pending: list[list[Any]] = [[] for _ in self._numbers]

    def start(self, states: Sequence[Any], skip: int = 0) -> int:
        lost = super().start(states, skip)
        for pending, game, state in zip(self._pending, self._player.games, states, strict=False):
            pending[:] = state["pending"] if game.actions else []
        return lost

    def states(self) -> list[Any]:
        return [state | {"pending": pending} for state, pending in zip(super().states(), self._pending, strict=True)]

    def train(self, steps: int, limit: int) -> tuple[int, Yield]:
        player, table, learner, games = self._player, self._table, self._learner, len(self._numbers)
        deadline, errors = time.monotonic() + TURN_SECONDS, []
        while steps + games <= limit and time.monotonic() < deadline:
            self._follow_schedule(progress := steps / self._budget)
            total = 0.0
            for pending, step in zip(
                self._pending, transitions(player, table, bool(learner.restart_after)), strict=True
            ):
                total += abs(learner.learn(table, pending, step, progress))
            errors.append([total / games])
            steps += games
        return steps, Yield(player.take_finished(), errors)


class Tables(Runtime):
    diagnostics = ("value_error",)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.model = table = Shape.of(setup.config).table()
        if setup.fresh and isinstance(setup.learner, Tabular):
            setup.learner.prepare(table, setup.task.model)
        self.stride, self.groups = setup.learner.games, [range(setup.learner.games)]
        self.crew = Crew([functools.partial(TableLearner, setup, table)])

    @property
    def never_learned(self) -> bool:
        learner = self.setup.learner
        return self.updates == 0 and not (isinstance(learner, Tabular) and learner.needs_model)

    def advance(self, limit: int) -> Yield:
        answer: tuple[int, Yield] = self.crew.call("train", self.steps, limit)[0]
        self.steps, result = answer
        self.updates = self.steps
        return result
