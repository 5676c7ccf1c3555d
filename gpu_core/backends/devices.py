"""Which device trains, and how much it can hold."""

import platform
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from gpu_core.agents.task import Task
from gpu_core.backends.cpu.cores import Cores
from gpu_core.backends.population import DevicePopulation
from gpu_core.errors import InputError
from gpu_core.validation import Choice

DEVICES = Choice(("auto", "cuda", "cpu"))
GPU_MEMORY_SHARE = 0.7  # of what is free
HOST_MEMORY_SHARE = 0.25
MOST_HOST_BYTES = 2**30
MOST_AGENTS = 2**22  # in one task


@dataclass(frozen=True)
class Device:
    kind: str  # "cuda" or "cpu"
    name: str
    start: Callable[[Task], DevicePopulation]
    free_bytes: Callable[[], int]
    why_not_cuda: str | None = None  # where "auto" fell back
    idle_agents: int = 0  # about how many plain agents it trains in the time that it takes for one
    cancel: Callable[[], None] = lambda: None  # drops the work that other threads have queued for it
    adopt_thread: Callable[[], None] = lambda: None  # is called first on a thread that was made to train on it

    def room_bytes(self) -> int:
        """Return the memory that agents may take, which leaves room for scoring and for other programs."""
        if self.kind == "cuda":
            return int(GPU_MEMORY_SHARE * self.free_bytes())
        return min(int(HOST_MEMORY_SHARE * self.free_bytes()), MOST_HOST_BYTES)

    def capacity(self, task: Task) -> int:
        """Return how many of the task's agents fit at once."""
        return max(1, min(self.room_bytes() // task.bytes_per_agent, MOST_AGENTS))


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
    cores = Cores(threads)
    start = partial(_start_on_cpu, cores=cores)
    return Device("cpu", _processor_name(), start, _free_host_bytes, reason, cancel=cores.cancel)


def device_request(request: str, environments: Sequence[Any]) -> str:
    """Return the device to ask for. What is stepped in Python trains on the CPU, so a GPU needs something else."""
    if not all(env.is_stepped for env in environments):
        return request
    if request == "cuda":
        stepped = environments[0]
        raise InputError(f"device is 'cuda', but env {stepped.name} is stepped in Python. {stepped.why_stepped}")
    return "cpu" if request == "auto" else request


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
    from gpu_core.backends.cuda.limits import WARP
    from gpu_core.backends.cuda.population import CudaPopulation
    from gpu_core.backends.cuda.runtime import Runtime

    try:
        runtime = Runtime()
    except ModuleNotFoundError as error:
        return f"{error.name} is not installed; the cuda12 and cuda13 extras bring it"
    except Exception as error:  # CuPy, the driver and NVRTC each fail in their own way
        return " ".join(str(error).split())

    def start(task: Task) -> DevicePopulation:
        return CudaPopulation(task, runtime.on_own_stream())

    idle_agents = runtime.limits.multiprocessors * WARP
    return Device(
        "cuda", runtime.name, start, runtime.free_bytes, idle_agents=idle_agents, adopt_thread=runtime.adopt_thread
    )


def _start_on_cpu(task: Task, cores: Cores) -> DevicePopulation:
    from gpu_core.backends.cpu.population import CpuPopulation  # Numba is slow to import

    return CpuPopulation(task, cores)


def _free_host_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().available)


def _processor_name() -> str:
    information = Path("/proc/cpuinfo")
    lines = information.read_text().splitlines() if information.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
