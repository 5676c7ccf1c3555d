"""Each device's `VectorDevice`. A back end is imported only when it is used."""

import numpy as np

from gpu_core.agents.task import Task
from gpu_core.compiler.ir import Function
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.tables.table import Table
from gpu_core.environments.vector import CopyLoop, Steps, VectorDevice
from gpu_core.parameters import complete
from gpu_core.validation import Array


class CpuVectorDevice:
    def sample_outcomes(self, table: Table, seen_as: Array) -> Steps:
        from gpu_core.backends.cpu.vector_env import CpuEnvironments

        return CpuEnvironments(_task_with_arrays_of(table), seen_as)

    def loop_over_copies(self, function: Function, array_count: int) -> CopyLoop:
        from gpu_core.backends.cpu.copy_loop import CpuCopyLoop

        return CpuCopyLoop(function)


class CudaVectorDevice:
    def sample_outcomes(self, table: Table, seen_as: Array) -> Steps:
        from gpu_core.backends.cuda.vector_env import CudaEnvironments

        return CudaEnvironments(_task_with_arrays_of(table), seen_as)

    def loop_over_copies(self, function: Function, array_count: int) -> CopyLoop:
        from gpu_core.backends.cuda.copy_loop import CudaCopyLoop

        return CudaCopyLoop(function, array_count)


VECTOR_DEVICES: dict[str, VectorDevice] = {"cpu": CpuVectorDevice(), "cuda": CudaVectorDevice()}


def _task_with_arrays_of(table: Table) -> Task:
    """Return a task that is never trained, and serves only to lay out the table's arrays."""
    return Task(table, resolve_protocol(table, steps=1, eval_horizon=1), complete({}), np.ones(1, np.uint64))
