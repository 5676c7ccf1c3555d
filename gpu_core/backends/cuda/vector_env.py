"""Many environments on the GPU: one launch a step, and nothing copied to the host."""

from typing import Any

import numpy as np

from gpu_core.agents.packed_table import PackedTable
from gpu_core.agents.records import ENV_STATE, NO_TIME_LIMIT
from gpu_core.backends.cuda.runtime import Runtime
from gpu_core.backends.cuda.source import Fields, as_struct, generate_source, include, macros_of
from gpu_core.backends.table_arrays import TableArrays, TableConstants
from gpu_core.errors import InputError
from gpu_core.validation import Array

OUTPUT_TYPES = tuple(map(np.dtype, (np.int64, np.float32, bool, bool)))


def job_for(table: PackedTable, time_limit: int | None, runtime: Runtime) -> Fields:
    job: dict[str, Any] = {"time_limit": time_limit or NO_TIME_LIMIT}
    for name, value in TableArrays.of(table)._asdict().items():
        job[name] = runtime.upload(value) if isinstance(value, np.ndarray) else value
    return job


def source_for(table: PackedTable, job: Fields) -> str:
    macros = macros_of(TableConstants.of(table)) | {"ACTIONS": table.actions}
    return generate_source(macros, {"Job": job}, [include("vector_env.cuh")])


class CudaEnvironments:
    def __init__(self, table: PackedTable, time_limit: int | None, seen_as: Array) -> None:
        self.runtime = Runtime()
        self.runtime.free_bytes()  # which says so if the card is busy
        self.xp = self.runtime.cupy
        self.job = job_for(table, time_limit, self.runtime)
        self.source = source_for(table, self.job)
        self.argument = as_struct(self.job)
        self.seen_as = self.runtime.upload(seen_as)
        # In host memory that the kernel can write, so that reading it needs no wait.
        self.pinned = self.xp.cuda.alloc_pinned_memory(4)
        self.refused = np.frombuffer(self.pinned, np.uint32, 1)
        self.refused[0] = 0

    def seed(self, streams: Array) -> None:
        env_states = np.zeros(len(streams), ENV_STATE)
        env_states["random"] = streams
        # Steps run on the caller's stream, and uploads on another. A step may still be using the old states, and the
        # next must find the new ones.
        self.runtime.wait_for_all()
        self.env_states = self.runtime.upload(env_states)
        self.runtime.wait_for_all()
        # Made once: at tens of microseconds a step, Python is most of the cost.
        addresses = map(np.uint64, (self.env_states.pointer, self.seen_as.pointer, self.pinned.ptr))
        self.constants = (self.argument, *addresses, np.uint32(len(env_states)))

    def step(self, actions: Any) -> tuple[Any, ...]:
        cupy = self.xp
        count = self.env_states.size
        if index := int(self.refused[0]):
            self.runtime.wait_for_all()
            self.refused[0] = 0
            raise InputError(
                f"environment {index - 1} was given an illegal action in an earlier step, and stood still."
            )
        if actions is not None and (actions.itemsize < 4 or not actions.flags.c_contiguous):
            actions = cupy.ascontiguousarray(actions, np.int64)
        outputs = tuple(cupy.empty(count, kind) for kind in OUTPUT_TYPES)
        given = (np.uint64(0), np.uint32(0)) if actions is None else (actions, np.uint32(actions.itemsize))
        arguments = (*self.constants, *given, *outputs)
        self.runtime.launch_on_current_stream(self.source, "step_environments", -(-count // 256), 256, arguments)
        return *outputs, {}
