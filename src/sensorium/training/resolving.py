"""From what a user wrote to a run's config: defaults filled in, and every mistake found before anything starts."""

import dataclasses
import importlib.util
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from gymnasium import spaces

from sensorium.agents import AGENTS, Learner
from sensorium.agents.base import MOST_GAMES
from sensorium.agents.tabular.base import Tabular
from sensorium.agents.value_based import ValueBased
from sensorium.doom.loading import DoomSettings
from sensorium.envs.imports import FROM_FILE, notice_edits
from sensorium.envs.loading import Source, find_env
from sensorium.envs.registration import Registration
from sensorium.envs.task import Task
from sensorium.errors import UserError, unknown
from sensorium.networks.settings import NetworkSettings
from sensorium.settings import Settings, check_table, flatten, override, parse
from sensorium.storage.files import sha256
from sensorium.storage.perception import PerceptionRecord
from sensorium.storage.run import IDENTITY
from sensorium.system import machine
from sensorium.system.cluster import Cluster
from sensorium.system.cores import usable_cores
from sensorium.training.config import (
    MACHINE,
    EvaluationSettings,
    PerceptionSettings,
    RunConfig,
    RunSettings,
    Steps,
)
from sensorium.training.defaults import defaults

MOST_EVALUATIONS = 10_000
TABLES: dict[str, type[Settings]] = {
    "evaluation": EvaluationSettings,
    "network": NetworkSettings,
    "doom": DoomSettings,
    "perception": PerceptionSettings,
    **AGENTS,
}


class _Budget(Settings):
    steps: Steps = RunSettings.model_fields["steps"].default


class MismatchError(UserError):
    """A tabular learner and an input that is not tabular. A study leaves such a pair out."""


class Offer(Settings):
    """What the machine has for one run. `auto` settings follow from it."""

    cores: int
    gpu: bool
    bfloat16: bool
    vector_cores: int = 1
    """The most for a task without images. A study that has no record of it began when that was 1."""

    @classmethod
    def of_machine(cls) -> Self:
        return cls(cores=usable_cores(), gpu=machine.gpu_count() > 0, bfloat16=machine.has_bfloat16(), vector_cores=2)

    @classmethod
    def of(cls, cluster: Cluster | None) -> Self:
        nodes = {"cores": cluster.largest_node, "gpu": cluster.gpu, "bfloat16": cluster.bfloat16} if cluster else {}
        return cls.of_machine().model_copy(update=nodes)


def check_keys(table: Mapping[str, Any], own: list[str]) -> None:
    """`own` are the keys that may stand beside the tables of settings."""
    for key in table:
        if key not in (*own, *TABLES):
            inner = [f"{name}.{field}" for name, kind in TABLES.items() for field in kind.model_fields]
            if homes := [dotted for dotted in inner if dotted.endswith(f".{key}")]:
                raise unknown("key", key, homes)
            written = next(flatten({key: table[key]}), (key,))[0]
            raise unknown("key", written, [*own, *TABLES, *(inner if written != key else ())])
        if key in TABLES:
            check_table(TABLES[key], table[key], key)


def resolve_source(table: Mapping[str, Any], base: Path) -> Source:
    """Relative paths start from `base`."""
    imports = table.get("imports", [])
    imports = [imports] if isinstance(imports, str) else imports
    if not isinstance(imports, list) or not all(isinstance(name, str) for name in imports):
        raise UserError('imports must be a list of modules or Python files, such as ["my_task.py"].')
    files = {Path(name).name: str(_full(name, base)) for name in imports if name.endswith(".py")}
    names = tuple(Path(name).name if name.endswith(".py") else name for name in imports)
    if len(set(names)) < len(names):
        raise UserError(f"imports has the same name twice: {', '.join(imports)}.")
    env = str(table["env"]).strip()
    if is_map := env.lower().endswith(".cfg"):
        files[Path(env).name] = str(_full(env, base))
    files |= perception_models(table, base)
    doom = parse(DoomSettings, table.get("doom", {}), "doom")
    source = Source(Path(env).name if is_map else env, doom, names, files)
    notice_edits()
    source.run_imports(base)
    return dataclasses.replace(source, env=source.env if is_map else find_env(env)).with_places_of_modules()


def source_of(env: str, settings: Mapping[str, Any]) -> Source:
    """For an environment outside any run."""
    check_keys(settings, ["imports"])
    return resolve_source({**settings, "env": env}, Path.cwd())


def perception_models(table: Mapping[str, Any], base: Path) -> dict[str, str]:
    settings = parse(PerceptionSettings, table.get("perception", {}), "perception")
    named = {"predicted_labels": settings.labels, "predicted_depth": settings.depth}
    files = {feature: _full(name, base) for feature, name in named.items() if name}
    for file in files.values():
        PerceptionRecord.of_model(file)
    return {feature: str(file) for feature, file in files.items()}


def models_for_playing(settings: Mapping[str, Any]) -> dict[str, str]:
    """They are all that can be set for a finished run."""
    table = override({}, settings)
    for key in table.keys() - {"perception"}:
        raise unknown("key", key, ["perception.labels", "perception.depth"])
    return perception_models(table, Path.cwd())


