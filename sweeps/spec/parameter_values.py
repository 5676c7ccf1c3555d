"""The values that one parameter takes in a sweep."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_core.errors import InputError, show, unknown
from gpu_core.parameters import Parameter
from gpu_core.validation import Array, Choice, Number, refusal
from sweeps.spec.tune_spaces import from_tune

SCALES = Choice(("linear", "log", "log_complement"))
DISTRIBUTIONS = {"uniform": "linear", "int_uniform": "linear", "log_uniform_values": "log"}  # W&B's names
KEYS = ("min", "max", "scale", "count", "value", "values", "distribution")
ALIASES = {"low": "min", "high": "max", "num": "count", "n": "count", "steps": "count", "log": "scale: log"}


def rounded(values: Array) -> Array:
    """To 12 significant digits, so that a setting's id does not hang on the last bit of a logarithm."""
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
        """The values for numbers from 0 up to 1."""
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
        return np.clip(rounded(np.floor(values + 0.5) if self.whole else values), self.low, self.high).astype(
            self.dtype
        )

    def grid(self) -> Array:
        return np.unique(self._between(self.low, self.high, np.linspace(0, 1, self.count)))

    def at(self, shares: Array) -> Array:
        margin = 0.5 * self.whole  # so that the ends are as likely as their neighbours
        return self._between(self.low - margin, self.high + margin, shares)

    def written(self) -> Any:
        spacing = {"distribution": "int_uniform"} if self.whole and self.dtype is float else {"scale": self.scale}
        return {"min": self.low, "max": self.high, **spacing} | ({"count": self.count} if self.count else {})


Axis = Values | Range


def read_axis(parameter: Parameter, given: Any, on_grid: bool) -> Axis:
    key = f"parameters.{parameter.name}"
    given = from_tune(key, given)
    crossed = isinstance(given, Mapping) and list(given) == ["grid_search"]
    if crossed:
        given = given["grid_search"]
    elif isinstance(given, Mapping):
        for name in given:
            if name not in KEYS:
                raise InputError(f"{key}: {unknown('key', name, KEYS, ALIASES)}")
        if "value" not in given and "values" not in given:
            return _read_range(parameter, key, given, on_grid)
        if len(given) - (given.get("distribution") in ("categorical", "constant")) > 1:
            raise refusal(key, given, "a value, a list of values or a range, and not a mixture")
        given = given["values"] if "values" in given else [given["value"]]
    values = list(given) if isinstance(given, list | tuple | range) or np.ndim(given) > 0 else [given]
    if not values:
        raise refusal(key, given, "at least one value")
    column = rounded(parameter.allowed.column(key, values))
    return Values(column[np.sort(np.unique(column, return_index=True)[1])], crossed)


def _read_range(parameter: Parameter, key: str, given: Mapping[str, Any], on_grid: bool) -> Range:
    allowed, distribution = parameter.allowed, given.get("distribution")
    if parameter.structural or not isinstance(allowed, Number):
        raise refusal(key, given, f"a value or a list of values, each {allowed}")
    if distribution == "log_uniform":
        raise InputError(
            f"{key}.distribution is 'log_uniform', whose bounds W&B takes as exponents. "
            "Write scale: log, with the values themselves as min and max."
        )
    if "min" not in given or "max" not in given:
        raise refusal(key, given, "a range with both min and max")
    if distribution is not None and "scale" in given:
        raise refusal(key, given, "a range with scale or distribution, and not both")
    scale = SCALES.check(f"{key}.scale", given.get("scale", "linear"))
    if distribution is not None:
        scale = DISTRIBUTIONS[Choice(tuple(DISTRIBUTIONS)).check(f"{key}.distribution", distribution)]
    whole = allowed.integer or distribution == "int_uniform"
    bounds = Number(allowed.low, allowed.high, whole)
    low, high = (rounded(bounds.column(f"{key}.{end}", [given[end]]))[0].item() for end in ("min", "max"))
    if low > high:
        raise refusal(f"{key}.min", low, f"at most max, {high}")
    if scale == "log" and low <= 0:
        raise refusal(f"{key}.min", low, "above 0 for scale: log")
    if scale == "log_complement" and (high >= 1 or whole):
        raise refusal(f"{key}.max", high, "below 1 for scale: log_complement")
    if on_grid and "count" not in given:
        raise InputError(f"{key} is {show(given)}, but a grid needs its count. Add count, or use method: random.")
    count = (
        Number(1 if low == high else 2, 10**9, True).check(f"{key}.count", given["count"]) if "count" in given else 0
    )
    return Range(low, high, scale, count, whole, int if allowed.integer else float)
