"""Schedules for epsilon, alpha and the temperature.

The functions that the devices run are in the compiler's subset. float64 keeps a schedule on its formula for billions
of steps.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_core.compiler.library.math import polynomial
from gpu_core.compiler.library.primitives import fma
from gpu_core.learners.declarations import Component, Register
from gpu_core.validation import Array

SCHEDULES = ("constant", "linear", "exponential", "multiplicative", "cyclic", "visits")
CONSTANT, LINEAR, EXPONENTIAL, MULTIPLICATIVE, CYCLIC, VISITS = range(len(SCHEDULES))
# A linear schedule that is given by its fraction counts what the budget does, whatever the other schedules count.
FRACTION_OF_STEPS = len(SCHEDULES)
FRACTION_OF_EPISODES = len(SCHEDULES) + 1
SCHEDULED = ("epsilon", "alpha", "temperature")

# Least-squares polynomials, highest power first. Results depend on them.
LOG2_OF_ONE_PLUS = tuple(
    map(np.float32, (0.015127427, -0.0781566362, 0.19238309, -0.324615183, 0.473112977, -0.720515463, 1.44266404, 0.0))
)
EXP2_NEAR_ZERO = tuple(map(np.float32, (0.00960057011, 0.0559168995, 0.240237157, 0.693121994, 1.0)))
ROUNDER = np.float32(1.5 * 2**23)  # adding it leaves the nearest integer in the low bits
TINY = 1e-200  # added to a decaying factor, to keep it clear of subnormal numbers, which are slow on CPUs
MOST_VISITS = 0x7F000000  # a count stops here, short of the largest integer

# The parts of a float32.
FRACTION_BITS = 23
FRACTION_MASK = 2**FRACTION_BITS - 1
EXPONENT_BIAS = 127
BITS_OF_ONE = 0x3F800000
BITS_OF_2_TO_23 = 0x4B000000
LEAST_LOG2 = np.float32(-120)  # which keeps a power clear of subnormal numbers


def scheduled(kind: int, start: Any, final: Any, rate: Any, time: Any, factor: Any) -> Any:
    """Return a schedule's value.

    `rate` is the decay d, or e^−d for an exponential schedule. `factor` is rate^time, kept up by `decayed`.
    """
    if kind == LINEAR:
        return max(final, fma(-rate, time, start))
    if kind in (FRACTION_OF_STEPS, FRACTION_OF_EPISODES):
        return min(max(fma(-rate, time, start), min(start, final)), max(start, final))  # it may rise, too
    if kind == EXPONENTIAL:
        return fma(start - final, factor, final)
    if kind == MULTIPLICATIVE:
        return max(final, start * factor)
    if kind == CYCLIC:
        return fma(2 * (final - start), abs(rate * time - np.rint(rate * time)), start)
    return start


def counts_steps(kind: int, ticks_each_step: bool) -> bool:
    """Tell whether a schedule's time is in steps, and not in episodes."""
    return kind == FRACTION_OF_STEPS or (ticks_each_step and kind != FRACTION_OF_EPISODES)


def decayed(kind: int, factor: Any, rate: Any) -> Any:
    """Return a schedule's factor after one more tick."""
    return fma(factor, rate, TINY) if kind in (EXPONENTIAL, MULTIPLICATIVE) else factor


def decayed_by(kind: int, factor: Any, rate: Any, ticks: Any) -> Any:
    """Return a schedule's factor after so many ticks, by repeated squaring."""
    while kind in (EXPONENTIAL, MULTIPLICATIVE) and ticks > 0:
        if ticks & 1:
            factor = decayed(kind, factor, rate)
        rate = rate * rate
        ticks = ticks >> 1
    return factor


def power(base: Any, exponent: Any) -> Any:
    """Return a power to within 1e-4, as exp2(exponent × log2(base)), for a float32 base that is positive and normal."""
    bits = np.float32(base).view(np.uint32)
    # In the fraction of the float 2^23, the base's exponent is a whole number that needs no conversion.
    whole = np.uint32(bits >> FRACTION_BITS | BITS_OF_2_TO_23).view(np.float32) - np.float32(2**23 + EXPONENT_BIAS)
    mantissa = np.uint32(bits & FRACTION_MASK | BITS_OF_ONE).view(np.float32)
    log = max(np.float32(exponent) * (whole + polynomial(LOG2_OF_ONE_PLUS, mantissa - np.float32(1))), LEAST_LOG2)
    rounded = log + ROUNDER
    near_one = np.float32(polynomial(EXP2_NEAR_ZERO, log - (rounded - ROUNDER)))
    scaled_bits = near_one.view(np.uint32) + (np.float32(rounded).view(np.uint32) << FRACTION_BITS)
    return np.uint32(scaled_bits).view(np.float32)


