"""An agent's greedy policy, for Python to play and to draw."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from gpu_core.environments.simulators.encoding import Encoding, active_rows
from gpu_core.environments.simulators.stepping import Mask
from gpu_core.validation import Array


class GreedyPolicy(ABC):
    """A policy that takes the legal action of the highest value.

    Attributes:
        takes_first: Whether a tie goes to the first of the best actions, and not to a random one.
        statistics: Those at which any `NormalizeObservation` is frozen while this policy plays.
    """

    def __init__(self, tie_break: str, statistics: Array | None) -> None:
        self.takes_first = tie_break == "first"
        self.statistics = statistics

    @abstractmethod
    def values(self, observation: Sequence[float]) -> Array:
        """Return the value of each action."""

    def has_learned(self, observation: Sequence[float]) -> bool:
        """Say whether training changed any value of this observation."""
        return True

    def __call__(self, observation: Sequence[float], mask: Mask, generator: np.random.Generator) -> int:
        values = self.values(observation)
        if mask is not None:
            values = np.where(mask, values, -np.inf)
        best = np.flatnonzero(values == values.max())
        if self.takes_first:
            return int(best[0])
        return int(best[int(generator.random() * len(best))])


class TablePolicy(GreedyPolicy):
    """The policy of bins or tiles. Its `weights` are [row, action], as training returns them."""

    def __init__(
        self, encoding: Encoding, weights: Array, tie_break: str, q_init: float, statistics: Array | None = None
    ) -> None:
        super().__init__(tie_break, statistics)
        self.encoding = encoding
        self.weights = weights
        first_weight = q_init / encoding.tilings
        self._is_changed = ~np.isclose(weights, first_weight, rtol=1e-6, atol=0)

    def values(self, observation: Sequence[float]) -> Array:
        rows = active_rows(self.encoding, observation)
        return self.weights[rows].sum(axis=0)

    def has_learned(self, observation: Sequence[float]) -> bool:
        rows = active_rows(self.encoding, observation)
        return bool(self._is_changed[rows].any())


class NetworkPolicy(GreedyPolicy):
    """The policy of a network, which is given as a function from an observation to the values."""

    def __init__(
        self, network: Callable[[Sequence[float]], Array], tie_break: str, statistics: Array | None = None
    ) -> None:
        super().__init__(tie_break, statistics)
        self.network = network

    def values(self, observation: Sequence[float]) -> Array:
        with np.errstate(all="ignore"):  # it may have diverged
            return np.nan_to_num(self.network(observation))
