"""The order of exact scoring's sweeps over a large table, whose folded policy may not fit in a cache.

A tile of states takes several sweeps before the next tile begins, so its weights are fetched once for them all. Each
of those sweeps lags the one before by `reach` states. All that it reads is then ready, and not yet written over, so
the values have the bits of whole sweeps made one after another.
"""

from typing import NamedTuple

from gpu_core.environments.tables.layout import Layout

SWEEPS = 8  # more outgrow the caches, and delay the news that the values have settled


class Tiling(NamedTuple):
    width: int  # states in a tile
    sweeps: int  # that it takes at once
    reach: int  # the most by which a state's number and a successor's differ


def choose_tiling(layout: Layout, width: int) -> Tiling:
    """One whole sweep at a time, where a tile's sweeps would between them cover much of the table."""
    if layout.states < 2 * (width + SWEEPS * layout.reach):
        return Tiling(layout.states, 1, 0)
    return Tiling(width, SWEEPS, layout.reach)
