"""What this machine has, found without importing PyTorch unless there may be a GPU."""

import functools
import os
import platform
import shutil
from importlib import metadata
from pathlib import Path

_LIBRARIES = ("sensorium", "torch", "vizdoom", "gymnasium", "numpy", "opencv-python-headless")


@functools.cache
def _cpu_facts() -> dict[str, str]:
    file = Path("/proc/cpuinfo")
    first_core = file.read_text().partition("\n\n")[0] if file.exists() else ""
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in first_core.splitlines())}


def has_bfloat16() -> bool:
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(_cpu_facts().get("flags", "").split())


def has_amd_avx512() -> bool:
    facts = _cpu_facts()
    return facts.get("vendor_id") == "AuthenticAMD" and "avx512f" in facts.get("flags", "").split()


def is_intel() -> bool:
    return _cpu_facts().get("vendor_id") == "GenuineIntel"


@functools.cache
def gpu_count() -> int:
    if not (shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists() or Path("/dev/kfd").exists()):
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def hide_gpus() -> None:
    """With one in view, PyTorch takes it up even to learn on the processor, and cannot fork after that."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def hardware() -> dict[str, str]:
    facts = _cpu_facts()
    name = facts.get("model name") or platform.processor() or platform.machine()
    # Virtual machines give different processors one name.
    kind = f" (family {facts['cpu family']}, model {facts.get('model')})" if "cpu family" in facts else ""
    return {"processor": name + kind, "system": f"{platform.system()} {platform.machine()}"}


def versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES}
    return {"python": platform.python_version()} | {name: package.version for name, package in found.items() if package}
