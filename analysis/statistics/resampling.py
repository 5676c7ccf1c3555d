"""The statistics of Agarwal et al. (2021), on scores that are [seed, environment], and their bootstrap.

A seed has the same random streams in every environment and setting, so whole seeds are resampled. A resample is then
only a count for each seed, and most statistics are products of matrices, which keeps thousands of seeds quick.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from analysis.arrays import Array
from analysis.statistics.intervals import Interval

# From how often each seed is drawn, [resample, seed], to a value or a row of them for each resample.
Statistic = Callable[[Array], Array]

RESAMPLES = 2000
MANY_SEEDS = 1024  # with more, intervals are narrow and resamples dear, so half as many are drawn
MOST_COUNTS = 2**19  # that are worked on at once
MOST_PAIRED_SEEDS = 256  # up to which every pair of seeds is resampled
BLOCKS = 16  # of the sorted scores, for each square root of an environment. This balances the two halves of the work


@lru_cache(maxsize=1)
def _counts(seeds: int, resamples: int) -> Array:
    """Draw the resamples. They are the same in every call, so a figure agrees with its table."""
    generator = np.random.default_rng(0)
    counts = np.empty((resamples, seeds), np.uint8)  # no seed is ever drawn 256 times
    for row in counts:
        row[:] = np.bincount(generator.integers(seeds, size=seeds), minlength=seeds)
    return counts


def estimate(statistic: Statistic, seeds: int) -> Array:
    """Return the statistic of the scores as they are."""
    return statistic(np.ones((1, seeds)))[0]


def bootstrap(statistics: Sequence[Statistic], seeds: int, resamples: int | None = None) -> list[Interval]:
    """Return each statistic's estimate, with its 95% percentile interval."""
    if resamples is None:
        resamples = RESAMPLES // 2 if seeds > MANY_SEEDS else RESAMPLES
    counts = _counts(seeds, resamples)
    rows = max(1, MOST_COUNTS // seeds)
    drawn: list[list[Array]] = [[] for _ in statistics]
    for first in range(0, resamples, rows):
        batch = counts[first : first + rows].astype(np.float64)
        for values, statistic in zip(drawn, statistics, strict=True):
            values.append(statistic(batch))
    intervals = []
    for values, statistic in zip(drawn, statistics, strict=True):
        low, high = np.percentile(np.concatenate(values), [2.5, 97.5], axis=0)
        intervals.append(Interval(estimate(statistic, seeds), low, high))
    return intervals


def _counting_type(scores: Array) -> type:
    """Return the quickest type that counts these scores exactly."""
    return np.float32 if scores.size <= 2**24 else np.float64


def _tally(counts: Array, by_seed: Array) -> Array:
    """Return how many scores of each kind a resample has, given how many each seed has."""
    return (counts.astype(by_seed.dtype) @ by_seed).astype(np.float64)


def _mean_over_seeds(values: Array) -> Statistic:
    return lambda counts: counts @ values / len(values)


def mean(scores: Array) -> Statistic:
    return _mean_over_seeds(scores.mean(axis=1))


def median(scores: Array) -> Statistic:
    """Take the median of the environments' means."""
    means = _mean_over_seeds(scores)
    return lambda counts: np.median(means(counts), axis=1)


def optimality_gap(scores: Array) -> Statistic:
    """Take the mean shortfall from 1. A score above 1 makes up for nothing."""
    return mean(np.maximum(1 - scores, 0))


def interquartile_mean(scores: Array) -> Statistic:
    """Take the mean of all the scores, less the lowest and the highest quarter.

    The scores are sorted once, and cut into blocks. A resample needs single scores only where a quarter ends.
    """
    seeds, environments = scores.shape
    cut = scores.size // 4
    kept = scores.size - 2 * cut
    order = np.argsort(scores, axis=None)
    owners = order // environments
    values = scores.flat[order]

    length = math.ceil(scores.size / (BLOCKS * math.sqrt(environments)))
    blocks = math.ceil(scores.size / length)
    cells = owners * blocks + np.arange(scores.size) // length
    block_sizes: Array = (
        np.bincount(cells, minlength=seeds * blocks).reshape(seeds, blocks).astype(_counting_type(scores))
    )
    block_sums = np.bincount(cells, values, minlength=seeds * blocks).reshape(seeds, blocks)
    # The last block is filled up with scores that come after all the real ones, and so are never reached.
    padding = (0, blocks * length - scores.size)
    block_owners = np.pad(owners, padding).reshape(blocks, length)
    block_values = np.pad(values, padding).reshape(blocks, length)

    def statistic(counts: Array) -> Array:
        rows = np.arange(len(counts))
        sizes = _tally(counts, block_sizes)
        ends = sizes.cumsum(axis=1)
        first = (ends <= cut).sum(axis=1)
        last = (ends < cut + kept).sum(axis=1)

        def kept_of(block: Array) -> Array:
            drawn = np.take_along_axis(counts, block_owners[block], axis=1)
            start = ends[rows, block] - sizes[rows, block]
            ranks = np.column_stack([start, drawn]).cumsum(axis=1)
            taken = np.diff(ranks.clip(cut, cut + kept), axis=1)
            return np.einsum("ij,ij->i", taken, block_values[block])

        is_between = (first[:, None] < np.arange(blocks)) & (np.arange(blocks) < last[:, None])
        total = np.where(is_between, counts @ block_sums, 0).sum(axis=1)
        total += kept_of(first) + np.where(last > first, kept_of(last), 0)
        return total / kept

    return statistic


def shares_above(scores: Array, thresholds: Array) -> Statistic:
    """Take the share of all the scores that lie above each threshold."""
    above = np.column_stack([(scores > threshold).sum(axis=1) for threshold in thresholds])
    above = above.astype(_counting_type(scores))
    return lambda counts: _tally(counts, above) / scores.size


def _shares_beaten(scores: Array, others: Array) -> Array:
    """Return for each seed the share of `others` that it beats, in the mean over environments. A tie is half."""
    beaten = np.zeros(len(scores))
    for own, rivals in zip(scores.T, np.sort(others.T), strict=True):
        beaten += np.searchsorted(rivals, own, "left") + np.searchsorted(rivals, own, "right")
    return beaten / (2 * others.size)


def improvement(first: Array, second: Array) -> Statistic:
    """Take the chance that a score of `first` beats one of `second` in the same environment. A tie is half."""
    seeds, environments = first.shape
    if seeds <= MOST_PAIRED_SEEDS:
        wins = np.zeros((seeds, seeds))
        for own, rivals in zip(first.T, second.T, strict=True):
            wins += np.sign(own[:, None] - rivals)
        return lambda counts: 0.5 + ((counts @ wins) * counts).sum(axis=1) / (2 * environments * seeds**2)

    # With many seeds a resample's value is linear in its counts, but for a term of the order of 1 / seeds.
    won = _shares_beaten(first, second)
    lost = _shares_beaten(second, first)
    linear = _mean_over_seeds(won + (1 - lost) - won.mean())
    return lambda counts: linear(counts).clip(0, 1)


AGGREGATES = {"median": median, "iqm": interquartile_mean, "mean": mean, "optimality_gap": optimality_gap}
