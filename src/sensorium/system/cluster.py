"""Joining a Ray cluster, or starting one that only this process can reach. Ray is imported only on demand."""

import contextlib
import importlib.util
import ipaddress
import logging
import os
import secrets
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sensorium.errors import RunError, UserError, describe
from sensorium.system import janitor, machine, signals

_OBJECT_STORE_BYTES = 2**29
_CONNECT_SECONDS = 10
_LONGEST_FOLDER = 42
"""For Ray's sockets, whose paths may have 107 bytes."""
_UPLOAD_UNDER_UV = "RAY_ENABLE_UV_RUN_RUNTIME_ENV"
"""Under `uv run`, Ray would otherwise send the whole working folder to every node."""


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
    with connected(address := address.strip()):
        yield _survey(address)


@contextlib.contextmanager
def connected(address: str) -> Iterator[None]:
    require_ray("A cluster")
    _check_address(address)
    os.environ.setdefault(_UPLOAD_UNDER_UV, "0")
    import ray

    with contextlib.ExitStack() as stack:
        try:
            if not ray.is_initialized():
                stack.enter_context(_session(address=address))
        except Exception as error:
            raise UserError(
                f"Cannot join the Ray cluster at {address}. This machine must be one of its nodes, if only with "
                f"--num-cpus=0, and have its token. {describe(error)}"
            ) from error
        yield


def seclude() -> None:
    """Make a Ray that this process starts listen on the loopback address alone, want a secret, and report nothing.

    Ray reads this when it is imported, so it must come before any of the user's code.
    """
    os.environ |= {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Its only switch for staying on the loopback address.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        _UPLOAD_UNDER_UV: "0",
    }


@contextlib.contextmanager
def private(processes: int) -> Iterator[None]:
    """After `seclude`."""
    import ray.util

    address = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
    if not ipaddress.ip_address(address).is_loopback:
        raise RunError(f"Ray would listen on {address}, where other machines could reach it, so it was not started.")
    folder = janitor.private_folder()
    with contextlib.ExitStack() as stack:
        if len(os.fsencode(folder)) > _LONGEST_FOLDER:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)))
        options = {"include_dashboard": False, "object_store_memory": _OBJECT_STORE_BYTES, "_temp_dir": str(folder)}
        with signals.children_spared():  # A run needs its parameter server in order to save.
            stack.enter_context(_session(address="local", num_cpus=processes, num_gpus=0, **options))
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
