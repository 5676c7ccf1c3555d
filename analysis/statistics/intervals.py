"""Means over seeds, with their uncertainty."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from analysis.arrays import Array

ROUNDING = 1e-5  # scores are float32, so those this close, relatively, are equal


class Interval(NamedTuple):
    """An estimate, and the ends of its 95% interval.

    Attributes:
        mean: The estimate.
        low, high: The ends.

    Example:
        >>> mean, low, high = interquartile_mean(range(20))
        >>> low < mean < high
        True
    """

    mean: Any
    low: Any
    high: Any


def defined_mean(values: Array) -> Array:
    """Return the mean along the last axis of what is not NaN."""
    defined = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(defined, values, 0).sum(axis=-1, dtype=np.float64) / defined.sum(axis=-1)


def half_width(std: Array, count: Array, comparisons: int = 1) -> Array:
    """Return half the width of Student's 95% interval for a mean. It is NaN with fewer than two values.

    With several `comparisons` it is widened by Bonferroni's rule, so that all of their intervals hold together.
    """
    counts, inverse = np.unique(count, return_inverse=True)
    level = 1 - 0.025 / comparisons
    with np.errstate(all="ignore"):
        return std * (stdtrit(counts - 1, level) / np.sqrt(counts))[inverse].reshape(np.shape(count))


def mean_interval(values: Array, comparisons: int = 1) -> Interval:
    """Return the mean and its 95% interval along the last axis, over what is not NaN."""
    mean = defined_mean(values)
    count = (~np.isnan(values)).sum(axis=-1)
    with np.errstate(all="ignore"):
        std = np.sqrt(np.nansum(np.square(values - mean[..., None]), axis=-1) / (count - 1))
    half = half_width(std, count, comparisons)
    return Interval(mean, mean - half, mean + half)


class Estimate(NamedTuple):
    """A mean, with what is needed to take its difference from an independent one."""

    mean: float
    variance: float = 0.0  # of the mean. 0 where it is exact
    samples: int = 2

    @classmethod
    def of(cls, values: Array) -> "Estimate":
        values = np.asarray(values, np.float64)[~np.isnan(values)]
        variance = float(values.var(ddof=1)) / len(values) if len(values) > 1 else np.nan
        return cls(float(defined_mean(values)), variance, len(values))

    def interval(self) -> Interval:
        return self.minus(Estimate(0.0))

    def minus(self, other: "Estimate") -> Interval:
        """Return Welch's interval for the difference."""
        mean = self.mean - other.mean
        variance = self.variance + other.variance
        if not variance > 0:  # none, or not known
            return Interval(mean, mean - variance, mean + variance)
        freedom = 1 / sum((side.variance / variance) ** 2 / (side.samples - 1) for side in (self, other))
        half = float(stdtrit(freedom, 0.975) * np.sqrt(variance))
        return Interval(mean, mean - half, mean + half)
