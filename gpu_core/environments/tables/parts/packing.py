"""Packing a table for the devices."""

from weakref import WeakKeyDictionary

import numpy as np

from gpu_core.agents.packed_table import PackedTable
from gpu_core.agents.records import OUTCOME
from gpu_core.environments.tables.table import Table
from gpu_core.validation import Array

_packed: WeakKeyDictionary[Table, dict[bool, PackedTable]] = WeakKeyDictionary()


def packed(table: Table, keeps_numbers: bool = False) -> PackedTable:
    """Pack a table, once. With `keeps_numbers`, row i of Q is its state i, even where no agent can reach that."""
    made = _packed.setdefault(table, {})
    if keeps_numbers not in made:
        made[keeps_numbers] = _pack(table, keeps_numbers)
    return made[keeps_numbers]


def _pack(table: Table, keeps_numbers: bool) -> PackedTable:
    live = table.reachable
    actions = table.actions
    end = len(live)
    number = np.full(len(table.start), end, np.uint32)
    number[live] = np.arange(end)
    seen_as = np.append(np.arange(table.states), table.hidden)[live]
    if keeps_numbers:
        visible = np.arange(table.states)
        row_of = seen_as
    else:
        visible, row_of = np.unique(seen_as, return_inverse=True)
    blank = np.full((len(visible) + 1, -(-actions // 4) * 4), -np.inf, np.float32)
    blank[:-1, :actions][table.legal[visible]] = 0
    blank[-1, :actions] = 0

    counts = np.diff(table.offsets).reshape(-1, actions)
    kept = np.repeat(number < end, counts.sum(axis=1))
    counts = counts[live]
    starts = np.flatnonzero(table.start)
    offsets = np.concatenate([[0], np.cumsum(np.append(counts, len(starts)))]).astype(np.uint32)
    next_state = np.where(table.terminated[kept], end, number[table.next_state[kept]])
    probability = table.probability[kept]
    reward = table.reward[kept]
    outcomes = np.zeros(offsets[-1], OUTCOME)
    outcomes["next_state"] = np.append(next_state, number[starts])
    outcomes["reward"][: len(reward)] = reward
    outcomes["reward"] += 0  # a tiny negative reward rounds to -0.0
    all_probability = np.append(probability, table.start[starts])

    state = np.repeat(np.arange(end), counts.sum(axis=1))
    goes_on = next_state < end
    edges, edge_of = np.unique((state * end + next_state)[goes_on], return_inverse=True)
    successor_offsets = np.searchsorted(edges, np.arange(end + 1) * end)
    slots = np.full(len(state), -1, np.int32)
    slots[goes_on] = edge_of - successor_offsets[state[goes_on]]
    reward_scale = 2.0**40 if np.abs(reward).max() > 1e28 else 1.0
    legal = np.flatnonzero(counts)
    expected_reward = np.zeros(counts.size)
    cell = np.repeat(np.arange(len(legal)), counts.ravel()[legal])
    expected_reward[legal] = np.bincount(cell, probability * reward) / reward_scale

    return PackedTable(
        states=end,
        actions=actions,
        numbers=live,
        visible=visible,
        row_of=np.append(row_of, len(visible)).astype(np.uint32),
        blank=blank,
        offsets=offsets,
        outcomes=outcomes,
        thresholds=thresholds_of(all_probability, offsets),
        even_outcomes=int(counts.max()) if counts.min() == counts.max() and _all_equal(probability) else 0,
        even_starts=_all_equal(table.start[starts]),
        successor_offsets=successor_offsets.astype(np.uint32),
        successors=(edges % end).astype(np.uint32),
        slots=slots,
        probability=all_probability,
        expected_reward=expected_reward,
        reward_scale=reward_scale,
    )


def _all_equal(probability: Array) -> bool:
    return bool(np.ptp(probability) < 1e-12)


def thresholds_of(probability: Array, offsets: Array) -> Array:
    # Integer sums stay exact however long the table: the running total may wrap, its differences do not.
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(np.ceil(probability * 2.0**52).astype(np.uint64))])
    within = running[1:] - np.repeat(running[offsets[:-1]], np.diff(offsets))
    return np.minimum((within - np.uint64(1)) >> np.uint64(20), 2**32 - 1).astype(np.uint32)
