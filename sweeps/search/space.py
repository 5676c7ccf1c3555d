"""What a search is given: the values that each parameter may take, and how to go through them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from analysis.statistics import Constraints
from gpu_core.engine import METRICS
from gpu_core.parameters import Declarations
from gpu_core.validation import Array

MOST_SETTINGS = 2**20
MOST_BLOCKS = 10_000


def rounded(values: Array) -> Array:
    """Round to 12 significant digits, so that a setting's id does not hang on the last bit of a logarithm."""
    return np.array([float(f"{value:.12g}") for value in values.tolist()]) if values.dtype.kind == "f" else values


@dataclass(frozen=True)
class Values:
    values: Array
    crossed: bool = False  # as Tune's grid_search: each sample is tried with every value

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def largest(self) -> Any:
        return max(self.values.tolist())

    def grid(self) -> Array:
        return self.values

    def at(self, shares: Array) -> Array:
        """Return the values for numbers from 0 up to 1."""
        return self.values[(shares * self.count).astype(np.int64)]

    def written(self) -> Any:
        if self.crossed:
            return {"grid_search": self.values.tolist()}
        return self.values.tolist() if self.count > 1 else self.values[0].item()


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    scale: str
    count: int  # on a grid; 0 where not given
    whole: bool  # takes whole numbers only
    dtype: type

    @property
    def largest(self) -> float:
        return self.high

    def _between(self, low: float, high: float, shares: Array) -> Array:
        if self.scale == "log":
            values = np.exp(np.log(low) + shares * np.log(high / low))
        elif self.scale == "log_complement":
            values = 1 - np.exp(np.log(1 - low) + shares * np.log((1 - high) / (1 - low)))
        else:
            values = low * (1 - shares) + high * shares
            values[np.abs(values) < 1e-13 * (high - low)] = 0  # rounding error is all that is left there
        if self.whole:
            values = np.floor(values + 0.5)
        return np.clip(rounded(values), self.low, self.high).astype(self.dtype)

    def grid(self) -> Array:
        return np.unique(self._between(self.low, self.high, np.linspace(0, 1, self.count)))

    def at(self, shares: Array) -> Array:
        margin = 0.5 if self.whole else 0.0  # so that the ends are as likely as their neighbours
        return self._between(self.low - margin, self.high + margin, shares)

    def written(self) -> Any:
        spacing = {"distribution": "int_uniform"} if self.whole and self.dtype is float else {"scale": self.scale}
        return {"min": self.low, "max": self.high, **spacing} | ({"count": self.count} if self.count else {})


@dataclass(frozen=True)
class Steps:
    """A range that takes only the values `low`, `low + step`, and so on."""

    low: float
    step: float
    count: int
    scale: str  # of the draws: linear, or log
    dtype: type

    @property
    def largest(self) -> float:
        return self._values(np.array([self.count - 1]))[0].item()

    def _values(self, indices: Array) -> Array:
        values = self.low + self.step * indices
        values[np.abs(values) < 1e-9 * self.step] = 0  # rounding error is all that is left there
        return rounded(values).astype(self.dtype)

    def grid(self) -> Array:
        return self._values(np.arange(self.count))

    def at(self, shares: Array) -> Array:
        if self.scale == "linear":
            return self._values(np.floor(shares * self.count))
        drawn = self.low * np.exp(shares * math.log(self.largest / self.low))
        return self.nearest(drawn)

    def nearest(self, values: Array) -> Array:
        return self._values(np.clip(np.rint((values - self.low) / self.step), 0, self.count - 1))

    def written(self) -> Any:
        return {"min": self.low, "max": self.largest, "scale": self.scale, "step": self.step}


@dataclass(frozen=True)
class Normal:
    """A normal distribution, cut off where the parameter's own values end."""

    mean: float
    sd: float
    low: float
    high: float
    step: float | None  # values are multiples of it
    dtype: type
    count = 0

    @property
    def largest(self) -> float:
        return self.at(np.array([0.999]))[0].item()

    def grid(self) -> Array:
        raise NotImplementedError  # refused when it is read

    def at(self, shares: Array) -> Array:
        from scipy.stats import truncnorm

        ends = ((end - self.mean) / self.sd for end in (self.low, self.high))
        values = truncnorm.ppf(np.clip(shares, 1e-12, 1 - 1e-12), *ends, self.mean, self.sd)
        if self.step:
            fewest, most = np.ceil(self.low / self.step - 1e-9), np.floor(self.high / self.step + 1e-9)
            values = self.step * np.clip(np.rint(values / self.step), fewest, most)
        return (np.clip(rounded(values), self.low, self.high) + 0.0).astype(self.dtype)

    def written(self) -> Any:
        kind = {"distribution": "q_normal", "q": self.step} if self.step else {"distribution": "normal"}
        return kind | {"mu": self.mean, "sigma": self.sd}


Axis = Values | Range | Steps | Normal
Block = dict[str, Axis]
Computed = dict[str, Callable[[dict[str, Any]], Any]]  # Tune's sample_from: each is given a setting's other values


@dataclass(frozen=True)
class SearchOptions:
    declared: Declarations  # the built-in parameters, and those of the user's learners
    blocks: list[Block]
    computed: list[Computed]  # for each block
    method: str
    searcher: Any  # Tune's, where the method is "searcher"
    samples: int | None
    seeds: int
    halving: bool
    confirm: dict[str, int] | None  # the counts given; None for off
    metric: str
    random_seed: int
    group_by: tuple[str, ...]  # parameters, and `env`
    goal: str | None = field(default=None, kw_only=True)  # given only for a metric of the user's own
    constraints: Constraints = field(default_factory=dict, kw_only=True)

    @property
    def more_is_better(self) -> bool:
        return self.goal == "maximize" if self.goal else METRICS[self.metric].more_is_better

    @property
    def is_adaptive(self) -> bool:
        """Whether its settings depend on the results so far."""
        return self.method in ("tpe", "searcher")

    @property
    def given_names(self) -> set[str]:
        return set().union(*self.blocks, *self.computed)
