"""What the elementary functions need to know of float32 and float64."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from gpu_core.compiler.library.primitives import at_run_time, fma, is_known

LN_2 = Fraction("0.693147180559945309417232121458176568075500134360255254")
LN_10 = Fraction("2.302585092994045684017991454684364207601101488628772976")
HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687552910")


class Precision:
    """The limits of a floating-point type, and the constants and series that suit it."""

    def __init__(self, real: Any, bits: Any, terms: int) -> None:
        details = np.finfo(real)
        self.real = real
        self.bits = bits
        self.fraction_bits = details.nmant
        self.bias = details.maxexp - 1
        self.smallest = float(details.smallest_normal)
        self.largest = float(details.max)
        self.spacing = float(details.eps)  # of the floats just above 1
        self.below_one = 1 - self.spacing / 2
        self.rounder = 1.5 * 2.0**details.nmant  # adding it leaves the nearest integer in the low bits
        self.root_half_bits = int(real(math.sqrt(0.5)).view(bits))
        self.largest_angle = self.rounder / 8  # beyond it, the nearest quarter turn can no longer be found
        self.largest_exponent = 1.25 * math.log(self.largest)  # e to this power overflows, and its inverse is 0

        self.ln_2 = self._parts(LN_2, 2)
        self.log2_of_e = self._parts(1 / LN_2, 2)
        self.log10_of_e = self._parts(1 / LN_10, 2)
        self.half_pi = self._parts(HALF_PI, 3)

        # Taylor series, highest power first.
        self.exp_less_one = tuple(1 / math.factorial(n) for n in range(terms, 0, -1))
        self.sine = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(terms // 2 + 2, 0, -1))
        self.cosine = tuple((-1) ** n / math.factorial(2 * n) for n in range(terms // 2 + 2, -1, -1))
        self.twice_atanh = tuple(2 / (2 * n + 1) for n in range(terms - 3, 0, -1))

        # Longer series, for `pairs`. The coefficients of their lowest powers are pairs too.
        self.exp_tail = tuple(1 / math.factorial(n) for n in range(terms + 2, 4, -1))
        self.exp_head = tuple(self._parts(Fraction(1, math.factorial(n)), 2) for n in range(4, -1, -1))
        self.twice_atanh_tail = tuple(2 / (2 * n + 1) for n in range(terms, 2, -1))
        self.twice_atanh_head = tuple(self._parts(Fraction(2, 2 * n + 1), 2) for n in range(2, -1, -1))

    def _parts(self, exact: Fraction, count: int) -> tuple[float, ...]:
        """Return floats whose sum is the number, to that many times their precision."""
        parts: list[float] = []
        for _ in range(count):
            parts.append(float(self.real(float(exact - sum(map(Fraction, parts))))))
        return tuple(parts)


SINGLE = Precision(np.float32, np.uint32, 7)
DOUBLE = Precision(np.float64, np.uint64, 13)


def as_float(x: Any) -> tuple[Any, Precision]:
    """Return the number as a float, and its precision. An integer or a constant becomes the module's float."""
    if is_known(x) or not isinstance(x, float):
        x = at_run_time(x, float)
    return x, SINGLE if isinstance(x, np.float32) else DOUBLE


def polynomial(coefficients: tuple[Any, ...], x: Any) -> Any:
    """Evaluate a polynomial by Horner's rule. The highest power's coefficient is first."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


def fraction_and_exponent(x: Any, precision: Precision) -> tuple[Any, Any]:
    """Return f and k, where x = (1 + f) 2^k and 1 + f is within a factor of √2 of 1. x is positive and normal."""
    moved = x.view(precision.bits) + ((precision.bias << precision.fraction_bits) - precision.root_half_bits)
    exponent = precision.real(int(moved >> precision.fraction_bits) - precision.bias)
    significand = ((moved & (2**precision.fraction_bits - 1)) + precision.root_half_bits).view(precision.real)
    return significand - 1, exponent


def exp2_of_whole(shifted: Any, precision: Precision) -> Any:
    """Return 2^k, where `shifted` is k plus the rounder."""
    return ((shifted.view(precision.bits) + precision.bias) << precision.fraction_bits).view(precision.real)


def times_power_of_two(x: Any, shifted: Any, precision: Precision) -> Any:
    """Return x × 2^k, where `shifted` is k plus the rounder. The result must be a normal number."""
    return (x.view(precision.bits) + (shifted.view(precision.bits) << precision.fraction_bits)).view(precision.real)


def times_any_power_of_two(x: Any, shifted: Any, precision: Precision) -> Any:
    """Return x × 2^k in two steps, so that the last rounds to a subnormal number, or overflows, as it should."""
    half = fma(shifted - precision.rounder, 0.5, precision.rounder)
    other_half = shifted - half + precision.rounder
    return times_power_of_two(x, half, precision) * exp2_of_whole(other_half, precision)
