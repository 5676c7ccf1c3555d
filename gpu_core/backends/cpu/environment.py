"""Sampling a table, in every lane at once."""

from typing import Any

from numba import uint32

from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.lanes import bits_of, spread, where
from gpu_core.backends.cpu.memory import gather, gather_outcomes
from gpu_core.backends.cpu.random import below, draw
from gpu_core.backends.table_arrays import TableArrays, TableConstants
from gpu_core.validation import Array


@inlined
def search_outcome(thresholds: Array, low: Any, high: Any, drawn: Any) -> Any:
    """Find the first outcome from `low` to `high` whose threshold the draw does not exceed."""
    while bits_of(low < high):
        middle = (low + high) >> 1
        beyond = (drawn > gather(thresholds, middle)) & (low < high)
        low = where(beyond, middle + 1, low)
        high = where(beyond, high, middle)
    return low


@inlined
def sample_outcome(arrays: TableArrays, table: TableConstants, learner: Any, cell: Any) -> Any:
    if table.even_outcomes == 1:
        return cell
    drawn = draw(learner)
    if table.even_outcomes > 1:
        return cell * table.even_outcomes + below(drawn, spread(uint32(table.even_outcomes)))
    return search_outcome(arrays.thresholds, gather(arrays.offsets, cell), gather(arrays.offsets, cell + 1) - 1, drawn)


@inlined
def sample_start(arrays: TableArrays, table: TableConstants, learner: Any) -> Any:
    if table.starts == 1:
        return spread(uint32(arrays.start_state))
    first = spread(uint32(arrays.first_start))
    drawn = draw(learner)
    if table.even_starts:
        outcome = first + below(drawn, spread(uint32(table.starts)))
    else:
        outcome = search_outcome(arrays.thresholds, first, first + (table.starts - 1), drawn)
    return gather_outcomes(arrays.outcomes, outcome)[0]
