"""Elementary functions in sums, products and quotients alone, so that they have the same bits on every device.

Those with NumPy's names work in their argument's precision, and give NaN or infinity where NumPy does. Each
`checked_NAME` is `math.NAME`: it works in the module's float, and stops the run where Python raises.

Users pass powers and logarithms to int(), so these are worked out in `pairs`, and exact results come out exactly.
"""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library import pairs
from gpu_core.compiler.library.faults import EXP_TOO_LARGE, LOG_OF_NO_SIZE, NEGATIVE_ROOT, OVERFLOW
from gpu_core.compiler.library.numbers import clip, minimum
from gpu_core.compiler.library.precision import (
    DOUBLE,
    SINGLE,
    Precision,
    as_float,
    exp2_of_whole,
    fraction_and_exponent,
    polynomial,
    times_any_power_of_two,
    times_power_of_two,
)
from gpu_core.compiler.library.primitives import at_run_time, fma, is_checked, is_known, is_wide

MOST_PRODUCTS = 8  # a constant whole power up to this is multiplied out


def _reduce_by_ln_2(x: Any, precision: Precision) -> tuple[Any, Any]:
    """Return k plus the rounder, and e^r − 1, where x = k ln 2 + r."""
    shifted = fma(x, 1 / math.log(2), precision.rounder)
    k = shifted - precision.rounder
    rest = fma(k, -precision.ln_2[1], fma(k, -precision.ln_2[0], x))
    return shifted, polynomial(precision.exp_less_one, rest) * rest


def exp_of_negative(x: Any) -> Any:
    """Return e^x quickly, for a float32 that is at most 0. Below −80 it is 0."""
    shifted, less_one = _reduce_by_ln_2(x, SINGLE)
    return np.where(x > -80, times_power_of_two(less_one + 1, shifted, SINGLE), 0.0)


def exp_and_one_less(x: Any) -> tuple[Any, Any]:
    """Return e^x, and e^x − 1 with no cancellation near 0. x must be from −80 to 80."""
    x, precision = as_float(x)
    shifted, less_one = _reduce_by_ln_2(x, precision)
    scale = exp2_of_whole(shifted, precision)
    return fma(scale, less_one, scale), fma(scale, less_one, scale - 1)


def exp(x: Any) -> Any:
    x, precision = as_float(x)
    if precision is DOUBLE:
        result = pairs.exp((x, 0.0), precision)
    else:
        # Stored results depend on these bits. NumPy does not round its float32 correctly either.
        limit = precision.largest_exponent
        shifted, less_one = _reduce_by_ln_2(clip(x, -limit, limit), precision)
        result = times_any_power_of_two(less_one + 1, shifted, precision)
    return np.where(x == x, result, x)


def log_of_positive(x: Any) -> Any:
    """Return ln x quickly, for a number that is positive, finite and normal. Its last bit may be wrong."""
    x, precision = as_float(x)
    f, k = fraction_and_exponent(x, precision)
    s = f / (2 + f)
    # ln(1 + f) = 2 atanh s, and 2 s = f − s f.
    rest = fma(-s, fma(-polynomial(precision.twice_atanh, s * s), s * s, f), f)
    return fma(k, precision.ln_2[0], fma(k, precision.ln_2[1], rest))


def _logarithm_or_limit(x: Any, logarithm: Any) -> Any:
    """Return the logarithm that was worked out, unless x is 0, negative, infinite or NaN."""
    return np.where(x > 0, np.where(x < math.inf, logarithm, x), np.where(x == 0, x - math.inf, x * math.nan))


def log(x: Any) -> Any:
    x, precision = as_float(x)
    high, low = pairs.log(x, precision)
    return _logarithm_or_limit(x, high + low)


def log2(x: Any) -> Any:
    x, precision = as_float(x)
    high, low = pairs.product(pairs.log(x, precision), precision.log2_of_e)
    return _logarithm_or_limit(x, high + low)


def log10(x: Any) -> Any:
    x, precision = as_float(x)
    high, low = pairs.product(pairs.log(x, precision), precision.log10_of_e)
    return _logarithm_or_limit(x, high + low)


def log1p(x: Any) -> Any:
    x, precision = as_float(x)
    rounded = 1 + x
    lost = np.where(x < 1, (1 - rounded) + x, (x - rounded) + 1)
    high, low = pairs.log(rounded, precision)
    return np.where(rounded == 1, x, _logarithm_or_limit(rounded, high + (low + lost / rounded)))


def sine_and_cosine_near_zero(x: Any) -> tuple[Any, Any]:
    """Return the sine and the cosine quickly, for an angle within π/4 of 0."""
    x, precision = as_float(x)
    return fma(polynomial(precision.sine, x * x) * (x * x), x, x), polynomial(precision.cosine, x * x)


