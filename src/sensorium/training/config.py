"""Every setting of one run, resolved."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from sensorium.agents import AGENTS, Learner
from sensorium.agents.base import NetworkLearner
from sensorium.doom.loading import DoomSettings
from sensorium.envs import own_code
from sensorium.envs.loading import Source
from sensorium.envs.task import Task
from sensorium.features.predicted import Predicted
from sensorium.networks.settings import NetworkSettings
from sensorium.settings import Count, Settings, Table, parse
from sensorium.storage.run import RunFolder, RunRecord
from sensorium.system import machine
from sensorium.system.cluster import seclude

MACHINE = ("cores", "device", "precision")
MOST_CORES = 256
MOST_RUNS_ON_A_GPU = 8
CALIBRATION_STEPS = 1000
MOST_EPISODES = 100_000
EVALUATION_GAMES = 16
"""The most that one core plays at once."""
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Steps = Annotated[Count, Field(ge=1, le=10**12)]


class RunSettings(Settings):
    env: str
    input: str
    agent: str = "ppo"
    seed: Seed = 0
    steps: Steps = 1_000_000
    cores: int = Field(ge=1, le=MOST_CORES)
    device: str
    precision: Literal["float32", "bfloat16"]


class EvaluationSettings(Settings):
    every: Steps
    episodes: Annotated[Count, Field(ge=0, le=MOST_EPISODES)] = 50
    actions: Literal["sample", "greedy"] = "sample"


class PerceptionSettings(Settings):
    """The `[perception]` table: the models behind `predicted_labels` and `predicted_depth`."""

    labels: str | None = None
    depth: str | None = None
    """A model's file, and once resolved its SHA-256. Without one, each run trains its own."""
    frames: Annotated[Count, Field(ge=100, le=10**6)] = 20_000
    epochs: int = Field(default=4, ge=1, le=1000)


@dataclass(frozen=True)
class RunConfig:
    run: RunSettings
    evaluation: EvaluationSettings
    network: NetworkSettings
    learner: Learner
    perception: PerceptionSettings
    source: Source
    given: tuple[str, ...] = ()
    swept: Mapping[str, Any] = field(default_factory=dict)
    tensorboard: bool = False
    cluster: str | None = None
    """Where a run that spreads itself finds Ray. Neither this nor `tensorboard` is part of the record."""

    @classmethod
    def of_run(cls, folder: RunFolder) -> Self:
        record = folder.record()
        table = record.config
        run = parse(RunSettings, {key: table[key] for key in RunSettings.model_fields if key in table})
        doom = parse(DoomSettings, table.get("doom", {}), "doom")
        return cls(
            run,
            parse(EvaluationSettings, table["evaluation"], "evaluation"),
            parse(NetworkSettings, table.get("network", {}), "network"),
            parse(AGENTS[run.agent], table[run.agent], run.agent),
            parse(PerceptionSettings, table.get("perception", {}), "perception"),
            Source(run.env, doom, tuple(table.get("imports", ())), record.files_from(folder.path)),
            tuple(record.given),
            record.swept,
        ).with_models_of(folder)

    @functools.cached_property
    def task(self) -> Task:
        return self.source.task(self.run.input)

    def __getstate__(self) -> dict[str, Any]:
        """A task may hold a user's classes, which another process has to import first."""
        return {part.name: getattr(self, part.name) for part in dataclasses.fields(self)}

    def replace(self, **changes: Any) -> Self:
        """For changes that leave the task as it is."""
        copy = dataclasses.replace(self, **changes)
        copy.__dict__["task"] = self.task
        return copy

    def with_seed(self, seed: int) -> Self:
        return self.replace(run=self.run.model_copy(update={"seed": seed}))

    def with_files(self, files: Mapping[str, str]) -> Self:
        return dataclasses.replace(self, source=dataclasses.replace(self.source, files={**self.source.files, **files}))

    def with_models_of(self, folder: RunFolder) -> Self:
        """A run keeps its own copy of each perception model."""
        files = {kind.name: folder.model_file(kind.name) for kind in Predicted.__subclasses__()}
        return self.with_files({name: str(file.absolute()) for name, file in files.items() if file.is_file()})

    @property
    def predicts(self) -> bool:
        return any(isinstance(part, Predicted) for _, part in self.task.input.parts)

    def guard_process(self) -> None:
        """In a worker, before the task is made."""
        if self.learner.cluster_cores and self.cluster is None:
            seclude()

    def edited_since(self, earlier: RunRecord) -> list[str]:
        return own_code.edited(self.source, self.task, earlier.code, earlier.files)

    def table(self) -> Table:
        own = self.network
        network = own.model_dump() | {"hidden": own.width, "layer_norm": own.normed, "stretch_tails": own.stretched}
        tables = {
            "evaluation": self.evaluation.model_dump(),
            "network": network if isinstance(self.learner, NetworkLearner) else {},
            self.run.agent: self.learner.model_dump(),
            "doom": self.source.doom.model_dump(mode="json", exclude_none=True),
            "perception": self.perception.model_dump(exclude_none=True) if self.predicts else {},
            "imports": list(self.source.imports),
        }
        return self.run.model_dump() | {name: content for name, content in tables.items() if content}

    def record(self) -> RunRecord:
        task = self.task
        options = task.input.options()
        return RunRecord(
            config=self.table(),
            given=list(self.given),
            files=dict(self.source.files),
            code=own_code.digests(self.source, task),
            swept=dict(self.swept),
            option_notes={
                key: task.input.meaning(key) for key in options if key in self.swept or key in task.input.changed()
            },
            deployed_input=str(task.input.deployed()),
            task=task.facts,
            observation_bytes=task.observation_bytes,
            versions=machine.versions(),
            hardware=machine.hardware(),
        )
