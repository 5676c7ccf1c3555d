"""What a learning rule works with: the lanes' agents, their tables and their hyperparameters as they stand now."""

from typing import Any, NamedTuple

import numpy as np
from numba import boolean, float32, float64, uint32

from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.lanes import LANES, convert, fused, larger, magnitude, reinterpret, spread, where
from gpu_core.backends.cpu.memory import gather, scatter
from gpu_core.backends.cpu.policy import LOWEST, Row, best_value, pick_action
from gpu_core.backends.cpu.random import draw
from gpu_core.backends.cpu.schedules import decayed, power, scheduled
from gpu_core.backends.job import Job, Variant
from gpu_core.backends.records import GOLDEN, LARGEST_Q, MOST_VISITS
from gpu_core.learners.schedules import VISITS
from gpu_core.metrics import DIVERGED

_FIELDS = {
    "random": "u8",
    # What the schedules follow.
    **{f"{name}_{part}": "f8" for name in ("alpha", "epsilon") for part in ("start", "final", "rate", "factor")},
    "time": "f8",
    "index": "u4",  # which agent this is
    "memory": "u4",  # where its tables begin in job.memory
    "flags": "u4",
    "state": "u4",
    "action": "u4",
    "outcome": "u4",
    "seen": "u4",
    "planning_steps": "u4",
    "alpha": "f4",
    "epsilon": "f4",
    "gamma": "f4",
    "explore_below": "u4",  # epsilon, as a threshold for a draw
    "tie_multiplier": "u4",  # turns a draw into the one that breaks ties: 0 for the first of them
    # The chunk under way.
    "remaining": "u4",
    "deadline": "u4",
    "episodes": "u4",
    "total": "f4",
    "finished": "f4",
}
# `each.alpha[lane]` is one agent's, and `as_lanes(each).alpha` is all of them.
LEARNER = np.dtype([(name, code, LANES) for name, code in _FIELDS.items()], align=True)
Learner = Any


class Transition(NamedTuple):
    row: Any
    action: Any
    outcome: Any
    next_row: Any
    reward: Any


