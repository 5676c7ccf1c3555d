"""From an observation to a network's inputs: each number as it is, and each choice one-hot."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu_core.agents.values.network.architecture import Inputs
from gpu_core.environments.simulators.observations import Dimension, Observations
from gpu_core.errors import InputError
from gpu_core.validation import Array

MOST_INPUTS = 4096
NO_CHOICE = -1  # among `choices`, for an input that is the number itself


@dataclass(frozen=True)
class NetworkInputs:
    """The inputs of a network that observes these dimensions."""

    dimensions: tuple[Dimension, ...]
    shape: tuple[int, ...] = ()  # of the observation, where that is one array

    @classmethod
    def observing(cls, observations: Observations) -> "NetworkInputs":
        return cls(observations.dimensions, observations.shape)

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

    @property
    def bounds(self) -> Array:
        """The ends of each input's range. A choice's have -1 and 1, so that scaling by them changes nothing."""
        ends = [(-1, 1) if dimension.is_choice else (dimension.low, dimension.high) for dimension in self.dimensions]
        return np.array(ends, np.float32)[self.sources]

    @property
    def described(self) -> Inputs:
        unbounded = [dimension.name for dimension in self.dimensions if not dimension.is_bounded]
        has_choices = any(dimension.is_choice for dimension in self.dimensions)
        return Inputs(len(self.sources), shape=() if has_choices else self.shape, unbounded=next(iter(unbounded), ""))
