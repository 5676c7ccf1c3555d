"""The order of exact scoring's sweeps over a large table, whose folded policy may not fit in a cache.

A tile of states takes several sweeps before the next tile begins, so its weights are fetched once for them all. Each
of those sweeps lags the one before by `reach` states. All that it reads is then ready, and not yet written over, so
the values have the bits of whole sweeps made one after another.
"""

from typing import NamedTuple

from gpu_core.agents.packed_table import PackedTable

SWEEPS = 8  # more outgrow the caches, and delay the news that the values have settled


class ScoreTiling(NamedTuple):
    width: int  # states in a tile
    sweeps: int  # that it takes at once
    reach: int  # the most by which a state's number and a successor's differ


def choose_score_tiling(table: PackedTable, width: int) -> ScoreTiling:
    """Take one whole sweep at a time, where a tile's sweeps would between them cover much of the table."""
    if table.states < 2 * (width + SWEEPS * table.reach):
        return ScoreTiling(table.states, 1, 0)
    return ScoreTiling(width, SWEEPS, table.reach)
