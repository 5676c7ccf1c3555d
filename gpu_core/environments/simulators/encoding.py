"""From an observation to rows of a table: bins, or tiles.

A dimension is cut into bins × tilings steps, and its coordinate is the step that the value lies in. Each tiling's tile
follows from that in whole numbers. The functions from `_coordinate` on are in the compiler's subset, and Python runs
them too.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpu_core.compiler.library.primitives import larger, within
from gpu_core.environments.simulators.observations import Dimension
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.errors import InputError

# By default, a real number gets as many bins within these limits as leave the table within DEFAULT_STATES.
MOST_DEFAULT_BINS = 10
FEWEST_DEFAULT_BINS = 2
DEFAULT_STATES = 65_536

MOST_ROWS = 2**22
MOST_CELLS = 2**24
MOST_SHOWN_DIMENSIONS = 12  # whose bins a message lists
LARGEST_SHOWN = 10**12  # count that it gives in full
COORDINATE_LIMIT = 2**30  # the compiler is told that coordinates are below it, so that it checks for no overflow
# So that a value on an edge, such as 7 of 10 in ten bins, is not rounded into the bin below.
NUDGE = 1 + 2**-21


class Scale(NamedTuple):
    """How one dimension is cut."""

    low: float
    high: float
    bins: int
    steps_per_bin: int  # 1 where it keeps every value, in every tiling
    keeps_values: bool  # whether each of its values has a bin of its own

    @property
    def top(self) -> int:
        """The highest coordinate."""
        if self.steps_per_bin == 1:
            return self.bins - 1
        return self.bins * self.steps_per_bin

    @property
    def tiles(self) -> int:
        """The count of tiles along this dimension. Tilings that are shifted need one more, to cover the range."""
        if self.steps_per_bin == 1:
            return self.bins
        return self.bins + 1


class Encoding(NamedTuple):
    """How a whole observation is cut."""

    scales: tuple[Scale, ...]
    tilings: int

    @property
    def tiles(self) -> int:
        """The count of tiles in one tiling."""
        return math.prod(scale.tiles for scale in self.scales)

    @property
    def rows(self) -> int:
        """The count of rows in training. Each tiling has one beyond its tiles, for the end, whose Q stays 0."""
        return self.tilings * (self.tiles + 1)

    @property
    def states(self) -> int:
        """The count of states that the tilings together tell apart."""
        return math.prod(scale.top + 1 for scale in self.scales)

    def __str__(self) -> str:
        shape = "x".join(str(scale.bins) for scale in self.scales)
        if self.tilings > 1:
            return f"{shape} bins in {self.tilings} tilings"
        return f"{shape} bins"


def encoding_of(simulator: Simulator, bins: Sequence[int], tilings: int) -> Encoding:
    """Return the encoding of a simulator's observation. Raise InputError if a dimension has no bounds."""
    if simulator.bounds_problem:
        raise InputError(f"env {simulator.name} {simulator.bounds_problem}")
    return encoding_for(simulator.observations.dimensions, simulator.actions, bins, tilings)


def encoding_for(dimensions: Sequence[Dimension], actions: int, bins: Sequence[int] = (), tilings: int = 1) -> Encoding:
    """Return the encoding of these dimensions. `bins` has one count for all, one for each, or none for the default."""
    counts = _bins_of_each(dimensions, bins)
    scales = tuple(_scale(dimension, count, tilings) for dimension, count in zip(dimensions, counts, strict=True))
    encoding = Encoding(scales, tilings)
    if encoding.rows > MOST_ROWS or encoding.rows * actions > MOST_CELLS:
        raise InputError(_too_large(encoding, actions))
    return encoding


def _too_large(encoding: Encoding, actions: int) -> str:
    """Return the message for a table that is beyond the limits."""
    count = len(encoding.scales)
    cut = str(encoding) if count <= MOST_SHOWN_DIMENSIONS else f"the bins of {count} dimensions"
    rows = encoding.tiles * encoding.tilings
    shown_rows = f"{rows:,}" if rows < LARGEST_SHOWN else f"about 10^{round(math.log10(rows))}"
    remedy = "Give fewer bins or tilings, or narrower env.bounds. A network, as with algorithm: dqn, needs no table."
    varying = sum(scale.low < scale.high for scale in encoding.scales)
    if FEWEST_DEFAULT_BINS**varying > MOST_ROWS:
        remedy = "Even two bins for each are too many. Use a network, as with algorithm: dqn."
    return (
        f"{cut} make a table of {shown_rows} rows and {actions} actions, but the limits are {MOST_ROWS:,} rows and "
        f"{MOST_CELLS:,} values. {remedy}"
    )


