"""From an observation to rows of a table: bins, or tiles.

A dimension is cut into bins × tilings steps, and its coordinate is the step that the value lies in. Each tiling's tile
follows from that in whole numbers. The functions are in the compiler's subset, and Python runs them too.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpu_core.compiler.library.primitives import larger, within
from gpu_core.environments.simulators.observations import Dimension
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.errors import InputError

DEFAULT_BINS, DEFAULT_STATES = 10, 65_536
MOST_ROWS, MOST_CELLS = 2**22, 2**24
# So that a value on an edge, such as 7 of 10 in ten bins, is not rounded into the bin below.
NUDGE = 1 + 2**-21


class Scale(NamedTuple):
    """Of one dimension."""

    low: float
    high: float
    bins: int
    steps_per_bin: int  # 1 where it keeps every value, in every tiling
    keeps_values: bool

    @property
    def top(self) -> int:
        """The highest coordinate."""
        return self.bins * self.steps_per_bin - (self.steps_per_bin == 1)

    @property
    def tiles(self) -> int:
        return self.bins + (self.steps_per_bin > 1)


class Encoding(NamedTuple):
    scales: tuple[Scale, ...]
    tilings: int

    @property
    def tiles(self) -> int:
        """In one tiling. Its table has one more row, for the end, whose Q stays 0."""
        return math.prod(each.tiles for each in self.scales)

    @property
    def rows(self) -> int:
        return self.tilings * (self.tiles + 1)

    @property
    def states(self) -> int:
        """That the tilings together tell apart."""
        return math.prod(each.top + 1 for each in self.scales)

    def __str__(self) -> str:
        shape = "x".join(str(each.bins) for each in self.scales)
        return f"{shape} bins" + f" in {self.tilings} tilings" * (self.tilings > 1)


def _default_bins(dimensions: Sequence[Dimension]) -> list[int]:
    def with_real(count: int) -> list[int]:
        return [int(each.high - each.low) + 1 if each.is_whole else count for each in dimensions]

    return next(
        (with_real(count) for count in range(DEFAULT_BINS, 2, -1) if math.prod(with_real(count)) <= DEFAULT_STATES),
        with_real(2),
    )


def encoding_of(simulator: Simulator, bins: Sequence[int], tilings: int) -> Encoding:
    if simulator.bounds_problem:
        raise InputError(f"env {simulator.name} {simulator.bounds_problem}")
    return encoding_for(simulator.observations.dimensions, simulator.actions, bins, tilings)


def encoding_for(dimensions: Sequence[Dimension], actions: int, bins: Sequence[int] = (), tilings: int = 1) -> Encoding:
    """`bins` has one count for all dimensions, one for each, or none for the default."""
    if len(bins) not in (0, 1, len(dimensions)):
        raise InputError(
            f"bins is {'x'.join(map(str, bins))}, but the observation has {len(dimensions)} dimensions: "
            f"{', '.join(each.name for each in dimensions)}. Give one count, or one for each."
        )
    counts = list(bins) * len(dimensions) if len(bins) == 1 else bins or _default_bins(dimensions)
    scales = []
    for each, count in zip(dimensions, counts, strict=True):
        values = int(each.high - each.low) + 1 if each.is_whole else 1 if each.low == each.high else math.inf
        keeps_values = count >= values
        scales.append(Scale(each.low, each.high, int(min(count, values)), 1 if keeps_values else tilings, keeps_values))
    encoding = Encoding(tuple(scales), tilings)
    if encoding.rows > MOST_ROWS or encoding.rows * actions > MOST_CELLS:
        raise InputError(
            f"{encoding} make a table of {encoding.tiles * tilings:,} rows and {actions} actions, but the limits are "
            f"{MOST_ROWS:,} rows and {MOST_CELLS:,} values. Give fewer bins or tilings, or narrower env.bounds."
        )
    return encoding


def _coordinate(scale: Scale, value: Any) -> int:
    """Values outside the bounds go to the end bins."""
    if scale.keeps_values and isinstance(value, int):
        return within(min(max(value, int(scale.low)), int(scale.low) + scale.top) - int(scale.low), scale.top + 1)
    per_unit = 1.0 if scale.keeps_values else NUDGE * scale.bins * scale.steps_per_bin / (scale.high - scale.low)
    position = larger((value - scale.low) * per_unit, 0.0)
    return within(int(-larger(-position, -scale.top)), scale.top + 1)


def coordinates(encoding: Encoding, observation: Any) -> list[int]:
    return [_coordinate(scale, value) for scale, value in zip(encoding.scales, observation, strict=True)]


def state_number(encoding: Encoding, steps: Sequence[int]) -> int:
    """With one tiling, this is the row."""
    number = 0
    for scale, step in zip(encoding.scales, steps, strict=True):
        number = number * (scale.top + 1) + step
    return number


def tile_rows(encoding: Encoding, steps: Sequence[int], has_ended: Any = False) -> list[int]:
    """The active row of each tiling. In dimension d, tiling t is shifted by (2d + 1) t steps, modulo a bin."""
    # The end's coordinates lie one tile past the last, in every tiling.
    ends = [scale.tiles * scale.steps_per_bin * (at == 0) for at, scale in enumerate(encoding.scales)]
    steps = [within(np.where(has_ended, end, step), 2**30) for end, step in zip(ends, steps, strict=True)]
    return [tiling * (encoding.tiles + 1) + _tile(encoding, steps, tiling) for tiling in range(encoding.tilings)]


def _tile(encoding: Encoding, steps: Sequence[int], tiling: int) -> int:
    tile = 0
    for at, (scale, step) in enumerate(zip(encoding.scales, steps, strict=True)):
        tile = tile * scale.tiles + (step + (2 * at + 1) * tiling % scale.steps_per_bin) // scale.steps_per_bin
    return tile


def active_rows(encoding: Encoding, observation: Sequence[float]) -> list[int]:
    """In the weights that training returns, which have no rows for the end."""
    rows = tile_rows(encoding, coordinates(encoding, observation))
    return [row - tiling for tiling, row in enumerate(rows)]
