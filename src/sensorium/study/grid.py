"""The cells of a study: every environment × input × agent × swept value, each resolved to a config."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from sensorium.agents import AGENTS
from sensorium.agents.tabular.base import Tabular
from sensorium.envs.loading import Source
from sensorium.errors import UserError, unknown
from sensorium.features.inputs import Input
from sensorium.settings import Table, flatten, override
from sensorium.storage.files import slug
from sensorium.storage.study import Compare
from sensorium.study.spec import MOST_RUNS, Axes, Spec, refuse_repeats
from sensorium.training.config import RunConfig
from sensorium.training.resolving import TABLES, MismatchError, Offer, find_agent, resolve, resolve_source


@dataclass(frozen=True)
class Cell:
    env: str
    input: str
    """As the study lists it, without the swept options."""
    agent: str
    swept: Table

    @property
    def folder(self) -> PurePosixPath:
        return PurePosixPath(slug(self.env), slug(self.input), slug(",".join([self.agent, *assignments(self.swept)])))


def assignments(values: Mapping[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, value in values.items()]


def is_setting(key: str) -> bool:
    """As opposed to a feature's option."""
    return key == "steps" or key.partition(".")[0] in TABLES


def combinations(axes: Axes, agent: str) -> list[Table]:
    """An axis of another learner's setting does not apply, nor one of the network's to a table."""
    foreign = AGENTS.keys() - {agent} | ({"network"} if issubclass(AGENTS[agent], Tabular) else set())
    own = {key: values for key, values in axes.items() if key.partition(".")[0] not in foreign}
    return [dict(zip(own, values, strict=True)) for values in itertools.product(*own.values())]


