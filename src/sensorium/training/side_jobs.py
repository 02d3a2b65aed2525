"""Jobs that keep no checkpoints: scoring a finished run, and training a perception model."""

import statistics
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sensorium.envs.loading import Source
from sensorium.storage.perception import PerceptionRecord
from sensorium.storage.run import RunFolder
from sensorium.system import machine
from sensorium.system.cores import Seats
from sensorium.training.channel import Channel, Progress
from sensorium.training.config import PerceptionSettings
from sensorium.training.trained import Trained


@dataclass(frozen=True)
class Scores:
    input: str
    episodes: list[Mapping[str, float]]
    """`episode`, `score`, `length`, and the task's other measures."""

    @property
    def scores(self) -> list[float]:
        return [episode["score"] for episode in self.episodes]

    @property
    def score(self) -> float:
        return statistics.fmean(self.scores)


class SideJob:
    steps = 1
    log_file = None

    def is_busy(self) -> bool:
        return False

    def note_failure(self, cause: str) -> None:
        pass


@dataclass(frozen=True)
class EvaluateJob(SideJob):
    label: str
    folder: RunFolder
    input: str | None
    models: Mapping[str, str]
    episodes: int
    cores: int

    def run(self, channel: Channel) -> Scores:
        from sensorium.training.evaluation import Evaluation

        channel.send(Progress(0, activity="evaluating"))
        trained = Trained(self.folder, self.input, self.models)
        with closing(Evaluation(trained.candidate(), self.episodes, self.cores)) as evaluation:
            seats = Seats(len(evaluation.crew))
            seats.seat(evaluation.crew.pids)
            episodes = evaluation.play(trained.weights(), trained.config.evaluation.actions, channel.check)
        scores = Scores(str(trained.task.input), episodes)
        trained.keep_transfer(scores.scores)
        return scores


@dataclass(frozen=True)
class PerceiveJob(SideJob):
    label: str
    source: Source
    target: str
    settings: PerceptionSettings
    seed: int
    file: Path

    def run(self, channel: Channel) -> PerceptionRecord:
        machine.hide_gpus()
        from sensorium.training.perceive import train_perceiver

        channel.send(Progress(0))
        Seats(1)
        return train_perceiver(self.source, self.target, self.settings, self.seed, self.file, channel.check)
