"""A task's arrays on the CPU, and the sharing out of the work on them."""

from collections.abc import Callable

import numpy as np

from gpu_core.agents.records import CHUNK_STATE
from gpu_core.agents.scoring import CompiledScoring
from gpu_core.agents.task import Task
from gpu_core.backends.cpu.cores import COMPILING, Cores, Work
from gpu_core.backends.cpu.each_agent import call_for_each
from gpu_core.backends.cpu.lanes import LANES
from gpu_core.backends.cpu.memory import aligned
from gpu_core.backends.job import Constants, make_job
from gpu_core.compiler.emit.native import addresses
from gpu_core.metrics import DIVERGED
from gpu_core.validation import Array

PIECES_PER_THREAD = 4  # so that every thread is busy to the end
NOTHING = np.zeros(0)


def _network_plan(task: Task) -> Array:
    if not task.values.network:
        return NOTHING
    from gpu_core.backends.cpu.network import plan_of, provide_network

    with COMPILING:
        provide_network()
    return plan_of(task.values.network)


class Pack:
    def __init__(self, task: Task, cores: Cores) -> None:
        self.task = task
        self.cores = cores
        self.constants = Constants.of(task)
        self.job = make_job(task, np.array, aligned)  # np.array, so that Numba sees every array as writable
        self.host = task.environment.host()
        self.fault: tuple[int, int] | None = None
        # Agents take turns at a step, so that the processor overlaps their work. A long step fills it alone.
        self.lanes = 1 if task.values.network or task.experience.keeps_totals else LANES

        self._arrays: list[Array] = []  # which must live as long as their addresses are used
        self.inputs = self._addresses_of(task.program.inputs, task.environment.input)
        scored = task.scoring.inputs if isinstance(task.scoring, CompiledScoring) else frozenset()
        self.scoring_inputs = self._addresses_of(scored, task.environment.scoring_input)

    def _addresses_of(self, read: frozenset[str], find: Callable[[str], Array]) -> Array:
        """Return the inputs of compiled code that reads these arrays of the environment."""
        arrays = [_network_plan(self.task)]
        for name in self.task.environment.input_names:
            arrays.append(np.ascontiguousarray(find(name)) if name in read else NOTHING)
        self._arrays += arrays
        return addresses(arrays, self.host.callback)

    def share_out(self, work: Work, most: int, scratch_bytes: int = 1) -> None:
        """Call work(first, stop) over all agents, with at most `most` in a piece."""
        count = self.task.agent_count
        if self.host.callback:  # on the caller's thread, where the user's code expects to run and Ctrl-C reaches it
            assert count == 1
            work(0, 1)
            return
        size = min(most, self._piece_size())
        pieces = [range(first, min(first + size, count)) for first in range(0, count, size)]
        self.cores.run(work, pieces, scratch_bytes)

    def _piece_size(self) -> int:
        """Return whole sets of lanes, unless so few agents would then leave cores idle."""
        count = self.task.agent_count
        for_each_thread = -(-count // self.cores.fair_share)
        if for_each_thread < self.lanes:
            return for_each_thread
        return -(-count // (PIECES_PER_THREAD * self.cores.threads * self.lanes)) * self.lanes

    def note_fault(self, fault: tuple[int, int] | None) -> None:
        """Note the site and the agent at which compiled code has stopped, if it has."""
        self.fault = fault or self.fault
        self.host.raise_failure(fault[0] if fault else 0)

    def for_each(
        self, llvm: str, name: str, random: Array, argument: Array | None = None, inputs: Array | None = None
    ) -> Array:
        """Call a compiled function for each agent, with that random stream, and return their chunks."""
        inputs = self.inputs if inputs is None else inputs
        job = self.job
        chunks = np.zeros(job.agent_count, CHUNK_STATE)
        chunks["random"] = random
        chunks["state"] = job.agents["state"]
        for field, array in (("memory", job.memory), ("registers", job.registers)):
            chunks[field] = array.ctypes.data + np.arange(len(chunks)) * (array.nbytes // len(chunks))
        self.share_out(call_for_each(llvm, name, inputs, chunks, argument), 4096)
        job.agents["flags"][chunks["overflow"] != 0] |= DIVERGED
        failed = np.flatnonzero(chunks["fault"])
        self.note_fault((int(chunks["fault"][failed[0]]), int(failed[0])) if len(failed) else None)
        return chunks

    @property
    def own_streams(self) -> Array:
        """Return the state at which each agent's stream begins."""
        return np.tile(self.job.streams, len(self.job.settings))

    def greedy_scores(self, point: int) -> Array:
        job = self.job
        return job.curves.reshape(-1, job.agent_count)[2 * job.curve_points + point]
