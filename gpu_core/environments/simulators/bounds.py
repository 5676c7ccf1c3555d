"""`env.bounds`: reading the ranges that the user gives for the observation, and suggesting some."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpu_core.environments.simulators.observations import UNBOUNDED, Dimension, Observations
from gpu_core.validation import Array, Number, refusal

BOUND = Number(-UNBOUNDED, UNBOUNDED)
SHOWN_DECIMALS = 10


def bounds_over(defaults: Sequence[tuple[float, float]], given: object) -> object:
    """Return `env.bounds` with a default in place of each null. What is malformed is left for `with_bounds`."""
    if given is None:
        return defaults
    if not isinstance(given, list | tuple) or len(given) != len(defaults):
        return given
    return [default if pair is None else pair for default, pair in zip(defaults, given, strict=True)]


def with_bounds(observations: Observations, bounds: object) -> Observations:
    """Return the observations with the ranges of `env.bounds`. A dimension whose pair is null keeps its own."""
    dimensions = observations.dimensions
    if isinstance(bounds, np.ndarray):
        bounds = bounds.tolist()
    if len(dimensions) == 1 and isinstance(bounds, list | tuple) and len(bounds) == 2:
        bounds = [bounds]  # one dimension's pair needs no list around it
    if not isinstance(bounds, list | tuple) or len(bounds) != len(dimensions):
        names = ", ".join(dimension.name for dimension in dimensions)
        raise refusal("env.bounds", bounds, f"a list of {len(dimensions)} pairs [low, high], for {names}")
    bounded = tuple(_bounded(dimension, pair) for dimension, pair in zip(dimensions, bounds, strict=True))
    return replace(observations, dimensions=bounded)


def _bounded(dimension: Dimension, pair: object) -> Dimension:
    if pair is None:
        return dimension
    key = f"env.bounds for {dimension.name}"
    if not isinstance(pair, list | tuple | np.ndarray) or len(pair) != 2:
        raise refusal(key, pair, "a pair [low, high]")
    low, high = BOUND.column(key, list(pair)).tolist()
    if low > high or (low == high and not dimension.is_whole):
        raise refusal(key, pair, "a pair [low, high], with low below high")
    # Whole numbers between bounds that are not whole are binned as real ones are.
    is_whole = dimension.is_whole and low % 1 == 0 and high % 1 == 0
    return dimension._replace(low=low, high=high, is_whole=is_whole, is_choice=dimension.is_choice and is_whole)


def bounds_to_paste(observations: Observations, seen: Array) -> str:
    """Return a line for a sweep's file, whose bounds hold a sample. `seen` is [step, dimension]."""
    pairs = []
    for dimension, values in zip(observations.dimensions, seen.T, strict=True):
        low, high = _suggested_range(dimension, values)
        pairs.append("null" if dimension.labels else f"[{_shown(low)}, {_shown(high)}]")  # a text needs none
    return f"bounds: [{', '.join(pairs)}]"


def _suggested_range(dimension: Dimension, values: Array) -> tuple[float, float]:
    if dimension.is_bounded:
        return dimension.low, dimension.high
    finite = values[np.isfinite(values)]
    if len(finite) == 0:
        finite = np.zeros(1)
    low = finite.min()
    high = finite.max()
    if dimension.is_whole:
        return low, high
    # The ends are rounded outwards, to the second digit of the width.
    width = high - low or 1
    unit = 10.0 ** (math.floor(math.log10(width)) - 1)
    return math.floor(low / unit) * unit, (math.floor(high / unit) + 1) * unit


def _shown(bound: float) -> str:
    return np.format_float_positional(bound + 0.0, SHOWN_DECIMALS, trim="-")  # adding 0.0 turns -0.0 into 0.0
