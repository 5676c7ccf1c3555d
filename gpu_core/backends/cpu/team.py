"""Training an agent that learns from batches. Here the lanes are its environments."""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, int64, njit

from gpu_core.backends.batches import Shape, Workspace
from gpu_core.backends.cpu import batch as batches
from gpu_core.backends.cpu import replay as replays
from gpu_core.backends.cpu.compiler import inlined, kernel
from gpu_core.backends.cpu.environment import row_of, sample_outcome, sample_start
from gpu_core.backends.cpu.lanes import LANES, first_lane
from gpu_core.backends.cpu.learner import epsilon_greedy, row_at, take_agent, tick_many
from gpu_core.backends.cpu.memory import as_lanes
from gpu_core.backends.cpu.network import Network, adam, backward, read_off
from gpu_core.backends.cpu.random import draw
from gpu_core.backends.cpu.train import note_mark
from gpu_core.backends.job import Job, Variant
from gpu_core.backends.records import LARGEST_ERROR, NO_TIME_LIMIT
from gpu_core.metrics import DIVERGED, EPISODE_CUT
from gpu_core.validation import Array


class Crew(NamedTuple):
    """One agent's parts."""

    agent: Any
    setting: Any
    team: Any
    walkers: Array
    targets: Array
    batch: batches.Batch
    replay: replays.Replay
    network: Network


@njit(inline="always")  # without reference counting, only a function that is written out in place can return a view
def share_of(array: Array, index: int, agents: int) -> Array:
    size = len(array) // agents
    return array[index * size : (index + 1) * size]


@inlined
def walk(job: Job, variant: Variant, crew: Crew, each: Any, active: int, reward_unit: float) -> int:
    """One step in each of the first `active` environments. Returns how many episodes ended."""
    learner, agent, unit = as_lanes(each), crew.agent, batches.unit_of(crew.team)
    total = finished = episodes = 0
    for group in range(0, active, LANES):
        for lane in range(LANES):
            walker = crew.walkers[min(group + lane, active - 1)]
            each.random[lane], each.state[lane] = walker.random, walker.state
        if agent.steps == 0:
            learner.state = sample_start(job, variant, learner)
        row = row_of(job, variant, learner.state)
        if len(crew.targets):
            read_off(crew.network, crew.team, job.blank, crew.batch.q, crew.batch.width, int64(first_lane(row)))
        action = epsilon_greedy(learner, row_at(job, variant, learner, row))
        learner.outcome = sample_outcome(job, variant, learner, learner.state, action)
        learner.action = row * crew.batch.width + action
        learner.state = sample_start(job, variant, learner)

        for lane in range(min(LANES, active - group)):
            walker, outcome, cell = (
                crew.walkers[group + lane],
                job.outcomes[each.outcome[lane]],
                int64(each.action[lane]),
            )
            if len(crew.replay.buffer):
                replays.store(crew.replay, crew.team, agent.steps, cell, each.outcome[lane])
            else:
                after = int64(job.row_of[outcome.next_state])
                batches.add(
                    crew.batch,
                    unit,
                    cell,
                    batches.error_of(crew.batch, crew.setting.gamma, cell, outcome.reward, after),
                )
            reward = int64(np.rint(outcome.reward * (1 / reward_unit)))
            total += reward
            walker.earned += reward
            walker.age += 1
            walker.random, walker.state, walker.cell = each.random[lane], outcome.next_state, cell
            if walker.state == variant.states or (walker.age == job.time_limit and job.time_limit != NO_TIME_LIMIT):
                if variant.caps_episodes and walker.state != variant.states:
                    agent.flags |= EPISODE_CUT
                finished += walker.earned
                episodes += 1
                agent.finished_steps += walker.age
                walker.earned = walker.age = 0
                walker.state = each.state[lane]
    agent.total_return += total * reward_unit
    agent.finished_return += finished * reward_unit
    return episodes


