"""A pack of agents on the CPU."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import config

from gpu_core.agents.records import CHUNK_STATE
from gpu_core.agents.task import WRITTEN, Task
from gpu_core.backends.cpu import results
from gpu_core.backends.cpu.agents import start_agents
from gpu_core.backends.cpu.curves import reduce_curves
from gpu_core.backends.cpu.each_agent import call_for_each
from gpu_core.backends.cpu.lanes import LANES
from gpu_core.backends.cpu.learner import LEARNER
from gpu_core.backends.cpu.memory import aligned
from gpu_core.backends.cpu.score import Folded, score
from gpu_core.backends.cpu.train_compiled import load_program, train_compiled
from gpu_core.backends.cpu.train_plain import is_plain, plain_kernel
from gpu_core.backends.population import CorePopulation
from gpu_core.backends.tiling import choose_tiling
from gpu_core.compiler.emit.native import addresses
from gpu_core.environments.tables.sampling import INPUTS
from gpu_core.metrics import DIVERGED, SCORE_CUT
from gpu_core.validation import Array

MOST_SCRATCH_BYTES = 2**32  # over all threads; scoring a dense table takes a gigabyte for each
SCORE_TILE = 128  # states


class CpuPopulation(CorePopulation):
    first_slice_steps = 2**23
    lanes = LANES  # agents that one thread takes at a time
    scored: Array  # each agent's chunk, as its last sampled scoring left it

    def __init__(self, task: Task, threads: int | None = None) -> None:
        self.task, self.variant = task, task.variant
        self.threads = threads or config.NUMBA_NUM_THREADS
        # np.array, so that every array is writable and Numba sees one signature.
        self.job = job = task.job(np.array, aligned)
        self._share_out(lambda *agents: start_agents(job, self.variant, aligned(1, LEARNER), *agents), 2**20)
        job.curves[:] = np.nan
        if task.program:
            job.registers.reshape(len(job.settings), job.seeds, -1)[:] = job.first_registers.reshape(
                len(job.settings), 1, -1
            )
        if job.first_values.view(np.uint32).any():
            job.memory.reshape(job.agent_count, -1)[:] = job.first_values
        memory, tables = (
            job.memory.reshape(len(job.settings), job.seeds, self.variant.memory_rows, -1),
            self.variant.tables,
        )
        for table in np.split(memory[:, :, : tables * self.variant.rows], tables, axis=2) if tables else ():
            table[:] = task.layout.blank
            table[:, :, :-1] += job.settings["q_init"][:, None, None, None]
        if self.variant.has_start:
            self._start_compiled()

    def _input_arrays(self) -> list[Array]:
        return [getattr(self.job, name) for name in INPUTS]

    def _inputs(self) -> Array:
        return addresses(self._input_arrays())

    def _for_each(self, llvm: str, name: str, random: Array, argument: Array | None = None) -> Array:
        """Call a compiled function for each agent, with that random stream. Returns their chunks."""
        job, chunks, inputs = self.job, np.zeros(self.job.agent_count, CHUNK_STATE), self._inputs()
        chunks["random"], chunks["state"] = random, job.agents["state"]
        for field, array in (("memory", job.memory), ("registers", job.registers)):
            chunks[field] = array.ctypes.data + np.arange(len(chunks)) * (array.nbytes // len(chunks))
        self._share_out(call_for_each(llvm, name, inputs, chunks, argument), 256)
        if len(failed := np.flatnonzero(chunks["fault"])):
            self.fault = int(chunks["fault"][failed[0]]), int(failed[0])
        job.agents["flags"][chunks["overflow"] != 0] |= DIVERGED
        return chunks

    def _start_compiled(self) -> None:
        assert self.task.program
        chunks = self._for_each(self.task.program.llvm, "start", self.job.agents["random"])
        self.job.agents["random"], self.job.agents["state"] = chunks["random"], chunks["state"]

    def _share_out(self, work: Callable[[int, int], None], most: int, scratch_bytes: int = 1) -> None:
        """Call work(first, stop) over all agents, in pieces small enough to keep every thread busy to the end."""
        count = self.task.agent_count
        size = min(most, -(-count // (4 * self.threads * self.lanes)) * self.lanes)
        pool = ThreadPoolExecutor(max(1, min(self.threads, MOST_SCRATCH_BYTES // scratch_bytes)))
        try:
            list(pool.map(lambda first: work(first, min(first + size, count)), range(0, count, size)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for the rest

    def _train(self, log_goal: int, allowance: int) -> None:
        job, variant, allowances = self.job, self.variant, np.full(self.job.agent_count, allowance)
        if is_plain(self.task):
            train = plain_kernel(variant.quads if variant.quads <= 2 else 0)
            self._share_out(
                lambda *agents: train(job, variant, aligned(1, LEARNER), *agents, log_goal, allowances), 1024
            )
            return
        assert self.task.program
        inputs = self._inputs()
        compiled, faults = load_program(self.task.program, job, variant, inputs), list[tuple[int, int]]()

        def work(first: int, stop: int) -> None:
            chunks = aligned(self.lanes, CHUNK_STATE)
            lane = -1 if faults else train_compiled(job, variant, compiled, chunks, first, stop, log_goal, allowances)
            if lane >= 0:
                faults.append((int(chunks[lane]["fault"]), int(chunks[lane]["index"])))

        self._share_out(work, 1024)
        self.fault = min(faults, key=lambda fault: fault[1], default=None)

    def advance(self, log_goal: int, allowance: int) -> tuple[int, int]:
        self._train(log_goal, allowance)
        job = self.job
        positions = job.agents[self.task.protocol.unit][job.agents["logged"] < log_goal]
        return len(positions), int((job.log_points["position"][log_goal - 1] - positions).sum())

    def score(self, point: int) -> None:
        job = self.job
        if self.variant.writes_policy:
            assert self.task.program
            self._for_each(self.task.program.llvm, "write_policy", job.agents["random"])
        if scoring := self.task.scoring:
            streams, ties = np.tile(job.streams, len(job.settings)), np.repeat(job.settings["first_of_ties"], job.seeds)
            self.scored = self._for_each(scoring.llvm, "score_agent", streams, ties)
            job.curves.reshape(-1, job.agent_count)[2 * job.curve_points + point] = self.scored["total"]
            job.agents["flags"] &= ~np.uint32(SCORE_CUT)
            job.agents["flags"][self.scored["cut"] != 0] |= SCORE_CUT
        else:
            self._score_exactly(point)
        results.check_patience(job, point)

    def _score_exactly(self, point: int) -> None:
        job, variant, sizes = self.job, self.variant, (self.variant.states, len(self.job.successors))
        groups = max(1, 2**27 // (sum(sizes) * job.horizon))
        tiling = choose_tiling(self.task.layout, SCORE_TILE)

        def work(first: int, stop: int) -> None:
            folded = Folded.allocate(*sizes, variant.score_type)
            score(job, variant, aligned(1, LEARNER), first, stop, point, folded, tiling)

        self._share_out(work, groups * LANES, LANES * variant.score_type.itemsize * (3 * sizes[0] + sizes[1]))

    def greedy_scores(self, point: int) -> Array:
        return self.job.curves.reshape(-1, self.job.agent_count)[2 * self.job.curve_points + point]

    def measure(self, points: int) -> tuple[Array, Array, Array]:
        return results.measure(self.job._replace(eval_points=points))

    def reduce_curves(self) -> Array:
        return reduce_curves(self.job)

    def written(self, name: str) -> Array:
        return getattr(self.job, name)

    def memory(self, agents: int) -> Array:
        return self.job.memory.reshape(self.job.agent_count, -1)[:agents]

    def _written(self) -> dict[str, Array]:
        return {name: getattr(self.job, name) for name in WRITTEN}

    def save(self) -> dict[str, Array]:
        return {name: array.copy() for name, array in self._written().items()}

    def restore(self, state: Mapping[str, Array]) -> None:
        for name, array in self._written().items():
            array[:] = state[name]
