"""An agent's statistics, on their way from training to its saved policy.

They travel as further rows of its Q-table or weights, so whatever stores or sends the one cannot lose the other.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_core.validation import Array


@dataclass(frozen=True)
class Normalisation:
    """How a simulator's observations are normalised, whatever an agent's statistics are."""

    size: int  # of the statistics
    raw_names: tuple[str, ...]
    epsilon: float
    # What each number is clipped to afterwards.
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    problem: str | None = None  # why a policy cannot do the same to a raw observation, if it cannot

    def described(self, statistics: Array) -> dict[str, Any]:
        """Return the innermost wrapper's moments, and all else that a saved policy needs to normalise as it does."""
        count = len(self.raw_names)
        return {
            "mean": statistics[:count].tolist(),
            "variance": statistics[count : 2 * count].tolist(),
            "epsilon": self.epsilon,
            "low": list(self.low),
            "high": list(self.high),
        }


def join_statistics(q: Array, statistics: Array) -> Array:
    """Return `q`, [..., row, column], with rows for the statistics, [..., number]. It is float64, as they may need."""
    agents = q.shape[:-2]
    columns = q.shape[-1]
    count = statistics.shape[-1]
    padded = np.zeros((*agents, math.ceil(count / columns) * columns))
    padded[..., :count] = statistics
    return np.concatenate([q, padded.reshape(*agents, -1, columns)], axis=-2)


def split_statistics(normalisation: Normalisation | None, q: Array) -> tuple[Array, Array]:
    """Return `q` alone, and the statistics as [..., number]. There are none where nothing is normalised."""
    agents = q.shape[:-2]
    if normalisation is None:
        return q, np.zeros((*agents, 0))
    rows = math.ceil(normalisation.size / q.shape[-1])
    statistics = q[..., -rows:, :].reshape(*agents, -1)[..., : normalisation.size]
    return q[..., :-rows, :].astype(np.float32), statistics
