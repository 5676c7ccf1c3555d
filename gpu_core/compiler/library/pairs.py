"""Logarithms and powers with a dozen or more bits to spare, so that they nearly always round correctly.

A pair is a number held as the sum of two floats, of which the second is about the size of the first's rounding error.
"""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library.precision import Precision, fraction_and_exponent, polynomial, times_any_power_of_two
from gpu_core.compiler.library.primitives import fma

Pair = tuple[Any, ...]


def exact_sum(larger: Any, smaller: Any) -> Pair:
    """Return the sum of two floats as a pair, by Dekker's method. The first may also be 0."""
    total = larger + smaller
    return total, (larger - total) + smaller


def exact_product(left: Any, right: Any) -> Pair:
    high = left * right
    return high, fma(left, right, -high)


def product(left: Pair, right: Pair) -> Pair:
    high, error = exact_product(left[0], right[0])
    return high, fma(left[0], right[1], fma(left[1], right[0], error))


def _series(tail: tuple[float, ...], head: tuple[Pair, ...], x: Pair) -> Pair:
    """Evaluate a polynomial by Horner's rule, keeping the rounding errors of its last steps: those of the `head`."""
    high = polynomial(tail, x[0])
    low = 0.0
    for coefficient, rest_of_coefficient in head:
        total = fma(high, x[0], coefficient)
        # The difference is exact, since each term of these series is under half of the one before.
        error = fma(high, x[0], coefficient - total) + rest_of_coefficient
        low = fma(low, x[0], fma(high, x[1], error))
        high = total
    return high, low


def log(x: Any, precision: Precision) -> Pair:
    """Return the natural logarithm of a float that is positive and finite."""
    is_subnormal = x < precision.smallest
    fraction, exponent = fraction_and_exponent(np.where(is_subnormal, x * 2.0**60, x), precision)
    exponent = np.where(is_subnormal, exponent - 60, exponent)

    # ln(1 + f) = 2 atanh s, where s = f / (2 + f).
    divisor = exact_sum(2.0, fraction)
    inverse = 1 / divisor[0]
    quotient = fraction * inverse
    remainder = fma(-quotient, divisor[1], fma(-quotient, divisor[0], fraction))
    s = (quotient, remainder * inverse)
    of_fraction = product(s, _series(precision.twice_atanh_tail, precision.twice_atanh_head, product(s, s)))

    of_exponent, error = exact_product(exponent, precision.ln_2[0])
    high, low = exact_sum(of_exponent, of_fraction[0])
    return high, low + (fma(exponent, precision.ln_2[1], error) + of_fraction[1])


def exp(x: Pair, precision: Precision) -> Any:
    """Return e to the power of a pair that is not NaN, rounded to one float."""
    limit = precision.largest_exponent
    is_in_range = abs(x[0]) < limit
    high = np.where(is_in_range, x[0], np.where(x[0] < 0, -limit, precision.real(limit)))
    low = np.where(is_in_range, x[1], 0.0)

    # x = k ln 2 + r. The first step of the reduction is exact.
    shifted = fma(high, 1 / math.log(2), precision.rounder)
    k = shifted - precision.rounder
    rest = exact_sum(fma(k, -precision.ln_2[0], high), fma(k, -precision.ln_2[1], low))
    grown = _series(precision.exp_tail, precision.exp_head, rest)
    return times_any_power_of_two(grown[0] + grown[1], shifted, precision)


def whole_power(base: Any, exponent: int) -> Any:
    """Return a float to a constant power other than 0, by repeated products, rounded to one float."""
    factor = (base, 0.0)
    if exponent < 0:
        inverse = 1 / base
        factor = (inverse, fma(-inverse, base, 1.0) * inverse)
    result = factor
    for _ in range(abs(exponent) - 1):
        result = product(result, factor)
    high, low = result
    # A result of 0 or infinity has no error to add, and keeps its sign.
    return np.where(abs(low) < abs(high), high + low, high)
