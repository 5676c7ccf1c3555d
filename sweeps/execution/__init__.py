"""Where packs are trained: in this process, or as Ray Tune trials."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from gpu_core.engine import device_request
from sweeps.execution.executor import Executor
from sweeps.execution.local import LocalExecutor
from sweeps.execution.placement import Placement, cores_for
from sweeps.spec.plan import Plan

__all__ = ["Executor", "Placement", "cores_for", "open_executor"]


def open_executor(placement: Placement, plan: Plan, records: Path, say: Callable[[str], None]) -> Executor:
    """Start the executor that the placement asks for.

    Tune keeps its own `records` of the trials. `say` is told why the executor is waiting, if it must.
    """
    environments = plan.environments
    request = device_request(placement.device, [environment.loaded for environment in environments])
    placement = replace(placement, device=request)
    if not placement.uses_ray(plan):
        return LocalExecutor(placement, environments)

    from sweeps.execution.ray_cluster import connection

    with ExitStack() as stack:
        device, remark = stack.enter_context(connection(placement.device, placement.gpu_timeout, say))
        from sweeps.execution.ray_tune import RayExecutor  # only now, as Tune is imported while Ray starts

        return RayExecutor(replace(placement, device=device), environments, records, remark, stack.pop_all(), say)
