"""How a variant is laid out on a device. Nothing here affects a result."""

from typing import Any, NamedTuple

import numpy as np

from gpu_core.backends.job import Variant
from gpu_core.backends.layout import Layout
from gpu_core.backends.tiling import choose_tiling

WARP = 32
SHARED_OUTCOME_BYTES = 8192
# Few enough that the rows in use stay in L2, and enough to cover its latency.
GLOBAL_THREADS_PER_MULTIPROCESSOR = 384
GLOBAL_SIMULATORS = 512  # which spend longer between reads
GLOBAL_GAMES = 256  # which have a table for each player
THIN_WARPS = 8  # on each multiprocessor, over which a small pack is spread. No block in global memory has fewer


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
    # The rest are for exact scores.
    score_in_registers: bool  # or else through scratch
    score_block: int
    successors: int  # of a state, whose weights are held in registers
    score_pads: bool = False  # every state's list of successors to the longest
    score_entries: int = 0  # in all those lists
    score_bytes: int = 0  # of one agent's scratch
    score_values_in_shared: bool = False
    tile_width: int = 0  # these three are a `Tiling`
    tile_sweeps: int = 1
    tile_reach: int = 0

    def threads_for(self, agents: int) -> int:
        return -(-agents // self.agents_per_warp) * WARP

    def spread(self, agents: int) -> tuple[int, int, int]:
        """With that many for each multiprocessor: the agents in a block, its threads, and the lanes used in a warp."""
        if self.tables_in_shared or agents >= THIN_WARPS * WARP:
            block = min(self.block, whole_warps(agents))
            return block, self.threads_for(block), WARP
        # A warp waits for the slowest of its loads and takes every branch that any lane does, so few go faster apart.
        lanes = -(-agents // THIN_WARPS)
        warps = -(-agents // lanes)
        return warps * lanes, warps * WARP, lanes


def whole_warps(threads: int) -> int:
    return -(-threads // WARP) * WARP


def _threads_in_shared(variant: Variant, fitting: int, is_sampled_at_once: bool) -> int:
    """Of the agents that fit in shared memory, how many to put there. With 0, tables stay in global memory."""
    if variant.tilings > 1 and 12 <= fitting < WARP:  # tiles read so many rows that even a part of a warp pays
        return fitting
    # A simulator's step is a long chain of arithmetic, and needs several warps to hide it.
    fewest = (3 if variant.is_short_step else 12) * WARP if variant.is_simulator and variant.tilings == 1 else WARP
    if not is_sampled_at_once:  # and so is a search among outcomes
        fewest = 3 * WARP
    if fitting < fewest:
        return 0
    # With so few warps each waits on itself, so a part of one more pays. A wide load serves eight threads at a time.
    unit = 8 if fitting < 4 * WARP and not variant.is_simulator else WARP
    return fitting // unit * unit


def _threads_in_global(variant: Variant) -> int:
    if variant.is_game:
        return GLOBAL_GAMES
    return GLOBAL_SIMULATORS if variant.is_simulator else GLOBAL_THREADS_PER_MULTIPROCESSOR


def _scoring(variant: Variant, layout: Layout, limits: Limits) -> dict[str, Any]:
    states, successors = variant.states, max(1, int(np.diff(layout.successor_offsets).max()))
    if successors <= 16 and states <= limits.threads_per_block:
        # The size that leaves the smallest share of threads idle.
        sizes = [size for size in (128, 160, 192, 224, 256) if size >= states] or [whole_warps(states)]
        block = min(sizes, key=lambda size: size % states / size)
        return {"score_in_registers": True, "score_block": block, "successors": successors}
    block, real = min(whole_warps(states), limits.threads_per_block), variant.score_type.itemsize
    pads = successors * states <= 2 * len(layout.successors)
    entries = successors * states if pads else max(1, len(layout.successors))
    outcomes = int(np.diff(layout.offsets[:-1]).max())  # which is all that a state needs, unless its actions tie
    return {
        "score_in_registers": False,
        "score_block": block,
        "successors": min(outcomes, successors, 32) if states <= block <= 512 else 0,
        "score_pads": pads,
        "score_entries": entries,
        "score_bytes": real * (3 * states + entries + 1) + (2 if states < 2**16 else 4) * (states + entries),
        "score_values_in_shared": 2 * real * states <= limits.shared_bytes_per_block,
        **{f"tile_{name}": value for name, value in choose_tiling(layout, block)._asdict().items()},
    }


def choose_geometry(variant: Variant, layout: Layout, limits: Limits) -> Geometry:
    outcomes = len(layout.outcomes) if layout.outcomes.nbytes <= SHARED_OUTCOME_BYTES else 0
    room = limits.shared_bytes_per_block - outcomes * layout.outcomes.itemsize - 128
    fitting = min(room // (16 * variant.memory_rows * variant.quads), limits.threads_per_block)
    in_shared = _threads_in_shared(variant, fitting, layout.even_outcomes > 0 or outcomes > 0)
    return Geometry(
        block=in_shared or _threads_in_global(variant),
        # Fewer agents than a warp cannot each have a bank of shared memory. In four warps they collide less.
        agents_per_warp=-(-in_shared // 4) if 0 < in_shared < WARP else WARP,
        tables_in_shared=in_shared > 0,
        outcomes_in_shared=outcomes,
        score_in_shared=in_shared > 0 and variant.tilings > 1,
        **_scoring(variant, layout, limits),
    )
