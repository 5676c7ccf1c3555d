"""The gamma, beta, Poisson and binomial distributions, in a time that does not grow with their parameters.

Each function takes the `random.Generator` that it draws from. All but the search for a small count work in float64 at
any precision, since their tests are small differences of large terms. The constants and the one-letter names in each
method are those of its paper.
"""

import math
from typing import Any, Protocol

import numpy as np

from gpu_core.compiler.library.math import exp, exp_and_one_less, log_of_positive
from gpu_core.compiler.library.precision import as_float

LEAST_FOR_REJECTION = 10  # Hörmann's methods hold from this mean up
# ln k! less Stirling's formula, for the k that are too small for its series.
STIRLING_ERRORS = np.array(
    [math.lgamma(k + 1) - (k + 0.5) * math.log(k + 1) + (k + 1) - 0.5 * math.log(2 * math.pi) for k in range(8)]
)


class Stream(Protocol):
    """What these functions need of a `random.Generator`."""

    def random_single(self) -> Any: ...

    def random_double(self) -> Any: ...

    def one_less_random(self) -> Any: ...

    def standard_normal(self) -> Any: ...


def _log_of_one_plus(x: Any) -> Any:
    """Return ln(1 + x) quickly, by Kahan's method: the quotient undoes the rounding of 1 + x."""
    rounded = 1 + x
    return np.where(rounded == 1, x, log_of_positive(rounded) * (x / (rounded - 1)))


def _gamma_from_one_up(generator: Stream, shape: Any) -> Any:
    """Draw by Marsaglia and Tsang's method (2000). A shape under 1 is drawn as one more, for the caller to scale."""
    d = np.where(shape < 1, shape + 1, shape) - 1 / 3
    spread = 1 / (3 * np.sqrt(d))
    while True:
        normal = np.float64(generator.standard_normal())
        step = normal * spread
        if step <= -1:
            continue
        cube = (1 + step) * (1 + step) * (1 + step)
        square = normal * normal
        if abs(step) < 1e-3:
            # The series of the expression below, whose terms would cancel for a huge shape.
            log_of_chance = square * square / d * (0.8 * step - 1) / 108
        else:
            log_of_chance = square / 2 + d * (1 - cube + log_of_positive(cube))
        if log_of_positive(generator.random_single()) < log_of_chance:
            return d * cube


def _log_of_shrinking(generator: Stream, shape: Any) -> Any:
    """Draw ln U, where U^(1 / shape) scales down a draw whose shape is under 1."""
    return log_of_positive(generator.random_double()) if shape < 1 else 0.0


def gamma(generator: Stream, shape: Any) -> Any:
    drawn = _gamma_from_one_up(generator, shape)
    if shape < 1:
        drawn *= exp(_log_of_shrinking(generator, shape) / abs(shape))
    return drawn


def beta(generator: Stream, a: Any, b: Any) -> Any:
    """Draw the share of the first of two gamma draws in their sum."""
    first = _gamma_from_one_up(generator, a)
    second = _gamma_from_one_up(generator, b)
    least = min(a, b)
    if least < 1:
        # Both draws could underflow, so one is scaled by the ratio of their two factors, and the other is left.
        lead = (_log_of_shrinking(generator, a) * (least / a) - _log_of_shrinking(generator, b) * (least / b)) / least
        ratio = exp(-abs(lead))
        first *= np.where(lead < 0, ratio, 1.0)
        second *= np.where(lead < 0, 1.0, ratio)
    # The smaller share is the more exact, and halves cannot overflow in their sum.
    smaller_share = min(first, second) / (first / 2 + second / 2) / 2
    return np.where(first < second, smaller_share, 1 - smaller_share)


def _small_count(tail: Any, log_of_no_event: Any, growth: Any, decline: Any) -> Any:
    """Find by inversion a count k whose chance is (growth − decline × k) / k times that of k − 1.

    The uniform draw `tail` is held against the chance of a greater count, so that a tiny one is not rounded away.
    """
    tail, precision = as_float(tail)
    chance, less_one = exp_and_one_less(log_of_no_event)
    greater = -less_one
    negligible = greater * (precision.spacing / 16)  # rounding may leave about this much of `greater` for ever
    count = 0
    while (tail < greater) & (chance > negligible):
        count += 1
        # All four are kept multiplied by the count's factorial, which spares a division.
        chance *= growth - decline * count
        greater = greater * count - chance
        tail *= count
        negligible *= count
    return count


