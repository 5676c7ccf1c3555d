"""Sums, and the statistics that are made of them. Floats are added in NumPy's order, so they have NumPy's bits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_core.compiler.library.arrays import max_, one_row
from gpu_core.compiler.library.faults import SUM_OVERFLOW
from gpu_core.compiler.library.primitives import at_run_time, is_known, is_wide, most_items, within

# NumPy keeps this many running totals over a block of terms, and halves whatever is longer than a block.
TOTALS = 8
BLOCK = 128
MOST_PAIRWISE = 4096  # terms. No local array is longer, and any other that is gets added in order


def _holds_floats(values: np.ndarray) -> bool:
    return values.dtype.kind == "f"


def _may_wrap(left: Any, right: Any) -> bool:
    return isinstance(left, int) and isinstance(right, int) and not is_wide(left) and not is_wide(right)


def _add(left: Any, right: Any) -> Any:
    if _may_wrap(left, right):
        assert abs(float(left) + float(right)) < 2**31, SUM_OVERFLOW
    return left + right


def _multiply(left: Any, right: Any) -> Any:
    if _may_wrap(left, right):
        assert abs(float(left) * float(right)) < 2**31, SUM_OVERFLOW
    return left * right


def sum_in_order(values: np.ndarray) -> Any:
    total = 0
    for value in values:
        total = _add(total, value if values.ndim == 1 else sum_in_order(value))
    return total


def sum_(values: np.ndarray) -> Any:
    most = most_items(values)
    if not _holds_floats(values) or most > MOST_PAIRWISE or (most < TOTALS and values.ndim == 1):
        return sum_in_order(values)
    row = values if values.ndim == 1 else values.flatten()
    return _pairwise(row, 0, len(row), most)


def _pairwise(row: np.ndarray, first: int, count: int, most: int) -> Any:
    """Add up `count` terms from `first` on. `most` is a constant bound on the count, which ends the recursion."""
    if most <= BLOCK or count <= BLOCK:
        return _block(row, first, count, most)
    half = count // 2 - count // 2 % TOTALS
    longer = most // 2 + TOTALS
    return _pairwise(row, first, half, longer) + _pairwise(row, first + half, count - half, longer)


def _term(row: np.ndarray, position: int) -> Any:
    return row[within(position, most_items(row))]


def _block(row: np.ndarray, first: int, count: int, most: int) -> Any:
    total = np.zeros(1, row.dtype)[0]
    rounds = count // TOTALS
    if most >= TOTALS and rounds > 0:
        totals = np.zeros(TOTALS, row.dtype)
        # A long block stays a loop, since unrolled it would be slow to compile.
        for at in range(rounds if most <= 2 * TOTALS else at_run_time(rounds, int)):
            for lane in range(TOTALS):
                totals[lane] += _term(row, first + at * TOTALS + lane)
        first_half = (totals[0] + totals[1]) + (totals[2] + totals[3])
        second_half = (totals[4] + totals[5]) + (totals[6] + totals[7])
        total = first_half + second_half
    for position in range(rounds * TOTALS, count):
        total = total + _term(row, first + position)
    return total


def prod_(values: np.ndarray) -> Any:
    total = 1
    for value in values.flatten():
        total = _multiply(total, value)
    return total


def cumsum_(values: np.ndarray) -> Any:
    one_row(values)
    sums = values + 0
    total = 0
    for position, value in enumerate(values):
        total = _add(total, value)
        sums[position] = total
    return sums


def mean_(values: np.ndarray, add_up: Callable[[np.ndarray], Any] = sum_) -> Any:
    return add_up(values if _holds_floats(values) else values * 1.0) / values.size


def var_(values: np.ndarray, add_up: Callable[[np.ndarray], Any] = sum_, ddof: int = 0) -> Any:
    deviations = values - mean_(values, add_up)
    squares = deviations * deviations
    if not is_known(ddof):
        raise ValueError("var() and std() are compiled for a constant ddof.")
    return mean_(squares, add_up) if ddof == 0 else add_up(squares) / float(max(squares.size - ddof, 0))


def std_(values: np.ndarray, add_up: Callable[[np.ndarray], Any] = sum_, ddof: int = 0) -> Any:
    return np.sqrt(var_(values, add_up, ddof))


def dot_(left: Any, right: Any) -> Any:
    """Return the dot product.

    NumPy leaves the order to BLAS. This is OpenBLAS's order for short rows, with float32 terms added in float64.
    """
    left = np.asarray(left)
    right = np.asarray(right)
    one_row(right)
    assert left.shape[-1] == len(right), "a dot product was given different lengths"
    if left.ndim > 1:
        return np.array([dot_(row, right) for row in left])
    if left.dtype.kind == "b" and right.dtype.kind == "b":
        return np.any(left & right)
    total = 0
    for factor, other in zip(left, right):  # noqa: B905
        term = _multiply(factor, other)
        total = _add(total, float(term) if isinstance(term, np.float32) else term)
    is_single = isinstance(np.zeros(1, left.dtype)[0] * np.zeros(1, right.dtype)[0], np.float32)
    return np.float32(total) if is_single else total


def norm(values: np.ndarray, ord: Any = None) -> Any:
    one_row(values)
    sizes = np.abs(values * 1.0)
    if ord not in (None, 1, 2, np.inf):
        raise ValueError("norm() is compiled for an ord of 1, 2 or inf.")
    if ord == 1:
        return sum_(sizes)
    return max_(sizes) if ord == np.inf else np.sqrt(dot_(sizes, sizes))


def count_nonzero(values: np.ndarray) -> Any:
    return sum_in_order(values != 0)


def any_(values: np.ndarray) -> Any:
    return count_nonzero(values) > 0


def all_(values: np.ndarray) -> Any:
    return count_nonzero(values) == values.size