@inlined
def learn_from_replay(job: Job, crew: Crew, each: Any) -> None:
    setting, samples, stored, unit = crew.setting, crew.replay.batch, crew.agent.steps + 1, batches.unit_of(crew.team)
    is_network, width = len(crew.targets) > 0, crew.batch.width
    if is_network and stored % setting.train_period:
        return
    each.random[0] = crew.agent.random
    replays.sample(crew.replay, setting, first_lane(draw(as_lanes(each))), stored)
    crew.agent.random = each.random[0]
    for item in range(len(samples)):
        sample = samples[item]
        outcome, cell = job.outcomes[sample.outcome], int64(sample.cell)
        after = int64(job.row_of[outcome.next_state])
        if is_network:
            target = outcome.reward + setting.gamma * crew.targets[after]
            sample.error = backward(
                crew.network, cell // width, cell % width, target, sample.weight / float32(len(samples))
            )
            if not abs(sample.error) <= LARGEST_ERROR:
                crew.team.diverged = 1
        else:
            sample.error = batches.error_of(crew.batch, setting.gamma, cell, outcome.reward, after)
            batches.add(crew.batch, unit, cell, sample.weight * sample.error)
    if is_network:
        adam(crew.network, crew.team, each.alpha[0])
    for item in range(0 if is_network else len(samples)):
        batches.apply(crew.batch, unit, setting, crew.team, each.alpha[0], int64(samples[item].cell))
    replays.reprioritise(crew.replay, setting, crew.team)


@inlined
def read_table(job: Job, crew: Crew, as_targets: bool) -> None:
    """The whole Q-table from the network. Its best values are what a copy of the network would give as targets."""
    for row in range(len(crew.targets) - 1):
        best = read_off(crew.network, crew.team, job.blank, crew.batch.q, crew.batch.width, row)
        if as_targets:
            crew.targets[row] = best


@inlined
def step(job: Job, variant: Variant, space: Workspace, crew: Crew, each: Any) -> None:
    agent, unit = crew.agent, batches.unit_of(crew.team)
    active = len(crew.walkers) if variant.by_episodes else min(len(crew.walkers), int64(space.budget) - agent.steps)
    if len(crew.targets) and agent.steps % crew.setting.target_period == 0:
        read_table(job, crew, np.bool_(True))
    episodes = walk(job, variant, crew, each, active, space.reward_unit)
    if len(crew.replay.buffer):
        learn_from_replay(job, crew, each)
    else:
        for environment in range(active):
            batches.apply(
                crew.batch, unit, crew.setting, crew.team, each.alpha[0], int64(crew.walkers[environment].cell)
            )
    agent.steps += active
    agent.episodes += episodes
    if variant.epsilon_schedule or variant.alpha_schedule:
        tick_many(variant, as_lanes(each), active if variant.ticks_each_step else episodes)


@kernel
def train_teams(
    job: Job,
    variant: Variant,
    shape: Shape,
    space: Workspace,
    scratch: Any,
    first: int,
    stop: int,
    marks: int,
    allowance: int,
) -> None:
    """As `train`. `allowance` counts steps of every environment. `scratch` is a learner and the hidden units."""
    each, count = scratch[0][0], job.agent_count
    for index in range(first, stop):
        agent = job.agents[index]
        if agent.mark >= marks:
            continue
        q, sums, visits = (
            share_of(job.memory, index, count),
            share_of(space.sums, index, count),
            share_of(space.visits, index, count),
        )
        buffer, tree = share_of(space.buffer, index, count), share_of(space.priorities, index, count)
        crew = Crew(
            agent,
            job.settings[index // job.seeds],
            space.teams[index],
            share_of(space.walkers, index, count),
            share_of(space.targets, index, count),
            batches.Batch(q, sums, visits, 4 * variant.quads),
            replays.Replay(buffer, tree, share_of(space.batch, index, count)),
            Network(share_of(space.network, index, count), space.features, scratch[1], shape.inputs, variant.actions),
        )
        for lane in range(LANES):
            take_agent(job, variant, each, lane, index)
        tick_many(variant, as_lanes(each), int64(0))
        for _ in range(allowance):
            step(job, variant, space, crew, each)
            position = agent.episodes if variant.by_episodes else agent.steps
            while agent.mark < job.marks_in_all and position >= job.marks[agent.mark].position:
                note_mark(job, index)
            if agent.mark >= marks:
                break
        read_table(job, crew, np.bool_(False))
        agent.alpha_factor, agent.epsilon_factor = each.alpha_factor[0], each.epsilon_factor[0]
        agent.flags |= crew.team.diverged * DIVERGED
