"""Launching each way of scoring."""

from abc import ABC, abstractmethod

import numpy as np

from gpu_core.agents.packed_table import PackedTable
from gpu_core.agents.scoring import CompiledScoring
from gpu_core.backends.cuda.pack import Pack
from gpu_core.backends.cuda.score_geometry import bordered_map, choose_score_geometry
from gpu_core.backends.cuda.source import include, macros_of
from gpu_core.backends.table_arrays import ScoreArrays, TableArrays, TableConstants, score_type

SCORE_WORK_PER_LAUNCH = 2**36  # multiply-adds: under a second on a small card
SCORE_WORK_PER_BLOCK = 2**27  # the same, for one agent's block
SCORE_SCRATCH_BYTES = 2**29
SAMPLED_STEPS_PER_LAUNCH = 2**31
SAMPLING_BLOCK = 64


class Scorer(ABC):
    def __init__(self, pack: Pack) -> None:
        self.pack = pack
        # What it has compiled along with the training kernels, which spares a second run of the compiler.
        self.code: list[str] = []
        self.macros: dict[str, object] = {}

    def own_source(self) -> str | None:
        """Return the source of its kernel, unless that is compiled along with training's."""
        return None

    @abstractmethod
    def score(self, point: int, source: str) -> None:
        pass


class ThreadScorer(Scorer):
    """Runs a compiled score, with one thread for each agent."""

    def __init__(self, pack: Pack, scoring: CompiledScoring) -> None:
        super().__init__(pack)
        self.scoring = scoring
        pack.need_inputs(scoring.inputs)

    def own_source(self) -> str:
        return self.pack.source([self.scoring.cuda, include("sampled_score.cuh")], {})

    def score(self, point: int, source: str) -> None:
        pack = self.pack
        geometry = pack.geometry
        agents = threads = SAMPLING_BLOCK
        shared = 0
        if geometry.score_in_shared:
            agents = geometry.block
            threads = geometry.threads_for(agents)
            shared = geometry.shared_table_bytes
        for first, stop in pack.turns(agents, self.scoring.steps, SAMPLED_STEPS_PER_LAUNCH):
            blocks = -(-(stop - first) // agents)
            pack.launch_checked(source, "score", blocks, threads, point, first, stop, shared=shared)


class ExactScorer(Scorer):
    def __init__(self, pack: Pack, table: PackedTable) -> None:
        super().__init__(pack)
        protocol = pack.task.protocol
        real = score_type(protocol)
        self.table = table
        self.horizon = protocol.eval_horizon
        self.floats = 3 * table.states + len(table.successors)  # that one sweep reads or writes
        self.geometry = choose_score_geometry(table, real, pack.runtime.limits)
        self.own_macros = macros_of(TableConstants.of(table)) | macros_of(self.geometry, prefix="SCORE_")
        self.own_macros["SCORES_IN_DOUBLE"] = int(real == np.float64)
        if pack.has_training_inputs:
            self.code = [include("score.cuh")]
            self.macros = self.own_macros
        pack.add_inputs(TableArrays.of(table)._asdict() | ScoreArrays.of(table, protocol)._asdict())

    def own_source(self) -> str | None:
        return None if self.code else self.pack.source([include("score.cuh")], self.own_macros)

    def score(self, point: int, source: str) -> None:
        pack = self.pack
        geometry = self.geometry
        count = pack.task.agent_count
        batch = max(pack.runtime.limits.multiprocessors, SCORE_WORK_PER_LAUNCH // (self.floats * self.horizon))
        if geometry.scratch_bytes:
            self._score_through_scratch(point, source, batch // 8)  # its memory is so much slower
            return
        maps = [pack.runtime.upload(bordered_map(self.table).ravel())] if geometry.patches else []
        for first in range(0, count, batch):
            stop = min(first + batch, count)
            grid = -(-(stop - first) // geometry.agents)
            arguments = point, first, stop, *maps
            pack.launch(source, "score", grid, geometry.block, *arguments, shared=geometry.shared_bytes)
            pack.runtime.wait()

    def _score_through_scratch(self, point: int, source: str, batch: int) -> None:
        pack = self.pack
        geometry = self.geometry
        count = pack.task.agent_count
        wave = pack.runtime.limits.multiprocessors
        sweeps = max(1, SCORE_WORK_PER_BLOCK // self.floats)
        batch = max(1, min(max(batch // wave, 1) * wave, count, SCORE_SCRATCH_BYTES // geometry.scratch_bytes))
        scratch = pack.runtime.allocate(batch * geometry.scratch_bytes, np.uint8)
        for first in range(0, count, batch):
            grid = min(batch, count - first)
            for done in range(0, self.horizon, sweeps):
                unsettled = pack.runtime.zeros(1, np.uint64)
                arguments = point, first, done, min(done + sweeps, self.horizon), scratch, unsettled
                pack.launch(source, "score", grid, geometry.block, *arguments, shared=geometry.shared_bytes)
                if not pack.runtime.download(unsettled).item():
                    break
