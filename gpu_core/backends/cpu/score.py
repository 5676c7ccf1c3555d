"""The exact return of each agent's greedy policy, by backward induction, LANES agents at a time.

The policy is first folded into one reward for each state and one weight for each of its successors.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from gpu_core.agents.task import Job, Variant
from gpu_core.backends.cpu.compiler import inlined, kernel
from gpu_core.backends.cpu.lanes import LANES, bits_of, convert, fused, spread, where
from gpu_core.backends.cpu.learner import Learner, acting_row, take_agent
from gpu_core.backends.cpu.memory import aligned, as_lanes, load, store
from gpu_core.backends.cpu.policy import best_value, read_quad
from gpu_core.backends.tiling import Tiling
from gpu_core.validation import Array


class Folded(NamedTuple):
    """One thread's scratch. Floats are [..., lane]. Only successors that some lane's policy reaches are kept."""

    rewards: Array
    values: Array  # two buffers
    weights: Array
    sources: Array
    ends: Array  # where each state's weights end

    @classmethod
    def allocate(cls, states: int, successors: int, kind: np.dtype) -> "Folded":
        rewards, values, weights = (aligned(LANES * size, kind) for size in (states, 2 * states, successors))
        return cls(rewards, values, weights, np.empty(successors, np.uint32), np.empty(states, np.uint32))


@inlined
def fold_policy(job: Job, variant: Variant, learner: Learner, state: int, folded: Folded, first: int) -> int:
    """Write one state's reward, and its weights from `first` on. Returns where they end."""
    row = acting_row(job, variant, learner, spread(job.row_of[state]))
    best, weights, offset = best_value(row), folded.weights, int64(job.successor_offsets[state])
    slots = int64(job.successor_offsets[state + 1]) - offset
    real = weights.dtype.type
    count = reward = zero = spread(real(0))
    for slot in range(slots):
        store(weights, first + slot, zero)
    for action in range(variant.actions):
        cell = state * variant.actions + action
        if job.offsets[cell] == job.offsets[cell + 1]:
            continue
        greedy = (read_quad(row, action // 4)[action % 4] == best) & ((learner.tie_multiplier != 0) | (count == 0))
        count += convert(greedy, real)
        reward += where(greedy, job.expected_reward[cell], zero)
        for at in range(job.offsets[cell], job.offsets[cell + 1]):
            if job.slots[at] >= 0:
                target = first + job.slots[at]
                store(weights, target, load(weights, target) + where(greedy, job.weights[at], zero))
    share, end = 1 / count, first
    store(folded.rewards, state, reward * share)
    for slot in range(slots):
        weight = load(weights, first + slot) * share
        if bits_of(weight != 0):
            store(weights, end, weight)
            folded.sources[end] = job.successors[offset + slot]
            end += 1
    return end


@inlined
def back_up(folded: Folded, first: int, stop: int, now: int, later: int) -> bool:
    """Some states' values one step later, from the buffer at `now`. Returns whether any differs."""
    at, changed = int64(folded.ends[first - 1]) if first else 0, False
    for state in range(first, stop):
        value = load(folded.rewards, state)
        while at < folded.ends[state]:
            value = fused(load(folded.weights, at), load(folded.values, now + folded.sources[at]), value)
            at += 1
        changed = changed or bits_of(value != load(folded.values, now + state)) != 0
        store(folded.values, later + state, value)
    return changed


@inlined
def sweep_to_horizon(folded: Folded, states: int, horizon: int, tiling: Tiling) -> int:
    """Returns where the buffer with the last values begins."""
    done, changed = 0, True
    while changed and done < horizon:
        sweeps, changed = min(tiling.sweeps, horizon - done), False
        for tile in range(0, states + (sweeps - 1) * tiling.reach, tiling.width):
            for sweep in range(sweeps):
                left, now = tile - sweep * tiling.reach, (done + sweep) % 2 * states
                first, stop = max(left, 0), min(left + tiling.width, states)
                if first < stop:
                    changed |= back_up(folded, first, stop, now, states - now)
        done += sweeps
    return done % 2 * states


@kernel
def score(
    job: Job, variant: Variant, scratch: Array, first: int, stop: int, point: int, folded: Folded, tiling: Tiling
) -> None:
    for group in range(first, stop, LANES):
        for lane in range(LANES):
            take_agent(job, variant, scratch[0], lane, min(group + lane, stop - 1))
        end = 0
        for state in range(variant.states):
            folded.ends[state] = end = fold_policy(job, variant, as_lanes(scratch[0]), state, folded, end)
            store(folded.values, state, spread(folded.values.dtype.type(0)))

        now = sweep_to_horizon(folded, variant.states, job.horizon, tiling)
        for lane in range(min(LANES, stop - group)):
            total = 0.0
            for start in range(variant.starts):
                state = job.outcomes[job.first_start + start].next_state
                total += job.start_probability[start] * folded.values[LANES * (now + state) + lane]
            job.curves[(2 * job.curve_points + point) * job.agent_count + group + lane] = total * job.reward_scale