class StudyGrid:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        _check_size(spec)
        sources = [resolve_source(spec.run_settings | {"env": text}, spec.base) for text in spec.grid.envs]
        refuse_repeats("envs", [source.env for source in sources])
        self._written = {source.env: text for source, text in zip(sources, spec.grid.envs, strict=True)}
        self._sources = {source.env: source for source in sources}
        self.agents = [find_agent(name) for name in spec.grid.agents]
        refuse_repeats("agents", self.agents)
        self.inputs = {env: self._inputs(source) for env, source in self._sources.items()}
        self._check_axes()
        self.left_out: dict[tuple[str, str, str], MismatchError] = {}
        """Each environment, input and agent that cannot go together."""
        self.cells = list(self._cells())
        self._check_left_out()
        refuse_repeats("The grid", [str(cell.folder) for cell in self.cells])

    def config(self, cell: Cell, kept: Mapping[str, Any], offer: Offer | None, changes: Mapping[str, Any]) -> RunConfig:
        features = self.inputs[cell.env][cell.input]
        for key, value in cell.swept.items():
            if not is_setting(key):
                feature, _, option = key.rpartition(".")
                features = features.with_option(feature, option, value)
        settings = {key: value for key, value in cell.swept.items() if is_setting(key)}
        identity = {"env": self._written[cell.env], "input": str(features), "agent": cell.agent}
        table = override(self.spec.run_settings, {**settings, **changes}) | identity
        return resolve(table, self.spec.base, kept, offer).replace(swept=cell.swept)

    def compare(self) -> Compare:
        """With the baseline written as the inputs or the agents are."""
        compare, source = self.spec.compare, next(iter(self._sources.values()))
        metrics = {"score": None, "length": None}
        for other in self._sources.values():
            metrics |= dict.fromkeys(other.task(next(iter(self.inputs[other.env]))).measures)
        if compare.metric not in metrics:
            raise unknown("compare.metric", compare.metric, metrics)
        if compare.baseline is None:
            return compare
        inputs, learner = self.inputs[source.env], compare.baseline.strip().lower()
        if learner in AGENTS and learner not in inputs:
            if learner not in self.agents:
                raise UserError(
                    f"compare.baseline is {learner}, which is not among the agents: {', '.join(self.agents)}."
                )
            if len(inputs) > 1 or not all(map(is_setting, self.spec.sweep)):
                raise UserError(
                    f"compare.baseline is the learner {learner}, but the study compares inputs. "
                    f"Name one of them: {', '.join(inputs)}."
                )
            return compare.model_copy(update={"baseline": learner})
        baseline = str(source.task(compare.baseline).input)
        if baseline not in inputs:
            raise UserError(f"compare.baseline is {baseline}, which is not among the inputs: {', '.join(inputs)}.")
        return compare.model_copy(update={"baseline": baseline})

    def _inputs(self, source: Source) -> dict[str, Input[Any]]:
        inputs = [source.task(text).input for text in self.spec.grid.inputs or ()] or [source.task(None).input]
        refuse_repeats("inputs", [str(features) for features in inputs])
        return {str(features): features for features in inputs}

    def _check_axes(self) -> None:
        inputs = [features for by_text in self.inputs.values() for features in by_text.values()]
        options = {key: None for features in inputs for key in features.options() if not key.endswith(".role")}
        tables = [name for name in TABLES if name not in (*AGENTS, "perception") or name in self.agents]
        settings = ["steps", *(f"{name}.{key}" for name in tables for key in TABLES[name].model_fields)]
        for name, axes, known in ("sweep", self.spec.sweep, [*options, *settings]), ("tune", self.spec.tune, settings):
            for key in axes:
                feature = key.rpartition(".")[0]
                if key not in known:
                    if name == "sweep" and not any(f.has(feature) for f in inputs) and self._offers(feature):
                        raise UserError(f"[sweep] has {key}, and no input has the feature {feature}.")
                    raise unknown(f"key in [{name}]", key, known)
                if key in dict(flatten(self.spec.run_settings)).keys() - {"steps"} or any(
                    key in f.changed() for f in inputs
                ):
                    raise UserError(f"{key} is set to one value, and is also in [{name}]. Remove one of the two.")

    def _offers(self, feature: str) -> bool:
        try:
            return next(iter(self._sources.values())).task(feature).input.has(feature)
        except UserError:
            return False

    def _cells(self) -> Iterator[Cell]:
        for env, inputs in self.inputs.items():
            for (text, features), agent in itertools.product(inputs.items(), self.agents):
                axes = {
                    key: values
                    for key, values in self.spec.sweep.items()
                    if is_setting(key) or features.has(key.rpartition(".")[0])
                }
                for swept in combinations(axes, agent):
                    cell = Cell(env, text, agent, swept)
                    try:
                        if issubclass(AGENTS[agent], Tabular):
                            self.config(cell, {}, None, {})
                    except MismatchError as error:
                        self.left_out[env, text, agent] = error
                    else:
                        yield self._canonical(cell)

    def _check_left_out(self) -> None:
        """A table skips the inputs that are there for other learners. Anything more is a mistake."""
        present = [(cell.env, cell.input, cell.agent) for cell in self.cells]
        for (env, text, agent), error in self.left_out.items():
            has_learner = any((env, text) == other[:2] for other in present)
            has_input = any((env, agent) == other[::2] for other in present)
            if (env, text, agent) in present or not (has_learner and has_input):
                raise error

    def _canonical(self, cell: Cell) -> Cell:
        """With each swept value as the run has it, so that "1M" and 1e6 are one cell."""
        if not cell.swept:
            return cell
        config = self.config(cell, {}, None, {})
        values = config.task.input.options() | dict(flatten(config.table()))
        return dataclasses.replace(cell, swept={key: values.get(key, own) for key, own in cell.swept.items()})


def _check_size(spec: Spec) -> None:
    grid = spec.grid
    cells = len(grid.envs) * len(grid.inputs or [None]) * len(grid.agents)
    runs = cells * len(grid.seeds) * math.prod(map(len, spec.sweep.values()))
    if spec.tune:
        runs += cells * spec.tuning.seeds * math.prod(map(len, spec.tune.values()))
    if runs > MOST_RUNS:
        raise UserError(f"The study has up to {runs:,} runs, and the limit is {MOST_RUNS:,}. Split it into several.")
