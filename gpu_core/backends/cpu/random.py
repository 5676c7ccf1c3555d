"""MWC64X, a multiply-with-carry generator."""

from typing import Any

from numba import uint32, uint64

from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.lanes import convert
from gpu_core.compiler.library.random import MULTIPLIER


@inlined
def draw(learner: Any) -> Any:
    """Draw 32 random bits from the generator in `learner.random`."""
    state = learner.random
    learner.random = (state & 0xFFFFFFFF) * MULTIPLIER + (state >> 32)
    return convert(state ^ (state >> 32), uint32)


@inlined
def below(drawn: Any, count: Any) -> Any:
    """Turn a draw into a number that is uniform on 0 to count - 1."""
    return convert((convert(drawn, uint64) * convert(count, uint64)) >> 32, uint32)
