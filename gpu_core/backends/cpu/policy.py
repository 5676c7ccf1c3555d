"""Choosing an action from a row of values."""

from typing import Any, NamedTuple

import numpy as np
from numba import uint32

from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.lanes import convert, larger, spread
from gpu_core.backends.cpu.memory import gather_quads
from gpu_core.backends.cpu.random import below
from gpu_core.validation import Array

LOWEST = np.finfo(np.float32).min  # every legal action's value is at least this


class Row(NamedTuple):
    """A row of each lane's table. Illegal actions and padding hold -infinity."""

    memory: Array
    first: Any  # where it begins in `memory`
    quads: int
    tables: int  # whose rows are summed
    stride: int  # from one of them to the next


@inlined
def read_quad(row: Row, quad: int) -> Any:
    values = gather_quads(row.memory, row.first + 4 * quad)
    for table in range(1, row.tables):
        more = gather_quads(row.memory, row.first + (table * row.stride + 4 * quad))
        values = values[0] + more[0], values[1] + more[1], values[2] + more[2], values[3] + more[3]
    return values


@inlined
def best_value(row: Row) -> Any:
    best = spread(np.float32(-np.inf))
    for quad in range(row.quads):
        values = read_quad(row, quad)
        best = larger(larger(larger(values[0], values[1]), larger(values[2], values[3])), best)
    return best


@inlined
def running_counts(row: Row, quad: int, floor: Any, before: Any) -> Any:
    """Count the values that reach `floor`, up to each action of a quad."""
    values = read_quad(row, quad)
    first = before + convert(values[0] >= floor, uint32)
    second = first + convert(values[1] >= floor, uint32)
    third = second + convert(values[2] >= floor, uint32)
    return first, second, third, third + convert(values[3] >= floor, uint32)


@inlined
def pick_action(row: Row, floor: Any, drawn: Any) -> Any:
    """Pick uniformly among the actions whose value is at least `floor`. A draw of 0 gives the first."""
    count = seen = chosen = spread(uint32(0))
    for quad in range(row.quads):
        count = running_counts(row, quad, floor, count)[3]
    pick = below(drawn, count)
    for quad in range(row.quads):
        first, second, third, seen = running_counts(row, quad, floor, seen)
        chosen += convert(first <= pick, uint32) + convert(second <= pick, uint32)
        chosen += convert(third <= pick, uint32) + convert(seen <= pick, uint32)
    return chosen
