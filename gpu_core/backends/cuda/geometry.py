"""How a variant is laid out on a device. Nothing here affects a result."""

from typing import NamedTuple

from gpu_core.agents.task import Variant
from gpu_core.backends.cuda.limits import WARP, Limits, whole_warps
from gpu_core.backends.cuda.score_geometry import ScoreGeometry, choose_score_geometry
from gpu_core.environments.tables.layout import Layout

ARRAYS_SHARE = 3 / 8  # the most of shared memory that the environment's arrays may take
THIN_WARPS = 8  # on each multiprocessor, over which a small pack is spread. No block in global memory has fewer


class SharedArrays(NamedTuple):
    """The lengths of the job's arrays that are copied to shared memory for training. With 0 one stays where it is."""

    outcomes: int = 0
    thresholds: int = 0
    guide: int = 0
    offsets: int = 0
    row_of: int = 0

    @classmethod
    def read_by_steps(cls, layout: Layout) -> "SharedArrays":
        is_searched = not (layout.even_outcomes and layout.even_starts)
        return cls(
            outcomes=len(layout.outcomes),
            thresholds=len(layout.thresholds) * is_searched,
            guide=len(layout.guide),
            offsets=0 if layout.even_outcomes or layout.action_slices else len(layout.offsets),
            row_of=len(layout.row_of) * layout.has_row_map,
        )

    @property
    def bytes(self) -> int:
        return 4 * (self.outcomes + sum(self))  # an outcome is two words


class Geometry(NamedTuple):
    """CUDA sees each as a macro in capitals."""

    block: int  # agents in the one training block on each multiprocessor
    agents_per_warp: int
    tables_in_shared: bool
    pairs_in_shared: bool  # there a row of two actions has no padding, so twice as many agents fit
    agent_bytes_in_shared: int
    shared: SharedArrays
    score_in_shared: bool  # where scores are sampled
    score: ScoreGeometry  # where they are exact

    def threads_for(self, agents: int) -> int:
        return -(-agents // self.agents_per_warp) * WARP

    def spread(self, agents: int) -> tuple[int, int, int]:
        """With that many for each multiprocessor: the agents in a block, its threads, and the lanes used in a warp."""
        if self.tables_in_shared:
            block = min(self.block, whole_warps(agents))
            return block, self.threads_for(block), WARP
        # Agents take about equally long, so they go in waves, which should be of one size.
        waves = -(-agents // self.block)
        at_once = -(-agents // waves)
        warps = max(self.threads_for(at_once) // WARP, min(THIN_WARPS, at_once))
        lanes = -(-at_once // warps)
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


def _in_global(variant: Variant) -> tuple[int, int]:
    """The agents on a multiprocessor, and in a warp. More would push each other's rows out of L2.

    A warp waits for the slowest of its loads and takes every branch that any lane does. So agents are spread over as
    many warps as there are registers for, unless their arithmetic is what takes the time.
    """
    if variant.is_game:
        return 160, 8
    if variant.is_simulator:
        return 512, WARP
    return 256, 8 if variant.is_short_step else 16


def choose_geometry(variant: Variant, layout: Layout, limits: Limits) -> Geometry:
    arrays, room = SharedArrays.read_by_steps(layout), limits.shared_bytes_per_block
    arrays_fit = arrays.bytes <= ARRAYS_SHARE * room
    shared = arrays if arrays_fit else SharedArrays()
    in_pairs = variant.actions <= 2 and not variant.is_simulator
    agent_bytes = 16 * variant.memory_rows * variant.quads - 8 * variant.table_rows * in_pairs
    fitting = min((room - shared.bytes - 128) // agent_bytes, limits.threads_per_block)
    in_shared = _threads_in_shared(variant, fitting, layout.even_outcomes > 0 or arrays_fit)
    # Fewer agents than a warp cannot each have a bank of shared memory. In four warps they collide less.
    block, agents_per_warp = in_shared, -(-in_shared // 4) if in_shared < WARP else WARP
    if not in_shared:
        block, agents_per_warp = _in_global(variant)
    return Geometry(
        block=block,
        agents_per_warp=agents_per_warp,
        tables_in_shared=in_shared > 0,
        pairs_in_shared=in_shared > 0 and in_pairs,
        agent_bytes_in_shared=agent_bytes if in_shared else 0,
        shared=shared,
        score_in_shared=in_shared > 0 and variant.tilings > 1,
        score=choose_score_geometry(layout, variant.score_type, limits),
    )
