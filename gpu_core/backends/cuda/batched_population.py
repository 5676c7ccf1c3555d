"""A pack of agents that learn from batches, on the GPU."""

from typing import Any, NamedTuple

import numpy as np

from gpu_core.agents.task import Task
from gpu_core.backends.batches import Shape, make_workspace, written_in
from gpu_core.backends.cuda.limits import WARP, Limits, whole_warps
from gpu_core.backends.cuda.population import CudaPopulation
from gpu_core.backends.cuda.runtime import Buffer, Runtime
from gpu_core.backends.cuda.source import as_struct, generate_source, schedule_functions


class GroupGeometry(NamedTuple):
    """CUDA sees each as a macro in capitals. Nothing here affects a result."""

    group_block: int
    span: int  # blocks for each agent


def choose_group_geometry(shape: Shape, limits: Limits) -> GroupGeometry:
    block = WARP if shape.replay_size else min(whole_warps(shape.environments), 512)
    span = min(shape.environments // block, limits.multiprocessors) if shape.environments > 4 * block else 1
    return GroupGeometry(block, span)


class CudaBatchedPopulation(CudaPopulation):
    def __init__(self, task: Task, shape: Shape, runtime: Runtime) -> None:
        self.shape, self.group = shape, choose_group_geometry(shape, runtime.limits)
        self.workspace = make_workspace(task, shape, runtime.zeros)
        super().__init__(task, runtime)

    def _source(self) -> str:
        geometry = self.geometry._replace(tables_in_shared=False)
        schedules = schedule_functions(self.variant.epsilon_schedule, self.variant.alpha_schedule)
        return generate_source(
            "train_batched.cuh", [self.variant, geometry, self.shape, self.group], [self.job, self.workspace], schedules
        )

    def _written(self) -> dict[str, Buffer]:
        return super()._written() | written_in(self.workspace)

    def _launch_training(self, *arguments: Any) -> None:
        group, count, multiprocessors = self.group, self.task.agent_count, self.runtime.limits.multiprocessors
        groups = min(count, multiprocessors // group.span) if group.span > 1 else count
        workspace: np.ndarray = as_struct(self.workspace)
        self._launch(
            "train_batched",
            groups * group.span,
            group.group_block,
            workspace,
            *arguments,
            cooperative=group.span > 1,
        )