def _bins_of_each(dimensions: Sequence[Dimension], bins: Sequence[int]) -> list[int]:
    if len(bins) == 0:
        return _default_bins(dimensions)
    if len(bins) == 1:
        return [bins[0]] * len(dimensions)
    if len(bins) == len(dimensions):
        return list(bins)
    raise InputError(
        f"bins is {'x'.join(map(str, bins))}, but the observation has {len(dimensions)} dimensions: "
        f"{', '.join(dimension.name for dimension in dimensions)}. Give one count, or one for each."
    )


def _default_bins(dimensions: Sequence[Dimension]) -> list[int]:
    """Return a bin for each value of a whole number, and the same count of bins for all real numbers."""
    real_bins = MOST_DEFAULT_BINS
    while True:
        counts = [dimension.whole_values if dimension.is_whole else real_bins for dimension in dimensions]
        if math.prod(counts) <= DEFAULT_STATES or real_bins == FEWEST_DEFAULT_BINS:
            return counts
        real_bins -= 1


def _scale(dimension: Dimension, bins: int, tilings: int) -> Scale:
    has_few_values = dimension.is_whole or dimension.low == dimension.high
    if has_few_values and bins >= dimension.whole_values:
        return Scale(dimension.low, dimension.high, dimension.whole_values, steps_per_bin=1, keeps_values=True)
    return Scale(dimension.low, dimension.high, int(bins), steps_per_bin=tilings, keeps_values=False)


def _coordinate(scale: Scale, value: float) -> int:
    """Return the step that a value lies in. One that is outside the bounds goes to the end bin."""
    if scale.keeps_values and isinstance(value, int):
        lowest = int(scale.low)
        clipped = min(max(value, lowest), lowest + scale.top)
        return within(clipped - lowest, scale.top + 1)
    steps_per_unit = 1.0
    if not scale.keeps_values:
        steps_per_unit = NUDGE * scale.bins * scale.steps_per_bin / (scale.high - scale.low)
    position = larger((value - scale.low) * steps_per_unit, 0.0)
    # This is the smaller of the two, by way of `larger`, which is one instruction.
    return within(int(-larger(-position, -scale.top)), scale.top + 1)


def coordinates(encoding: Encoding, observation: Sequence[float]) -> list[int]:
    """Return the coordinate of each number of a flat observation."""
    return [_coordinate(scale, value) for scale, value in zip(encoding.scales, observation, strict=True)]


def state_number(encoding: Encoding, steps: Sequence[int]) -> int:
    """Return the number of the state at these coordinates. With one tiling, it is the row."""
    number = 0
    for scale, step in zip(encoding.scales, steps, strict=True):
        number = number * (scale.top + 1) + step
    return number


def tile_rows(encoding: Encoding, steps: Sequence[int], has_ended: bool = False) -> list[int]:
    """Return the active row of each tiling: that of these coordinates, or the end's if the episode has ended."""
    # The end's coordinates lie one tile past the last, in every tiling.
    first = encoding.scales[0]
    ends = [first.tiles * first.steps_per_bin] + [0] * (len(encoding.scales) - 1)
    # Unlike an `if`, np.where compiles to no branch.
    steps = [within(np.where(has_ended, end, step), COORDINATE_LIMIT) for end, step in zip(ends, steps, strict=True)]
    rows_per_tiling = encoding.tiles + 1
    return [tiling * rows_per_tiling + _tile(encoding, steps, tiling) for tiling in range(encoding.tilings)]


def _tile(encoding: Encoding, steps: Sequence[int], tiling: int) -> int:
    """Return the active tile of one tiling. In dimension d, tiling t is shifted by (2d + 1) t steps, modulo a bin."""
    tile = 0
    for dimension, (scale, step) in enumerate(zip(encoding.scales, steps, strict=True)):
        shift = (2 * dimension + 1) * tiling % scale.steps_per_bin
        tile = tile * scale.tiles + (step + shift) // scale.steps_per_bin
    return tile


def active_rows(encoding: Encoding, observation: Sequence[float]) -> list[int]:
    """Return an observation's rows in the weights that training returns, which have no rows for the end."""
    rows = tile_rows(encoding, coordinates(encoding, observation))
    # Each earlier tiling has lost one row.
    return [row - tiling for tiling, row in enumerate(rows)]
