"""Training and scoring single runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from sensorium.agents import AGENTS
from sensorium.errors import RunError, UserError, unknown
from sensorium.settings import Count, Settings, override, parse
from sensorium.storage.files import check_unclaimed, check_writable
from sensorium.storage.perception import PerceptionRecord
from sensorium.storage.run import RunFolder
from sensorium.storage.study import StudyFolder
from sensorium.system.cluster import joined
from sensorium.system.cores import usable_cores
from sensorium.training.channel import Job, Outcome
from sensorium.training.config import MOST_CORES, MOST_EPISODES, EvaluationSettings, PerceptionSettings, Seed
from sensorium.training.continuity import kept_settings
from sensorium.training.display import run_with_display
from sensorium.training.placing import check_new_run, check_place, check_size, train_all
from sensorium.training.resolving import Offer, models_for_playing, resolve, source_of
from sensorium.training.side_jobs import EvaluateJob, PerceiveJob, Scores
from sensorium.training.train_job import TrainJob
from sensorium.training.trained import Trained


@dataclass(frozen=True)
class RunResult:
    folder: Path
    steps: int
    train_seconds: float
    score: float | None
    """The mean of the last evaluation, if there was one."""


class Options(Settings):
    cores: int | None = Field(default=None, ge=1, le=MOST_CORES)
    episodes: Annotated[Count, Field(ge=1, le=MOST_EPISODES)] | None = None
    seed: Seed = 0


def train(
    env: str,
    input: str | None = None,
    *,
    out: str | Path,
    agent: str | None = None,
    steps: int | str | None = None,
    seed: int | None = None,
    cores: int | None = None,
    device: str | None = None,
    ray: str | None = None,
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> RunResult:
    """Train one run into the folder `out`, or go on with the one that is there.

    `settings` has a study file's keys, such as `{"ppo.epochs": 1}`. `ray` is the address of a cluster to train on.
    Raises `RunError` if the run fails.
    """
    folder = RunFolder(Path(out).expanduser())
    named = {"env": env, "input": input, "agent": agent, "steps": steps, "seed": seed, "cores": cores, "device": device}
    table = override({key: value for key, value in named.items() if value is not None}, settings or {})
    if "agent" not in table and "ppo" not in table and (others := sorted(table.keys() & AGENTS.keys())):
        raise UserError(f"There are settings for {others[0]}, but the default agent is ppo. Name the agent.")
    earlier = folder.record() if folder.has_begun() else None
    with joined(ray) as cluster:
        config = resolve(table, Path.cwd(), kept_settings(earlier) if earlier else {}, Offer.of(cluster))
        job = TrainJob(folder, config, f"{config.run.env} {config.run.input}")
        if job.earlier() is None:
            check_new_run(config)
            check_unclaimed([*folder.contents(), StudyFolder(folder.path).record_file])
        if earlier is None or earlier.status != "done":
            check_writable(folder.path)
            check_size(config, cluster)
            check_place(config, cluster)
            _result(*train_all([job], 1, cluster, quiet))
    record = folder.record()
    return RunResult(folder.path, record.steps, record.train_seconds, folder.final("score"))


def evaluate(
    run: str | Path,
    episodes: int | str | None = None,
    input: str | None = None,
    *,
    cores: int | None = None,
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Scores:
    """Score a finished run on the fixed evaluation episodes, by default as many as it was evaluated on.

    With `input`, the agent meets other options than it was trained with, and the scores are kept for the report.
    `settings` may name perception models for that input, such as `{"perception.labels": "model.safetensors"}`.
    """
    options = parse(Options, {"cores": cores, "episodes": episodes})
    folder, models = RunFolder(Path(run).expanduser()), models_for_playing(settings or {})
    trained = Trained(folder, input, models)
    trained.weights()
    trained.warn_of_edits()
    count = (
        options.episodes or trained.config.evaluation.episodes or EvaluationSettings.model_fields["episodes"].default
    )
    label = f"{trained.config.run.env} {trained.task.input}"
    scores: Scores = _do(EvaluateJob(label, folder, input, models, count, options.cores or usable_cores()), quiet)
    return scores


def perceive(
    env: str,
    target: str = "labels",
    *,
    out: str | Path,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> PerceptionRecord:
    """Train a small network to predict `labels` or `depth` from gray, and measure it on held-out episodes."""
    table, file = override({}, settings or {}), Path(out).expanduser()
    source = source_of(env, table)
    if not source.is_doom:
        raise UserError(f"Perception models are for Doom scenarios, and {source.env} is not one.")
    if target.lower() not in ("labels", "depth"):
        raise unknown("target", target, ["labels", "depth"])
    source.task(target)
    if file.exists():
        raise UserError(f"{file} exists already. Remove it, or choose another name.")
    check_writable(file.parent)
    training = parse(PerceptionSettings, table.get("perception", {}), "perception")
    label = f"{source.env} {target.lower()} from gray"
    job = PerceiveJob(label, source, target.lower(), training, parse(Options, {"seed": seed}).seed, file)
    file.parent.mkdir(parents=True, exist_ok=True)
    record: PerceptionRecord = _do(job, quiet)
    return record


def _do(job: Job, quiet: bool) -> Any:
    return _result(*run_with_display([job], 1, quiet))


def _result(outcome: Outcome) -> Any:
    if outcome.status == "failed":
        raise RunError(outcome.result)
    return outcome.result
