"""Python's min(), max() and sorted(), by the ranks that a key gives. They are translated as `stand_ins` are."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpu_core.compiler.library.faults import LARGEST_OF_NOTHING, LEAST_OF_NOTHING, NAN_IN_ORDER
from gpu_core.compiler.library.primitives import at_run_time, either, is_known, most_items, within

MOST_WRITTEN_OUT = 3  # values whose every pair is compared without a loop


def ranks_of(values: Sequence[Any], key: Callable[[Any], Any]) -> list[Any]:
    return [key(value) for value in values]


def extreme(values: Sequence[Any], ranks: Sequence[Any], wants_largest: bool) -> Any:
    """Return the first of the values whose rank is the largest, or the least."""
    assert len(values) > 0, LARGEST_OF_NOTHING if wants_largest else LEAST_OF_NOTHING
    best = ranks[0]
    chosen = 0
    for position, rank in enumerate(ranks):
        is_better = bool(rank > best if wants_largest else rank < best)
        best = either(is_better, rank, best)
        chosen = either(is_better, position, chosen)
    return values[chosen]


def stable_order(columns: tuple[np.ndarray, ...], is_reversed: bool) -> np.ndarray:
    """Return the positions of some ranks from the least to the largest. A rank has a number in each of the columns.

    Each one's place is the count of those that come before it, which takes no branches.
    """
    count = len(columns[0])
    most = most_items(columns[0])
    order = np.zeros(most, np.int64)
    rounds = count if is_known(count) and count <= MOST_WRITTEN_OUT else at_run_time(count, int)
    for position in range(rounds):
        place = 0
        for other in range(rounds):
            comes_before = other < position
            for column in columns[::-1]:
                own = column[within(position, most)]
                others = column[within(other, most)]
                assert own == own, NAN_IN_ORDER
                is_ahead = bool(others > own if is_reversed else others < own)
                comes_before = is_ahead | (bool(others == own) & comes_before)
            place = within(place + comes_before, most)
        order[within(place, most)] = position
    return order[:count]


def in_order(values: Sequence[Any], order: np.ndarray) -> list[Any]:
    return [values[position] for position in order]


def rows_in_order(columns: tuple[np.ndarray, ...], order: np.ndarray) -> list[tuple[Any, ...]]:
    return [tuple(column[position] for column in columns) for position in order]
