"""Matrix products within an agent's memory, in float32. A row of units is padded with zeros to whole vectors."""

from typing import Any, NamedTuple

from numba import float32

from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.lanes import LANES, fused, lane_of, pair_sums, spread
from gpu_core.backends.cpu.memory import load_at, store_at


class Rows(NamedTuple):
    """Where a matrix's rows lie, in words."""

    first: int
    stride: int


@inlined
def multiply(
    memory: Any, left: Rows, step: int, right: Rows, addend: Rows, product: Rows, shape: tuple[int, int, int]
) -> None:
    """Set product to left × right + addend. Left's columns lie `step` apart, so it may be transposed."""
    rows, terms, columns = shape
    # Four sums at a time, so that none waits for the last addition to another.
    for column in range(0, columns, LANES):
        for row in range(0, rows - 3, 4):
            at = left.first + row * left.stride
            given = addend.first + row * addend.stride + column
            a = load_at(memory, given)
            b = load_at(memory, given + addend.stride)
            c = load_at(memory, given + 2 * addend.stride)
            d = load_at(memory, given + 3 * addend.stride)
            for term in range(terms):
                factors = load_at(memory, right.first + term * right.stride + column)
                here = at + term * step
                a = fused(memory[here], factors, a)
                b = fused(memory[here + left.stride], factors, b)
                c = fused(memory[here + 2 * left.stride], factors, c)
                d = fused(memory[here + 3 * left.stride], factors, d)
            at = product.first + row * product.stride + column
            store_at(memory, at, a)
            store_at(memory, at + product.stride, b)
            store_at(memory, at + 2 * product.stride, c)
            store_at(memory, at + 3 * product.stride, d)
    for row in range(rows // 4 * 4, rows):
        for column in range(0, columns, LANES):
            a = load_at(memory, addend.first + row * addend.stride + column)
            b = spread(float32(0))
            at = left.first + row * left.stride
            factors_at = right.first + column
            for term in range(terms):
                a, b = b, fused(memory[at + term * step], load_at(memory, factors_at + term * right.stride), a)
            store_at(memory, product.first + row * product.stride + column, a + b)


@inlined
def four_dots(memory: Any, vector: int, matrix: Rows, row: int, rows: int, length: int) -> Any:
    """Return a vector's dots with the rows from `row` on, in four lanes. Past the last row, that is taken again."""
    first = matrix.first + row * matrix.stride
    second = first + min(1, rows - 1 - row) * matrix.stride
    third = first + min(2, rows - 1 - row) * matrix.stride
    fourth = first + min(3, rows - 1 - row) * matrix.stride
    a = b = c = d = spread(float32(0))
    for at in range(0, length, LANES):
        values = load_at(memory, vector + at)
        a = fused(values, load_at(memory, first + at), a)
        b = fused(values, load_at(memory, second + at), b)
        c = fused(values, load_at(memory, third + at), c)
        d = fused(values, load_at(memory, fourth + at), d)
    sums = pair_sums(pair_sums(a, b), pair_sums(c, d))
    sums = pair_sums(sums, sums)
    return pair_sums(sums, sums)


@inlined
def add_scaled(memory: Any, total: int, scale: float, vector: int, length: int) -> None:
    for at in range(0, length, LANES):
        store_at(memory, total + at, fused(scale, load_at(memory, vector + at), load_at(memory, total + at)))


@inlined
def length_squared(memory: Any, vector: int, length: int) -> float:
    return lane_of(four_dots(memory, vector, Rows(vector, 0), 0, 1, length), 0)


@inlined
def total_of(values: Any) -> float:
    """Return the sum of all the lanes."""
    for _ in range(4):
        values = pair_sums(values, values)
    return lane_of(values, 0)
