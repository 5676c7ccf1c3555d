"""Training: LANES agents in lockstep, each lane taking the next agent when its own is done."""

from functools import cache
from typing import Any

from numba import uint32

from gpu_core.backends.cpu.compiler import inlined, kernel, with_field
from gpu_core.backends.cpu.environment import row_of, sample_outcome, sample_start
from gpu_core.backends.cpu.lanes import LANES, bits_of, convert, spread, where
from gpu_core.backends.cpu.learner import (
    Learner,
    Transition,
    acting_row,
    epsilon_greedy,
    follow_schedules,
    return_agent,
    take_agent,
    tick_where,
)
from gpu_core.backends.cpu.memory import as_lanes, copy_lane, gather_outcomes
from gpu_core.backends.cpu.rules import learn, q_learning
from gpu_core.backends.job import Job, Variant
from gpu_core.backends.records import CHUNK, NO_ACTION, NO_TIME_LIMIT
from gpu_core.metrics import EPISODE_CUT
from gpu_core.validation import Array


@kernel
def start_agents(job: Job, variant: Variant, scratch: Array, first: int, stop: int) -> None:
    each, learner = scratch[0], as_lanes(scratch[0])
    for group in range(first, stop, LANES):
        for lane in range(LANES):
            each.random[lane] = job.streams[(group + lane) % job.seeds]
        learner.state = sample_start(job, variant, learner)
        for lane in range(min(LANES, stop - group)):
            each.index[lane] = group + lane
            each.action[lane] = NO_ACTION
            each.alpha_factor[lane] = each.epsilon_factor[lane] = 1
            return_agent(job, each, lane)


@inlined
def take_step(job: Job, variant: Variant, learner: Learner, step: int, extras: bool | None) -> None:
    """The chunk's `step`-th, from 1. Where `extras` is None, Numba compiles plain Q-learning alone."""
    row, random = row_of(job, variant, learner.state), learner.random
    action = epsilon_greedy(learner, acting_row(job, variant, learner, row))
    if variant.chooses_ahead:
        chosen = learner.action != NO_ACTION
        action, learner.random = where(chosen, learner.action, action), where(chosen, random, learner.random)
    sampled = sample_outcome(job, variant, learner, learner.state, action)
    state, reward = gather_outcomes(job.outcomes, sampled)
    transition = Transition(row, action, sampled, row_of(job, variant, state), reward)
    if extras is None:
        q_learning(job, variant, learner, transition)
    else:
        learn(job, variant, learner, transition)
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
    if extras is not None:
        learner.action = where(over, NO_ACTION, learner.action)
        if variant.epsilon_schedule or variant.alpha_schedule:
            tick_where(variant, learner, over | spread(variant.ticks_each_step))


@inlined
def begin_chunk(job: Job, variant: Variant, each: Any, lane: int, index: int) -> None:
    agent = job.agents[index]
    take_agent(job, variant, each, lane, index)
    position = agent.episodes if variant.by_episodes else agent.steps
    each.remaining[lane] = min(job.log_points[agent.logged].position - position, CHUNK)
    age = 0 if job.time_limit == NO_TIME_LIMIT else agent.steps - agent.finished_steps
    each.deadline[lane] = job.time_limit - age
    each.episodes[lane] = each.total[lane] = each.finished[lane] = 0


@inlined
def end_chunk(job: Job, variant: Variant, each: Any, lane: int, steps: int) -> None:
    index = int(each.index[lane])
    agent = job.agents[index]
    return_agent(job, each, lane)
    if each.episodes[lane] > 0:
        agent.episodes += each.episodes[lane]
        agent.finished_steps = agent.steps + (each.deadline[lane] - job.time_limit)
        agent.finished_return = agent.total_return + each.finished[lane]
    agent.steps += steps
    agent.total_return += each.total[lane]
    if (agent.episodes if variant.by_episodes else agent.steps) == job.log_points[agent.logged].position:
        write_log_point(job, index)


@inlined
def write_log_point(job: Job, index: int) -> None:
    agent, totals = job.agents[index], job.curve_totals[index]
    log_point = job.log_points[agent.logged]
    agent.logged += 1
    if log_point.tail_starts:
        totals.tail_episodes = agent.episodes
        totals.tail_return = agent.finished_return
    episodes = agent.episodes - totals.point_episodes
    if log_point.point >= 0 and episodes > 0:
        online = log_point.point * job.agent_count + index
        job.curves[online] = (agent.finished_return - totals.point_return) / episodes
        job.curves[online + job.curve_points * job.agent_count] = (agent.finished_steps - totals.point_steps) / episodes
        totals.point_episodes = agent.episodes
        totals.point_steps = agent.finished_steps
        totals.point_return = agent.finished_return


@inlined
def run_chunk(job: Job, variant: Variant, each: Any, lanes: int, extras: bool | None) -> None:
    """The first `lanes` lanes hold agents. The rest copy lane 0: they write what it writes, so need no mask."""
    learner, step = as_lanes(each), 0
    length = CHUNK if variant.by_episodes else int(each.remaining[0])
    while lanes > 0:
        for lane in range(lanes, LANES):
            copy_lane(each, 0, lane)
        if extras is not None:
            follow_schedules(variant, learner)
        arrived = 0
        while step < length and not arrived:
            step += 1
            take_step(job, variant, learner, step, extras)
            if variant.by_episodes:
                arrived = bits_of(learner.episodes == learner.remaining)
        for lane in range(lanes - 1, -1, -1):
            if step == length or arrived >> lane & 1:
                end_chunk(job, variant, each, lane, step)
                lanes -= 1
                copy_lane(each, lanes, lane)


@inlined
def specialise(variant: Variant, quads: int, plain: bool) -> Variant:
    """The variant with the fields that cost most at run time made constant. Each choice takes seconds to compile."""
    if quads:
        variant = with_field(variant, "quads", quads)
    if plain:
        variant = with_field(with_field(variant, "has_hidden_states", False), "may_overflow", False)
        variant = with_field(with_field(variant, "tables", 1), "chooses_ahead", False)
        variant = with_field(variant, "alpha_schedule", 0)
    return variant


def train_kernel(variant: Variant) -> Any:
    schedules = variant.epsilon_schedule or variant.alpha_schedule
    if variant.has_hidden_states or variant.may_overflow or variant.algorithm or schedules:
        return _train_kernel(int(variant.quads == 1), False)
    return _train_kernel(variant.quads if variant.quads <= 2 else 0, True)


@cache
def _train_kernel(quads: int, plain: bool) -> Any:
    extras = None if plain else True

    def train(job: Job, general: Variant, scratch: Array, first: int, stop: int, log_goal: int, chunks: Array) -> None:
        """Advance agents `first` to `stop` until each has passed `log_goal` log points, or used up its `chunks`."""
        variant = specialise(general, quads, plain)
        while first < stop:
            lanes, index = 0, first
            while lanes < LANES and index < stop:
                if job.agents[index].logged < log_goal and chunks[index] > 0:
                    chunks[index] -= 1
                    begin_chunk(job, variant, scratch[0], lanes, index)
                    lanes += 1
                elif lanes == 0:
                    first += 1
                index += 1
            run_chunk(job, variant, scratch[0], lanes, extras)

    return kernel(train, quads, plain)
