"""A table as the cores read it: reachable states only, with integer thresholds."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from weakref import WeakKeyDictionary

import numpy as np

from gpu_core.agents.records import OUTCOME
from gpu_core.environments.tables.building import Outcomes, build_table
from gpu_core.environments.tables.table import Table
from gpu_core.validation import Array

LARGEST_GUIDE = 2**21  # entries


@dataclass(frozen=True)
class Layout:
    """States are renumbered. A terminated outcome leads to one more state, the end, whose row of Q stays zero."""

    states: int  # also the end's number
    actions: int
    numbers: Array  # the table's own for each state, in rising order
    visible: Array  # the table's state for each row of Q but the end's
    row_of: Array  # each state's row of Q, the end's too
    blank: Array  # [row, action padded to fours]: 0, or -inf where the action is illegal
    # Training. The starts follow the last action's outcomes, as if they were the outcomes of one more.
    offsets: Array
    outcomes: Array
    thresholds: Array  # an outcome is the first of its action whose threshold the draw does not exceed
    even_outcomes: int  # where every action is legal and has this many equally likely outcomes; else 0
    even_starts: bool
    # Scoring. A state's successors are the distinct states that any of its actions can lead to.
    successor_offsets: Array
    successors: Array
    slots: Array  # each outcome's place among its state's successors, or -1 where it terminates
    probability: Array
    expected_reward: Array  # [state × action], over `reward_scale`
    reward_scale: float  # a power of two that keeps float32 returns finite

    @property
    def rows(self) -> int:
        return len(self.blank)

    @property
    def quads(self) -> int:
        """A row's length in fours, the width of one load."""
        return int(self.blank.shape[1]) // 4

    @cached_property
    def has_row_map(self) -> bool:
        return bool((self.row_of != np.arange(len(self.row_of))).any())

    @cached_property
    def every_action_is_legal(self) -> bool:
        return not self.blank[:, : self.actions].any()

    @property
    def starts(self) -> int:
        return int(self.offsets[-1] - self.offsets[-2])

    @cached_property
    def most_successors(self) -> int:
        """Of one state; at least 1."""
        return max(1, int(np.diff(self.successor_offsets).max()))

    @property
    def _predecessors(self) -> Array:
        """The state that each of `successors` follows."""
        return np.repeat(np.arange(self.states), np.diff(self.successor_offsets))

    @cached_property
    def reach(self) -> int:
        """The most by which a state's number and a successor's differ. On a map it is about a row."""
        return int(np.abs(self.successors - self._predecessors).max(initial=0))

    @cached_property
    def map(self) -> Array | None:
        """[row, column]: each cell's state, or the end. None unless the states are cells, and moves are by one."""
        before, after = self.numbers[self._predecessors], self.numbers[self.successors]
        width = int(np.abs(after - before).max(initial=1))
        if (np.abs(after // width - before // width) + np.abs(after % width - before % width) > 1).any():
            return None
        rows, columns = np.divmod(self.numbers, width)
        cells = np.full((np.ptp(rows) + 1, np.ptp(columns) + 1), self.states, np.uint32)
        cells[rows - rows.min(), columns - columns.min()] = np.arange(self.states)
        return cells

    @cached_property
    def action_slices(self) -> int:
        """How many equal slices the guide cuts the draws for one action into; 0 where it has none."""
        counts = np.diff(self.offsets[:-1])
        return 0 if self.even_outcomes else _slices(counts.sum() / np.count_nonzero(counts), len(counts))

    @cached_property
    def start_slices(self) -> int:
        return 0 if self.even_starts else _slices(self.starts, 1)

    @cached_property
    def guide(self) -> Array:
        """The outcome that a draw gives at each end of each slice, so that a search has few left to choose among.

        The starts come first, and then every action.
        """
        parts = (self.offsets[-2:], self.start_slices), (self.offsets[:-1], self.action_slices)
        return np.concatenate([_guide(self.thresholds, offsets, slices) for offsets, slices in parts])

    @cached_property
    def legal_actions(self) -> Array:
        """[row, 1 + action]: how many are legal, and then which."""
        is_illegal = self.blank[:, : self.actions] < 0
        listed = np.argsort(is_illegal, axis=1, kind="stable")
        return np.column_stack([self.actions - is_illegal.sum(axis=1), listed]).astype(np.uint32)


def _slices(outcomes: float, lists: int) -> int:
    """A power of two. A search among a few outcomes needs no guide, and one that outgrows the caches is no help."""
    slices = min(2 ** math.ceil(math.log2(2 * outcomes)), 2 ** math.floor(math.log2(LARGEST_GUIDE / lists)))
    return int(slices) if outcomes >= 3 and slices >= 4 else 0


def _guide(thresholds: Array, offsets: Array, slices: int) -> Array:
    if not slices:
        return np.zeros(0, np.uint32)
    # With its list's number above it, each threshold is in order among all of them.
    numbers = np.arange(len(offsets) - 1, dtype=np.int64) << 32
    keys = np.repeat(numbers, np.diff(offsets)) + thresholds[offsets[0] : offsets[-1]]
    ends = np.minimum(np.arange(slices + 1) * (2**32 // slices), 2**32 - 1)
    found = offsets[0] + np.searchsorted(keys, numbers[:, None] + ends)
    return np.minimum(found, offsets[1:, None] - 1).astype(np.uint32).ravel()


_layouts: WeakKeyDictionary[Table, dict[bool, Layout]] = WeakKeyDictionary()


def layout_of(table: Table, keeps_numbers: bool = False) -> Layout:
    """With `keeps_numbers`, row i of Q is the table's state i, at the cost of rows that no agent reaches."""
    made = _layouts.setdefault(table, {})
    if keeps_numbers not in made:
        made[keeps_numbers] = _lay_out(table, keeps_numbers)
    return made[keeps_numbers]


@cache
def stand_in_layout() -> Layout:
    """The kernels take a table, and the steps of a simulator or a game never read it."""
    return _lay_out(build_table("", Outcomes.from_rows([(0, 0, 1.0, 0, 0.0, True)]), np.ones(1), 1), False)


def _lay_out(table: Table, keeps_numbers: bool) -> Layout:
    live, actions = table.reachable, table.actions
    end = len(live)
    number = np.full(len(table.start), end, np.uint32)
    number[live] = np.arange(end)
    seen_as = np.append(np.arange(table.states), table.hidden)[live]
    visible, row_of = (np.arange(table.states), seen_as) if keeps_numbers else np.unique(seen_as, return_inverse=True)
    blank = np.full((len(visible) + 1, -(-actions // 4) * 4), -np.inf, np.float32)
    blank[:-1, :actions][table.legal[visible]] = 0
    blank[-1, :actions] = 0

    counts = np.diff(table.offsets).reshape(-1, actions)
    kept = np.repeat(number < end, counts.sum(axis=1))
    counts = counts[live]
    starts = np.flatnonzero(table.start)
    offsets = np.concatenate([[0], np.cumsum(np.append(counts, len(starts)))]).astype(np.uint32)
    next_state = np.where(table.terminated[kept], end, number[table.next_state[kept]])
    probability, reward = table.probability[kept], table.reward[kept]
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

    return Layout(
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
