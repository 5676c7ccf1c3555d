"""Schedules for epsilon and alpha: their formulas, and the constants by which both cores follow them."""

import numpy as np

from gpu_core.validation import Array

SCHEDULES = ("constant", "linear", "exponential", "multiplicative", "cyclic", "visits")
CONSTANT, LINEAR, EXPONENTIAL, MULTIPLICATIVE, CYCLIC, VISITS = range(len(SCHEDULES))

# Libraries round exp and log differently, so the cores use these least-squares polynomials, highest power first.
LOG2_OF_ONE_PLUS = (0.015127427, -0.0781566362, 0.19238309, -0.324615183, 0.473112977, -0.720515463, 1.44266404, 0.0)
EXP2_NEAR_ZERO = (0.00960057011, 0.0559168995, 0.240237157, 0.693121994, 1.0)
TINY = 1e-200  # added to a decaying factor, to keep it clear of subnormal numbers, which are slow on CPUs


def schedule_value(kind: str, start: float, final: float, decay: float, time: float) -> float:
    """The formula. For `visits`, time is the number of earlier updates of the same state and action."""
    match kind:
        case "linear":
            return max(final, start - decay * time)
        case "exponential":
            return final + (start - final) * float(np.exp(-decay * time))
        case "multiplicative":
            return max(final, start * decay**time)
        case "cyclic":
            return start + (final - start) * 2 * abs(decay * time - round(decay * time))
        case "visits":
            return max(final, start * (time + 1.0) ** -decay)
    return start


def time_to_floor(kind: str, start: Array, final: Array, decay: Array) -> Array:
    """When a timed schedule reaches its final value, or comes within 1% where it never does. Infinite if it stays."""
    with np.errstate(all="ignore"):
        match kind:
            case "linear":
                time = (start - final) / decay
            case "exponential":
                time = np.log(100) / decay
            case "multiplicative":
                time = np.abs(np.log(np.where(final > 0, final / start, 0.01)) / np.log(decay))
            case _:  # cyclic, half way through its first cycle
                time = 0.5 / decay
    moves = start > final if kind in ("linear", "multiplicative") else start != final
    return np.where(moves, time, np.inf)


def exp_of_minus(values: Array) -> Array:
    """e^−x in float64 by sums and products alone, so that it has the same bits on every machine."""
    log_of_two = 0.6931471805599453
    halvings = np.rint(values / log_of_two)
    rest, series = halvings * log_of_two - values, np.ones_like(values)
    for term in range(16, 0, -1):
        series = 1 + series * rest / term
    return np.ldexp(series, -halvings.astype(np.int32))
