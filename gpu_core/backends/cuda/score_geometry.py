"""Which kernel gives a table's exact scores, and how it is laid out on a device. Nothing here affects a result."""

from typing import NamedTuple

import numpy as np

from gpu_core.agents.packed_table import PackedTable
from gpu_core.backends.cuda.limits import Limits, whole_warps
from gpu_core.backends.score_tiling import choose_score_tiling
from gpu_core.validation import Array

PATCH_SIDE = 4  # in float64, so many cells squared fill a thread's registers
MAP_BLOCKS = (32, 64, 128, 256)  # which then share a multiprocessor's registers with none left over


class ScoreGeometry(NamedTuple):
    """CUDA sees each as a macro in capitals, after SCORE_."""

    block: int  # threads
    agents: int  # in a block
    shared_bytes: int = 0  # where the size is given at the launch
    slots: int = 0  # a state's successors whose weights are held in registers
    # For score_on_map.cuh.
    patches: int = 0
    patches_across: int = 0
    patch_side: int = 0
    # For score_through_scratch.cuh.
    scratch_bytes: int = 0  # of one agent
    successors: int = 0  # the most that a state has
    pads: bool = False  # every state's list of successors to the longest
    entries: int = 0  # in all those lists
    sweeps: int = 1  # these two are as in `ScoreTiling`
    reach: int = 0


def _least_idle(sizes: list[int], threads_per_agent: int) -> int:
    return min(sizes, key=lambda size: size % threads_per_agent / size)


def _on_map(table: PackedTable, real: int, limits: Limits) -> ScoreGeometry | None:
    if table.map is None:
        return None
    down, across = (-(-length // PATCH_SIDE) for length in table.map.shape)
    patches = down * across
    thread_bytes = 2 * real * PATCH_SIDE**2
    sizes = [size for size in MAP_BLOCKS if patches <= size <= limits.shared_bytes_per_block // thread_bytes]
    if not sizes or patches * PATCH_SIDE**2 > 2 * table.states:  # too large, or mostly empty
        return None
    block = _least_idle(sizes, patches)
    return ScoreGeometry(
        block, block // patches, block * thread_bytes, patches=patches, patches_across=across, patch_side=PATCH_SIDE
    )


def bordered_map(table: PackedTable) -> Array:
    """Return the map in whole patches, with one more cell all round."""
    assert table.map is not None
    borders = [(1, 1 + -length % PATCH_SIDE) for length in table.map.shape]
    return np.pad(table.map, borders, constant_values=table.states)


def _in_registers(table: PackedTable, limits: Limits) -> ScoreGeometry | None:
    states = table.states
    if table.most_successors > 16 or states > limits.threads_per_block:
        return None
    block = _least_idle([size for size in (128, 160, 192, 224, 256) if size >= states] or [whole_warps(states)], states)
    return ScoreGeometry(block, block // states, slots=table.most_successors)


def _through_scratch(table: PackedTable, real: int, limits: Limits) -> ScoreGeometry:
    states = table.states
    successors = table.most_successors
    block = min(whole_warps(states), limits.threads_per_block)
    pads = successors * states <= 2 * len(table.successors)
    entries = successors * states if pads else max(1, len(table.successors))
    outcomes = int(np.diff(table.offsets[:-1]).max())  # which is all that a state needs, unless its actions tie
    tiling = choose_score_tiling(table, block)
    return ScoreGeometry(
        block=block,
        agents=1,
        shared_bytes=2 * real * states if 2 * real * states <= limits.shared_bytes_per_block else 0,
        # A large block leaves each thread few registers.
        slots=min(successors, max(outcomes, 4), 32 if states <= block <= 512 else 4),
        scratch_bytes=real * (3 * states + entries + 1) + (2 if states < 2**16 else 4) * (states + entries),
        successors=successors,
        pads=pads,
        entries=entries,
        # A thread holds its states in two tiles, so a sweep may lag by one tile at most.
        sweeps=min(tiling.sweeps, 1 + block // max(tiling.reach, 1)),
        reach=tiling.reach,
    )


def choose_score_geometry(table: PackedTable, kind: np.dtype, limits: Limits) -> ScoreGeometry:
    """Choose the fastest kernel that can take the table. `kind` is the type of its values."""
    return (
        _on_map(table, kind.itemsize, limits)
        or _in_registers(table, limits)
        or _through_scratch(table, kind.itemsize, limits)
    )
