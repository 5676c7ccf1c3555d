"""Training an agent that learns from batches. Here the lanes are its environments."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, njit

from gpu_core.agents.records import NO_TIME_LIMIT
from gpu_core.agents.task import Job, Variant
from gpu_core.backends.batches import Workspace
from gpu_core.backends.cpu import batch as batches
from gpu_core.backends.cpu import replay as replays
from gpu_core.backends.cpu.agents import write_log_point
from gpu_core.backends.cpu.compiler import inlined, kernel
from gpu_core.backends.cpu.environment import row_of, sample_outcome, sample_start
from gpu_core.backends.cpu.lanes import LANES, lane_of
from gpu_core.backends.cpu.learner import epsilon_greedy, row_at, take_agent
from gpu_core.backends.cpu.memory import as_lanes
from gpu_core.backends.cpu.random import draw
from gpu_core.backends.cpu.schedules import tick
from gpu_core.metrics import DIVERGED, EPISODE_CUT
from gpu_core.validation import Array


class BatchedAgent(NamedTuple):
    """One agent's parts."""

    agent: Any
    setting: Any
    shared: Any
    env_states: Array
    batch: batches.Batch
    replay: replays.Replay


@njit(inline="always")  # without reference counting, only a function that is written out in place can return a view
def share_of(array: Array, index: int, agents: int) -> Array:
    size = len(array) // agents
    return array[index * size : (index + 1) * size]


@inlined
def step_environments(
    job: Job, variant: Variant, batched: BatchedAgent, each: Any, active: int, reward_unit: float
) -> int:
    """One step in each of the first `active` environments. Returns how many episodes ended."""
    learner, agent, unit = as_lanes(each), batched.agent, batches.unit_of(batched.shared)
    total = finished = episodes = 0
    for group in range(0, active, LANES):
        for lane in range(LANES):
            env_state = batched.env_states[min(group + lane, active - 1)]
            each.random[lane], each.state[lane] = env_state.random, env_state.state
        if agent.steps == 0:
            learner.state = sample_start(job, variant, learner)
        row = row_of(job, variant, learner.state)
        action = epsilon_greedy(learner, row_at(job, variant, learner, row))
        learner.outcome = sample_outcome(job, variant, learner, learner.state, action)
        learner.action = row * batched.batch.width + action
        learner.state = sample_start(job, variant, learner)

        for lane in range(min(LANES, active - group)):
            env_state, outcome, cell = (
                batched.env_states[group + lane],
                job.outcomes[each.outcome[lane]],
                int64(each.action[lane]),
            )
            if len(batched.replay.buffer):
                replays.store(batched.replay, batched.shared, agent.steps, cell, each.outcome[lane])
            else:
                after = int64(job.row_of[outcome.next_state])
                batches.add(
                    batched.batch,
                    unit,
                    cell,
                    batches.error_of(batched.batch, batched.setting.gamma, cell, outcome.reward, after),
                )
            reward = int64(np.rint(outcome.reward * (1 / reward_unit)))
            total += reward
            env_state.earned += reward
            env_state.age += 1
            env_state.random, env_state.state, env_state.cell = each.random[lane], outcome.next_state, cell
            if env_state.state == variant.states or (
                env_state.age == job.time_limit and job.time_limit != NO_TIME_LIMIT
            ):
                if variant.caps_episodes and env_state.state != variant.states:
                    agent.flags |= EPISODE_CUT
                finished += env_state.earned
                episodes += 1
                agent.finished_steps += env_state.age
                env_state.earned = env_state.age = 0
                env_state.state = each.state[lane]
    agent.total_return += total * reward_unit
    agent.finished_return += finished * reward_unit
    return episodes


@inlined
def learn_from_replay(job: Job, batched: BatchedAgent, each: Any) -> None:
    setting, samples, stored, unit = (
        batched.setting,
        batched.replay.batch,
        batched.agent.steps + 1,
        batches.unit_of(batched.shared),
    )
    each.random[0] = batched.agent.random
    replays.sample(batched.replay, setting, lane_of(draw(as_lanes(each)), 0), stored)
    batched.agent.random = each.random[0]
    for item in range(len(samples)):
        sample = samples[item]
        outcome, cell = job.outcomes[sample.outcome], int64(sample.cell)
        after = int64(job.row_of[outcome.next_state])
        sample.error = batches.error_of(batched.batch, setting.gamma, cell, outcome.reward, after)
        batches.add(batched.batch, unit, cell, sample.weight * sample.error)
    for item in range(len(samples)):
        batches.apply(batched.batch, unit, setting, batched.shared, each.alpha[0], int64(samples[item].cell))
    replays.reprioritise(batched.replay, setting, batched.shared)


@inlined
def step(job: Job, variant: Variant, space: Workspace, batched: BatchedAgent, each: Any) -> None:
    agent, unit = batched.agent, batches.unit_of(batched.shared)
    active = (
        len(batched.env_states)
        if variant.by_episodes
        else min(len(batched.env_states), int64(space.budget) - agent.steps)
    )
    episodes = step_environments(job, variant, batched, each, active, space.reward_unit)
    if len(batched.replay.buffer):
        learn_from_replay(job, batched, each)
    else:
        for environment in range(active):
            batches.apply(
                batched.batch,
                unit,
                batched.setting,
                batched.shared,
                each.alpha[0],
                int64(batched.env_states[environment].cell),
            )
    agent.steps += active
    agent.episodes += episodes
    if variant.epsilon_schedule or variant.alpha_schedule:
        tick(variant, batched.setting, agent, each, active if variant.ticks_each_step else episodes)


@kernel
def train_batched(
    job: Job,
    variant: Variant,
    space: Workspace,
    scratch: Any,
    first: int,
    stop: int,
    log_goal: int,
    allowance: int,
) -> None:
    """As `train`. `allowance` counts steps of every environment. `scratch` holds a learner."""
    each, count = scratch[0], job.agent_count
    for index in range(first, stop):
        agent = job.agents[index]
        if agent.logged >= log_goal:
            continue
        q, sums, visits = (
            share_of(job.memory, index, count),
            share_of(space.sums, index, count),
            share_of(space.visits, index, count),
        )
        buffer, tree = share_of(space.buffer, index, count), share_of(space.priorities, index, count)
        batched = BatchedAgent(
            agent,
            job.settings[index // job.seeds],
            space.batch_states[index],
            share_of(space.env_states, index, count),
            batches.Batch(q, sums, visits, 4 * variant.quads),
            replays.Replay(buffer, tree, share_of(space.batch, index, count)),
        )
        for lane in range(LANES):
            take_agent(job, variant, each, lane, index)
        tick(variant, batched.setting, agent, each, int64(0))
        for _ in range(allowance):
            step(job, variant, space, batched, each)
            position = agent.episodes if variant.by_episodes else agent.steps
            while agent.logged < job.log_point_count and position >= job.log_points[agent.logged].position:
                write_log_point(job, index)
            if agent.logged >= log_goal:
                break
        agent.flags |= batched.shared.diverged * DIVERGED
