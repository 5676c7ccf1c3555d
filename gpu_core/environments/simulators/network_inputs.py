"""From an observation to a network's inputs: each number as it is, and each choice one-hot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu_core.environments.simulators.observations import Dimension
from gpu_core.errors import InputError
from gpu_core.validation import Array

MOST_INPUTS = 4096


@dataclass(frozen=True)
class NetworkInputs:
    dimensions: tuple[Dimension, ...]

    def __post_init__(self) -> None:
        if (count := sum(self.counts)) > MOST_INPUTS:
            widest = self.dimensions[int(np.argmax(self.counts))]
            raise InputError(
                f"a network would have {count:,} inputs, and the limit is {MOST_INPUTS:,}. Each choice is one-hot, and "
                f"{widest.name} has {max(self.counts):,} values. If it is a quantity, declare it as a Box."
            )

    @property
    def counts(self) -> list[int]:
        return [int(each.high - each.low) + 1 if each.is_choice else 1 for each in self.dimensions]

    @cached_property
    def sources(self) -> Array:
        """Each input's dimension."""
        return np.repeat(np.arange(len(self.dimensions), dtype=np.int32), self.counts)

    @cached_property
    def choices(self) -> Array:
        """The value, counted from the lowest, at which each input is 1; or -1 where the input is the number itself."""
        parts = zip(self.dimensions, self.counts, strict=True)
        return np.concatenate([np.arange(count) if each.is_choice else [-1] for each, count in parts], dtype=np.float32)

    def of(self, observation: Sequence[float]) -> Array:
        parts = zip(self.dimensions, observation, strict=True)
        numbers = [
            min(max(value, each.low), each.high) - each.low if each.is_choice else value for each, value in parts
        ]
        values = np.array(numbers, np.float32)[self.sources]
        return np.where(self.choices < 0, values, values == self.choices)
