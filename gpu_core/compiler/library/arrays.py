"""NumPy's reductions and Python's own, and picking among equal values. Sums are taken in order, first to last."""

from typing import Any

import numpy as np

from gpu_core.compiler.library.numbers import maximum, minimum
from gpu_core.compiler.library.primitives import (
    below,
    has_no_nan,
    is_checked,
    is_known,
    larger,
    pick_of_few,
    summary_of,
    within,
)


def best_value(values: Any) -> Any:
    """The largest of floats that are not NaN."""
    summary = summary_of(values)
    if summary is not None:
        return summary[0].best(summary[1])
    best = values[0]
    for value in values[1:]:
        best = larger(best, value)
    return best


def pick(values: Any, floor: Any, bits: Any) -> Any:
    """Uniform among the positions whose value is at least `floor`. Bits that are all 0 give the first."""
    if is_known(len(values)) and len(values) <= 4:
        return pick_of_few(values, floor, bits)
    count = 0
    for value in values:
        count += value >= floor
    wanted, seen, chosen = below(bits, count), 0, 0
    for position in range(len(values) - 1):
        seen += values[position] >= floor
        chosen += seen <= wanted
    return within(chosen, len(values)) if is_known(len(values)) else chosen


def max_(values: Any) -> Any:
    if values.ndim == 1 and has_no_nan(values) and is_known(len(values)):
        # Adding zero makes -0 into 0, since the cores may differ in which of the two is larger.
        return best_value(values) + 0.0 if is_checked() else best_value(values)
    assert len(values) > 0, "an array with no values has no largest"
    best = values[0] if values.ndim == 1 else max_(values[0])
    for value in values:
        best = maximum(best, value if values.ndim == 1 else max_(value))
    return best


def min_(values: Any) -> Any:
    assert len(values) > 0, "an array with no values has no smallest"
    least = values[0] if values.ndim == 1 else min_(values[0])
    for value in values:
        least = minimum(least, value if values.ndim == 1 else min_(value))
    return least


def _one_row(values: Any) -> None:
    if values.ndim > 1:
        raise ValueError("this takes one row, and has been given a whole table. Index it first.")


def argmax_(values: Any) -> Any:
    """The first of the largest; or of any that are NaN."""
    _one_row(values)
    best = values[0]
    chosen: Any = 0
    for position, value in enumerate(values):
        is_better = (value > best) | ((value != value) & (best == best))
        best, chosen = np.where(is_better, value, best), np.where(is_better, position, chosen)
    return chosen


def argmin_(values: Any) -> Any:
    return argmax_(0 - values)


def sum_(values: Any) -> Any:
    total = 0
    for value in values:
        total = add(total, value if values.ndim == 1 else sum_(value))
    return total


def add(left: Any, right: Any) -> Any:
    if isinstance(left, int) and isinstance(right, int):
        assert abs(float(left) + float(right)) < 2**31, (
            "a sum of integers passed 2,147,483,647 in size. Hold them as floats"
        )
    return left + right


def prod_(values: Any) -> Any:
    total = 1.0
    for value in values:
        total *= value if values.ndim == 1 else prod_(value)
    return total


def mean_(values: Any) -> Any:
    return sum_(values * 1.0) / float(values.size)


def var_(values: Any) -> Any:
    return mean_((values - mean_(values)) ** 2)


def std_(values: Any) -> Any:
    return np.sqrt(var_(values))


def dot_(left: Any, right: Any) -> Any:
    left, right = np.asarray(left), np.asarray(right)
    _one_row(right)
    if isinstance(right[0], bool) and isinstance(left[0] if left.ndim == 1 else left[0, 0], bool):
        raise ValueError("a dot product of truth values is a truth value. Convert one with astype(int).")
    assert left.shape[-1] == len(right), "a dot product was given different lengths"
    return sum_(left * right) if left.ndim == 1 else np.array([dot_(row, right) for row in left])


def cumsum_(values: Any) -> Any:
    _one_row(values)
    sums, total = values + 0, 0
    for position, value in enumerate(values):
        sums[position] = total = add(total, value)
    return sums


