"""Testing whether the counts of outcomes fit their chances."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

from scipy.special import chdtrc

IMPLAUSIBLE = 1e-10  # the chance of the counts, below which they do not fit
INFLATION = 1.4  # small counts inflate the statistic by up to two fifths

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value", bound=Hashable)


class Sample(NamedTuple, Generic[Value]):
    """How often each value has come up, and the chance that each should have."""

    counts: Counter[Value]
    chances: Mapping[Value, float]

    def misfit(self) -> float:
        """Return the statistic of the likelihood-ratio test, made smaller so that it raises no false alarm."""
        total = self.counts.total()
        terms = (count * math.log(count / (total * self.chances[value])) for value, count in self.counts.items())
        return max(0.0, 2 * sum(terms)) / INFLATION


def worst_implausible(samples: Mapping[Key, Sample[Value]]) -> Key | None:
    """Return the key of the sample that fits worst, if it or all the samples together fail a likelihood-ratio test."""
    keys = [key for key, sample in samples.items() if len(sample.chances) > 1]
    if not keys:
        return None
    misfits = [samples[key].misfit() for key in keys]
    degrees_of_freedom = [len(samples[key].chances) - 1 for key in keys]
    p_values = chdtrc(degrees_of_freedom, misfits)
    overall = chdtrc(sum(degrees_of_freedom), sum(misfits))
    # Among many samples, one is bound to look unlikely.
    if min(overall, p_values.min() * len(keys)) >= IMPLAUSIBLE:
        return None
    return keys[p_values.argmin()]
