"""Reading the values that one parameter takes in a sweep."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpu_core import InputError
from gpu_core.parameters import Declaration
from gpu_core.validation import FLOAT32, Choice, Number, refusal, show, unknown
from sweeps.search.space import Axis, Normal, Range, Steps, Values, rounded
from sweeps.spec.tune_spaces import from_tune

SCALES = Choice(("linear", "log", "log_complement"))
# W&B's names.
DISTRIBUTIONS = {"uniform": "linear", "int_uniform": "linear", "log_uniform_values": "log"}
DISTRIBUTIONS |= {"q_uniform": "linear", "q_log_uniform_values": "log"}
KEYS = ("min", "max", "scale", "count", "step", "q", "value", "values", "distribution", "mu", "sigma")
ALIASES = {"low": "min", "high": "max", "num": "count", "n": "count", "steps": "count", "log": "scale: log"}


def read_axis(parameter: Declaration, given: Any, on_grid: bool, section: str = "parameters") -> Axis:
    key = f"{section}.{parameter.name}"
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
        most_keys = 2 if given.get("distribution") in ("categorical", "constant") else 1
        if len(given) > most_keys:
            raise refusal(key, given, "a value, a list of values or a range, and not a mixture")
        given = given["values"] if "values" in given else [given["value"]]
    values = list(given) if isinstance(given, list | tuple | range) or np.ndim(given) > 0 else [given]
    if not values:
        raise refusal(key, given, "at least one value")
    column = rounded(parameter.checked(key, values))
    return Values(column[np.sort(np.unique(column, return_index=True)[1])], crossed)


def _read_range(parameter: Declaration, key: str, given: Mapping[str, Any], on_grid: bool) -> Axis:
    allowed = parameter.allowed
    distribution = given.get("distribution")
    if parameter.structural or not isinstance(allowed, Number):
        raise refusal(key, given, f"a value or a list of values, each {allowed}")
    if distribution in ("log_uniform", "q_log_uniform"):
        raise InputError(
            f"{key}.distribution is '{distribution}', whose bounds W&B takes as exponents. "
            "Write scale: log, with the values themselves as min and max."
        )
    if distribution in ("normal", "q_normal"):
        return _read_normal(key, given, allowed, on_grid)
    if "mu" in given or "sigma" in given:
        raise InputError(f"{key} has mu or sigma, which need distribution: normal.")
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
    dtype = int if allowed.integer else float
    if "step" in given or "q" in given or str(distribution).startswith("q_"):
        return _read_steps(key, given, Range(low, high, scale, 0, whole, dtype))
    if on_grid and "count" not in given:
        raise InputError(f"{key} is {show(given)}, but a grid needs its count. Add count, or use method: random.")
    count = 0
    if "count" in given:
        count = Number(1 if low == high else 2, 10**9, integer=True).check(f"{key}.count", given["count"])
    return Range(low, high, scale, count, whole, dtype)


def _read_normal(key: str, given: Mapping[str, Any], allowed: Number, on_grid: bool) -> Normal:
    """Read W&B's normal distribution, whose mu is 0, sigma 1 and q 1 unless given."""
    if on_grid:
        raise InputError(f"{key} is a normal distribution, which has no grid. Use method: random.")
    has_step = given["distribution"] == "q_normal"
    known = {"distribution", "mu", "sigma", "q"} if has_step else {"distribution", "mu", "sigma"}
    if given.keys() - known:
        raise refusal(key, given, "a normal distribution with only mu and sigma, or a q_normal with q too")
    mean = FLOAT32.check(f"{key}.mu", given.get("mu", 0))
    sd = Number(1e-12, 1e38).check(f"{key}.sigma", given.get("sigma", 1))
    if not allowed.low <= mean <= allowed.high:
        raise refusal(f"{key}.mu", mean, str(allowed))
    step = Number(1 if allowed.integer else 1e-12, 1e38, allowed.integer).check(f"{key}.q", given.get("q", 1))
    kind = int if allowed.integer else float
    return Normal(mean, sd, allowed.low, allowed.high, step if has_step or allowed.integer else None, kind)


def _read_steps(key: str, given: Mapping[str, Any], span: Range) -> Steps:
    """Read a range with steps.

    `step` counts from min, as in Optuna. `q` takes multiples of itself, as in W&B, where it is 1 unless given.
    """
    if "count" in given or ("step" in given and "q" in given) or span.scale == "log_complement":
        raise refusal(key, given, "a linear or log range with only one of count, step and q")
    name = "step" if "step" in given else "q"
    step = Number(1 if span.whole else 1e-12, 1e38, span.whole).check(f"{key}.{name}", given.get(name, 1))
    low = span.low if name == "step" else rounded(np.array([step * math.ceil(span.low / step - 1e-9)]))[0].item()
    if span.scale == "log" and low <= 0:  # min is so small that it rounded to 0
        low = step
    count = math.floor((span.high - low) / step + 1e-9) + 1
    if count < 1:
        raise refusal(f"{key}.{name}", step, "small enough to have a multiple between min and max")
    return Steps(low, step, count, span.scale, span.dtype)