def resolve(table: Mapping[str, Any], base: Path, kept: Mapping[str, Any], offer: Offer | None = None) -> RunConfig:
    """What the user did not set comes from `kept`, and then from today's defaults."""
    check_keys(table, [*RunSettings.model_fields, "imports", "tensorboard"])
    table = {
        key: value for key, value in table.items() if value is not None and not (key in MACHINE and value == "auto")
    }
    given = tuple(key for key, _ in flatten(table) if key not in IDENTITY)
    agent = find_agent(str(table.get("agent", "ppo")))
    source = resolve_source(table, base)
    task = source.task(str(table["input"]) if "input" in table else None)
    source, offer = _with_modules_of(task, source), offer or Offer.of_machine()
    chosen = override(override({}, kept), table)
    steps = parse(_Budget, {"steps": chosen["steps"]} if "steps" in chosen else {}).steps
    table = override(defaults(agent, task, steps, chosen), chosen)
    learners = {name: parse(kind, table[name], name) for name, kind in AGENTS.items() if name in table}
    learner = learners[agent]
    device = _device(table.get("device"), task.visual and offer.gpu)
    device = device if learner.uses_gpu else "cpu"
    rounds = device == "cpu" and task.visual and offer.bfloat16
    run = parse(
        RunSettings,
        {"cores": _cores(task, learner, offer), "precision": "bfloat16" if rounds else "float32"}
        | {key: table[key] for key in RunSettings.model_fields if key in table}
        | {"env": source.env, "input": str(task.input), "agent": agent, "device": device},
    )
    evaluation = table.get("evaluation", {})
    if isinstance(evaluation, Mapping):
        evaluation = {"every": -(-run.steps // 10), **evaluation}
    digests = {
        name.removeprefix("predicted_"): sha256(file)
        for name, file in source.files.items()
        if name in ("predicted_labels", "predicted_depth")
    }
    config = RunConfig(
        run,
        parse(EvaluationSettings, evaluation, "evaluation"),
        parse(NetworkSettings, table.get("network", {}), "network"),
        learner,
        parse(PerceptionSettings, table.get("perception", {}), "perception").model_copy(update=digests),
        source,
        given,
        tensorboard=_wants_tensorboard(table),
    )
    config.__dict__["task"] = task
    _check_fit(config)
    _check_limits(config)
    return config


def _with_modules_of(task: Task, source: Source) -> Source:
    """A run has a process of its own, which must import what the caller's has."""
    if "__main__" in task.modules.values():
        raise UserError(
            f"{source.env} with the input {task.input} uses a class from the script that is running, which training "
            "cannot import. Move the class to another file, and import that or name it in the setting `imports`."
        )
    modules = (module for module in task.modules.values() if not module.startswith(FROM_FILE))
    imports = tuple(dict.fromkeys([*source.imports, *modules]))
    registered_as = None if source.is_doom else Registration.of(source.env)
    return dataclasses.replace(source, imports=imports, registered_as=registered_as).with_places_of_modules()


def find_agent(name: str) -> str:
    if name.strip().lower() not in AGENTS:
        raise unknown("agent", name, AGENTS)
    return name.strip().lower()


def _cores(task: Task, learner: Learner, offer: Offer) -> int:
    """Small networks and cheap games gain little from more than two."""
    return min(
        offer.cores, learner.useful_cores if task.visual else min(offer.vector_cores, learner.useful_cores_for_vectors)
    )


def _full(name: str, base: Path) -> Path:
    return (base / Path(name).expanduser()).resolve()


def _device(wanted: object, gpu: bool) -> str:
    if wanted is None:
        return "cuda" if gpu else "cpu"
    name = str(wanted).strip().lower()
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise unknown("device", name, ["auto", "cpu", "cuda"])
    return name


def check_device(name: str) -> None:
    if name != "cpu" and int(name.partition(":")[2] or 0) >= machine.gpu_count():
        raise UserError(f"The device {name} is not there: PyTorch finds {machine.gpu_count()} GPUs on this machine.")


def _wants_tensorboard(table: Mapping[str, Any]) -> bool:
    wanted = table.get("tensorboard", False)
    if not isinstance(wanted, bool):
        raise UserError(f"tensorboard must be true or false, not {wanted!r}.")
    if wanted and importlib.util.find_spec("tensorboard") is None:
        raise UserError("TensorBoard logs need the tensorboard extra. Install it with: pip install tensorboard")
    return wanted


def _check_fit(config: RunConfig) -> None:
    learner, task, run = config.learner, config.task, config.run
    if isinstance(task.actions, spaces.Box) and not learner.continuous:
        others = ", ".join(name for name, kind in AGENTS.items() if kind.continuous)
        raise UserError(f"{run.env} has continuous actions, and {run.agent} takes only discrete ones. Use {others}.")
    if isinstance(learner, Tabular) and learner.needs_model and task.model is None:
        raise MismatchError(
            f"{run.agent} needs the input raw of an environment that publishes its model, as FrozenLake-v1 does."
        )
    if isinstance(learner, Tabular) and learner.restart_after and task.started_anywhere is None:
        raise UserError(
            f"Exploring starts need to set the state, as in FrozenLake-v1, and {run.env} does not allow it."
        )
    if reason := learner.unfit_for(task.layout):
        error = MismatchError if isinstance(learner, Tabular) else UserError
        raise error(f"{run.agent} cannot learn from {run.input} in {run.env}: {reason}.")
    if isinstance(learner, ValueBased) and config.network.memory != "none":
        raise UserError(f"{run.agent} has no recurrent form. network.frames gives it the latest few steps instead.")


def _check_limits(config: RunConfig) -> None:
    if config.learner.games > MOST_GAMES:
        raise UserError(f"That makes {config.learner.games:,} games in a run, and the limit is {MOST_GAMES:,}.")
    if config.evaluation.episodes and (count := config.run.steps // config.evaluation.every) > MOST_EVALUATIONS:
        raise UserError(f"evaluation.every makes {count:,} evaluations, and the limit is {MOST_EVALUATIONS:,}.")
