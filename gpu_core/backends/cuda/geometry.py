"""How a variant is laid out on a device. Nothing here affects a result."""

from typing import NamedTuple

from gpu_core.backends.cuda.limits import WARP, Limits, whole_warps
from gpu_core.backends.cuda.score_geometry import ScoreGeometry, choose_score_geometry
from gpu_core.backends.job import Variant
from gpu_core.backends.layout import Layout

SHARED_OUTCOME_BYTES = 8192
# Few enough that the rows in use stay in L2, and enough to cover its latency.
GLOBAL_THREADS_PER_MULTIPROCESSOR = 384
GLOBAL_SIMULATORS = 512  # which spend longer between reads
GLOBAL_GAMES = 256  # which have a table for each player
THIN_WARPS = 8  # on each multiprocessor, over which a small pack is spread. No block in global memory has fewer


class Geometry(NamedTuple):
    """CUDA sees each as a macro in capitals."""

    block: int  # agents in the one training block on each multiprocessor
    agents_per_warp: int
    tables_in_shared: bool
    outcomes_in_shared: int
    score_in_shared: bool  # where scores are sampled
    score: ScoreGeometry  # where they are exact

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
        score=choose_score_geometry(layout, variant.score_type, limits),
    )
