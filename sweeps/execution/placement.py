"""The user's choice of where to train, and what "auto" makes of it."""

from dataclasses import dataclass

from gpu_core import InputError
from gpu_core.engine import DEVICES, count_cores, count_gpus
from gpu_core.validation import Choice, Number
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


def cores_for(plan: Plan) -> int:
    """Return the CPU cores that the plan's stepped environments get on this machine, by default."""
    least, most = plan.python_seconds
    seconds = (least + most) / 2 + plan.stepped_network_seconds
    return count_cores() if seconds > WORTH_RAY else 1