def alpha_by_visits(start: Any, final: Any, decay: Any, visits: Any) -> Any:
    """Return max(final, start / visits^decay), in float32."""
    return max(np.float32(final), np.float32(start) * power(np.float32(visits), -np.float32(decay)))


class Schedule(Component):
    """The schedule of one parameter, whose name takes the place of {} in its columns. `apply` takes each value."""

    start = Register(np.float64, column="{}")
    final = Register(np.float64, column="{}_final")
    rate = Register(np.float64, column="{}_rate")
    factor = Register(np.float64, 1)
    kind: int
    apply: Callable[[Any], None]

    def follow(self, time: Any) -> None:
        self.apply(scheduled(self.kind, self.start, self.final, self.rate, time, self.factor))

    def tick(self, time: Any) -> None:
        if self.kind in (EXPONENTIAL, MULTIPLICATIVE):
            self.factor = decayed(self.kind, self.factor, self.rate)
        self.follow(time)

    def count_step(self) -> None:
        """Count a step. Only a schedule that keeps its own time needs to."""

    def count_episode(self) -> None:
        """Count an episode. Only a schedule that keeps its own time needs to."""

    def skip_to(self, time: Any, ticks: int, steps: int, episodes: int) -> None:
        """Pass several steps and episodes at once, which are so many ticks of the common time."""
        self.factor = decayed_by(self.kind, self.factor, self.rate, np.uint32(ticks))
        self.follow(time)


class FractionSchedule(Schedule):
    """A linear schedule that is given by its fraction. It keeps its own time, in the budget's unit."""

    elapsed = Register(np.float64)

    def follow(self, time: Any) -> None:
        self.apply(scheduled(self.kind, self.start, self.final, self.rate, self.elapsed, 1.0))

    def tick(self, time: Any) -> None:
        """Do nothing, since the other schedules' time does not move this one."""

    def count_step(self) -> None:
        if self.kind == FRACTION_OF_STEPS:
            self.elapsed += 1
            self.follow(self.elapsed)

    def count_episode(self) -> None:
        if self.kind == FRACTION_OF_EPISODES:
            self.elapsed += 1
            self.follow(self.elapsed)

    def skip_to(self, time: Any, ticks: int, steps: int, episodes: int) -> None:
        self.elapsed += steps if self.kind == FRACTION_OF_STEPS else episodes
        self.follow(self.elapsed)


def schedule_class(kind: int) -> type[Schedule]:
    return FractionSchedule if kind in (FRACTION_OF_STEPS, FRACTION_OF_EPISODES) else Schedule


class StepSizes(Component):
    """Alpha, where it falls with the count of each cell's updates."""

    start = Register(np.float32, column="alpha")
    final = Register(np.float32, column="alpha_final")
    decay = Register(np.float32, column="alpha_decay")
    by_visits: bool
    visits: np.ndarray  # [table, state, action]
    latest: Any = None  # an array that takes the last alpha returned, where a batch needs to know it

    def count_visit(self, table: int, state: int, action: int) -> Any:
        """Count one more update of a cell, and return its alpha."""
        count = min(self.visits[table, state, action] + 1, MOST_VISITS)
        self.visits[table, state, action] = count
        alpha = alpha_by_visits(self.start, self.final, self.decay, np.uint32(count))
        if self.latest is not None:
            self.latest[()] = alpha
        return alpha


def schedule_value(kind: str, start: float, final: float, decay: float, time: float) -> float:
    """Return a schedule's value by its formula. For `visits`, time counts the earlier updates of the same cell."""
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
    """Return when a timed schedule reaches its final value, or comes within 1% of one that it never reaches.

    The time is infinite for a schedule that does not move.
    """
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
    """Return e^−x in float64 by sums and products alone, so that it has the same bits on every machine."""
    log_of_two = 0.6931471805599453
    halvings = np.rint(values / log_of_two)
    rest = halvings * log_of_two - values
    series = np.ones_like(values)
    for term in range(16, 0, -1):
        series = 1 + series * rest / term
    return np.ldexp(series, -halvings.astype(np.int32))
