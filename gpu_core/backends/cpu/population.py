"""Any program's agents, on the CPU."""

from collections.abc import Mapping

import numpy as np
from numba.core import event

from gpu_core.agents.records import CHUNK
from gpu_core.agents.scoring import CompiledScoring
from gpu_core.agents.task import Task
from gpu_core.backends.cpu import results
from gpu_core.backends.cpu.cores import Cores
from gpu_core.backends.cpu.curves import reduce_curves
from gpu_core.backends.cpu.pack import Pack
from gpu_core.backends.cpu.score import score_exactly
from gpu_core.backends.cpu.train_compiled import train_compiled
from gpu_core.backends.cpu.train_plain import is_plain, train_plain
from gpu_core.backends.job import WRITTEN
from gpu_core.backends.population import DevicePopulation
from gpu_core.compiler.emit.activity import COMPILATION
from gpu_core.metrics import SCORE_CUT
from gpu_core.validation import Array


class _NumbaListener(event.Listener):
    def on_start(self, compilation: event.Event) -> None:
        COMPILATION.begin()

    def on_end(self, compilation: event.Event) -> None:
        COMPILATION.end()


event.register("numba:compile", _NumbaListener())


class CpuPopulation(DevicePopulation):
    first_slice_updates = 2**23
    scored: Array  # each agent's chunk, as its last compiled scoring left it

    def __init__(self, task: Task, cores: Cores) -> None:
        self.task = task
        self.pack = Pack(task, cores)
        self.job = self.pack.job
        self.host = self.pack.host
        if self.host.callback:  # each step waits for Python
            self.first_slice_updates = CHUNK
        self.chunk_steps = task.experience.chunk_steps
        self._train = train_plain if is_plain(task) else train_compiled
        self._fill()
        self._start()

    @property
    def fault(self) -> tuple[int, int] | None:  # type: ignore[override]
        return self.pack.fault

    def _fill(self) -> None:
        job = self.job
        constants = self.pack.constants
        settings = len(job.settings)
        job.curves[:] = np.nan
        job.registers.reshape(settings, job.seeds, -1)[:] = job.first_registers.reshape(settings, 1, -1)
        if job.first_values.view(np.uint32).any():  # otherwise memory that no agent writes is never touched
            job.memory.reshape(job.agent_count, -1)[:] = job.first_values
        rows = job.memory.reshape(settings, job.seeds, constants.memory_rows, -1)
        for first in range(0, constants.filled_rows, constants.rows):
            rows[:, :, first : first + constants.rows - 1] += job.settings["q_init"][:, None, None, None]

    def _start(self) -> None:
        pack = self.pack
        program = self.task.program
        chunks = pack.for_each(program.llvm, "start", pack.own_streams)
        self.job.agents["random"] = chunks["random"]
        self.job.agents["state"] = chunks["state"]
        if "start_team" in program.functions:
            pack.for_each(program.llvm, "start_team", pack.own_streams)

    def advance(self, log_goal: int, allowance: int) -> tuple[int, int]:
        job = self.job
        self._train(self.pack, log_goal, np.full(job.agent_count, allowance))
        positions = job.agents[self.task.protocol.unit][job.agents["logged"] < log_goal]
        return len(positions), int((job.log_points["position"][log_goal - 1] - positions).sum())

    def _write_policies(self) -> None:
        self.pack.for_each(self.task.program.llvm, "write_policy", self.job.agents["random"])

    def _score(self, point: int) -> None:
        scoring = self.task.scoring
        if isinstance(scoring, CompiledScoring):
            self._score_compiled(scoring, point)
        else:
            score_exactly(self.pack, scoring.table, point)
        results.check_patience(self.job, point)

    def _score_compiled(self, scoring: CompiledScoring, point: int) -> None:
        job = self.job
        pack = self.pack
        first_of_ties = np.repeat(job.settings["first_of_ties"], job.seeds)
        with self.host.scoring():
            self.scored = pack.for_each(
                scoring.llvm, "score_agent", pack.own_streams, first_of_ties, pack.scoring_inputs
            )
        self.greedy_scores(point)[:] = self.scored["total"]
        job.agents["flags"] &= ~np.uint32(SCORE_CUT)
        job.agents["flags"][self.scored["cut"] != 0] |= SCORE_CUT

    def greedy_scores(self, point: int) -> Array:
        return self.pack.greedy_scores(point)

    def measure(self, points: int) -> tuple[Array, Array, Array]:
        return results.measure(self.job, points)

    def reduce_curves(self) -> Array:
        return reduce_curves(self.job)

    def written(self, name: str) -> Array:
        return getattr(self.job, name)

    def overwrite(self, name: str, array: Array) -> None:
        self.written(name)[:] = array

    def memory(self, agents: int) -> Array:
        return self.job.memory.reshape(self.job.agent_count, -1)[:agents]

    def _read_state(self) -> dict[str, Array]:
        return {name: self.written(name).copy() for name in WRITTEN}

    def _write_state(self, state: Mapping[str, Array]) -> None:
        for name in WRITTEN:
            self.overwrite(name, state[name])
