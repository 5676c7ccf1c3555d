"""Every outcome of an environment, as the devices read it: reachable states only, with integer thresholds."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu_core.validation import Array

LARGEST_GUIDE = 2**21  # entries


@dataclass(frozen=True, eq=False)
class PackedTable:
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
        """Return a row's length in fours, the width of one load."""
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

    @property
    def first_start(self) -> int:
        """Return where the starts lie among the outcomes."""
        return int(self.offsets[-2])

    @property
    def start_state(self) -> int:
        """Return the first of the starts, which in most tables is the only one."""
        return int(self.outcomes["next_state"][self.first_start])

    @cached_property
    def largest_reward(self) -> float:
        return float(np.abs(self.outcomes["reward"]).max())

    @cached_property
    def most_successors(self) -> int:
        """Return the most successors that one state has, and at least 1."""
        return max(1, int(np.diff(self.successor_offsets).max()))

    @property
    def _predecessors(self) -> Array:
        """Return the state that each of `successors` follows."""
        return np.repeat(np.arange(self.states), np.diff(self.successor_offsets))

    @cached_property
    def reach(self) -> int:
        """Return the most by which a state's number and a successor's differ. On a map it is about a row."""
        return int(np.abs(self.successors - self._predecessors).max(initial=0))

    @cached_property
    def map(self) -> Array | None:
        """Return each cell's state, or the end, as [row, column]. None unless every move is by one cell."""
        before = self.numbers[self._predecessors]
        after = self.numbers[self.successors]
        width = int(np.abs(after - before).max(initial=1))
        if (np.abs(after // width - before // width) + np.abs(after % width - before % width) > 1).any():
            return None
        rows, columns = np.divmod(self.numbers, width)
        cells = np.full((np.ptp(rows) + 1, np.ptp(columns) + 1), self.states, np.uint32)
        cells[rows - rows.min(), columns - columns.min()] = np.arange(self.states)
        return cells

    @cached_property
    def action_slices(self) -> int:
        """Return how many equal slices the guide cuts the draws for one action into; 0 where it has none."""
        counts = np.diff(self.offsets[:-1])
        return 0 if self.even_outcomes else _slices(counts.sum() / np.count_nonzero(counts), len(counts))

    @cached_property
    def start_slices(self) -> int:
        return 0 if self.even_starts else _slices(self.starts, 1)

    @cached_property
    def guide(self) -> Array:
        """Return the outcome that a draw gives at each end of each slice, so that a search has few left.

        The starts come first, and then every action.
        """
        parts = (self.offsets[-2:], self.start_slices), (self.offsets[:-1], self.action_slices)
        return np.concatenate([_guide(self.thresholds, offsets, slices) for offsets, slices in parts])

    @cached_property
    def legal_actions(self) -> Array:
        """Return for each row how many actions are legal, and then which."""
        is_illegal = self.blank[:, : self.actions] < 0
        listed = np.argsort(is_illegal, axis=1, kind="stable")
        return np.column_stack([self.actions - is_illegal.sum(axis=1), listed]).astype(np.uint32)


def _slices(outcomes: float, lists: int) -> int:
    """Return a power of two, or 0: a few outcomes need no guide, and one that outgrows the caches is no help."""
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
