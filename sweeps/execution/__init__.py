"""Where packs are trained: in this process, or as Ray Tune trials."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from gpu_core import InputError
from gpu_core.engine import DEVICES, count_cores, count_gpus, device_request
from gpu_core.validation import Choice, Number
from sweeps.execution.pack_run import Update
from sweeps.execution.packing import Pack
from sweeps.paths import on_cluster
from sweeps.spec.plan import Plan

WORTH_RAY = 15  # seconds of work on one core, beside the several that Ray takes to start


@dataclass(frozen=True)
class Placement:
    """Where and in what pieces to train. None of it affects a result."""

    device: str = "auto"
    executor: str = "auto"
    pack_size: int | None = None
    gpus_per_trial: float | None = None
    max_concurrent: int | None = None
    gpu_timeout: float = 600
    checkpoint_seconds: float = 55

    def __post_init__(self) -> None:
        DEVICES.check("device", self.device)
        Number(0, 10**6).check("gpu_timeout", self.gpu_timeout)
        Number(0, 10**9).check("checkpoint_seconds", self.checkpoint_seconds)
        Choice(("auto", "local", "ray")).check("executor", self.executor)
        if self.pack_size is not None:
            Number(1, 2**22, integer=True).check("pack_size", self.pack_size)
        if self.gpus_per_trial is not None:
            Number(0.01, 1).check("gpus_per_trial", self.gpus_per_trial)
        if self.max_concurrent is not None:
            Number(1, 10_000, integer=True).check("max_concurrent", self.max_concurrent)
        if self.executor == "local" and self.has_ray_options:
            raise InputError("executor is 'local', but gpus_per_trial and max_concurrent are for executor ray.")

    @property
    def has_ray_options(self) -> bool:
        return self.gpus_per_trial is not None or self.max_concurrent is not None

    def uses_ray(self, plan: Plan) -> bool:
        if self.executor != "auto":
            return self.executor == "ray"
        return (
            self.has_ray_options or on_cluster() or cores_for(plan) > 1 or (self.device != "cpu" and count_gpus() > 1)
        )


class Executor(ABC):
    name: str
    device: str  # "cuda" or "cpu"
    hardware: str
    workers: int  # packs under way at once
    remark: str  # why "auto" fell back to the CPU, if it did

    @abstractmethod
    def run(self, wanted: Sequence[Pack], is_stopping: Callable[[], bool]) -> Generator[Update, None, None]:
        """Cut the wanted agents, of one variant each, into packs, and say how they go.

        Once `is_stopping`, it hands over the work under way and ends.
        """

    @abstractmethod
    def close(self) -> None:
        """Let go of the devices. It may be called again."""

    def release(self) -> None:
        """Begin to close, without waiting for it."""
        self.close()


def cores_for(plan: Plan) -> int:
    """That its stepped environments get on this machine, by default."""
    return count_cores() if sum(plan.python_seconds) / 2 + plan.stepped_network_seconds > WORTH_RAY else 1


def open_executor(placement: Placement, plan: Plan, records: Path, say: Callable[[str], None]) -> Executor:
    """Tune keeps its own `records` of the trials. `say` is told why the executor is waiting, if it must."""
    environments = plan.environments
    placement = replace(placement, device=device_request(placement.device, (each.loaded for each in environments)))
    if placement.uses_ray(plan):
        from sweeps.execution.ray_cluster import connection

        with ExitStack() as stack:
            device, remark = stack.enter_context(connection(placement.device, placement.gpu_timeout, say))
            from sweeps.execution.ray_tune import RayExecutor  # only now, as Tune is imported while Ray starts

            placement = replace(placement, device=device)
            return RayExecutor(placement, environments, records, remark, stack.pop_all(), say)
    from sweeps.execution.local import LocalExecutor

    return LocalExecutor(placement, environments)
