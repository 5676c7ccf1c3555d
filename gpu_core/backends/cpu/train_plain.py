"""Plain Q-learning in vectors: LANES agents in lockstep, each lane taking the next agent when its own is done.

It is about twice as fast as the compiled `QLearning`, and the tests hold it to that one's bits.
"""

from functools import cache
from typing import Any

from numba import uint32

from gpu_core.agents.records import CHUNK
from gpu_core.agents.task import Job, Task, Variant
from gpu_core.backends.cpu.agents import carry_over, chunk_limits
from gpu_core.backends.cpu.compiler import inlined, kernel, with_field
from gpu_core.backends.cpu.environment import sample_outcome, sample_start
from gpu_core.backends.cpu.lanes import LANES, bits_of, convert, fused, where
from gpu_core.backends.cpu.learner import Learner, epsilon_greedy, return_agent, row_at, take_agent
from gpu_core.backends.cpu.memory import as_lanes, copy_lane, gather, gather_outcomes, scatter
from gpu_core.backends.cpu.policy import best_value
from gpu_core.learners.rules.q_learning import QLearning
from gpu_core.metrics import EPISODE_CUT
from gpu_core.validation import Array


def is_plain(task: Task) -> bool:
    shape = task.specialisation
    has_extras = (
        task.variant.has_row_map or shape.may_overflow or any(shape.schedules) or shape.exploration != "epsilon_greedy"
    )
    return task.columns.algorithm.learner is QLearning and not has_extras and not task.variant.has_start


@inlined
def take_step(job: Job, variant: Variant, learner: Learner, step: int) -> None:
    """The chunk's `step`-th, from 1."""
    row = row_at(job, variant, learner, learner.state)
    action = epsilon_greedy(learner, row)
    state, reward = gather_outcomes(job.outcomes, sample_outcome(job, variant, learner, learner.state, action))
    target = fused(learner.gamma, best_value(row_at(job, variant, learner, state)), reward)
    old = gather(job.memory, row.first + action)
    scatter(job.memory, row.first + action, fused(learner.alpha, target - old, old))
    learner.total += reward

    over = (state == variant.states) | (learner.deadline == step)
    if variant.caps_episodes:
        learner.flags = where(over & (state != variant.states), learner.flags | EPISODE_CUT, learner.flags)
    learner.episodes += convert(over, uint32)
    learner.finished = where(over, learner.total, learner.finished)
    learner.deadline = where(over, step + job.time_limit, learner.deadline)
    if variant.starts == 1:
        state = where(over, job.start_state, state)
    elif bits_of(over):
        # Every lane draws, so those in mid-episode get their generator back.
        random = learner.random
        state = where(over, sample_start(job, variant, learner), state)
        learner.random = where(over, learner.random, random)
    learner.state = state


@inlined
def run_chunk(job: Job, variant: Variant, each: Any, lanes: int) -> None:
    """The first `lanes` lanes hold agents. The rest copy lane 0: they write what it writes, so need no mask."""
    learner, step = as_lanes(each), 0
    length = CHUNK if variant.by_episodes else int(each.remaining[0])
    while lanes > 0:
        for lane in range(lanes, LANES):
            copy_lane(each, 0, lane)
        arrived = 0
        while step < length and not arrived:
            step += 1
            take_step(job, variant, learner, step)
            if variant.by_episodes:
                arrived = bits_of(learner.episodes == learner.remaining)
        for lane in range(lanes - 1, -1, -1):
            if step == length or arrived >> lane & 1:
                return_agent(job, each, lane)
                totals = each.episodes[lane], each.deadline[lane], each.total[lane], each.finished[lane]
                carry_over(job, variant, int(each.index[lane]), step, *totals)
                lanes -= 1
                copy_lane(each, lanes, lane)


@cache
def plain_kernel(quads: int) -> Any:
    """For rows of that many quads; or, with 0, of any width. Each takes seconds to compile."""

    def train(job: Job, variant: Variant, scratch: Array, first: int, stop: int, log_goal: int, chunks: Array) -> None:
        """Advance agents `first` to `stop` until each has passed `log_goal` log points, or used up its `chunks`."""
        each = scratch[0]
        if quads:
            variant = with_field(variant, "quads", quads)
        while first < stop:
            lanes, index = 0, first
            while lanes < LANES and index < stop:
                if job.agents[index].logged < log_goal and chunks[index] > 0:
                    chunks[index] -= 1
                    take_agent(job, variant, each, lanes, index)
                    each.remaining[lanes], each.deadline[lanes] = chunk_limits(job, variant, index)
                    each.episodes[lanes] = each.total[lanes] = each.finished[lanes] = 0
                    lanes += 1
                elif lanes == 0:
                    first += 1
                index += 1
            run_chunk(job, variant, each, lanes)

    return kernel(train, quads)
