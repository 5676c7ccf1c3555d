"""Functions of numbers that need no series: rounding, ordering and tests."""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library.faults import NO_INTEGER, OVERFLOW
from gpu_core.compiler.library.primitives import fma, is_known, is_wide


def divide_down(left: Any, right: Any) -> tuple[Any, Any]:
    """Return left // right and left % right for floats, as NumPy has them."""
    rest = np.fmod(left, right)
    is_short = (rest != 0) & ((rest < 0) != (right < 0))
    quotient = (left - rest) / right - is_short
    whole = np.floor(quotient)
    rounded = np.where(right == 0, float(left) / right, whole + (quotient - whole > 0.5))
    remainder = np.where(is_short, rest + right, rest)
    return rounded, remainder


def _whole(x: Any) -> int:
    assert abs(x) < 2**31, NO_INTEGER
    return int(x)


def round_down(x: Any) -> int:
    return int(x) if isinstance(x, int) else _whole(np.floor(x))


def round_up(x: Any) -> int:
    return int(x) if isinstance(x, int) else _whole(ceil(x))


def round_(a: Any, decimals: int = 0) -> Any:
    """Round as NumPy does, which scales, rounds and scales back."""
    if not is_known(decimals) or decimals < 0:
        raise ValueError("np.round() is compiled for a constant count of decimals, 0 or more.")
    return a if isinstance(a, int) else np.rint(a * 10.0**decimals) / 10.0**decimals


def round_exactly(x: Any, decimals: int) -> Any:
    """Round as Python does, by the float's exact value. So 2.675, which is a little less than that, gives 2.67."""
    scale = 10.0**decimals
    scaled = x * scale
    error = fma(x, scale, -scaled)
    whole = np.rint(scaled)
    only_seems_halfway = (np.fabs(scaled - whole) == 0.5) & (error != 0)
    whole = np.where(only_seems_halfway, np.floor(scaled) + (error > 0), whole)
    # A float that is so large has no more decimals to lose.
    return np.where(np.fabs(scaled) < 2.0**53, whole / scale, x)


def round_to_even(x: Any, ndigits: Any = None) -> int:
    if ndigits is not None:
        raise ValueError("round() to some decimals cannot be compiled. Use np.round.")
    return int(x) if isinstance(x, int) else _whole(np.rint(x))


def ceil(x: Any) -> Any:
    return -np.floor(-x)


def absolute(x: Any) -> Any:
    if isinstance(x, float):
        return np.fabs(x)
    assert is_wide(x) or x != -(2**31), OVERFLOW
    return np.where(x < 0, -x, x)


def maximum(left: Any, right: Any) -> Any:
    """Return the larger number, or NaN if either is NaN."""
    return np.where((left > right) | (left != left), left, right)


def minimum(left: Any, right: Any) -> Any:
    return np.where((left < right) | (left != left), left, right)


def clip(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def sign(x: Any) -> Any:
    return np.where(x > 0, 1, np.where(x < 0, -1, x * 0))


def square(x: Any) -> Any:
    return x**2


def radians(x: Any) -> Any:
    return x * (np.float32(math.pi) / 180 if isinstance(x, np.float32) else math.pi / 180)


def degrees(x: Any) -> Any:
    """Convert from radians. For a float32, NumPy works out the factor in float32 too."""
    return x * (180 / np.float32(math.pi) if isinstance(x, np.float32) else 180 / math.pi)


def isnan(x: Any) -> Any:
    return x != x


def isinf(x: Any) -> Any:
    return np.fabs(x) == math.inf


def isfinite(x: Any) -> Any:
    return np.fabs(x) < math.inf


def logical_and(left: Any, right: Any) -> Any:
    return bool(left) & bool(right)


def logical_or(left: Any, right: Any) -> Any:
    return bool(left) | bool(right)


def logical_not(x: Any) -> Any:
    return not x
