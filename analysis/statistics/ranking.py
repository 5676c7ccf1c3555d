"""Putting settings in order, and telling which cannot be told apart."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr

from analysis.arrays import Array
from analysis.statistics.intervals import ROUNDING, defined_mean

HAS_UNDEFINED, BREAKS_CONSTRAINT, HAS_DIVERGED = 1, 2, 3


def faults_of(scores: Array, diverged: Array, violations: Array | float = 0) -> Array:
    """Return the worst of those three faults, or 0, for each row of `scores`, which is [setting, seed]."""
    faults = np.where(np.isnan(scores).any(axis=1), HAS_UNDEFINED, 0)
    faults = np.where(np.greater(violations, 0), BREAKS_CONSTRAINT, faults)
    return np.where(diverged, HAS_DIVERGED, faults)


def order_settings(means: Array, speeds: Array, faults: Array, violations: Array | float = 0) -> Array:
    """Order the settings, best first.

    Faulty ones go last, by their violations of the constraints. Of those that reach the top, the faster leads.
    """
    top = np.fmax.reduce(means[faults == faults.min()])
    levelled = np.where(np.abs(means - top) <= ROUNDING * abs(top), top, means)
    return np.lexsort((-speeds, -levelled, np.broadcast_to(violations, faults.shape), faults))


def paired_p_values(differences: Array) -> Array:
    """Test by Student's two-sided t that each row's mean is 0. NaN is left out; with too little to go on, p is 1."""
    mean = defined_mean(differences)
    count = (~np.isnan(differences)).sum(axis=1)
    with np.errstate(all="ignore"):
        error = np.sqrt(np.nansum(np.square(differences - mean[:, None]), axis=1) / (count - 1) / count)
        return np.nan_to_num(2 * stdtr(count - 1, -np.abs(mean / error)), nan=1)


def holm(p_values: Array) -> Array:
    """Apply Holm's step-down correction for making all these tests."""
    order = np.argsort(p_values)
    corrected = np.empty_like(p_values)
    corrected[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)))
    return corrected


def tied_with_first(scores: Array) -> Array:
    """Say of each later row of `scores` [setting, seed] whether paired differences cannot tell it from the first."""
    differences = scores[1:].astype(np.float64) - scores[0]
    differences[np.abs(differences) <= ROUNDING * np.abs(scores[0])] = 0
    return holm(paired_p_values(differences)) > 0.05


def is_told_apart(difference: Mapping[str, Any]) -> bool:
    """Whether the interval of a difference leaves out 0. One that has no ends does not."""
    low, high = difference["low"], difference["high"]
    return low is not None and (low > 0 or high < 0)


def settle_ties(ties: Sequence[str], differences: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Give the winner's ties, where some settings were also measured against it as the winners of groups.

    `differences` has those, by id. Each of them is a tie by its interval alone, so that it gets one verdict.
    """
    others = [setting for setting in ties if setting not in differences]
    return others + [setting for setting, difference in differences.items() if not is_told_apart(difference)]


class References(NamedTuple):
    """The returns that are known in an environment before any training."""

    random: float
    optimum: float | None


class Scale(NamedTuple):
    """The scores in one environment that count as 0 and as 1. Where they are equal, it carries no weight."""

    zero: float
    one: float

    @classmethod
    def of(cls, means: Array, more_is_better: bool = True) -> "Scale":
        """Find it from the 5th and 95th percentiles of the means; or from their extremes, where those coincide."""
        means = means[~np.isnan(means)]
        if not len(means):
            return cls(0.0, 0.0)
        for percentiles in ((5, 95), (0, 100)):
            low, high = np.percentile(means, percentiles).tolist()
            if high - low > ROUNDING * max(abs(low), abs(high)):
                return cls(low, high) if more_is_better else cls(high, low)
        return cls(0.0, 0.0)

    @classmethod
    def from_random(cls, means: Array, references: References) -> "Scale":
        """Run it from the random policy's return to the optimum; or, where that is not known, to the best mean."""
        best = references.optimum
        if best is None:
            best = float(np.fmax.reduce(means))
        if best - references.random > ROUNDING * max(abs(best), abs(references.random)):
            return cls(references.random, best)
        return cls(0.0, 0.0)

    @classmethod
    def chosen(cls, means: Array, more_is_better: bool, references: References | None) -> "Scale":
        """Find it as the sweep's key `scale` says: by the references where there are any, and else by percentiles."""
        return cls.from_random(means, references) if references else cls.of(means, more_is_better)

    @property
    def has_weight(self) -> bool:
        return self.zero != self.one

    def apply(self, values: Array) -> Array:
        return (np.asarray(values, np.float64) - self.zero) / (self.one - self.zero)


def combine(values: Sequence[Array], scales: Sequence[Scale]) -> Array:
    """Return the mean scaled score over the environments that carry weight, or NaN where none does."""
    scaled = [scale.apply(scores) for scores, scale in zip(values, scales, strict=True) if scale.has_weight]
    return np.mean(scaled, axis=0) if scaled else np.full(values[0].shape, np.nan)
