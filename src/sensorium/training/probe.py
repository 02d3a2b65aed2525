"""A few seconds of a run, to learn what the whole would take."""

import contextlib
import os
import statistics
import time
from dataclasses import dataclass

import psutil

from sensorium.agents.dqn import Replaying
from sensorium.system import janitor
from sensorium.system.cores import Seats
from sensorium.training.channel import Channel
from sensorium.training.config import EVALUATION_GAMES, RunConfig
from sensorium.training.side_jobs import SideJob

_TRAINING_SECONDS, _PLAYING_SECONDS = 2, 0.5
_ENDLESS = 10**12


@dataclass(frozen=True)
class Costs:
    """In core-seconds."""

    start: float
    step: float
    episode: float
    """Of an evaluation, if the agent lasts as long as an untrained one."""
    memory_bytes: int
    """With an empty replay."""


@dataclass(frozen=True)
class ProbeJob(SideJob):
    label: str
    config: RunConfig

    def run(self, channel: Channel) -> Costs:
        self.config.guard_process()
        began, config, seats = time.monotonic(), self._from_its_first_step(), Seats(self.config.run.cores)
        from sensorium.training.models import Shape, behaviour_of
        from sensorium.training.player import Player
        from sensorium.training.runtimes.base import Setup, prepare_process
        from sensorium.training.runtimes.known import runtime_for

        prepare_process()
        with contextlib.closing(runtime_for(Setup(config, janitor.private_folder()))) as runtime:
            seats.seat(runtime.pids)
            runtime.start([], channel.check)
            start, episodes = time.monotonic() - began, runtime.advance(_ENDLESS).episodes
            began, before = time.monotonic(), runtime.steps
            while time.monotonic() < began + _TRAINING_SECONDS:
                episodes += runtime.advance(_ENDLESS).episodes
            step = config.run.cores * (time.monotonic() - began) / (runtime.steps - before)
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            memory = sum(map(_memory_of, family))
        episode = 0.0
        if games := min(config.evaluation.episodes, EVALUATION_GAMES // 2):
            seats.seat([os.getpid()])
            envs = [config.task.build(None) for _ in range(games)]
            with contextlib.closing(Player(config.task, envs, behaviour_of(Shape.of(config).model()), 0)) as player:
                player.start(lambda game, number: game + games * number)
                began, steps = time.monotonic(), 0
                while time.monotonic() < began + _PLAYING_SECONDS:
                    steps += len(player.step().rewards)
                lengths = [e.results["length"] for e in episodes] or [runtime.steps / config.learner.games]
                episode = statistics.fmean(lengths) * (time.monotonic() - began) / steps
        return Costs(start * config.run.cores, step, episode, memory)

    def _from_its_first_step(self) -> RunConfig:
        """A replay that is still warming up would make it look far too fast."""
        config = self.config
        if not isinstance(config.learner, Replaying):
            return config
        return config.replace(learner=config.learner.model_copy(update={"warm_up": 0}))


def _memory_of(process: psutil.Process) -> int:
    """Its proportional set size, which counts a page that processes share once."""
    try:
        return int(process.memory_full_info().pss)
    except psutil.Error:
        return 0
