"""How far some means are from keeping a sweep's constraints."""

from collections.abc import Mapping

import numpy as np

from analysis.arrays import Array
from analysis.statistics.intervals import ROUNDING

Limits = Mapping[str, float]  # `min`, `max` or both
Constraints = Mapping[str, Limits]  # by metric


def violation_of(limits: Limits, means: Array | float) -> Array:
    """Return how far each mean lies beyond a limit, as a share of that limit's size, so that metrics can be added.

    It is 0 where the limits are kept, and infinite where there is no mean.
    """
    means = np.asarray(means, np.float64)
    total = np.zeros(means.shape)
    for end, sign in (("min", -1), ("max", 1)):
        if end in limits:
            beyond = sign * (means - limits[end])
            size = abs(limits[end])
            total += np.where(beyond > ROUNDING * size, beyond / (size or 1), 0)
    return np.where(np.isnan(means), np.inf, total)


def violations(constraints: Constraints, means: Mapping[str, Array]) -> Array:
    """Add up the violations of those constraints whose metrics are among `means`, which all have one shape."""
    total = np.zeros(np.shape(next(iter(means.values()))))
    for name, limits in constraints.items():
        if name in means:
            total += violation_of(limits, means[name])
    return total
