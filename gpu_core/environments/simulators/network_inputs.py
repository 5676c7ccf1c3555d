"""From an observation to a network's inputs: each number as it is, and each choice one-hot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu_core.environments.simulators.observations import Dimension
from gpu_core.errors import InputError
from gpu_core.validation import Array

MOST_INPUTS = 4096
NO_CHOICE = -1  # among `choices`, for an input that is the number itself


@dataclass(frozen=True)
class NetworkInputs:
    """The inputs of a network that observes these dimensions."""

    dimensions: tuple[Dimension, ...]

    def __post_init__(self) -> None:
        counts = self.counts
        if sum(counts) > MOST_INPUTS:
            widest = self.dimensions[counts.index(max(counts))]
            raise InputError(
                f"a network would have {sum(counts):,} inputs, and the limit is {MOST_INPUTS:,}. Each choice is "
                f"one-hot, and {widest.name} has {max(counts):,} values. If it is a quantity, declare it as a Box."
            )

    @property
    def counts(self) -> list[int]:
        """How many inputs each dimension has."""
        return [dimension.whole_values if dimension.is_choice else 1 for dimension in self.dimensions]

    @cached_property
    def sources(self) -> Array:
        """The dimension that each input comes from."""
        return np.repeat(np.arange(len(self.dimensions), dtype=np.int32), self.counts)

    @cached_property
    def choices(self) -> Array:
        """The value of its dimension, counted from the lowest, at which each input is 1; or NO_CHOICE."""
        choices: list[int] = []
        for dimension in self.dimensions:
            if dimension.is_choice:
                choices += range(dimension.whole_values)
            else:
                choices.append(NO_CHOICE)
        return np.array(choices, np.float32)

    @property
    def choice_ranges(self) -> Array:
        """The lowest and the highest value of each dimension that is a choice. Any other has an empty range."""
        ranges = [(dimension.low, dimension.high) if dimension.is_choice else (1, 0) for dimension in self.dimensions]
        return np.array(ranges, np.int32)

    def of(self, observation: Sequence[float]) -> Array:
        """Return the inputs for a flat observation. A choice that is out of bounds counts as the nearest."""
        numbers = []
        for dimension, value in zip(self.dimensions, observation, strict=True):
            if dimension.is_choice:
                clipped = min(max(value, dimension.low), dimension.high)
                numbers.append(clipped - dimension.low)
            else:
                numbers.append(value)
        values = np.array(numbers, np.float32)[self.sources]
        return np.where(self.choices == NO_CHOICE, values, values == self.choices)
