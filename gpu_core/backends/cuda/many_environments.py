"""The hand-written kernel in which up to 65,536 environments feed one table of Q-learning, each from its own thread.

The tests hold it to the bits of `IntegerBatches`, which does the same in one thread.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from gpu_core.agents import records
from gpu_core.agents.experience.batches.batches import IntegerBatches
from gpu_core.agents.task import Task
from gpu_core.agents.translations import TRANSLATING
from gpu_core.backends.cuda.limits import Limits, whole_warps
from gpu_core.backends.cuda.pack import Pack
from gpu_core.backends.cuda.runtime import Buffer
from gpu_core.backends.cuda.source import as_struct, include, macros_of
from gpu_core.backends.cuda.trainer import Trainer
from gpu_core.backends.table_arrays import TableArrays, TableConstants
from gpu_core.compiler.emit.cuda import emit_cuda
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.ir import FLOAT64, UINT32, Variable
from gpu_core.learners import schedules
from gpu_core.learners.exploration import GOLDEN
from gpu_core.validation import Array

LARGEST_BLOCK = 512
MOST_REPLICAS = 16
ENVIRONMENTS_PER_SUM = 8  # beyond which threads would queue for its address


class Group(NamedTuple):
    """The threads of one agent. CUDA sees each field as a macro in capitals. Nothing here affects a result."""

    environments: int
    group_block: int
    span: int  # blocks
    replicas: int  # of the sums of errors

    @classmethod
    def of(cls, environments: int, cells: int, limits: Limits) -> "Group":
        block = min(whole_warps(environments), LARGEST_BLOCK)
        span = min(environments // block, limits.multiprocessors) if environments > 4 * block else 1
        replicas = min(max(environments // (ENVIRONMENTS_PER_SUM * cells), 1), MOST_REPLICAS)
        return cls(environments, block, span, replicas)


def fits_kernel(task: Task) -> bool:
    return isinstance(task.experience, IntegerBatches) and not task.experience.replay_size


def with_one_environment(task: Task) -> Task:
    """Return the plain task, whose program starts the agents and lays out the memory that is scored."""
    return replace(task, columns=task.columns.with_defaults("num_envs"))


@cache
def _schedule_functions(epsilon_kind: int, alpha_kind: int) -> str:
    start, final, rate, time, factor = (
        Variable(name, FLOAT64) for name in ("start", "final", "rate", "time", "factor")
    )
    count = Variable("count", UINT32)
    module = Module()
    functions = [translate(module, schedules.alpha_by_visits, start, final, rate, count)]
    for name, kind in (("epsilon", epsilon_kind), ("alpha", alpha_kind)):
        arguments = kind, start, final, rate, time, factor
        functions.append(translate(module, schedules.scheduled, *arguments, name=f"scheduled_{name}"))
        functions.append(translate(module, schedules.decayed_by, kind, factor, rate, count, name=f"decayed_{name}"))
    return emit_cuda(functions, context="")


class ManyEnvironments(Trainer):
    def __init__(self, pack: Pack, task: Task) -> None:
        super().__init__(pack)
        table = task.environment.table
        assert table
        self.table = table
        self.chunk_steps = 1
        self.kinds = dict(zip(schedules.SCHEDULED, task.options.schedules, strict=True))
        self.group = Group.of(task.experience.copies, table.blank.size, pack.runtime.limits)
        pack.add_inputs(TableArrays.of(table)._asdict())

        cells = table.blank.size
        sizes = {  # for one agent
            "batch_states": (1, records.BATCH_STATE),
            "env_states": (self.group.environments, records.ENV_STATE),
            "sums": (2 * cells * self.group.replicas, np.int64),  # [replica, cell, total error or count]
            "visits": (cells if self.kinds["alpha"] == schedules.VISITS else 0, np.uint32),
        }
        self.own_state = {
            name: pack.runtime.zeros(size * task.agent_count, kind) for name, (size, kind) in sizes.items()
        }
        self.workspace = {
            **self.own_state,
            "reward_unit": float(task.run_time_columns["reward unit"][0]),
            "largest_reward": table.largest_reward,
            "budget": float(task.protocol.budget),
        }

    def make_source(self, more_code: Sequence[str], more_macros: Mapping[str, object]) -> str:
        pack = self.pack
        macros = macros_of(TableConstants.of(self.table), self.group) | {
            "COUNTS_VISITS": int(self.kinds["alpha"] == schedules.VISITS),
            "TICKS_EACH_STEP": int(pack.task.options.ticks_each_step),
            "MOST_VISITS": f"{schedules.MOST_VISITS}u",
            "LARGEST_Q": f"{records.LARGEST_Q}f",
            "GOLDEN": f"{GOLDEN}u",
            **more_macros,
        }
        for name in ("epsilon", "alpha"):
            counts_steps = schedules.counts_steps(self.kinds[name], pack.task.options.ticks_each_step)
            macros[f"{name.upper()}_COUNTS_STEPS"] = int(counts_steps)
        with TRANSLATING:
            scheduling = _schedule_functions(self.kinds["epsilon"], self.kinds["alpha"])
        compiled = pack.task.program.cuda + scheduling
        return pack.source([compiled, include("train_batched.cuh"), *more_code], macros, Workspace=self.workspace)

    def as_resumed(self, state: Mapping[str, Array]) -> Mapping[str, Array]:
        # The barrier counts arrivals in multiples of the span, which the card that saved it may not have shared.
        batch_states = state["batch_states"].copy()
        batch_states["arrivals"] = 0
        return {**state, "batch_states": batch_states}

    def train(self, log_goal: int, allowance: int, counters: Buffer, pending: int) -> None:
        pack = self.pack
        span = self.group.span
        groups = pack.task.agent_count
        if span > 1:  # blocks that wait for each other must all be running
            groups = min(groups, pack.runtime.limits.multiprocessors // span)
        arguments = as_struct(self.workspace), log_goal, allowance, counters
        pack.launch(
            self.source, "train_batched", groups * span, self.group.group_block, *arguments, cooperative=span > 1
        )
