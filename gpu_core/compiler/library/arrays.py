"""Finding the largest of an array's values, picking among equal ones, and putting them in another order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_core.compiler.library.numbers import maximum, minimum
from gpu_core.compiler.library.primitives import (
    below,
    has_no_nan,
    is_checked,
    is_known,
    larger,
    most_items,
    pick_of_few,
    summary_of,
    within,
)


def best_value(values: Any) -> Any:
    """Return the largest of some floats, none of which is NaN."""
    summary = summary_of(values)
    if summary is not None:
        return summary[0].best(summary[1])
    best = values[0]
    for value in values[1:]:
        best = larger(best, value)
    return best


def pick(values: Any, floor: Any, bits: Any) -> int:
    """Pick uniformly among the positions whose value is at least `floor`. Bits that are all 0 pick the first."""
    if is_known(len(values)) and len(values) <= 4 and not isinstance(floor, np.float64):
        return pick_of_few(values, floor, bits)
    count = 0
    for value in values:
        count += value >= floor
    wanted = below(bits, count)  # which of the candidates, from 0
    seen = 0
    chosen = 0
    for position in range(len(values) - 1):
        seen += values[position] >= floor
        chosen += seen <= wanted
    return within(chosen, len(values)) if is_known(len(values)) else chosen


def max_(values: np.ndarray) -> Any:
    if values.ndim == 1 and has_no_nan(values) and is_known(len(values)):
        # Adding zero makes -0 into 0, since the devices may differ in which of the two is larger.
        return best_value(values) + 0.0 if is_checked() else best_value(values)
    assert len(values) > 0, "an array with no values has no largest"
    best = values[0] if values.ndim == 1 else max_(values[0])
    for value in values:
        best = maximum(best, value if values.ndim == 1 else max_(value))
    return best


def min_(values: np.ndarray) -> Any:
    assert len(values) > 0, "an array with no values has no smallest"
    least = values[0] if values.ndim == 1 else min_(values[0])
    for value in values:
        least = minimum(least, value if values.ndim == 1 else min_(value))
    return least


def one_row(values: np.ndarray) -> None:
    """Refuse an array of several dimensions."""
    if values.ndim > 1:
        raise ValueError("this takes one row, and has been given a whole table. Index it first.")


def argmax_(values: np.ndarray) -> int:
    """Return the position of the first NaN, or if there is none, of the first of the largest values."""
    one_row(values)
    assert len(values) > 0, "an array with no values has no largest"
    best = values[0]
    chosen: Any = 0
    for position, value in enumerate(values):
        is_better = (value > best) | ((value != value) & (best == best))
        best = np.where(is_better, value, best)
        chosen = np.where(is_better, position, chosen)
    return chosen


def argmin_(values: np.ndarray) -> int:
    return argmax_(-values if values.dtype.kind == "f" else -1 - values)  # the least integer has no negative


def sort(values: np.ndarray) -> np.ndarray:
    """Return a sorted copy, with any NaN last. It sorts by insertion."""
    one_row(values)
    ordered = values.copy()
    for count in range(1, len(values)):
        for at in range(count, 0, -1):
            earlier, later = ordered[at - 1], ordered[at]
            swaps = (later < earlier) | (earlier != earlier)
            ordered[at - 1], ordered[at] = np.where(swaps, later, earlier), np.where(swaps, earlier, later)
    return ordered


def flatnonzero(values: np.ndarray) -> np.ndarray:
    one_row(values)
    positions = np.zeros(most_items(values), int)
    count = 0
    for position, value in enumerate(values):
        positions[count] = position
        count += value != 0
    return positions[:count]


def _numbers_in(values: Any) -> list[Any]:
    return [values] if isinstance(values, int | float) else list(np.asarray(values).flatten())


def append(arr: Any, values: Any) -> np.ndarray:
    return np.array(_numbers_in(arr) + _numbers_in(values))


def concatenate(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([value for array in arrays for value in array])


def roll(values: np.ndarray, shift: int) -> np.ndarray:
    one_row(values)
    return np.array([values[(at - shift) % len(values)] for at in range(len(values))])
