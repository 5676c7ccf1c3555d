"""Epsilon and alpha over time. float64 keeps a schedule on its formula for billions of steps."""

from typing import Any

from numba import float32, uint32

from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.lanes import fused, larger, magnitude, nearest_whole, reinterpret, spread
from gpu_core.learners.schedules import (
    CYCLIC,
    EXP2_NEAR_ZERO,
    EXPONENTIAL,
    LINEAR,
    LOG2_OF_ONE_PLUS,
    MULTIPLICATIVE,
    TINY,
)

ROUNDER = 12582912.0  # 1.5 × 2^23: adding it leaves the nearest integer in the low bits


@inlined
def scheduled(kind: int, start: Any, final: Any, rate: Any, time: Any, factor: Any) -> Any:
    """`factor` is rate^time, kept up by `decayed`."""
    if kind == LINEAR:
        return larger(final, fused(0 - rate, time, start))
    if kind == EXPONENTIAL:
        return fused(start - final, factor, final)
    if kind == MULTIPLICATIVE:
        return larger(final, start * factor)
    if kind == CYCLIC:
        return fused(2 * (final - start), magnitude(rate * time - nearest_whole(rate * time)), start)
    return start


@inlined
def decayed(kind: int, factor: Any, rate: Any) -> Any:
    return fused(factor, rate, TINY) if kind in (EXPONENTIAL, MULTIPLICATIVE) else factor


@inlined
def polynomial(coefficients: tuple[float, ...], x: Any) -> Any:
    total = spread(float32(coefficients[0]))
    for coefficient in coefficients[1:]:
        total = fused(total, x, coefficient)
    return total


@inlined
def power(base: Any, exponent: Any) -> Any:
    """As exp2(exponent × log2(base)), for a base that is positive and normal."""
    bits = reinterpret(base, uint32)
    whole = reinterpret(bits >> 23 | 0x4B000000, float32) - 8388735.0  # 2^23 + 127
    mantissa = reinterpret(bits & 0x7FFFFF | 0x3F800000, float32)
    log = larger(exponent * (whole + polynomial(LOG2_OF_ONE_PLUS, mantissa - 1)), -120)
    rounded = log + ROUNDER
    near_one = polynomial(EXP2_NEAR_ZERO, log - (rounded - ROUNDER))
    return reinterpret(reinterpret(near_one, uint32) + (reinterpret(rounded, uint32) << 23), float32)
