"""Elementary functions in sums, products and quotients alone, so that they have the same bits on every device.

Each works in its argument's precision, float32 or float64. The manual states their errors.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from gpu_core.compiler.library.numbers import clip, minimum
from gpu_core.compiler.library.primitives import at_run_time, fma, is_known

LN_2 = Fraction("0.693147180559945309417232121458176568075500134360255254")
HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687552910")


class Precision:
    """What the functions need to know of a floating-point type."""

    def __init__(self, real: Any, bits: Any, terms: int) -> None:
        details = np.finfo(real)
        self.real, self.bits, self.fraction_bits, self.bias = real, bits, details.nmant, details.maxexp - 1
        self.smallest, self.largest = float(details.smallest_normal), float(details.max)
        self.rounder = 1.5 * 2.0**details.nmant  # adding it leaves the nearest integer in the low bits
        self.rounder_bits = int(real(self.rounder).view(bits))
        self.root_half_bits = int(real(math.sqrt(0.5)).view(bits))
        self.ln_2, self.half_pi = self._parts(LN_2, 2), self._parts(HALF_PI, 3)
        # Taylor series, highest power first.
        self.exp_less_one = tuple(1 / math.factorial(n) for n in range(terms, 0, -1))
        self.sine = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(terms // 2 + 2, 0, -1))
        self.cosine = tuple((-1) ** n / math.factorial(2 * n) for n in range(terms // 2 + 2, -1, -1))
        self.twice_atanh = tuple(2 / (2 * n + 1) for n in range(terms - 3, 0, -1))

    def _parts(self, exact: Fraction, count: int) -> tuple[float, ...]:
        """Floats whose sum is the number, to that many times their precision."""
        parts: list[float] = []
        for _ in range(count):
            parts.append(float(self.real(float(exact - sum(map(Fraction, parts))))))
        return tuple(parts)


SINGLE, DOUBLE = Precision(np.float32, np.uint32, 7), Precision(np.float64, np.uint64, 13)


def as_float(x: Any) -> tuple[Any, Precision]:
    x = x if isinstance(x, float) and not is_known(x) else at_run_time(x, float)
    return x, SINGLE if isinstance(x, np.float32) else DOUBLE


def polynomial(coefficients: tuple[Any, ...], x: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


def _reduce_by_ln_2(x: Any, precision: Precision) -> tuple[Any, Any]:
    """k plus the rounder, and e^r − 1, where x = k ln 2 + r."""
    shifted = fma(x, 1 / math.log(2), precision.rounder)
    k = shifted - precision.rounder
    rest = fma(k, -precision.ln_2[1], fma(k, -precision.ln_2[0], x))
    return shifted, polynomial(precision.exp_less_one, rest) * rest


def _times_power_of_two(x: Any, shifted: Any, precision: Precision) -> Any:
    """x × 2^k, for k plus the rounder, where that is a normal number."""
    return (x.view(precision.bits) + (shifted.view(precision.bits) << precision.fraction_bits)).view(precision.real)


def exp_of_negative(x: Any) -> Any:
    """The quick case of `exp`, for a float32 that is at most 0. Below −80 it is 0."""
    shifted, less_one = _reduce_by_ln_2(x, SINGLE)
    return np.where(x > -80, _times_power_of_two(less_one + 1, shifted, SINGLE), 0.0)


def exp(x: Any) -> Any:
    x, precision = as_float(x)
    limit = 1.25 * math.log(precision.largest)
    shifted, less_one = _reduce_by_ln_2(clip(x, -limit, limit), precision)
    # In two steps, so that the last rounds to a subnormal number, or overflows, as it should.
    half = fma(shifted - precision.rounder, 0.5, precision.rounder)
    other_half = shifted - half + precision.rounder
    result = _times_power_of_two(less_one + 1, half, precision) * exp2_of_whole(other_half, precision)
    return np.where(x == x, result, x)


def _log_parts(x: Any, precision: Precision) -> tuple[Any, Any]:
    """k and ln m, where x = m 2^k and m is within √2 of 1. For x that is positive and normal."""
    moved = x.view(precision.bits) + ((precision.bias << precision.fraction_bits) - precision.root_half_bits)
    k = precision.real(int(moved >> precision.fraction_bits) - precision.bias)
    f = ((moved & (2**precision.fraction_bits - 1)) + precision.root_half_bits).view(precision.real) - 1
    s = f / (2 + f)
    # ln m = 2 atanh s, and 2 s = f − s f.
    return k, fma(-s, fma(-polynomial(precision.twice_atanh, s * s), s * s, f), f)


def log_of_positive(x: Any) -> Any:
    """The quick case of `log`, for a number that is positive, finite and normal."""
    x, precision = as_float(x)
    k, rest = _log_parts(x, precision)
    return fma(k, precision.ln_2[0], fma(k, precision.ln_2[1], rest))


def _logarithm(x: Any, base: int) -> Any:
    """A base of 0 is e."""
    x, precision = as_float(x)
    is_tiny = x < precision.smallest
    k, rest = _log_parts(np.where(is_tiny, x * 2.0**60, x), precision)
    k -= np.where(is_tiny, 60, 0)
    if base == 2:
        result = fma(rest, 1 / math.log(2), k)
    else:
        result = fma(k, precision.ln_2[0], fma(k, precision.ln_2[1], rest)) / (math.log(base) if base else 1)
    return np.where(x > 0, np.where(x < math.inf, result, x), np.where(x == 0, -math.inf, math.nan))


def log(x: Any) -> Any:
    return _logarithm(x, 0)


def log2(x: Any) -> Any:
    return _logarithm(x, 2)


def log10(x: Any) -> Any:
    return _logarithm(x, 10)


def _sine_and_cosine(x: Any) -> tuple[Any, Any]:
    x, precision = as_float(x)
    shifted = fma(x, 2 / math.pi, precision.rounder)
    k, rest = shifted - precision.rounder, x
    for part in precision.half_pi:
        rest = fma(k, -part, rest)
    # Beyond this a float's own spacing is a good part of a turn.
    rest = np.where(abs(x) < precision.rounder / 8, rest, math.nan)
    quadrant, (sine, cosine) = shifted.view(precision.bits), sine_and_cosine_near_zero(rest)
    is_odd = quadrant & 1 != 0
    sine, cosine = np.where(is_odd, cosine, sine), np.where(is_odd, -sine, cosine)
    return np.where(quadrant & 2 != 0, -sine, sine), np.where(quadrant & 2 != 0, -cosine, cosine)


def sine_and_cosine_near_zero(x: Any) -> tuple[Any, Any]:
    """The quick case, for an angle within π/4 of 0."""
    x, precision = as_float(x)
    return fma(polynomial(precision.sine, x * x) * (x * x), x, x), polynomial(precision.cosine, x * x)


def sin(x: Any) -> Any:
    return _sine_and_cosine(x)[0]


def cos(x: Any) -> Any:
    return _sine_and_cosine(x)[1]


def tan(x: Any) -> Any:
    sine, cosine = _sine_and_cosine(x)
    return sine / cosine


def tanh(x: Any) -> Any:
    x, precision = as_float(x)
    shifted, less_one = _reduce_by_ln_2(2 * minimum(abs(x), 20), precision)
    scale = exp2_of_whole(shifted, precision)
    grown = fma(scale, less_one, scale - 1)  # e^2x − 1, with no cancellation near 0
    return np.where(x == x, np.where(x < 0, -1, 1) * grown / (grown + 2), x)


def exp2_of_whole(shifted: Any, precision: Precision) -> Any:
    """2^k, for k plus the rounder."""
    return ((shifted.view(precision.bits) + precision.bias) << precision.fraction_bits).view(precision.real)


def power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and not (is_known(exponent) and exponent < 0):
        assert exponent >= 0, "an integer was raised to a negative power. Write the base as a float"
        assert abs(float(base)) ** float(exponent) < 2**31, (
            "an integer passed 2,147,483,647 in size. Hold it as a float"
        )
        result = 1
        for _ in range(exponent if is_known(exponent) and exponent < 32 else min(exponent, 32 + exponent % 2)):
            result *= base
        return result
    if is_known(exponent) and exponent in (0.5, 1, 2, -1):
        base = as_float(base)[0]
        return (
            np.sqrt(base) if exponent == 0.5 else base if exponent == 1 else base * base if exponent == 2 else 1 / base
        )
    # In float64, since the logarithm's error is multiplied by the exponent.
    precision = as_float(base * 1.0 * exponent)[1]
    base, exponent = at_run_time(precision.real(base), np.float64), at_run_time(precision.real(exponent), np.float64)
    size = exp(exponent * log(abs(base)))
    is_whole = np.floor(exponent) == exponent
    signed = np.where(is_whole, np.where(np.fmod(exponent, 2) != 0, -size, size), math.nan)
    return precision.real(np.where((exponent == 0) | (base == 1), 1.0, np.where(base < 0, signed, size)))


def power_of_floats(base: Any, exponent: Any) -> Any:
    """math.pow, which gives a float even for integers."""
    return power(base * 1.0, exponent)


def checked_sqrt(x: Any) -> Any:
    assert not x < 0, "math.sqrt was given a negative number"
    return np.sqrt(x)


def checked_log(x: Any, base: Any = None) -> Any:
    assert not x <= 0, "math.log was given a number that is not positive"
    return log(x) if base is None else log(x) / math.log(base)


def checked_log2(x: Any) -> Any:
    assert not x <= 0, "math.log2 was given a number that is not positive"
    return log2(x)


def checked_log10(x: Any) -> Any:
    assert not x <= 0, "math.log10 was given a number that is not positive"
    return log10(x)


def hypot(x: Any, y: Any) -> Any:
    return np.sqrt(1.0 * x * x + 1.0 * y * y)


def log1p(x: Any) -> Any:
    """Kahan's method: the quotient undoes the rounding of 1 + x."""
    x = as_float(x)[0]
    rounded = 1 + x
    return np.where((rounded == 1) | (x == math.inf), x, log(rounded) * (x / (rounded - 1)))