def sine_and_cosine_in_range(x: Any) -> tuple[Any, Any]:
    """Return the sine and the cosine of an angle within its precision's `largest_angle` of 0."""
    x, precision = as_float(x)
    shifted = fma(x, 2 / math.pi, precision.rounder)
    quarter_turns = shifted - precision.rounder
    rest = x
    for part in precision.half_pi:
        rest = fma(quarter_turns, -part, rest)
    sine, cosine = sine_and_cosine_near_zero(rest)
    quadrant = shifted.view(precision.bits)
    is_odd = quadrant & 1 != 0
    is_opposite = quadrant & 2 != 0
    turned_sine = np.where(is_odd, cosine, sine)
    turned_cosine = np.where(is_odd, -sine, cosine)
    return np.where(is_opposite, -turned_sine, turned_sine), np.where(is_opposite, -turned_cosine, turned_cosine)


def _sine_and_cosine(x: Any) -> tuple[Any, Any]:
    x, precision = as_float(x)
    sine, cosine = sine_and_cosine_in_range(x)
    # Our own code keeps its angles small.
    if is_checked() and abs(x) > precision.largest_angle:
        assert (abs(x) <= DOUBLE.largest_angle) | (abs(x) == math.inf), (
            "sin, cos and tan are compiled for angles up to 8e14. Reduce this one with % (2 * math.pi)"
        )
        if precision is SINGLE:
            wide_sine, wide_cosine = sine_and_cosine_in_range(np.float64(x))
            sine = np.float32(wide_sine)
            cosine = np.float32(wide_cosine)
    # The sine of −0 is −0.
    return np.where(x == 0, x, sine), cosine


def sin(x: Any) -> Any:
    return _sine_and_cosine(x)[0]


def cos(x: Any) -> Any:
    return _sine_and_cosine(x)[1]


def tan(x: Any) -> Any:
    sine, cosine = _sine_and_cosine(x)
    return sine / cosine


def tanh(x: Any) -> Any:
    x = as_float(x)[0]
    grown = exp_and_one_less(2 * minimum(abs(x), 20))[1]
    size = grown / (grown + 2)
    return np.where(x > 0, size, np.where(x < 0, -size, x))


def _as_floats(left: Any, right: Any) -> tuple[Any, Any, Precision]:
    """Return both numbers in the precision that their product would have, and that precision."""
    precision = as_float(left * 1.0 * right)[1]
    return at_run_time(left, precision.real), at_run_time(right, precision.real), precision


def hypot(x: Any, y: Any) -> Any:
    x, y, precision = _as_floats(x, y)
    is_y_longer = abs(x) < abs(y)
    longer = abs(np.where(is_y_longer, y, x))
    shorter = abs(np.where(is_y_longer, x, y))

    # In units of a power of two near the longer side, the squares neither overflow nor vanish.
    clipped = clip(longer, precision.smallest, 1 / precision.smallest)
    unit_bits = clipped.view(precision.bits) >> precision.fraction_bits << precision.fraction_bits
    inverse_unit = ((2 * precision.bias << precision.fraction_bits) - unit_bits).view(precision.real)
    long_square = pairs.exact_product(longer * inverse_unit, longer * inverse_unit)
    short_square = pairs.exact_product(shorter * inverse_unit, shorter * inverse_unit)
    root = np.sqrt(long_square[0] + short_square[0])

    # One step of Newton's method takes out the rounding of the squares and of their sum.
    square = pairs.exact_product(root, root)
    missing = (long_square[0] - square[0] + short_square[0]) + (long_square[1] + short_square[1] - square[1])
    length = np.where(root > 0, root + missing / (2 * root), root) * unit_bits.view(precision.real)
    return np.where((abs(x) == math.inf) | (abs(y) == math.inf), math.inf, length)


def _are_integers(base: Any, exponent: Any) -> bool:
    """Tell whether their power is an integer."""
    return isinstance(base, int) and isinstance(exponent, int) and not (is_known(exponent) and exponent < 0)


def _integer_power(base: Any, exponent: Any) -> Any:
    assert exponent >= 0, "an integer was raised to a negative power. Write the base as a float"
    result = 1
    if is_wide(base) or is_wide(exponent):
        result = exponent * 0 + base * 0 + 1  # which is wide, so that each product is checked
        for _ in range(min(exponent, 64 + exponent % 2)):
            result *= base
        return result
    unwrapped = at_run_time(1, np.float64)
    # Only the powers of −1, 0 and 1 fit after 32 products, and they repeat.
    for _ in range(min(exponent, 32 + exponent % 2)):
        result *= base
        unwrapped *= base
    assert -(2.0**31) <= unwrapped < 2.0**31, OVERFLOW
    return result


