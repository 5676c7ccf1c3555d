"""Finding the length of a cycle in the rows of successive episodes that all had the same seed and actions."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from gpu_core.validation import Array

FEWEST_ROWS = 4  # that can show a cycle: two episodes, twice
GOLDEN_BITS = np.uint64(0x9E3779B97F4A7C15)  # an odd number that mixes bits well

# Of a cycle that is shuffled.
FEWEST_SHUFFLED_PASSES = 3
MOST_UNMATCHED = 2  # episodes of a pass
SHORTEST_LOOSE_PASS = 16  # in which any may go unmatched

# Of a cycle under a drift.
SETTLING_PARTS = 8  # the first of so many equal parts of the episodes is left out
FEWEST_CHANGES = 8
MOST_ONE_WAY = 0.75  # the net change, as a share of all changes
LEAST_CORRELATION = 0.9
UNLIKE_CORRELATION = 0.5


def labels_of(rows: Array) -> Array:
    """Return a number for each row, or for each number of one column. Equal ones have the same."""
    # Adding 0.0 turns -0.0 into 0.0, so that equal numbers have equal bits.
    bits = np.ascontiguousarray(rows + 0.0).reshape(len(rows), -1).view(np.uint64)
    labels = np.zeros(len(rows), np.uint64)
    for column in bits.T:
        labels = (labels ^ column ^ (column >> np.uint64(31))) * GOLDEN_BITS
        labels ^= labels >> np.uint64(29)
    return labels


def _exact_period(labels: Array) -> int:
    """Return the period of the longest ending that repeats and is at least half of all, or 0 if there is none.

    The beginning is left out, since a carried charge or a curriculum may take some episodes to settle.
    """
    backwards = labels[::-1].tolist()
    borders = [0] * len(backwards)  # Knuth, Morris and Pratt's: the longest beginning that each beginning ends with
    border = 0
    for index in range(1, len(backwards)):
        while border and backwards[index] != backwards[border]:
            border = borders[border - 1]
        if backwards[index] == backwards[border]:
            border += 1
        borders[index] = border
    lengths = np.arange(1, len(backwards) + 1)
    periods = lengths - np.array(borders)
    repeating = np.flatnonzero((lengths >= 2 * periods) & (2 * lengths >= len(backwards)))
    return int(periods[repeating[-1]]) if len(repeating) else 0


def _unmatched(first: Array, second: Array) -> int:
    return (Counter(first.tolist()) - Counter(second.tolist())).total()


def is_reordered(first: Array, second: Array) -> bool:
    """Say whether two passes have the same labels in another order.

    The episodes that begin them may differ, since the reset that shuffles draws more, and so meets other noise.
    """
    if len(first) != len(second):
        return False
    allowed = MOST_UNMATCHED if len(first) >= SHORTEST_LOOSE_PASS else 0
    moved = int(np.count_nonzero(first != second))
    return moved > allowed and _unmatched(first, second) <= allowed


def _shuffled_period(labels: Array, lengths: Iterable[int]) -> int:
    """Return the one of `lengths` at which each pass holds the episodes of the pass before, or 0."""
    mismatches = {}
    for length in sorted(lengths):
        count = len(labels) // length
        if count < FEWEST_SHUFFLED_PASSES:
            continue
        passes = labels[: count * length].reshape(count, length)
        settled = min(count // 2, count - FEWEST_SHUFFLED_PASSES)
        changes = [(old, new) for old, new in pairwise(passes[settled:]) if (old != new).any()]
        if changes and all(is_reordered(old, new) for old, new in changes):
            mismatches[length] = np.mean([_unmatched(old, new) for old, new in changes])
    return min(mismatches, key=mismatches.__getitem__, default=0)


def _autocorrelations(series: Array) -> Array:
    """Return the correlation of a centred series with itself, at each lag up to half its length."""
    count = len(series)
    lags = np.arange(count // 2 + 1)
    products = np.fft.irfft(np.abs(np.fft.rfft(series, 2 * count)) ** 2)[lags]
    energy = np.concatenate([[0], np.cumsum(series**2)])
    # At each lag, only the parts that overlap count.
    norms = np.sqrt(energy[count - lags] * (energy[-1] - energy[lags]))
    return products / np.maximum(norms, 1e-6 * energy[-1])


def _period_under_drift(values: Array) -> int:
    """Return the lag at which the changes from episode to episode nearly repeat, or 0.

    This finds a cycle whose episodes never come again exactly, because a difficulty rises all the while.
    """
    settled = values[len(values) // SETTLING_PARTS :]
    changes = np.diff(np.nan_to_num(settled, posinf=0, neginf=0))
    # A difficulty that rises by a step every so many episodes is no cycle: it never comes back.
    comes_back = abs(changes.sum()) < MOST_ONE_WAY * np.abs(changes).sum()
    if len(changes) < FEWEST_CHANGES or not comes_back:
        return 0
    correlations = _autocorrelations((changes - changes.mean()) / np.abs(changes).max())
    # A smooth series is like itself at every short lag, so only the lags after the first unlike one count.
    is_late = np.maximum.accumulate(correlations < UNLIKE_CORRELATION)
    errors = np.where(is_late, 1 - correlations, np.inf)
    if errors.min() > 1 - LEAST_CORRELATION:
        return 0
    # Multiples of the period fit as well as it does, so take the first lag that is nearly the best, and go to its peak.
    lag = int(np.argmax(errors <= 2 * errors.min() + 1e-9))
    while lag + 1 < len(errors) and errors[lag + 1] < errors[lag]:
        lag += 1
    return lag


def _period_of_labels(labels: Array, lengths: Iterable[int]) -> int:
    """Return the period with which the labels come again, exactly or shuffled, or 0 if they do not."""
    if (labels == labels[0]).all():
        return 1
    period = _exact_period(labels)
    if period == 1:
        return period
    # Shuffling in place by the same draws comes round too, but only after many passes.
    divisors = [length for length in lengths if period % length == 0 and length != period]
    shuffled = _shuffled_period(labels, divisors)
    return shuffled if shuffled else period


def _period_of_any_column(rows: Array, lengths: Iterable[int]) -> int:
    """Return the longest period that one of the rows' numbers has by itself, or 0."""
    longest = 0
    for column in rows.T:
        labels = labels_of(column)
        if len(np.unique(labels)) == 1:
            continue
        period = _period_of_labels(labels, lengths)
        if not period:
            period = _period_under_drift(column)
        longest = max(longest, period)
    return longest


def cycle_in(rows: Array, lengths: Iterable[int]) -> int | None:
    """Return the episodes in a cycle, if there is one. `lengths` are those that a shuffled one might have."""
    if len(rows) < FEWEST_ROWS:
        return None
    lengths = [length for length in lengths if length > 1]
    period = _period_of_labels(labels_of(rows), lengths)
    if not period:  # something drifts, and the cycle may still show in one number or another
        period = _period_of_any_column(rows, lengths)
    return period if period > 1 else None
