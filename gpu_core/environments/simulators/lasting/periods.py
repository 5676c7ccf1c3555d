"""Finding the length of a cycle in the rows of successive episodes that all had the same seed and actions."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from gpu_core.validation import Array

FEWEST_SHUFFLED_PASSES = 3
SHORTEST_LOOSE_PASS = 16  # in which two episodes may go unmatched
LEAST_CORRELATION = 0.9


def labels_of(rows: Array) -> Array:
    """Returns a number for each row, or for each number of one column. Equal ones have the same."""
    bits = np.ascontiguousarray(rows + 0.0).reshape(len(rows), -1).view(np.uint64)
    labels = np.zeros(len(rows), np.uint64)
    for column in bits.T:
        labels = (labels ^ column ^ column >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
        labels ^= labels >> np.uint64(29)
    return labels


def _exact_period(labels: Array) -> int:
    """Returns the period of the longest ending that repeats and is at least half of all, or 0 if there is none.

    The beginning is left out, since a carried charge or a curriculum may take some episodes to settle.
    """
    backwards = labels[::-1].tolist()
    borders = [0] * len(backwards)  # Knuth, Morris and Pratt's: the longest beginning that each beginning ends with
    border = 0
    for index in range(1, len(backwards)):
        while border and backwards[index] != backwards[border]:
            border = borders[border - 1]
        border += backwards[index] == backwards[border]
        borders[index] = border
    lengths = np.arange(1, len(backwards) + 1)
    periods = lengths - np.array(borders)
    repeating = np.flatnonzero((lengths >= 2 * periods) & (2 * lengths >= len(backwards)))
    return int(periods[repeating[-1]]) if len(repeating) else 0


def _unmatched(first: Array, second: Array) -> int:
    return (Counter(first.tolist()) - Counter(second.tolist())).total()


def is_reordered(first: Array, second: Array) -> bool:
    """Whether two passes have the same labels in another order.

    The episodes that begin them may differ, since the reset that shuffles draws more, and so meets other noise.
    """
    allowed = 2 if len(first) >= SHORTEST_LOOSE_PASS else 0
    return len(first) == len(second) and _unmatched(first, second) <= allowed < int(np.count_nonzero(first != second))


def _shuffled_period(labels: Array, lengths: Iterable[int]) -> int:
    """Returns the one of `lengths` at which each pass holds the episodes of the pass before, or 0."""
    mismatches = {}
    for length in sorted(lengths):
        count = len(labels) // length
        if count < FEWEST_SHUFFLED_PASSES:
            continue
        passes = labels[: count * length].reshape(count, length)[min(count // 2, count - FEWEST_SHUFFLED_PASSES) :]
        changes = [(old, new) for old, new in pairwise(passes) if (old != new).any()]
        if changes and all(is_reordered(old, new) for old, new in changes):
            mismatches[length] = np.mean([_unmatched(old, new) for old, new in changes])
    return min(mismatches, key=mismatches.__getitem__, default=0)


def _period_under_drift(values: Array) -> int:
    """Returns the lag at which the changes from episode to episode nearly repeat, or 0.

    This finds a cycle whose episodes never come again exactly, because a difficulty rises all the while.
    """
    changes = np.diff(np.nan_to_num(values[len(values) // 8 :], posinf=0, neginf=0))
    # A difficulty that rises by a step every so many episodes is no cycle: it never comes back.
    if len(changes) < 8 or not abs(changes.sum()) < 0.75 * np.abs(changes).sum():
        return 0
    changes = (changes - changes.mean()) / np.abs(changes).max()
    lags = np.arange(len(changes) // 2 + 1)
    products = np.fft.irfft(np.abs(np.fft.rfft(changes, 2 * len(changes))) ** 2)[lags]
    energy = np.concatenate([[0], np.cumsum(changes**2)])
    norms = np.sqrt(energy[len(changes) - lags] * (energy[-1] - energy[lags]))
    correlations = products / np.maximum(norms, 1e-6 * energy[-1])
    # A smooth series is like itself at every short lag, so only the lags after the first unlike one count.
    is_late = np.maximum.accumulate(correlations < 0.5)
    errors = np.where(is_late, 1 - correlations, np.inf)
    if errors.min() > 1 - LEAST_CORRELATION:
        return 0
    lag = int(np.argmax(errors <= 2 * errors.min() + 1e-9))
    while lag + 1 < len(errors) and errors[lag + 1] < errors[lag]:
        lag += 1
    return lag


def _period_of_labels(labels: Array, lengths: Iterable[int]) -> int:
    if (labels == labels[0]).all():
        return 1
    period = _exact_period(labels)
    if period == 1:
        return period
    # Shuffling in place by the same draws comes round too, but only after many passes.
    divisors = [length for length in lengths if period % length == 0 and length != period]
    return _shuffled_period(labels, divisors) or period


def cycle_in(rows: Array, lengths: Iterable[int]) -> int | None:
    """Returns the episodes in a cycle, if there is one. `lengths` are those that a shuffled one might have."""
    if len(rows) < 4:
        return None
    lengths = [length for length in lengths if length > 1]
    period = _period_of_labels(labels_of(rows), lengths)
    if not period:  # something drifts, and the cycle may still show in one number or another
        columns = [column for column in rows.T if len(np.unique(labels_of(column))) > 1]
        period = max(_period_of_labels(labels_of(column), lengths) or _period_under_drift(column) for column in columns)
    return period if period > 1 else None