def _any_power(base: Any, exponent: Any, precision: Precision) -> Any:
    """Return the power as C's `pow` does, with its rules for 0, 1, infinity and NaN."""
    magnitude = abs(base)
    size = pairs.exp(pairs.product(pairs.log(magnitude, precision), (exponent, 0.0)), precision)
    is_ordinary = (magnitude > 0) & (magnitude < math.inf)
    limit = np.where((magnitude > 1) == (exponent > 0), math.inf, precision.real(0))
    size = np.where(magnitude == 1, 1.0, np.where(is_ordinary, size, limit))

    is_whole = np.floor(exponent) == exponent
    is_odd = is_whole & (np.floor(exponent * 0.5) != exponent * 0.5)
    has_minus_sign = base.view(precision.bits) != magnitude.view(precision.bits)
    signed = np.where(has_minus_sign & is_odd, -size, size)
    is_undefined = (base != base) | (exponent != exponent) | ((base < 0) & is_ordinary & ~is_whole)
    return np.where((exponent == 0) | (base == 1), 1.0, np.where(is_undefined, math.nan, signed))


def power(base: Any, exponent: Any) -> Any:
    """Return the power as NumPy does."""
    if _are_integers(base, exponent):
        return _integer_power(base, exponent)
    base, run_time_exponent, precision = _as_floats(base, exponent)
    if is_known(exponent):
        if exponent == 0.5:
            return np.sqrt(base)
        if exponent == 1:
            return base
        if exponent == 2:
            return base * base
        if exponent == -1:
            return 1 / base
        if 0 < abs(exponent) <= MOST_PRODUCTS and exponent == int(exponent):
            return pairs.whole_power(base, int(exponent))
    return _any_power(base, run_time_exponent, precision)


def python_power(base: Any, exponent: Any) -> Any:
    """Return the power as ** does on Python's own numbers."""
    if _are_integers(base, exponent):
        return _integer_power(base, exponent)
    return checked_pow(base, exponent)


def python_float(x: Any) -> Any:
    """Convert an argument of `math` to the module's float. A run-time float64 stays one."""
    is_float64 = not is_known(x) and isinstance(x, np.float64)
    return at_run_time(x, np.float64 if is_float64 else float)


def checked_pow(base: Any, exponent: Any) -> Any:
    base = python_float(base)
    exponent = float(exponent)
    is_finite = abs(base) < math.inf
    if exponent < 0:
        assert (base != 0) | (exponent == -math.inf), "0 was raised to a negative power"
    if np.floor(exponent) < exponent:
        assert not ((base < 0) & is_finite), "a negative number was raised to a power that is not whole"
    if is_known(exponent) and exponent == 0.5:
        # Unlike their square roots, these powers of −0 and −inf are 0 and inf.
        return np.sqrt(abs(base))
    result = power(base, exponent)
    if abs(result) == math.inf:
        assert not (is_finite & (abs(exponent) < math.inf)), "a power was too large for a float"
    return result


def checked_exp(x: Any) -> Any:
    x = python_float(x)
    result = exp(x)
    assert (result != math.inf) | (x == math.inf), EXP_TOO_LARGE
    return result


def checked_sqrt(x: Any) -> Any:
    x = python_float(x)
    assert not x < 0, NEGATIVE_ROOT
    return np.sqrt(x)


def checked_log(x: Any, base: Any = None) -> Any:
    if base is None:
        x = python_float(x)
        assert not x <= 0, LOG_OF_NO_SIZE
        return log(x)
    # In float64 at any precision, since which side of a whole number the quotient falls on is an accident of rounding.
    x = at_run_time(x, np.float64)
    base = at_run_time(base, np.float64)
    assert not x <= 0, LOG_OF_NO_SIZE
    assert not ((base <= 0) | (base == 1)), "math.log was given a base that is 1, or is not positive"
    return _rounded_beside_whole(log(x) / log(base))


def _rounded_beside_whole(wide: Any) -> Any:
    """Round a float64 to the module's float, but never onto a whole number, so that int() of both is the same."""
    rounded, precision = as_float(float(wide))
    if precision is DOUBLE:
        return rounded
    has_landed = (rounded != wide) & (np.floor(rounded) == rounded)
    step = abs(rounded) * precision.spacing
    return np.where(has_landed, np.where(wide < rounded, rounded - step, rounded + step), rounded)


def checked_log2(x: Any) -> Any:
    x = python_float(x)
    assert not x <= 0, "math.log2 was given a number that is not positive"
    return log2(x)


def checked_log10(x: Any) -> Any:
    x = python_float(x)
    assert not x <= 0, "math.log10 was given a number that is not positive"
    return log10(x)


def checked_log1p(x: Any) -> Any:
    x = python_float(x)
    assert not x <= -1, "math.log1p was given a number that is not above -1"
    return log1p(x)


def _finite_angle(x: Any) -> Any:
    x = python_float(x)
    assert abs(x) != math.inf, "math.sin, math.cos or math.tan was given an infinite angle"
    return x


def checked_sin(x: Any) -> Any:
    return sin(_finite_angle(x))


def checked_cos(x: Any) -> Any:
    return cos(_finite_angle(x))


def checked_tan(x: Any) -> Any:
    return tan(_finite_angle(x))


def checked_tanh(x: Any) -> Any:
    return tanh(at_run_time(x, float))


def checked_hypot(x: Any, y: Any) -> Any:
    return hypot(at_run_time(x, float), at_run_time(y, float))
