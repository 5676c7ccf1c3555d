"""Calling one compiled function for each copy of an environment, on the caller's CUDA stream."""

from typing import Any

import numpy as np

from gpu_core.backends.cuda.runtime import Runtime
from gpu_core.backends.cuda.source import source_for_arrays
from gpu_core.compiler.emit.cuda import emit_cuda
from gpu_core.compiler.ir import INT, Function

THREADS_PER_BLOCK = 128
REPORTED_NUMBERS = 2


class CudaCopyLoop:
    """The GPU's `CopyLoop`. The function must be named `step_copy`, which is what vector_simulators.cuh calls."""

    def __init__(self, function: Function, array_count: int) -> None:
        self.runtime = Runtime()
        self.runtime.free_bytes()  # which says so if the card is busy
        self.xp = self.runtime.cupy
        self.source = source_for_arrays(emit_cuda([function], "const Arrays& arrays"), array_count)
        # The report lies in host memory that the kernel can write, so that reading it needs no wait.
        self.pinned = self.xp.cuda.alloc_pinned_memory(REPORTED_NUMBERS * INT.itemsize)
        self.report = np.frombuffer(self.pinned, INT, REPORTED_NUMBERS)
        self.report[0] = 0

    def run(self, arrays: list[Any], count: int) -> None:
        pointers = [self.pinned.ptr if array is self.report else array.data.ptr for array in arrays]
        as_struct = np.array([(pointers,)], [("at", np.uint64, (len(pointers),))])
        blocks = -(-count // THREADS_PER_BLOCK)
        arguments = [as_struct, np.uint32(count)]
        self.runtime.launch_on_current_stream(self.source, "step_copies", blocks, THREADS_PER_BLOCK, arguments)

    def wait(self) -> None:
        self.runtime.wait_for_all()
