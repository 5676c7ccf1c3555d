"""Functions that are made of the elementary ones, and that losses often need."""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library import math as series

ERF_IS_ONE = 6.0  # from here on, to the last digit of a float64
NEGLIGIBLE = 1e-18  # as a share of a sum


def expm1(x: Any) -> Any:
    x = series.as_float(x)[0]
    near = series.exp_and_one_less(np.clip(x, -40, 40))[1]
    return np.where(x == 0, x, np.where(abs(x) < 40, near, series.exp(x) - 1))


def sinh(x: Any) -> Any:
    return (expm1(x) - expm1(-1.0 * x)) / 2


def cosh(x: Any) -> Any:
    grown = series.exp(abs(1.0 * x))
    return (grown + 1 / grown) / 2


def logaddexp(x: Any, y: Any) -> Any:
    gap = np.where(x == y, 0.0, abs(1.0 * x - y))  # two equal infinities are no distance apart
    return np.maximum(x, y) + series.log1p(series.exp(-gap))


def erf(x: Any) -> Any:
    """Sum the series 2/√π e^(−x²) (x + 2x³/3 + 4x⁵/15 + ...), whose terms have one sign and so lose no digits."""
    x = series.as_float(x)[0]
    near = np.clip(x, -ERF_IS_ONE, ERF_IS_ONE)
    term = near
    total = near
    odd = 1
    while abs(term) > NEGLIGIBLE * abs(total):
        odd += 2
        term *= 2 * near * near / odd
        total += term
    summed = np.clip(2 / math.sqrt(math.pi) * series.exp(-near * near) * total, -1, 1)
    return np.where(abs(x) >= ERF_IS_ONE, np.sign(x), summed)


def _refuse_overflow(x: Any, result: Any) -> Any:
    assert (abs(result) != math.inf) | (abs(x) == math.inf), "the result of a function of math was too large"
    return result


def checked_expm1(x: Any) -> Any:
    return _refuse_overflow(x, expm1(series.python_float(x)))


def checked_sinh(x: Any) -> Any:
    return _refuse_overflow(x, sinh(series.python_float(x)))


def checked_cosh(x: Any) -> Any:
    return _refuse_overflow(x, cosh(series.python_float(x)))


def checked_erf(x: Any) -> Any:
    return erf(series.python_float(x))
