"""Joining a Ray cluster, or starting one that only this process can reach. Ray is imported only here and on demand."""

import contextlib
import importlib.util
import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sensorium.errors import UserError, describe
from sensorium.system import janitor, machine

_OBJECT_STORE_BYTES = 2**29
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Cluster:
    address: str
    cores: int
    largest_node: int
    """In cores."""
    most_memory: int
    """Of any node, in bytes."""
    gpu: bool
    bfloat16: bool
    """On every node."""


def require_ray(purpose: str) -> None:
    if importlib.util.find_spec("ray") is None:
        raise UserError(f"{purpose} needs the ray extra. Install it with: pip install ray")


@contextlib.contextmanager
def joined(address: str | None) -> Iterator[Cluster | None]:
    if address is None:
        yield None
        return
    require_ray("A cluster")
    address = address.strip()
    _check_address(address)
    import ray

    with contextlib.ExitStack() as stack:
        try:
            if not ray.is_initialized():
                stack.enter_context(_session(address=address))
        except Exception as error:
            raise UserError(f"Cannot join the Ray cluster at {address}. {describe(error)}") from error
        yield _survey(address)


@contextlib.contextmanager
def private(processes: int) -> Iterator[None]:
    """It listens on the loopback address alone, wants a secret that only its processes have, and reports nothing."""
    # Ray reads these when it is imported. The first is its only switch for staying on the loopback address.
    os.environ |= {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    with _session(
        address="local",
        num_cpus=processes,
        num_gpus=0,
        include_dashboard=False,
        object_store_memory=_OBJECT_STORE_BYTES,
        _temp_dir=str(janitor.private_folder()),
    ):
        yield


@contextlib.contextmanager
def _session(**options: Any) -> Iterator[None]:
    import ray

    # Ray would take over SIGTERM, and a run would then end without saving.
    handler = signal.getsignal(signal.SIGTERM)
    ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        ray.shutdown()


def _check_address(address: str) -> None:
    """Ray itself would go on trying for many minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "//" in host:
        raise UserError(f"A Ray address is HOST:PORT as `ray start --head` prints it, or auto, and {address!r} is not.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise UserError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None


def _survey(address: str) -> Cluster:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]  # type: ignore[no-untyped-call]
    if not nodes:
        raise UserError(f"The Ray cluster at {address} has no node with a core to offer.")
    ask: Any = ray.remote(_node_facts)
    questions = [
        ask.options(num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False)).remote()
        for node in nodes
    ]
    own, bfloat16 = machine.versions()["sensorium"], True
    for node, question in zip(nodes, questions, strict=True):
        where = f"The node {node['NodeManagerAddress']}"
        try:
            version, has_bfloat16 = ray.get(question)
        except ray.exceptions.RayError as error:
            raise UserError(f"{where} cannot run Sensorium: {str(error).strip().splitlines()[-1]}") from error
        if version != own:
            raise UserError(f"{where} has Sensorium {version}, and this machine has {own}. Install the same on all.")
        bfloat16 &= has_bfloat16
    cores = [int(node["Resources"]["CPU"]) for node in nodes]
    memory, gpu = (max(int(node["Resources"].get(kind, 0)) for node in nodes) for kind in ("memory", "GPU"))
    return Cluster(address, sum(cores), max(cores), memory, gpu > 0, bfloat16)


def _node_facts() -> tuple[str, bool]:
    return machine.versions()["sensorium"], machine.has_bfloat16()
