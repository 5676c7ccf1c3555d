"""A table as a network sees it: each state's features, or one input for each state."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_core.agents.allocator import Allocator
from gpu_core.agents.values.network.architecture import Inputs
from gpu_core.agents.values.network.observed import ObservedShape, Observer
from gpu_core.agents.view import input_array
from gpu_core.compiler.frontend.values import Array, Instance
from gpu_core.compiler.ir import FLOAT32
from gpu_core.environments.tables.parts.sampling import INPUTS, TableShape


class TableObserver(Observer):
    """An observation is a row of Q."""

    features: Any  # [row × input]; None where the input is one-hot
    inputs: int
    blank: Any  # as in PackedTable; None where every action is legal
    width: int

    def observation(self, state: int) -> Any:
        return (state,)

    def input(self, observation: Any, at: int) -> Any:
        row = observation[0]
        return np.float32(row) if self.features is None else self.features[row * self.inputs + at]

    def bounds(self, at: int) -> tuple[Any, Any]:
        low = self.features[at]
        high = low
        for row in range(1, self._rows - 1):
            low = min(low, self.features[row * self.inputs + at])
            high = max(high, self.features[row * self.inputs + at])
        return low, high

    def is_legal(self, observation: Any, action: int) -> Any:
        return self.blank is None or self.blank[observation[0] * self.width + action] == 0


@dataclass(frozen=True)
class ObservedTable(TableShape, ObservedShape):
    features: int = 0  # of each state, or 0
    observation_words = 1

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.features or self.rows - 1, is_one_hot=not self.features)

    @property
    def q_words(self) -> int:
        return self.rows * self.width

    def observer(self, allocator: Allocator, observations: Array) -> tuple[Instance, Array | None]:
        q = allocator.q_and_environment(1)
        observer = allocator.instance(
            TableObserver,
            features=input_array(INPUTS, "features", FLOAT32) if self.features else None,
            inputs=self.inputs.size,
            blank=None if self.every_action_is_legal else input_array(INPUTS, "blank", FLOAT32),
            width=self.width,
        )
        return observer, q
