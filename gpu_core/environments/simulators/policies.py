"""An agent's greedy policy, for Python to play and to draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_core.environments.simulators.encoding import Encoding, active_rows
from gpu_core.environments.simulators.stepping import Mask
from gpu_core.validation import Array


class GreedyPolicy:
    def __init__(self, encoding: Encoding, weights: Array, tie_break: str, q_init: float) -> None:
        """`weights` is [row, action], as training returns it."""
        self.encoding, self.weights, self.takes_first = encoding, weights, tie_break == "first"
        self.is_trained: Any = ~np.isclose(weights, q_init / encoding.tilings, rtol=1e-6, atol=0).all(axis=1)

    def values(self, observation: Sequence[float]) -> Array:
        return self.weights[active_rows(self.encoding, observation)].sum(axis=0)

    def has_learned(self, observation: Sequence[float]) -> bool:
        """Whether training changed any value there."""
        return bool(self.is_trained[active_rows(self.encoding, observation)].any())

    def __call__(self, observation: Sequence[float], mask: Mask, generator: np.random.Generator) -> int:
        values = np.where(True if mask is None else mask, self.values(observation), -np.inf)
        best = np.flatnonzero(values == values.max())
        return int(best[0 if self.takes_first else int(generator.random() * len(best))])
