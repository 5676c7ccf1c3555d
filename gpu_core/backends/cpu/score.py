"""The exact return of each agent's greedy policy, by backward induction, LANES agents at a time.

The policy is first folded into one reward for each state and one weight for each of its successors.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from gpu_core.agents.packed_table import PackedTable
from gpu_core.backends.cpu.compiler import inlined, kernel
from gpu_core.backends.cpu.lanes import LANES, bits_of, convert, fused, spread, where
from gpu_core.backends.cpu.learner import LEARNER, Learner, acting_row, take_agent
from gpu_core.backends.cpu.memory import aligned, as_lanes, load, store
from gpu_core.backends.cpu.pack import Pack
from gpu_core.backends.cpu.policy import best_value, read_quad
from gpu_core.backends.job import Constants, Job
from gpu_core.backends.score_tiling import ScoreTiling, choose_score_tiling
from gpu_core.backends.table_arrays import ScoreArrays, TableArrays, TableConstants, score_type
from gpu_core.validation import Array

TILE = 128  # states
WORK_PER_PIECE = 2**27  # multiply-adds, so that Ctrl-C is soon heard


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
def fold_policy(
    job: Job,
    constants: Constants,
    arrays: TableArrays,
    scored: ScoreArrays,
    learner: Learner,
    state: int,
    folded: Folded,
    first: int,
) -> int:
    """Write one state's reward, and its weights from `first` on. Returns where they end."""
    row = acting_row(job, constants, learner, spread(arrays.row_of[state]))
    best = best_value(row)
    weights = folded.weights
    offset = int64(scored.successor_offsets[state])
    slots = int64(scored.successor_offsets[state + 1]) - offset
    real = weights.dtype.type
    count = reward = zero = spread(real(0))
    for slot in range(slots):
        store(weights, first + slot, zero)
    for action in range(constants.actions):
        cell = state * constants.actions + action
        if arrays.offsets[cell] == arrays.offsets[cell + 1]:
            continue
        greedy = (read_quad(row, action // 4)[action % 4] == best) & ((learner.tie_multiplier != 0) | (count == 0))
        count += convert(greedy, real)
        reward += where(greedy, scored.expected_reward[cell], zero)
        for at in range(arrays.offsets[cell], arrays.offsets[cell + 1]):
            if scored.slots[at] >= 0:
                target = first + scored.slots[at]
                store(weights, target, load(weights, target) + where(greedy, scored.weights[at], zero))
    share = 1 / count
    end = first
    store(folded.rewards, state, reward * share)
    for slot in range(slots):
        weight = load(weights, first + slot) * share
        if bits_of(weight != 0):
            store(weights, end, weight)
            folded.sources[end] = scored.successors[offset + slot]
            end += 1
    return end


@inlined
def back_up(folded: Folded, first: int, stop: int, now: int, later: int) -> bool:
    """Write some states' values one step later, from the buffer at `now`. Return whether any differs."""
    at = int64(folded.ends[first - 1]) if first else 0
    changed = False
    for state in range(first, stop):
        value = load(folded.rewards, state)
        while at < folded.ends[state]:
            value = fused(load(folded.weights, at), load(folded.values, now + folded.sources[at]), value)
            at += 1
        changed = changed or bits_of(value != load(folded.values, now + state)) != 0
        store(folded.values, later + state, value)
    return changed


@inlined
def sweep_to_horizon(folded: Folded, states: int, horizon: int, tiling: ScoreTiling) -> int:
    """Returns where the buffer with the last values begins."""
    done = 0
    changed = True
    while changed and done < horizon:
        sweeps = min(tiling.sweeps, horizon - done)
        changed = False
        for tile in range(0, states + (sweeps - 1) * tiling.reach, tiling.width):
            for sweep in range(sweeps):
                left = tile - sweep * tiling.reach
                now = (done + sweep) % 2 * states
                first = max(left, 0)
                stop = min(left + tiling.width, states)
                if first < stop:
                    changed |= back_up(folded, first, stop, now, states - now)
        done += sweeps
    return done % 2 * states


@kernel
def score(
    job: Job,
    constants: Constants,
    arrays: TableArrays,
    table: TableConstants,
    scored: ScoreArrays,
    scratch: Array,
    first: int,
    stop: int,
    point: int,
    folded: Folded,
    tiling: ScoreTiling,
) -> None:
    for group in range(first, stop, LANES):
        for lane in range(LANES):
            take_agent(job, constants, scratch[0], lane, min(group + lane, stop - 1))
        end = 0
        for state in range(table.states):
            folded.ends[state] = end = fold_policy(
                job, constants, arrays, scored, as_lanes(scratch[0]), state, folded, end
            )
            store(folded.values, state, spread(folded.values.dtype.type(0)))

        now = sweep_to_horizon(folded, table.states, scored.horizon, tiling)
        for lane in range(min(LANES, stop - group)):
            total = 0.0
            for start in range(table.starts):
                state = arrays.outcomes[arrays.first_start + start].next_state
                total += scored.start_probability[start] * folded.values[LANES * (now + state) + lane]
            job.curves[(2 * job.curve_points + point) * job.agent_count + group + lane] = total * scored.reward_scale


def score_exactly(pack: Pack, packed: PackedTable, point: int) -> None:
    protocol = pack.task.protocol
    real = score_type(protocol)
    inputs = (
        pack.job,
        pack.constants,
        TableArrays.of(packed),
        TableConstants.of(packed),
        ScoreArrays.of(packed, protocol),
    )
    tiling = choose_score_tiling(packed, TILE)
    successors = len(packed.successors)

    def work(first: int, stop: int) -> None:
        folded = Folded.allocate(packed.states, successors, real)
        score(*inputs, aligned(1, LEARNER), first, stop, point, folded, tiling)

    groups = max(1, WORK_PER_PIECE // ((packed.states + successors) * protocol.eval_horizon))
    pack.share_out(work, groups * LANES, LANES * real.itemsize * (3 * packed.states + successors))