@inlined
def take_agent(job: Job, variant: Variant, each: Any, lane: int, index: int) -> None:
    agent, setting = job.agents[index], job.settings[index // job.seeds]
    each.index[lane] = index
    each.memory[lane] = index * variant.memory_rows * 4 * variant.quads
    each.random[lane] = agent.random
    each.flags[lane] = agent.flags
    each.state[lane] = agent.state
    each.action[lane] = agent.action
    each.seen[lane] = agent.seen
    each.time[lane] = agent.steps if variant.ticks_each_step else agent.episodes
    each.alpha[lane] = each.alpha_start[lane] = setting.alpha
    each.alpha_final[lane] = setting.alpha_final
    each.alpha_rate[lane] = setting.alpha_rate
    each.alpha_factor[lane] = agent.alpha_factor
    each.epsilon[lane] = each.epsilon_start[lane] = setting.epsilon
    each.epsilon_final[lane] = setting.epsilon_final
    each.epsilon_rate[lane] = setting.epsilon_rate
    each.epsilon_factor[lane] = agent.epsilon_factor
    each.planning_steps[lane] = setting.planning_steps
    each.gamma[lane] = setting.gamma
    each.explore_below[lane] = uint32(setting.epsilon * 4294967295.0)
    each.tie_multiplier[lane] = 0 if setting.first_of_ties else GOLDEN


@inlined
def return_agent(job: Job, each: Any, lane: int) -> None:
    agent = job.agents[each.index[lane]]
    agent.random = each.random[lane]
    agent.flags = each.flags[lane]
    agent.state = each.state[lane]
    agent.action = each.action[lane]
    agent.seen = each.seen[lane]
    agent.alpha_factor = each.alpha_factor[lane]
    agent.epsilon_factor = each.epsilon_factor[lane]


@inlined
def follow_schedules(variant: Variant, learner: Learner) -> None:
    start, final, rate = learner.epsilon_start, learner.epsilon_final, learner.epsilon_rate
    now = scheduled(variant.epsilon_schedule, start, final, rate, learner.time, learner.epsilon_factor)
    learner.epsilon = convert(now, float32)
    learner.explore_below = convert(now * 4294967295.0, uint32)
    start, final, rate = learner.alpha_start, learner.alpha_final, learner.alpha_rate
    now = scheduled(variant.alpha_schedule, start, final, rate, learner.time, learner.alpha_factor)
    learner.alpha = convert(now, float32)


@inlined
def tick_where(variant: Variant, learner: Learner, ticking: Any) -> None:
    learner.time += convert(ticking, float64)
    factor = learner.epsilon_factor
    learner.epsilon_factor = where(ticking, decayed(variant.epsilon_schedule, factor, learner.epsilon_rate), factor)
    factor = learner.alpha_factor
    learner.alpha_factor = where(ticking, decayed(variant.alpha_schedule, factor, learner.alpha_rate), factor)
    follow_schedules(variant, learner)


@inlined
def tick_many(variant: Variant, learner: Learner, ticks: int) -> None:
    """As many ticks at once in every lane, by repeated squaring."""
    learner.time += ticks
    epsilon_rate, alpha_rate = learner.epsilon_rate, learner.alpha_rate
    while ticks > 0:
        if ticks % 2:
            learner.epsilon_factor = decayed(variant.epsilon_schedule, learner.epsilon_factor, epsilon_rate)
            learner.alpha_factor = decayed(variant.alpha_schedule, learner.alpha_factor, alpha_rate)
        epsilon_rate, alpha_rate, ticks = epsilon_rate * epsilon_rate, alpha_rate * alpha_rate, ticks // 2
    follow_schedules(variant, learner)


@inlined
def row_at(job: Job, variant: Variant, learner: Learner, row: Any) -> Row:
    return Row(job.memory, learner.memory + row * (4 * variant.quads), variant.quads, 0)


@inlined
def acting_row(job: Job, variant: Variant, learner: Learner, row: Any) -> Row:
    """The values that the agent acts on."""
    width = 4 * variant.quads
    return Row(job.memory, learner.memory + row * width, variant.quads, (variant.tables - 1) * variant.rows * width)


@inlined
def epsilon_greedy(learner: Learner, row: Row) -> Any:
    drawn = draw(learner)
    explore = drawn < learner.explore_below
    tie_draw = drawn * where(explore, GOLDEN, learner.tie_multiplier)
    return pick_action(row, where(explore, LOWEST, best_value(row)), tie_draw)


@inlined
def update(job: Job, variant: Variant, learner: Learner, row: Any, action: Any, reward: Any, value: Any) -> None:
    """Move one cell toward reward + gamma × value."""
    update_where(job, variant, learner, row, action, reward, value, spread(boolean(True)))


@inlined
def update_where(
    job: Job, variant: Variant, learner: Learner, row: Any, action: Any, reward: Any, value: Any, active: Any
) -> None:
    cell, rate = row_at(job, variant, learner, row).first + action, learner.alpha
    if variant.alpha_schedule == VISITS:
        visits = cell + variant.visits_row * 4 * variant.quads
        count = reinterpret(gather(job.memory, visits), uint32)
        count += convert(active & (count < MOST_VISITS), uint32)
        scatter(job.memory, visits, reinterpret(count, float32))
        rate *= power(convert(count, float32), 0 - convert(learner.alpha_rate, float32))
        rate = larger(convert(learner.alpha_final, float32), rate)
    old = gather(job.memory, cell)
    moved = where(active, fused(rate, fused(learner.gamma, value, reward) - old, old), old)
    if variant.may_overflow:
        # An overflow is flagged and never stored, since the cores treat NaN differently.
        finite = magnitude(moved) <= LARGEST_Q
        learner.flags = where(finite, learner.flags, learner.flags | DIVERGED)
        moved = where(finite, moved, old)
    scatter(job.memory, cell, moved)
