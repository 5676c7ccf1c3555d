"""Measuring the `info` that a simulator's steps give. Each chosen key becomes a metric of the scored episodes."""

import math
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gpu_core.errors import InputError
from gpu_core.metrics import INFO_PREFIX, OWN_NAME, OWN_NAME_WORDS, Metric
from gpu_core.validation import Choice, float_of, refusal, show

SUMMARIES = Choice(("sum", "mean", "last", "max", "min"))
MOST_KEYS = 16
LARGEST_VALUE = 1e15


class InfoKey(NamedTuple):
    key: str
    summary: str  # how an episode's values become one

    @property
    def metric(self) -> Metric:
        meaning = f"the {self.summary} of info[{self.key!r}] over an episode of the final greedy policy, on average"
        return Metric(INFO_PREFIX + self.key, True, meaning)

    @property
    def in_absence(self) -> float | None:
        """What stands for it in a step that lacks it, or None where none may. NaN may not end an episode."""
        return {"sum": 0.0, "last": math.nan}.get(self.summary)

    @property
    def absence(self) -> str:
        """Word the fault of a step that lacks it, and may not."""
        step = "the last step of an episode" if self.summary == "last" else "a step"
        remedy = "Give it at every step, or use sum, for which a step without it counts 0"
        if self.summary != "last":
            remedy += ", or last, for which only an episode's last step needs it"
        return f"the info of {step} had no {self.key!r}, which info.{self.key}: {self.summary} needs. {remedy}"

    @property
    def not_a_number(self) -> str:
        return f"info[{self.key!r}] must be a number up to {LARGEST_VALUE:g} in size"

    def number_in(self, info: Mapping[Any, Any]) -> float:
        """Return its value in one step's `info`. Raises ValueError where that cannot be used."""
        value = info.get(self.key)
        if value is None:
            if self.in_absence is None:
                raise ValueError(self.absence)
            return self.in_absence
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if not (isinstance(value, Real) and abs(float_of(value)) <= LARGEST_VALUE):
            raise ValueError(f"{self.not_a_number}, and was {show(value)}")
        return float(value)


def check_info(given: Any) -> tuple[InfoKey, ...]:
    """Read the value of `info`."""
    if given is None:
        return ()
    if not isinstance(given, Mapping):
        raise refusal("info", given, f"a mapping from keys of a step's info to {SUMMARIES}, such as {{sold: sum}}")
    if len(given) > MOST_KEYS:
        raise InputError(f"info has {len(given)} keys, but the limit is {MOST_KEYS}.")
    for key in given:
        if not (isinstance(key, str) and re.fullmatch(OWN_NAME, key)):
            raise refusal("a key under info", key, OWN_NAME_WORDS)
    return tuple(InfoKey(key, SUMMARIES.check(f"info.{key}", given[key])) for key in sorted(given))


# These two are in the compiler's subset, and Python runs them too.


def gathered(summary: str, so_far: Any, value: Any, age: int) -> Any:
    """Return what is kept of an episode's values, once a step that came after `age` others has given one more."""
    if summary == "last" or age == 0:
        return value
    if summary == "max":
        return max(so_far, value)
    if summary == "min":
        return min(so_far, value)
    return so_far + value


def of_episode(summary: str, kept: Any, length: int) -> Any:
    """Return an episode's one value."""
    return kept / length if summary == "mean" else kept