def _stirling_error(k: Any) -> Any:
    """Return ln k! − ((k + ½) ln(k + 1) − (k + 1) + ½ ln 2π), for a whole float."""
    if k < len(STIRLING_ERRORS):
        return np.float64(STIRLING_ERRORS[int(k)])
    inverse = 1 / (k + 1)
    return (1 / 12 - (1 / 360 - inverse * inverse / 1260) * inverse * inverse) * inverse


def _log_of_factorial_ratio(k: Any, more: Any) -> Any:
    """Return ln((k + more)! / k!), in a way that keeps its precision where k is huge."""
    of_powers = (k + 0.5) * _log_of_one_plus(more / (k + 1)) + more * (log_of_positive(k + more + 1) - 1)
    return of_powers + _stirling_error(k + more) - _stirling_error(k)


def _as_count(k: Any) -> int:
    assert k < 2**31, "a draw passed 2,147,483,647, which is the largest integer"
    return int(k)


def poisson(generator: Stream, mean: Any) -> int:
    if mean < LEAST_FOR_REJECTION:
        return _small_count(generator.one_less_random(), -float(mean), float(mean), 0)
    return _as_count(_large_poisson(generator, np.float64(mean)))


def _large_poisson(generator: Stream, mean: Any) -> Any:
    """Draw by Hörmann's PTRS: "The transformed rejection method for generating Poisson random variables" (1993)."""
    b = 0.931 + 2.53 * np.sqrt(mean)
    a = -0.059 + 0.02483 * b
    surely_under = 0.9277 - 3.6224 / (b - 2)
    while True:
        u = generator.random_double() - 0.5
        v = generator.random_double()
        from_edge = 0.5 - abs(u)
        k = np.floor((2 * a / from_edge + b) * u + mean + 0.43)
        if from_edge >= 0.07 and v <= surely_under:
            return k
        if k < 0 or (from_edge < 0.013 and v > from_edge):
            continue
        height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (from_edge * from_edge) + b)
        # The chance of k by Stirling's formula, whose square root is moved to the other side.
        excess = k + 1 - mean
        log_of_chance = excess - k * _log_of_one_plus(excess / mean) - _stirling_error(k)
        if log_of_positive(height * np.sqrt(2 * math.pi * (k + 1))) <= log_of_chance:
            return k


def binomial(generator: Stream, trials: Any, chance: Any) -> int:
    """Draw a count of successes, by counting the rarer of the two outcomes. Both parameters are float64."""
    rarer = min(chance, 1 - chance)
    if trials * rarer < LEAST_FOR_REJECTION:
        odds = rarer / (1 - rarer)
        log_of_no_event = trials * _log_of_one_plus(-rarer)
        count = min(trials, _small_count(generator.random_double(), log_of_no_event, (trials + 1) * odds, odds))
    else:
        count = _large_binomial(generator, trials, rarer)
    return _as_count(np.where(chance > 0.5, trials - count, count))


def _large_binomial(generator: Stream, trials: Any, chance: Any) -> Any:
    """Draw by Hörmann's BTRS: "The generation of binomial random variates" (1993). The chance is at most ½."""
    deviation = np.sqrt(trials * chance * (1 - chance))
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * chance
    surely_under = 0.92 - 4.2 / b
    while True:
        u = generator.random_double() - 0.5
        v = generator.random_double()
        from_edge = 0.5 - abs(u)
        k = np.floor((2 * a / from_edge + b) * u + trials * chance + 0.5)
        if k < 0 or k > trials:
            continue
        if from_edge >= 0.07 and v <= surely_under:
            return k
        height = v * (2.83 + 5.1 / b) * deviation / (a / (from_edge * from_edge) + b)
        mode = np.floor((trials + 1) * chance)
        of_factorials = _log_of_factorial_ratio(mode, k - mode) + _log_of_factorial_ratio(trials - mode, mode - k)
        log_of_chance_over_modes = (k - mode) * log_of_positive(chance / (1 - chance)) - of_factorials
        if log_of_positive(height) <= log_of_chance_over_modes:
            return k
