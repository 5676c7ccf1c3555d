"""The Markov chain of one policy: what it earns, where it goes, and when its episodes end."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gpu_core.environments.tables.exact.induction import backward_induction
from gpu_core.validation import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array, sparray

# Horizons are round, so that small changes to a problem leave its horizon, and so its comparisons, alone.
ROUND_HORIZONS = tuple(digit * 10**power for power in range(7) for digit in (2, 5, 10))
MOST_WORK = 2**32  # multiply-adds, in looking for one horizon: some seconds
# Shares of a policy's episodes that a horizon cuts short.
NOTABLY_CUT = 0.01
HARDLY_CUT = 1e-6


def affordable_steps(onward: "csr_array") -> int:
    """Return how many backups through these transitions the search for a horizon may take."""
    return int(MOST_WORK // (onward.nnz + onward.shape[0]))


@dataclass(frozen=True)
class Chain:
    """The Markov chain of a policy, with its rewards.

    Attributes:
        onward: [state, next state]: the chance of going on. What a row lacks of 1 is the chance of ending.
        rewards: For each state, the expected reward of the step from it.
        may_end: For each state, whether the step from it can end the episode.
        start: Each state's chance of being the first.
    """

    onward: "csr_array"
    rewards: Array
    may_end: Array
    start: Array

    def values(self, gamma: float, horizon: int) -> Array:
        """Return each state's expected return over so many steps."""
        return _back_up(self.onward, self.rewards, gamma, horizon)

    def score(self, gamma: float, horizon: int) -> float:
        """Return the expected return of an episode."""
        return float(self.start @ self.values(gamma, horizon))

    def lengths(self, horizon: int) -> Array:
        """Return each state's expected count of steps until the end, up to the horizon."""
        return _back_up(self.onward, np.ones(len(self.start)), 1.0, horizon)

    def visits(self, horizon: int) -> Array:
        """Return the expected count of visits to each state in an episode's first `horizon` steps."""
        # The visits within n + 1 steps are the start, plus one step on from the visits within n. That is a backup.
        return _back_up(self.onward.T.tocsr(), self.start, 1.0, horizon)

    def reached(self) -> Array:
        """Return, for each state, whether an episode can come to it."""
        return _reached_from(self.start > 0, self.onward)

    def leads_to(self, targets: Array) -> Array:
        """Return, for each state, whether it is one of the targets or can lead to one."""
        return _reached_from(targets, self.onward.T)

    @cached_property
    def can_end(self) -> Array:
        """For each state, whether an episode that is there can ever end."""
        return self.leads_to(self.may_end)

    def share_cut(self, horizon: int) -> float:
        """Return the share of episodes that are still under way after so many steps."""
        return float(self.start @ self._expected_after(horizon, np.ones(len(self.start))))

    def share_ending_after(self, horizon: int) -> float:
        """Return the share of episodes that are still under way after so many steps, and can yet end."""
        return float(self.start @ self._expected_after(horizon, self.can_end.astype(np.float64)))

    def horizon_to_end(self, least: int, most: int, share: float) -> int | None:
        """Return the first horizon, from `least` on, that cuts at most this share of episodes that can still end.

        It is None where that would be over `most` steps, or too much work to find.
        """
        most = min(most, affordable_steps(self.onward))
        longer = [horizon for horizon in ROUND_HORIZONS if least < horizon <= most]
        unfinished = self.can_end.astype(np.float64)
        done = 0
        for horizon in (least, *longer):
            unfinished = self._expected_after(horizon - done, unfinished)
            done = horizon
            if self.start @ unfinished <= share:
                return horizon
        return None

    def _expected_after(self, steps: int, amounts: Array) -> Array:
        """Return, from each state, the expected amount in the state so many steps on. An ended episode has none."""
        return _back_up(self.onward, np.zeros(len(amounts)), 1.0, steps, amounts)


def _back_up(onward: "csr_array", rewards: Array, gamma: float, steps: int, last_values: Array | None = None) -> Array:
    """Return the values from a backward induction in which no state has a choice."""
    one_choice = np.ones(len(rewards), np.int64)
    return backward_induction(onward, rewards, one_choice, gamma, steps, last_values).values


def _reached_from(origins: Array, links: "sparray") -> Array:
    """Return, for each state, whether it is one of the origins or the links lead to it from one."""
    from scipy.sparse import csgraph

    if not origins.any():
        return origins
    distances = csgraph.dijkstra(links > 0, indices=np.flatnonzero(origins), unweighted=True, min_only=True)
    return np.isfinite(distances)
