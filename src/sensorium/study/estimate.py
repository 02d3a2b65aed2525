"""What is left of a study, in core-hours and memory, from a short measurement of some of its cells."""

import heapq
from collections.abc import Sequence

from sensorium.errors import RunError
from sensorium.study.grid import assignments
from sensorium.system.cores import usable_cores
from sensorium.training.config import RunConfig
from sensorium.training.display import run_with_display
from sensorium.training.placing import check_place
from sensorium.training.probe import Costs, ProbeJob
from sensorium.training.resolving import Offer
from sensorium.training.sizing import replay_bytes
from sensorium.training.train_job import TrainJob

_MOST_PROBES = 6


def estimate(jobs: Sequence[TrainJob], cores: int, at_once: int) -> str:
    cells = list({_name(job.config): job.config for job in jobs}.values())
    # A predicted feature has no model yet.
    probes = _spread([_on_this_machine(config) for config in cells if not config.predicts])
    if not probes:
        return "No estimate: every cell that is left must train a perception model first." if jobs else ""
    for config in probes:
        check_place(config, None)
    together = max(1, usable_cores() // max(config.run.cores for config in probes))
    outcomes = run_with_display([ProbeJob(_name(config), config) for config in probes], together, quiet=True)
    for config, outcome in zip(probes, outcomes, strict=True):
        if outcome.status == "failed":
            raise RunError(f"Measuring {_name(config)} failed. {outcome.result}")
    measured: list[tuple[RunConfig, Costs]] = [(c, o.result) for c, o in zip(probes, outcomes, strict=True)]
    costs = {_name(cell): min(measured, key=lambda pair: _distance(cell, pair[0]))[1] for cell in cells}
    training = evaluation = memory = 0.0
    ends = [0.0] * min(at_once, len(jobs))
    for job in jobs:
        config, cost, record = job.config, costs[_name(job.config)], job.folder.record_file
        left = config.run.steps - (job.folder.record().steps if record.is_file() else 0)
        episodes = config.evaluation.episodes * (left // config.evaluation.every + 2)
        own = cost.start + left * cost.step, episodes * cost.episode
        training, evaluation = training + own[0], evaluation + own[1]
        heapq.heapreplace(ends, ends[0] + sum(own) / config.run.cores)
        memory = max(memory, cost.memory_bytes + replay_bytes(config))
    return (
        f"Estimate from a few seconds of {len(probes)} of {len(cells)} cells on this machine: "
        f"{_hours(training)} core-hours of training, and {_hours(evaluation)} of evaluation, "
        "which grows if episodes do.\n"
        f"That is about {_duration(max(ends))} on {cores} cores, "
        f"with {memory / 2**30:.1f} GB for a run."
        + " Perception models take more."
        * any(config.predicts for config in cells)
    )


def _on_this_machine(config: RunConfig) -> RunConfig:
    """A cluster's nodes may have what this machine lacks."""
    own = Offer.of_machine()
    changes: dict[str, object] = {"cores": min(config.run.cores, own.cores)}
    changes |= {} if own.gpu else {"device": "cpu"}
    changes |= {} if own.bfloat16 else {"precision": "float32"}
    return config.replace(run=config.run.model_copy(update=changes))


def _spread(cells: list[RunConfig]) -> list[RunConfig]:
    """Each next one is the least like those before it."""
    chosen = cells[:1]
    while len(chosen) < min(len(cells), _MOST_PROBES):
        chosen.append(max(cells, key=lambda cell: min(_distance(cell, other) for other in chosen)))
    return chosen


def _distance(one: RunConfig, other: RunConfig) -> tuple[int, ...]:
    """How unlike their speeds may be. The earlier a number stands, the more it counts."""
    features = [{name for name, _ in config.task.input.parts} for config in (one, other)]
    return (
        one.run.env != other.run.env,
        one.run.agent != other.run.agent,
        one.network != other.network,
        len(features[0] ^ features[1]),
        _name(one) != _name(other),
    )


def _name(config: RunConfig) -> str:
    return " ".join([config.run.env, config.run.input, config.run.agent, *assignments(config.swept)])


def _hours(seconds: float) -> str:
    return f"{seconds / 3600:,.0f}" if seconds > 36_000 else f"{round(seconds / 3600, 4):.2g}"


def _duration(seconds: float) -> str:
    for unit, size in ("days", 86_400), ("hours", 3600), ("minutes", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:,.{int(seconds < 10 * size)}f} {unit}"
    return f"{seconds:.0f} seconds"
