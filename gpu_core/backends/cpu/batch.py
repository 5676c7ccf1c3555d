"""The batched Bellman update: every error is taken against the same table, and each cell moves by alpha times the mean
of its errors. They are summed as integers, as on the GPU, where the order of the threads must not matter.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, int64

from gpu_core.agents.records import LARGEST_Q
from gpu_core.backends.cpu.compiler import inlined
from gpu_core.backends.cpu.schedules import alpha_by_visits
from gpu_core.learners.schedules import MOST_VISITS
from gpu_core.validation import Array


class Batch(NamedTuple):
    """One agent's."""

    q: Array
    sums: Array
    visits: Array  # empty, unless alpha follows them
    width: int


@inlined
def unit_of(shared: Any) -> float:
    """Of the integers: 2^-44 of the largest reward or value, so 65,536 errors fit in 63 bits."""
    return np.float64(np.uint32(max(int64(shared.largest_bits) & 0x7F800000, 0x800000)).view(np.float32)) * 2.0**-43


@inlined
def error_of(batch: Batch, gamma: float, cell: int, reward: float, next_row: int) -> float:
    best = batch.q[next_row * batch.width]
    for at in range(next_row * batch.width + 1, (next_row + 1) * batch.width):
        best = max(best, batch.q[at])
    return reward + gamma * best - batch.q[cell]


@inlined
def add(batch: Batch, unit: float, cell: int, error: float) -> None:
    batch.sums[2 * cell] += int64(np.rint(error * (1 / unit)))
    batch.sums[2 * cell + 1] += 1


@inlined
def apply(batch: Batch, unit: float, setting: Any, shared: Any, alpha: float, cell: int) -> None:
    total, count = batch.sums[2 * cell], batch.sums[2 * cell + 1]
    if count == 0:
        return
    batch.sums[2 * cell] = batch.sums[2 * cell + 1] = 0
    if len(batch.visits):
        batch.visits[cell] = min(batch.visits[cell] + 1, MOST_VISITS)
        alpha = alpha_by_visits(alpha, setting.alpha_final, setting.alpha_rate, batch.visits[cell])
    moved = batch.q[cell] + alpha * float32(total * unit / count)
    if abs(moved) <= float32(LARGEST_Q):
        batch.q[cell] = moved
        shared.largest_bits = max(shared.largest_bits, np.float32(abs(moved)).view(np.uint32))
    else:
        shared.diverged = 1
