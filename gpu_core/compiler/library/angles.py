"""The inverses of sine, cosine and tangent, to within a few units in the last place."""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library.faults import Problem
from gpu_core.compiler.library.precision import as_float, polynomial
from gpu_core.compiler.library.primitives import fma, within

STEPS = 8  # into which the tangents from 0 to 1 are cut
ANGLES = np.array([math.atan(step / STEPS) for step in range(STEPS + 1)])
# The Taylor series of atan(u) / u − 1, in u², over u². Its highest power is first.
SERIES = tuple((-1) ** n / (2 * n + 1) for n in range(7, 0, -1))
BEYOND_ONE = Problem("math.asin or math.acos was given a number beyond 1 in size", ValueError)


def _has_minus(x: Any) -> Any:
    """Tell whether a float is negative, or is −0."""
    return (x < 0) | (1 / x < 0)


def arctan2(y: Any, x: Any) -> Any:
    _, precision = as_float(y * 1.0 * x)
    y = precision.real(as_float(y)[0])
    x = precision.real(as_float(x)[0])
    is_steep = abs(y) > abs(x)
    tangent = np.where(is_steep, abs(x) / abs(y), abs(y) / abs(x))
    tangent = np.where(abs(y) == abs(x), precision.real(y != 0), tangent)  # of two zeros, or two infinities

    # The angle is that of the nearest step, and the small one that is left. NaN must not become an index.
    step = np.rint(np.where(tangent <= 1, tangent, 0) * STEPS)
    nearest = step / STEPS
    rest = (tangent - nearest) / fma(tangent, nearest, 1.0)
    square = rest * rest
    angle = precision.real(ANGLES[within(step, STEPS + 1)]) + fma(rest * square, polynomial(SERIES, square), rest)

    angle = np.where(is_steep, math.pi / 2 - angle, angle)
    angle = np.where(_has_minus(x), math.pi - angle, angle)
    return np.where(_has_minus(y), -angle, angle)


def arctan(x: Any) -> Any:
    return arctan2(x, 1.0)


def _other_side(x: Any) -> Any:
    return np.sqrt((1.0 - x) * (1.0 + x))


def arcsin(x: Any) -> Any:
    return arctan2(x, _other_side(x))


def arccos(x: Any) -> Any:
    return arctan2(_other_side(x), x)


def atan2(y: Any, x: Any) -> Any:
    return arctan2(float(y), float(x))


def atan(x: Any) -> Any:
    return arctan(float(x))


def asin(x: Any) -> Any:
    assert not abs(x) > 1, BEYOND_ONE
    return arcsin(float(x))


def acos(x: Any) -> Any:
    assert not abs(x) > 1, BEYOND_ONE
    return arccos(float(x))
