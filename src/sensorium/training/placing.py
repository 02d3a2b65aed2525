"""Where runs are trained: on this machine, or on a cluster."""

from collections.abc import Sequence
from dataclasses import replace

from sensorium.agents.dqn import Replaying
from sensorium.agents.tabular.base import Tabular
from sensorium.envs import pictures
from sensorium.envs.doom import doom_task
from sensorium.errors import UserError, describe
from sensorium.features.inputs import Input
from sensorium.features.known import BUILT_IN
from sensorium.layout import Slot
from sensorium.system import cgroup
from sensorium.system.cluster import Cluster, require_ray
from sensorium.system.cores import usable_cores
from sensorium.training.channel import Outcome
from sensorium.training.config import RunConfig
from sensorium.training.display import showing
from sensorium.training.game import surviving
from sensorium.training.resolving import check_device
from sensorium.training.sizing import check_memory
from sensorium.training.supervisor import run_jobs
from sensorium.training.train_job import TrainJob


def check_size(config: RunConfig, cluster: Cluster | None) -> None:
    if cluster is None or not config.learner.cluster_cores:
        check_memory(config, cluster.most_memory if cluster else cgroup.memory_bytes())


def check_new_run(config: RunConfig) -> None:
    if objection := config.task.objection():
        raise UserError(objection)
    if isinstance(learner := config.learner, Replaying) and learner.warm_up >= config.run.steps:
        agent, steps = config.run.agent, config.run.steps
        raise UserError(f"{agent}.warm_up is {learner.warm_up:,}, so a run of {steps:,} steps would never learn.")
    if config.network.preset == "linear" and any(slot.role == "aux" for slot in config.task.layout.values()):
        raise UserError("role=aux shapes the layers below the heads, and the linear preset has none.")


def check_place(config: RunConfig, cluster: Cluster | None) -> None:
    """Find now what would fail at the start of training, or keep it waiting for ever."""
    run, learner = config.run, config.learner
    if learner.cluster_cores:
        require_ray(run.agent)
    if cluster is None:
        check_device(run.device)
    elif learner.cluster_cores:
        if learner.cluster_cores > cluster.cores:
            raise UserError(
                f"{run.agent} needs a core for each of its {learner.cluster_cores} actors and learners, "
                f"and the cluster has {cluster.cores}."
            )
    elif run.cores > cluster.largest_node:
        raise UserError(f"A run has {run.cores} cores, and the cluster's largest node has {cluster.largest_node}.")
    elif run.device != "cpu" and (run.device != "cuda" or not cluster.gpu):
        raise UserError(f"The device is {run.device}. On a cluster it can be cpu, or cuda if a node has a GPU.")
    _try_out(config)


def _try_out(config: RunConfig) -> None:
    """Only a user's own code or map is run for this."""
    task = config.task
    if not task.foreign:
        return
    try:
        trial = task
        if config.source.is_doom:
            # Predicted features have no model yet.
            own = tuple((name, part) for name, part in task.input.parts if name not in BUILT_IN)
            trial = doom_task(config.source.scenario(), Input(own))
        observation = surviving(lambda: pictures.moment(trial, step=3))
        if isinstance(config.learner, Tabular) and config.learner.needs_model and task.model:
            task.model()
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{config.run.env} with the input {task.input} failed in a trial. {describe(error)}") from error
    for key, slot in trial.layout.items():
        if observation[key].shape != slot.shape:
            raise UserError(f"{key!r} has the shape {observation[key].shape}, but its space has {slot.shape}.")
        if config.source.is_doom and (fault := _unfit_for_its_encoder(slot)):
            raise UserError(f"{key!r} is {slot.space}, and {fault}.")


def _unfit_for_its_encoder(slot: Slot) -> str | None:
    """A Gymnasium observation is converted, but a feature's arrays reach the network as they are."""
    if slot.dtype == bool:
        return "a network takes numbers: use uint8"
    if slot.kind == "image" and (len(slot.shape) != 3 or slot.shape[2] <= min(4, slot.shape[0] - 1)):
        return "an image has the shape (channels, height, width)"
    return "a grid's categories count from 0" if slot.kind == "grid" and slot.space.low.min() < 0 else None


def train_all(jobs: Sequence[TrainJob], at_once: int, cluster: Cluster | None, quiet: bool) -> list[Outcome]:
    """`at_once` is for this machine."""
    if cluster is None:
        with showing(jobs, quiet) as display:
            return run_jobs(jobs, at_once, display)
    from sensorium.training.cluster.dispatch import run_on_cluster  # Ray is an optional extra.

    whole = [job for job in jobs if not job.config.learner.cluster_cores]
    # Led from a node, a run that spreads itself could hold the very cores that its actors wait for.
    spread = [job for job in jobs if job.config.learner.cluster_cores]
    need = max((job.config.learner.useful_cores for job in spread), default=1)
    leaders_cores = max((job.config.run.cores for job in spread), default=1)  # For evaluation.
    led = [replace(job, config=job.config.replace(cluster=cluster.address)) for job in spread]
    with showing(jobs, quiet) as display:
        outcomes = run_on_cluster(whole, cluster, display)
        outcomes += run_jobs(led, max(1, min(usable_cores() // leaders_cores, cluster.cores // need)), display)
    by_folder = dict(zip((job.folder.path for job in (*whole, *spread)), outcomes, strict=True))
    return [by_folder[job.folder.path] for job in jobs]