def sort(values: Any) -> Any:
    """By insertion, with any NaN last."""
    _one_row(values)
    ordered = values.copy()
    for count in range(1, len(values)):
        for at in range(count, 0, -1):
            earlier, later = ordered[at - 1], ordered[at]
            swaps = (later < earlier) | (earlier != earlier)
            ordered[at - 1], ordered[at] = np.where(swaps, later, earlier), np.where(swaps, earlier, later)
    return ordered


def count_nonzero(values: Any) -> Any:
    return sum_(values != 0)


def any_(values: Any) -> Any:
    return count_nonzero(values) > 0


def all_(values: Any) -> Any:
    return count_nonzero(values) == values.size


def flatnonzero(values: Any) -> Any:
    _one_row(values)
    positions, count = np.zeros(len(values), int), 0
    for position, value in enumerate(values):
        positions[count] = position
        count += value != 0
    return positions[:count]


def take(values: Any, key: Any) -> Any:
    """values[key], for a mask or an array of positions."""
    _one_row(values)
    _one_row(key)
    if isinstance(key[0] if is_known(len(key)) else 0, bool):
        assert len(key) == len(values), "a mask has another length than its array"
        key = flatnonzero(key)
    taken = key * values[0] if isinstance(values[0], float) else key + 0
    for position, wanted in enumerate(key):
        taken[position] = values[wanted]
    return taken


def fill(values: Any, value: Any) -> None:
    values[:] = value


def flatten(values: Any) -> Any:
    return np.array(_flat(values))


def _flat(values: Any) -> Any:
    if isinstance(values, int | float):
        return [values]
    return [number for part in values for number in _flat(part)]


def tolist(values: Any) -> Any:
    if isinstance(values, int | float):
        return values if isinstance(values, bool) else float(values) if isinstance(values, float) else int(values)
    return [tolist(part) for part in values]


def item(values: Any) -> Any:
    [number] = _flat(values)
    return tolist(number)


def append(arr: Any, values: Any) -> Any:
    return np.array(_flat(arr) + _flat(values))


def concatenate(arrays: Any) -> Any:
    return np.array([part for each in arrays for part in each])


def roll(values: Any, shift: int) -> Any:
    _one_row(values)
    return np.array([values[(at - shift) % len(values)] for at in range(len(values))])


def norm(values: Any, ord: Any = None) -> Any:
    _one_row(values)
    sizes = np.abs(values * 1.0)
    if ord not in (None, 1, 2, np.inf):
        raise ValueError("norm() is compiled for an ord of 1, 2 or inf.")
    return sum_(sizes) if ord == 1 else max_(sizes) if ord == np.inf else np.sqrt(sum_(sizes * sizes))


def array_equal(left: Any, right: Any) -> Any:
    left, right = np.asarray(left), np.asarray(right)
    return left.shape == right.shape and all_(left == right)


def contains(values: Any, wanted: Any) -> Any:
    found = False
    for value in values:
        found = found | (value == wanted)
    return found


def look_up(items: tuple[Any, ...], wanted: Any) -> Any:
    """In a constant dict."""
    for key, value in items[:-1]:
        if key == wanted:
            return value
    assert items[-1][0] == wanted, "a dict has no such key"
    return items[-1][1]


def _one_number(value: Any) -> None:
    if isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.size > 1):
        raise ValueError("max() and min() are compiled for numbers. Compare the parts one by one.")


def builtin_max(*values: Any) -> Any:
    """Python's: a later value wins only if it is greater."""
    candidates = values[0] if len(values) == 1 else values
    assert len(candidates) > 0, "max() was given no values"
    best = candidates[0]
    for value in candidates:
        _one_number(value)
        best = np.where(value > best, value, best)
    return best


def builtin_min(*values: Any) -> Any:
    candidates = values[0] if len(values) == 1 else values
    assert len(candidates) > 0, "min() was given no values"
    least = candidates[0]
    for value in candidates:
        _one_number(value)
        least = np.where(value < least, value, least)
    return least


def builtin_sum(values: Any, start: Any = 0) -> Any:
    for value in values:
        start = add(start, value)
    return start


def builtin_any(values: Any) -> Any:
    found = False
    for value in values:
        found = found | bool(value)
    return found


def builtin_all(values: Any) -> Any:
    holds = True
    for value in values:
        holds = holds & bool(value)
    return holds
