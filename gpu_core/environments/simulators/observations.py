"""A simulator's observation as a flat list of numbers, and the range of each."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpu_core.validation import show

UNBOUNDED = 1e30  # spaces often give the largest float for no bound
UNBOUNDED_WHOLE = 2**31 - 1  # or the largest integer
MOST_SEPARATE = 64  # numbers. An observation with more is *wide*: it is kept as one array, and only a network takes it
PLAIN_NUMBERS = frozenset({bool, int, float, np.int64, np.float32, np.float64})


class Dimension(NamedTuple):
    """One number of the observation. All its fields but the name go into the simulator's digest, in this order."""

    name: str
    low: float
    high: float
    is_whole: bool
    labels: tuple[str, ...] = ()  # where it is a text: those that it may be, numbered from 0
    is_choice: bool = False  # one of several things, and no quantity

    @property
    def is_bounded(self) -> bool:
        limit = UNBOUNDED_WHOLE if self.is_whole else UNBOUNDED
        return max(abs(self.low), abs(self.high)) < limit

    @property
    def whole_values(self) -> int:
        """How many values it can take, where it is whole."""
        return int(self.high - self.low) + 1


# How to go through an observation: a dict or a tuple of layouts; or None for a number, a text, or any array of those.
Layout = dict[Any, "Layout"] | tuple["Layout", ...] | None


def leaves(observation: Any, layout: Layout) -> list[Any]:
    """Return the numbers and texts in an observation, in the order of its dimensions."""
    found = []
    if isinstance(layout, dict):
        for key, part_layout in layout.items():
            found += leaves(observation[key], part_layout)
        return found
    if layout is not None:
        for part, part_layout in zip(observation, layout, strict=True):
            found += leaves(part, part_layout)
        return found
    if isinstance(observation, np.ndarray):
        return observation.ravel().tolist()
    if not isinstance(observation, tuple | list):
        return [observation]
    # Python does this at every step that it plays, and most tuples are flat.
    if PLAIN_NUMBERS.issuperset(map(type, observation)):
        return list(observation)
    for part in observation:
        found += leaves(part, None)
    return found


@dataclass(frozen=True)
class Observations:
    """What all of a simulator's observations are like."""

    layout: Layout
    dimensions: tuple[Dimension, ...]
    is_number: bool  # and not an array or a collection
    shape: tuple[int, ...] = ()  # where it is one array

    @property
    def is_wide(self) -> bool:
        return len(self.dimensions) > MOST_SEPARATE

    @property
    def has_labels(self) -> bool:
        return any(dimension.labels for dimension in self.dimensions)

    def dimensions_under(self, key: str) -> list[int]:
        """Return the positions of the numbers that this entry of a Dict observation holds."""
        prefix = f"observation[{key!r}]"
        return [index for index, dimension in enumerate(self.dimensions) if dimension.name.startswith(prefix)]

    def numbered(self, flat: list[Any]) -> list[float]:
        """Return an observation's leaves with each text replaced by its number."""
        numbers = []
        for value, dimension in zip(flat, self.dimensions, strict=True):
            if not dimension.labels:
                numbers.append(value)
            elif value in dimension.labels:
                numbers.append(dimension.labels.index(value))
            else:
                raise ValueError(
                    f"{dimension.name} is {show(value)}, which random play never gave. Observe a number instead"
                )
        return numbers
