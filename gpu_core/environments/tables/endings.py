"""When the episodes of one policy end, where the transitions are known."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpu_core.environments.tables.induction import backward_induction
from gpu_core.validation import Array

# Horizons are round, so that small changes to a problem leave its horizon, and so its comparisons, alone.
ROUND_HORIZONS = tuple(digit * 10**power for power in range(7) for digit in (2, 5, 10))
MOST_WORK = 2**32  # multiply-adds, in looking for one horizon: some seconds
NOTABLY_CUT = 0.01  # of a policy's episodes
HARDLY_CUT = 1e-6


def affordable_steps(onward: Any) -> int:
    """How many backups through these transitions the search for a horizon may take."""
    return int(MOST_WORK // (onward.nnz + onward.shape[0]))


@dataclass(frozen=True)
class Chain:
    """The Markov chain of a policy.

    Attributes:
        onward: A sparse [state, state] of the chances of going on.
        may_end: For each state, whether the step from it can end the episode.
        start: Each state's chance of being the first.
    """

    onward: Any
    may_end: Array
    start: Array

    def reached(self) -> Array:
        """For each state, whether an episode can come to it."""
        return _reached_from(self.start > 0, self.onward)

    def leads_to(self, targets: Array) -> Array:
        """For each state, whether it is one of the targets or can lead to one."""
        return _reached_from(targets, self.onward.T)

    @cached_property
    def can_end(self) -> Array:
        """For each state, whether an episode that is there can ever end."""
        return self.leads_to(self.may_end)

    def returns(self, rewards: Array, steps: int, last_values: Array | None = None) -> Array:
        """Each state's undiscounted return over so many steps, with the `last_values` of where they lead."""
        one_choice = np.ones(len(rewards), np.int64)
        return backward_induction(self.onward, rewards, one_choice, 1.0, steps, last_values).values

    def share_cut(self, horizon: int) -> float:
        """The share of episodes that are still under way after so many steps."""
        states = len(self.start)
        return float(self.start @ self.returns(np.zeros(states), horizon, np.ones(states)))

    def share_ending_after(self, horizon: int) -> float:
        """The share of episodes that are still under way after so many steps, and can yet end."""
        return float(self.start @ self.returns(np.zeros(len(self.start)), horizon, self.can_end.astype(np.float64)))

    def horizon_to_end(self, least: int, most: int, share: float) -> int | None:
        """The first horizon, from `least` on, that cuts at most this share of episodes while they can still end.

        It is None where that would be over `most` steps, or too much work to find.
        """
        most = min(most, affordable_steps(self.onward))
        longer = [horizon for horizon in ROUND_HORIZONS if least < horizon <= most]
        unfinished = self.can_end.astype(np.float64)
        done = 0
        for horizon in (least, *longer):
            unfinished = self.returns(np.zeros(len(unfinished)), horizon - done, unfinished)
            done = horizon
            if self.start @ unfinished <= share:
                return horizon
        return None


def _reached_from(origins: Array, links: Any) -> Array:
    from scipy.sparse import csgraph

    if not origins.any():
        return origins
    distances = csgraph.dijkstra(links > 0, indices=np.flatnonzero(origins), unweighted=True, min_only=True)
    return np.isfinite(distances)
