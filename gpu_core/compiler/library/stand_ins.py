"""Python's builtins, and a few tests of NumPy's, written out.

Where the user's code calls one, it is translated as that code is: with Python's types, and with every check.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from gpu_core.compiler.library.faults import LARGEST_OF_NOTHING, LEAST_OF_NOTHING, NO_SUCH_KEY, NOT_IN_LIST
from gpu_core.compiler.library.primitives import either, has_type, is_match

# From Python 3.12, sum() carries the rounding error of its floats along, and from 3.14 that of its integers too.
COMPENSATED: tuple[type, ...] = ()
if sys.version_info >= (3, 12):
    COMPENSATED += (float,)
if sys.version_info >= (3, 14):
    COMPENSATED += (int, bool)
NOTHING_SUMMED = (0, 0.0)  # a total, and its error


def contains(values: Iterable[Any], wanted: Any) -> bool:
    found = False
    for value in values:
        found = found | is_match(value, wanted)
    return found


def look_up(items: tuple[Any, ...], wanted: Any) -> Any:
    """Return the value of a key in a constant dict, which is given as its items."""
    for key, value in items[:-1]:
        if key == wanted:
            return value
    assert items[-1][0] == wanted, NO_SUCH_KEY
    return items[-1][1]


def index(items: Sequence[Any], wanted: Any) -> int:
    assert wanted in items, NOT_IN_LIST
    for position, value in enumerate(items):
        if is_match(value, wanted):
            return position
    return 0


def count(items: Iterable[Any], wanted: Any) -> int:
    return sum([is_match(value, wanted) for value in items])


def _one_number(value: Any) -> None:
    if isinstance(value, np.ndarray) and value.size > 1:
        raise ValueError("max() and min() cannot compare arrays. Use np.max, np.maximum or the like.")


def builtin_max(candidates: Sequence[Any]) -> Any:
    """Return the largest value. A later one wins only if it is greater."""
    assert len(candidates) > 0, LARGEST_OF_NOTHING
    best = candidates[0]
    for value in candidates:
        _one_number(value)
        best = either(value > best, value, best)
    return best


def builtin_min(candidates: Sequence[Any]) -> Any:
    assert len(candidates) > 0, LEAST_OF_NOTHING
    least = candidates[0]
    for value in candidates:
        _one_number(value)
        least = either(value < least, value, least)
    return least


def builtin_sum(values: Iterable[Any], start: Any = 0) -> Any:
    if not COMPENSATED:
        for value in values:
            start = start + value
        return start
    so_far = (start, 0.0)
    for value in values:
        so_far = summed_with(so_far, value)
    return total_of(so_far)


def summed_with(so_far: tuple[Any, Any], value: Any) -> tuple[Any, Any]:
    """Add a term to a total and its error, by Neumaier's method for as long as the total is a float of Python's own."""
    total = so_far[0]
    error = so_far[1]
    if not COMPENSATED or not has_type(total, (float,)):
        return total + value, error
    if has_type(value, COMPENSATED):
        rounded = total + value
        return rounded, error + either(abs(total) >= abs(value), (total - rounded) + value, (value - rounded) + total)
    if has_type(value, (int, bool)):
        return total + value, error
    return _corrected(total, error) + value, error


def total_of(so_far: tuple[Any, Any]) -> Any:
    if COMPENSATED and has_type(so_far[0], (float,)):
        return _corrected(so_far[0], so_far[1])
    return so_far[0]


def _corrected(total: Any, error: float) -> Any:
    return either(abs(error) < np.inf, total + error, total)


def builtin_any(values: Iterable[Any]) -> bool:
    found = False
    for value in values:
        found = found | bool(value)
    return found


def builtin_all(values: Iterable[Any]) -> bool:
    holds = True
    for value in values:
        holds = holds & bool(value)
    return holds


def settled_by_first(values: Iterable[Any], wanted: bool) -> bool:
    """Return any() or all() of an iterator, which is asked for no item after the first that settles them."""
    for value in values:
        if bool(value) == wanted:
            return wanted
    return not wanted


def builtin_pow(base: Any, exponent: Any) -> Any:
    return base**exponent


def builtin_divmod(left: Any, right: Any) -> tuple[Any, Any]:
    return left // right, left % right


def numpy_isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    b = b * 1.0
    return (a == b) | (np.isfinite(b) & (abs(a - b) <= atol + rtol * abs(b)))


def math_isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> bool:
    gap = abs(float(a) - float(b))
    allowed = max(float(rel_tol) * max(abs(float(a)), abs(float(b))), float(abs_tol))
    return (float(a) == float(b)) | ((gap < np.inf) & (gap <= allowed))


def array_equal(left: Any, right: Any) -> bool:
    left = np.asarray(left)
    right = np.asarray(right)
    return left.shape == right.shape and bool(np.all(left == right))


def is_between(value: Any, low: Any, high: Any) -> bool:
    """Tell whether a number, or every number of an array, is from `low` to `high`."""
    is_inside = (low <= value) & (value <= high)
    return bool(np.all(is_inside) if isinstance(value, np.ndarray) else is_inside)


def reduce(function: Callable[[Any, Any], Any], values: Iterable[Any], *first: Any) -> Any:
    if not first:
        listed = list(values)
        assert len(listed) > 0, "reduce() was given no values"
        return reduce(function, listed[1:], listed[0])
    so_far = first[0]
    for value in values:
        so_far = function(so_far, value)
    return so_far


def prod(values: Iterable[Any], *, start: Any = 1) -> Any:
    for value in values:
        start = start * value
    return start


def trunc(x: Any) -> int:
    return int(x)


def copysign(x: Any, y: Any) -> float:
    has_minus = (y < 0) | (1 / np.float64(y) < 0)  # as −0 has
    return either(has_minus, -abs(float(x)), abs(float(x)))
