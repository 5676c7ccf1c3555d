"""How a variant is laid out on a device. Nothing here affects a result."""

from typing import NamedTuple

import numpy as np

from gpu_core.backends.job import Variant
from gpu_core.backends.layout import Layout

WARP = 32
SHARED_OUTCOME_BYTES = 8192
# Few enough that the rows in use stay in L2, and enough to cover its latency.
GLOBAL_THREADS_PER_MULTIPROCESSOR = 384
GLOBAL_SIMULATORS = 512  # which spend longer between reads
GLOBAL_GAMES = 256  # which have a table for each player


class Limits(NamedTuple):
    """What the device says of itself."""

    architecture: int  # 90 for compute capability 9.0
    multiprocessors: int
    shared_bytes_per_block: int
    threads_per_block: int


class Geometry(NamedTuple):
    """CUDA sees each as a macro in capitals."""

    block: int  # agents in the one training block on each multiprocessor
    agents_per_warp: int
    tables_in_shared: bool
    outcomes_in_shared: int
    score_in_shared: bool  # where scores are sampled
    score_in_registers: bool
    score_block: int
    successors: int

    def threads_for(self, agents: int) -> int:
        return -(-agents // self.agents_per_warp) * WARP


def whole_warps(threads: int) -> int:
    return -(-threads // WARP) * WARP


def _threads_in_shared(variant: Variant, fitting: int) -> int:
    """Of the agents that fit in shared memory, how many to put there. With 0, tables stay in global memory."""
    if variant.tilings > 1 and 12 <= fitting < WARP:  # tiles read so many rows that even a part of a warp pays
        return fitting
    # A simulator's step is a long chain of arithmetic, and needs several warps to hide it.
    fewest = (3 if variant.is_short_step else 12) * WARP if variant.is_simulator and variant.tilings == 1 else WARP
    return fitting // WARP * WARP if fitting >= fewest else 0


def _threads_in_global(variant: Variant) -> int:
    if variant.is_game:
        return GLOBAL_GAMES
    return GLOBAL_SIMULATORS if variant.is_simulator else GLOBAL_THREADS_PER_MULTIPROCESSOR


def choose_geometry(variant: Variant, layout: Layout, limits: Limits) -> Geometry:
    outcomes = len(layout.outcomes) if layout.outcomes.nbytes <= SHARED_OUTCOME_BYTES else 0
    room = limits.shared_bytes_per_block - outcomes * layout.outcomes.itemsize - 128
    fitting = min(room // (16 * variant.memory_rows * variant.quads), limits.threads_per_block)
    in_shared = _threads_in_shared(variant, fitting)

    successors = max(1, int(np.diff(layout.successor_offsets).max()))
    in_registers = successors <= 16 and variant.states <= limits.threads_per_block
    score_block = min(whole_warps(variant.states), 256)
    if in_registers:
        # The size that leaves the smallest share of threads idle.
        sizes = [size for size in (128, 160, 192, 224, 256) if size >= variant.states] or [whole_warps(variant.states)]
        score_block = min(sizes, key=lambda size: size % variant.states / size)
    return Geometry(
        block=in_shared or _threads_in_global(variant),
        # Fewer agents than a warp cannot each have a bank of shared memory. In four warps they collide less.
        agents_per_warp=-(-in_shared // 4) if 0 < in_shared < WARP else WARP,
        tables_in_shared=in_shared > 0,
        outcomes_in_shared=outcomes,
        score_in_shared=in_shared > 0 and variant.tilings > 1,
        score_in_registers=in_registers,
        score_block=score_block,
        successors=successors if in_registers else 0,
    )
