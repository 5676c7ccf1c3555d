"""Which device trains, and how much it can hold."""

import platform
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from gpu_core.agents.task import Task
from gpu_core.backends.population import DevicePopulation
from gpu_core.errors import InputError
from gpu_core.validation import Choice

DEVICES = Choice(("auto", "cuda", "cpu"))


@dataclass(frozen=True)
class Device:
    kind: str  # "cuda" or "cpu"
    name: str
    start: Callable[[Task], DevicePopulation]
    free_bytes: Callable[[], int]
    why_not_cuda: str | None = None  # where "auto" fell back

    def capacity(self, task: Task) -> int:
        """Return how many of the task's agents fit at once, leaving room for scoring and for other programs."""
        budget = 0.7 * self.free_bytes() if self.kind == "cuda" else min(0.25 * self.free_bytes(), 2**30)
        return max(1, min(int(budget) // task.bytes_per_agent, 2**22))


def open_device(request: str = "auto", *, threads: int | None = None) -> Device:
    """Return the device for "auto", "cuda" or "cpu". `threads` limits the CPU's."""
    reason = None
    if DEVICES.check("device", request) != "cpu":
        found = _cuda_device()
        if isinstance(found, Device):
            return found
        if request == "cuda":
            raise InputError(f"device is 'cuda', but no GPU can be used: {found}. Use device auto or cpu.")
        reason = found
    return Device("cpu", _processor_name(), partial(_start_on_cpu, threads=threads), _free_host_bytes, reason)


def device_request(request: str, environments: Iterable[Any]) -> str:
    """Return the device to ask for. What is stepped in Python can only be trained on the CPU."""
    stepped = next((env for env in environments if env.is_stepped), None)
    if stepped and request == "cuda":
        raise InputError(f"device is 'cuda', but env {stepped.name} is stepped in Python. {stepped.why_stepped}")
    return "cpu" if stepped and request == "auto" else request


def count_cores() -> int:
    from numba import config

    return int(config.NUMBA_NUM_THREADS)


def count_gpus() -> int:
    if not isinstance(_cuda_device(), Device):
        return 0
    import cupy

    return int(cupy.cuda.runtime.getDeviceCount())


def _cuda_device() -> Device | str:
    """Return CuPy's current one, or why there is none."""
    number = 0
    # Only a program that has imported CuPy can have chosen another.
    with suppress(KeyError, AttributeError, RuntimeError):
        number = sys.modules["cupy"].cuda.runtime.getDevice()
    return _open_gpu(number)


@cache
def _open_gpu(number: int) -> Device | str:
    from gpu_core.backends.cuda.population import CudaPopulation
    from gpu_core.backends.cuda.runtime import Runtime

    try:
        runtime = Runtime()
    except ModuleNotFoundError as error:
        return f"{error.name} is not installed; the cuda12 and cuda13 extras bring it"
    except Exception as error:  # CuPy, the driver and NVRTC each fail in their own way
        return " ".join(str(error).split())
    return Device("cuda", runtime.name, partial(CudaPopulation, runtime=runtime), runtime.free_bytes)


def _start_on_cpu(task: Task, threads: int | None) -> DevicePopulation:
    from gpu_core.backends.cpu.population import CpuPopulation  # Numba is slow to import

    return CpuPopulation(task, threads)


def _free_host_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def _processor_name() -> str:
    information = Path("/proc/cpuinfo")
    lines = information.read_text().splitlines() if information.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
