"""Plain Q-learning in vectors: LANES agents in lockstep, each lane taking the next agent when its own is done.

It is about twice as fast as the compiled `QLearning`, and the tests hold it to that one's bits.
"""

from functools import cache
from typing import Any

from numba import uint32

from gpu_core.agents.experience.online import Online
from gpu_core.agents.records import CHUNK
from gpu_core.agents.task import Task
from gpu_core.backends.cpu.agents import carry_over, chunk_limits
from gpu_core.backends.cpu.compiler import inlined, kernel, with_field
from gpu_core.backends.cpu.cores import COMPILING
from gpu_core.backends.cpu.environment import sample_outcome, sample_start
from gpu_core.backends.cpu.lanes import LANES, bits_of, convert, fused, where
from gpu_core.backends.cpu.learner import LEARNER, Learner, epsilon_greedy, return_agent, row_at, take_agent
from gpu_core.backends.cpu.memory import aligned, as_lanes, copy_lane, gather, gather_outcomes, scatter
from gpu_core.backends.cpu.pack import Pack
from gpu_core.backends.cpu.policy import best_value
from gpu_core.backends.job import Constants, Job
from gpu_core.backends.table_arrays import TableArrays, TableConstants
from gpu_core.learners.rules.q_learning import QLearning
from gpu_core.metrics import EPISODE_CUT
from gpu_core.validation import Array


def is_plain(task: Task) -> bool:
    options = task.options
    table = task.environment.table
    if table is None or task.columns.algorithm.learner is not QLearning or task.experience != Online():
        return False
    has_extras = table.has_row_map or options.may_overflow or any(options.schedules) or task.program.is_summarised
    return options.exploration == "epsilon_greedy" and not has_extras


@inlined
def take_step(
    job: Job, constants: Constants, arrays: TableArrays, table: TableConstants, learner: Learner, step: int
) -> None:
    """Take the chunk's `step`-th step, counting from 1."""
    row = row_at(job, constants, learner, learner.state)
    action = epsilon_greedy(learner, row)
    outcome = sample_outcome(arrays, table, learner, learner.state * constants.actions + action)
    state, reward = gather_outcomes(arrays.outcomes, outcome)
    target = fused(learner.gamma, best_value(row_at(job, constants, learner, state)), reward)
    old = gather(job.memory, row.first + action)
    scatter(job.memory, row.first + action, fused(learner.alpha, target - old, old))
    learner.total += reward

    over = (state == table.states) | (learner.deadline == step)
    if constants.caps_episodes:
        learner.flags = where(over & (state != table.states), learner.flags | EPISODE_CUT, learner.flags)
    learner.episodes += convert(over, uint32)
    learner.finished = where(over, learner.total, learner.finished)
    learner.deadline = where(over, step + job.time_limit, learner.deadline)
    if table.starts == 1:
        state = where(over, arrays.start_state, state)
    elif bits_of(over):
        # Every lane draws, so those in mid-episode get their generator back.
        random = learner.random
        state = where(over, sample_start(arrays, table, learner), state)
        learner.random = where(over, learner.random, random)
    learner.state = state


@inlined
def run_chunk(
    job: Job, constants: Constants, arrays: TableArrays, table: TableConstants, each: Any, lanes: int
) -> None:
    """The first `lanes` lanes hold agents. The rest copy lane 0: they write what it writes, so need no mask."""
    learner = as_lanes(each)
    step = 0
    length = CHUNK if constants.by_episodes else int(each.remaining[0])
    while lanes > 0:
        for lane in range(lanes, LANES):
            copy_lane(each, 0, lane)
        arrived = 0
        while step < length and not arrived:
            step += 1
            take_step(job, constants, arrays, table, learner, step)
            if constants.by_episodes:
                arrived = bits_of(learner.episodes == learner.remaining)
        for lane in range(lanes - 1, -1, -1):
            if step == length or arrived >> lane & 1:
                return_agent(job, each, lane)
                totals = each.episodes[lane], each.deadline[lane], each.total[lane], each.finished[lane]
                carry_over(job, constants, int(each.index[lane]), step, *totals)
                lanes -= 1
                copy_lane(each, lanes, lane)


@cache
def plain_kernel(quads: int) -> Any:
    """Make the kernel for rows of that many quads; or, with 0, of any width. Each takes seconds to compile."""

    def train(
        job: Job,
        constants: Constants,
        arrays: TableArrays,
        table: TableConstants,
        scratch: Array,
        first: int,
        stop: int,
        log_goal: int,
        chunks: Array,
    ) -> None:
        """Advance agents `first` to `stop` until each has passed `log_goal` log points, or used up its `chunks`."""
        each = scratch[0]
        if quads:
            constants = with_field(constants, "quads", quads)
        while first < stop:
            lanes = 0
            index = first
            while lanes < LANES and index < stop:
                if job.agents[index].logged < log_goal and chunks[index] > 0:
                    chunks[index] -= 1
                    take_agent(job, constants, each, lanes, index)
                    each.remaining[lanes], each.deadline[lanes] = chunk_limits(job, constants, index)
                    each.episodes[lanes] = each.total[lanes] = each.finished[lanes] = 0
                    lanes += 1
                elif lanes == 0:
                    first += 1
                index += 1
            run_chunk(job, constants, arrays, table, each, lanes)

    return kernel(train, quads)


def train_plain(pack: Pack, log_goal: int, allowances: Array) -> None:
    packed = pack.task.environment.table
    assert packed
    arrays = TableArrays.of(packed)
    table = TableConstants.of(packed)
    with COMPILING:
        train = plain_kernel(pack.constants.quads if pack.constants.quads <= 2 else 0)

    def work(first: int, stop: int) -> None:
        train(pack.job, pack.constants, arrays, table, aligned(1, LEARNER), first, stop, log_goal, allowances)

    pack.share_out(work, 1024)
