"""An agent's greedy policy, for Python to play and to draw."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_core.environments.simulators.encoding import Encoding, active_rows
from gpu_core.environments.simulators.network_inputs import NetworkInputs
from gpu_core.environments.simulators.stepping import Mask
from gpu_core.validation import Array


class GreedyPolicy(ABC):
    def __init__(self, tie_break: str, statistics: Array | None) -> None:
        """`statistics` are those at which any `NormalizeObservation` is frozen while this policy plays."""
        self.takes_first = tie_break == "first"
        self.statistics = statistics

    @abstractmethod
    def values(self, observation: Sequence[float]) -> Array:
        pass

    def has_learned(self, observation: Sequence[float]) -> bool:
        """Whether training changed any value there."""
        return True

    def __call__(self, observation: Sequence[float], mask: Mask, generator: np.random.Generator) -> int:
        values = np.where(True if mask is None else mask, self.values(observation), -np.inf)
        best = np.flatnonzero(values == values.max())
        return int(best[0 if self.takes_first else int(generator.random() * len(best))])


class TablePolicy(GreedyPolicy):
    def __init__(
        self, encoding: Encoding, weights: Array, tie_break: str, q_init: float, statistics: Array | None = None
    ) -> None:
        """`weights` is [row, action], as training returns it."""
        super().__init__(tie_break, statistics)
        self.encoding, self.weights = encoding, weights
        self.is_trained: Any = ~np.isclose(weights, q_init / encoding.tilings, rtol=1e-6, atol=0).all(axis=1)

    def values(self, observation: Sequence[float]) -> Array:
        return self.weights[active_rows(self.encoding, observation)].sum(axis=0)

    def has_learned(self, observation: Sequence[float]) -> bool:
        return bool(self.is_trained[active_rows(self.encoding, observation)].any())


class NetworkPolicy(GreedyPolicy):
    def __init__(
        self,
        inputs: NetworkInputs,
        layers: Sequence[tuple[Array, Array]],
        tie_break: str,
        statistics: Array | None = None,
    ) -> None:
        """Each layer is its weights, [input, output], and its biases."""
        super().__init__(tie_break, statistics)
        self.inputs, self.layers = inputs, layers

    def values(self, observation: Sequence[float]) -> Array:
        active = self.inputs.of(observation)
        with np.errstate(all="ignore"):  # it may have diverged
            for weights, biases in self.layers:
                sums = active @ weights + biases
                active = np.maximum(sums, 0)
        return np.nan_to_num(sums)
