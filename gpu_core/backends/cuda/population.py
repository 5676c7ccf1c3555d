"""A pack of agents on the GPU."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpu_core.agents.records import CHUNK
from gpu_core.agents.task import WRITTEN, Task
from gpu_core.backends.cuda.geometry import choose_geometry
from gpu_core.backends.cuda.runtime import Buffer, Runtime
from gpu_core.backends.cuda.score_geometry import bordered_map
from gpu_core.backends.cuda.source import as_struct, generate_source
from gpu_core.backends.population import CorePopulation
from gpu_core.metrics import MEASURES
from gpu_core.validation import Array

SCORE_WORK_PER_LAUNCH = 2**36  # multiply-adds: under a second on a small card
SCORE_WORK_PER_BLOCK = 2**27  # the same, for one agent's block
SCORE_SCRATCH_BYTES = 2**29
SAMPLED_STEPS_PER_LAUNCH, SAMPLING_BLOCK = 2**31, 64
POLICY_WORDS_PER_LAUNCH = 2**29  # of the memory of the agents whose policies are written


class CudaPopulation(CorePopulation):
    first_slice_steps = 2**29

    def __init__(self, task: Task, runtime: Runtime) -> None:
        self.task, self.runtime, self.variant = task, runtime, task.variant
        self.geometry = choose_geometry(self.variant, task.layout, runtime.limits)
        self.job = task.job(runtime.upload, runtime.allocate)
        self.argument = as_struct(self.job)
        self.source, self.pending = self._source(), task.agent_count  # at most so many will train in the next slice
        self._launch_each("start_agents", task.agent_count)
        self._launch_each("start_memory", min(self.job.memory.size, 2**22))
        if task.program:
            self._launch_each("start_registers", task.agent_count)
        if self.variant.has_start:
            self._launch_each("start_compiled", task.agent_count, fault := runtime.zeros(1, np.uint64))
            self._note_fault(runtime.download(fault).item())

    def _note_fault(self, fault: int) -> None:
        if fault:
            self.fault = fault % 2**32, 2**32 - 1 - (fault >> 32)

    def _source(self) -> str:
        assert self.task.program
        return generate_source("train.cuh", [self.variant, self.geometry], [self.job], self.task.program.cuda)

    def _launch(
        self,
        name: str,
        grid: int,
        block: int,
        *arguments: Any,
        shared: int = 0,
        cooperative: bool = False,
        source: str = "",
    ) -> None:
        values = [
            np.uint64(each.pointer) if isinstance(each, Buffer) else np.uint32(each) if isinstance(each, int) else each
            for each in arguments
        ]
        self.runtime.launch(source or self.source, name, grid, block, [self.argument, *values], shared, cooperative)

    def _launch_each(self, name: str, threads: int, *arguments: int | Buffer) -> None:
        self._launch(name, -(-threads // 128), 128, *arguments)

    def _shared_bytes(self) -> int:
        return self.geometry.block * self.geometry.agent_bytes_in_shared

    def _launch_training(self, log_goal: int, allowance: int, counters: Buffer) -> None:
        count, multiprocessors = self.task.agent_count, self.runtime.limits.multiprocessors
        block, threads, lanes = self.geometry.spread(-(-self.pending // multiprocessors))
        shared = self._shared_bytes() + self.geometry.shared.bytes
        # A slice is never less than one chunk of each agent. Where that is too much for a launch, they take turns.
        at_once = count
        if allowance == 1:
            at_once = max(multiprocessors * block, self.first_slice_steps // (CHUNK * self.task.updates_per_step))
        for first in range(0, count, at_once):
            stop, queue = min(first + at_once, count), self.runtime.upload(np.array([first], np.uint64))
            grid = min(multiprocessors, -(-(stop - first) // block))
            self._launch("train", grid, threads, log_goal, allowance, counters, queue, stop, lanes, shared=shared)
            self.runtime.wait()

    def advance(self, log_goal: int, allowance: int) -> tuple[int, int]:
        counters = self.runtime.zeros(3, np.uint64)
        self._launch_training(log_goal, allowance, counters)
        pending, distance, fault = self.runtime.download(counters).tolist()
        self._note_fault(fault)
        self.pending = pending or self.task.agent_count
        return pending, distance

    def _score_by_sampling(self, point: int, compiled: str) -> None:
        count, geometry = self.task.agent_count, self.geometry
        source = generate_source("sampled_score.cuh", [self.variant, geometry], [self.job], compiled)
        agents, threads, shared = SAMPLING_BLOCK, SAMPLING_BLOCK, 0
        if geometry.score_in_shared:
            agents, threads, shared = geometry.block, geometry.threads_for(geometry.block), self._shared_bytes()
        wave, steps = self.runtime.limits.multiprocessors * agents, self.task.scored_steps
        batch = wave * max(1, SAMPLED_STEPS_PER_LAUNCH // (steps * wave))
        for first in range(0, count, batch):
            stop, fault = min(first + batch, count), self.runtime.zeros(1, np.uint64)
            self._launch(
                "score", -(-(stop - first) // agents), threads, point, first, stop, fault, shared=shared, source=source
            )
            self._note_fault(self.runtime.download(fault).item())

    def _write_policies(self) -> None:
        count = self.task.agent_count
        wave = self.runtime.limits.multiprocessors * SAMPLING_BLOCK
        words = self.job.memory.size // count
        batch = wave * max(1, POLICY_WORDS_PER_LAUNCH // (words * wave))
        for first in range(0, count, batch):
            stop = min(first + batch, count)
            fault = self.runtime.zeros(1, np.uint64)
            self._launch("write_policies", -(-(stop - first) // SAMPLING_BLOCK), SAMPLING_BLOCK, first, stop, fault)
            self._note_fault(self.runtime.download(fault).item())

    def score(self, point: int) -> None:
        if self.variant.writes_policy:
            self._write_policies()
        if scoring := self.task.scoring:
            self._score_by_sampling(point, scoring.cuda)
            return
        layout, count, geometry = self.task.layout, self.task.agent_count, self.geometry.score
        floats = 3 * layout.states + len(layout.successors)
        batch = max(self.runtime.limits.multiprocessors, SCORE_WORK_PER_LAUNCH // (floats * self.job.horizon))
        if geometry.scratch_bytes:
            self._score_through_scratch(point, floats, batch // 8)
            return
        inputs = [self.runtime.upload(bordered_map(layout).ravel())] if geometry.patches else []
        for first in range(0, count, batch):
            stop = min(first + batch, count)
            grid = -(-(stop - first) // geometry.agents)
            self._launch("score", grid, geometry.block, point, first, stop, *inputs, shared=geometry.shared_bytes)
            self.runtime.wait()

    def _score_through_scratch(self, point: int, floats: int, batch: int) -> None:
        count, geometry, horizon = self.task.agent_count, self.geometry.score, self.job.horizon
        wave, sweeps = self.runtime.limits.multiprocessors, max(1, SCORE_WORK_PER_BLOCK // floats)
        batch = max(1, min(max(batch // wave, 1) * wave, count, SCORE_SCRATCH_BYTES // geometry.scratch_bytes))
        scratch = self.runtime.allocate(batch * geometry.scratch_bytes, np.uint8)
        for first in range(0, count, batch):
            for done in range(0, horizon, sweeps):
                unsettled, until = self.runtime.zeros(1, np.uint64), min(done + sweeps, horizon)
                arguments = point, first, done, until, scratch, unsettled
                self._launch(
                    "score", min(batch, count - first), geometry.block, *arguments, shared=geometry.shared_bytes
                )
                if not self.runtime.download(unsettled).item():
                    break

    def greedy_scores(self, point: int) -> Array:
        count = self.task.agent_count
        return self.runtime.download(self.job.curves.part((2 * self.job.curve_points + point) * count, count))

    def measure(self, points: int) -> tuple[Array, Array, Array]:
        count, allocate = self.task.agent_count, self.runtime.allocate
        buffers = allocate(len(MEASURES) * count, np.float32), allocate(2 * count, np.int64), allocate(count, np.uint8)
        self._launch_each("measure", count, points, *buffers)
        metrics, counts, flags = map(self.runtime.download, buffers)
        return metrics, counts, flags

    def reduce_curves(self) -> Array:
        size = self.job.settings.size * self.task.points
        moments = self.runtime.allocate(3 * size, np.float32)
        self._launch_each("reduce_curves", size, moments)
        return self.runtime.download(moments)

    def written(self, name: str) -> Array:
        return self.runtime.download(getattr(self.job, name))

    def memory(self, agents: int) -> Array:
        return self.runtime.download(self.job.memory.part(0, self.job.memory.size // self.task.agent_count * agents))

    def _written(self) -> dict[str, Buffer]:
        return {name: getattr(self.job, name) for name in WRITTEN}

    def save(self) -> dict[str, Array]:
        return {name: self.runtime.download(buffer) for name, buffer in self._written().items()}

    def restore(self, state: Mapping[str, Array]) -> None:
        for name, buffer in self._written().items():
            self.runtime.overwrite(buffer, state[name])
