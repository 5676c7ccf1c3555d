"""Each device's `VectorDevice`. A back end is imported only when it is used."""

from gpu_core.compiler.ir import Function
from gpu_core.environments.tables.parts.packing import packed
from gpu_core.environments.tables.table import Table
from gpu_core.environments.vector import CopyLoop, Steps, VectorDevice
from gpu_core.validation import Array


class CpuVectorDevice:
    prefers_columns = False

    def sample_outcomes(self, table: Table, seen_as: Array) -> Steps:
        from gpu_core.backends.cpu.vector_env import CpuEnvironments

        return CpuEnvironments(packed(table), table.time_limit, seen_as)

    def loop_over_copies(self, function: Function, array_count: int) -> CopyLoop:
        from gpu_core.backends.cpu.copy_loop import CpuCopyLoop

        return CpuCopyLoop(function)


class CudaVectorDevice:
    prefers_columns = True

    def sample_outcomes(self, table: Table, seen_as: Array) -> Steps:
        from gpu_core.backends.cuda.vector_env import CudaEnvironments

        return CudaEnvironments(packed(table), table.time_limit, seen_as)

    def loop_over_copies(self, function: Function, array_count: int) -> CopyLoop:
        from gpu_core.backends.cuda.copy_loop import CudaCopyLoop

        return CudaCopyLoop(function, array_count)


VECTOR_DEVICES: dict[str, VectorDevice] = {"cpu": CpuVectorDevice(), "cuda": CudaVectorDevice()}
