"""Setting Gorila's processes to work, keeping play and learning in step, and replacing those that are lost."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.placement_group import placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from sensorium.agents.gorila import Gorila
from sensorium.errors import RunError, describe
from sensorium.layout import Arrays
from sensorium.storage.run import log_line
from sensorium.system.crew import MemberLostError
from sensorium.system.patience import QUIET_WAIT_SECONDS
from sensorium.system.team import shares
from sensorium.training.cluster.bundle import Bundle
from sensorium.training.runtimes.base import TURN_SECONDS, AsynchronousRuntime, Setup, Yield
from sensorium.training.runtimes.gorila.roles import Learning, ParameterServer, Playing, Remembering, Role

_MOST_LOSSES_IN_A_ROW = 10


@dataclass
class _Member:
    role: str
    number: int
    handle: Any = None
    asked: Any = None
    """The answer that it owes."""
    ready: bool = False
    stretch: Any = None
    synced: float = -math.inf
    """The run's steps when an actor last got weights."""
    ordered: int = 0
    """The updates that a learner has been asked for."""
    losses: int = 0


class GorilaRuntime(AsynchronousRuntime):
    loses_at_a_stop = "the games and the replay began anew, and there were no updates until it had warmed up again"

    def __init__(self, setup: Setup, session: contextlib.ExitStack) -> None:
        super().__init__(setup)
        self._session = session
        assert isinstance(setup.learner, Gorila)
        self._settings = settings = setup.learner
        self.take(setup.network())
        self.diagnostics = [*self.diagnostics, "dropped"]
        self.groups, self.stride = shares(settings.games, settings.actors), settings.envs_per_actor * settings.rollout
        self._actors = [_Member("actor", number) for number in range(settings.actors)]
        self._learners = [_Member("learner", number) for number in range(settings.learners)]
        self._chores: list[Any] = []

    @property
    def pids(self) -> list[int]:
        return []

    def start(self, states: Sequence[Any], meanwhile: Callable[[], None]) -> int:
        # All the cores or none, so that two runs cannot each hold a part and wait for the other's.
        self._seats, began = placement_group([{"CPU": 1}] * self._settings.cluster_cores), time.monotonic()
        while not self._seats.wait(timeout_seconds=1):
            meanwhile()
            if time.monotonic() > began + QUIET_WAIT_SECONDS:
                print(log_line(f"Waiting for {self._settings.cluster_cores} free cores."), file=sys.stderr)
                began = math.inf
        self._bundle = ray.put(Bundle.of(self.setup.config))
        self._began = self._played = self.steps
        self._memory = None
        self._server, *self._chores = self._new(
            ParameterServer, None, self.model.export() | self.trainee.export(), self.updates
        )
        if self._settings.replay == "global":
            self._memory, chore = self._new(Remembering, None, self._settings.games, len(self._learners), self.steps)
            self._chores.append(chore)
        for member in (*self._actors, *self._learners):
            self._hire(member)
        while not all(member.ready for member in (*self._actors, *self._learners)):
            self._listen(Yield())
            meanwhile()
        return 0

    def states(self) -> list[Any]:
        return []

    def policy(self) -> Arrays:
        self.updates, tensors = _get(self._server.everything.remote())
        self.model.load(tensors)
        self.trainee.load(tensors)
        return super().policy()

    def advance(self, limit: int) -> Yield:
        settings, result, deadline = self._settings, Yield(), time.monotonic() + 4 * TURN_SECONDS
        round_size = math.ceil(self.stride / settings.update_every)
        while True:
            owed = settings.updates_due(self._played - self._began) - sum(each.ordered for each in self._learners)
            on_time = time.monotonic() < deadline
            for learner in sorted(_idle(self._learners), key=lambda learner: learner.ordered):
                if owed > 0 and (on_time or self.steps + self.stride > limit):
                    count = min(owed, round_size)
                    learner.asked = learner.handle.learn.remote(count, self._played)
                    owed, learner.ordered = owed - count, learner.ordered + count
            # Play waits for learning, so that each step is learned from as often on any number of cores.
            for actor in sorted(_idle(self._actors), key=lambda actor: actor.synced):
                if on_time and owed <= round_size * settings.learners and self.steps + self.stride <= limit:
                    self._play(actor)
            at_work = any(member.ready and member.asked for member in (*self._actors, *self._learners))
            if not at_work and (not on_time or self.steps + self.stride > limit):
                return result
            self._listen(result)

    def finish(self) -> Yield:
        rest, self.steps = self.setup.budget - self.steps, self.setup.budget
        actor = next(_idle(self._actors), self._actors[0])
        return Yield(_get(actor.handle.idle.remote(rest)))

    def close(self) -> None:
        self._session.close()

    def _play(self, actor: _Member) -> None:
        version = None
        if self.steps - actor.synced >= self._settings.sync_every:
            version, actor.synced = self._server.latest.remote(), self.steps
        play = actor.handle.play.options(num_returns=2)
        actor.stretch, actor.asked = play.remote(version, self.steps / self.setup.budget)
        self.steps += self.stride

    def _listen(self, result: Yield) -> None:
        members = {member.asked: member for member in (*self._actors, *self._learners) if member.asked}
        for answer in ray.wait([*self._chores, *members], timeout=0.2)[0]:
            if answer in members:
                try:
                    self._take(members[answer], _get(answer), result)
                except _LostError:
                    self._replace(members[answer])
            else:
                self._chores.remove(answer)
                with contextlib.suppress(MemberLostError):  # Whoever needs that process next finds out.
                    _get(answer)

    def _take(self, member: _Member, value: Any, result: Yield) -> None:
        if member.ready and member.role == "actor":
            result.episodes += value
            learner = self._learners[member.number % len(self._learners)]
            if self._memory or learner.ready:
                self._chores.append((self._memory or learner.handle).add.remote(member.stretch))
            before, self._played = self._played, self._played + self.stride
            if self._settings.target_move(before, self._played):
                self._chores.append(self._server.move_target.remote(before, self._played))
        elif member.ready:
            result.diagnostics += value
            self.updates += sum(not dropped for *_, dropped in value)
        member.asked, member.losses, member.ready = None, 0 if member.ready else member.losses, True

    def _replace(self, member: _Member) -> None:
        member.losses += 1
        if member.losses >= _MOST_LOSSES_IN_A_ROW:
            raise RunError(f"{member.losses} of Gorila's {member.role}s in a row were lost before they did any work.")
        print(log_line(f"The {member.role} {member.number} was lost. A new one takes its place."), file=sys.stderr)
        self.steps -= self.stride * (member.ready and member.role == "actor")
        self._hire(member)

    def _hire(self, member: _Member) -> None:
        member.ready, member.synced = False, -math.inf
        if member.role == "actor":
            member.handle, member.asked = self._new(Playing, member.number, self.groups[member.number], self.steps)
        else:
            games = 0 if self._memory else sum(map(len, self.groups[member.number :: len(self._learners)]))
            details = self._server, self._memory, games, member.number, self.steps
            member.handle, member.asked = self._new(Learning, len(self._actors) + member.number, *details)

    def _new(self, role: type[Role], seat: int | None, *details: Any) -> tuple[Any, Any]:
        options: dict[str, Any] = {"num_cpus": int(seat is not None)}
        if seat is not None:
            options["scheduling_strategy"] = PlacementGroupSchedulingStrategy(self._seats, seat)
        handle: Any = ray.remote(**options)(role).remote()
        return handle, handle.set_up.remote(self.setup.config, self._bundle, *details)


class _LostError(MemberLostError):
    """The process that was asked is gone."""


def _idle(members: list[_Member]) -> Iterator[_Member]:
    return (member for member in members if member.ready and not member.asked)


def _get(answer: Any) -> Any:
    try:
        return ray.get(answer)
    except RayTaskError as error:
        if isinstance(error.cause, RayError):
            raise MemberLostError from error  # The parameter server or the replay of all: back to the checkpoint.
        print(error, file=sys.stderr)
        raise RunError(describe(error.cause)) from None
    except RayError as error:
        raise _LostError from error
