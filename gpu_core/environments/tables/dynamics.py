"""A table as sparse matrices, over the states that an agent can reach, and what a policy does in it."""

from typing import Any

import numpy as np

from gpu_core.environments.tables.endings import Chain
from gpu_core.environments.tables.induction import backward_induction
from gpu_core.environments.tables.optimal_horizon import Process
from gpu_core.environments.tables.table import Table
from gpu_core.validation import Array

NUDGED_DISCOUNT = 0.999


class Dynamics:
    """There is a row for each legal action of each live state. A policy is [state, action], for the visible states."""

    def __init__(self, table: Table) -> None:
        from scipy.sparse import csr_array

        self.table, self.live = table, table.reachable
        legal = np.flatnonzero(table.legal)
        pointers = np.append(table.offsets[legal], table.offsets[-1])
        weights, kept = table.probability * ~table.terminated, np.isin(legal // table.actions, self.live)
        shape = (len(legal), len(table.start))
        self.onward = csr_array((weights, table.next_state, pointers), shape=shape)[kept][:, self.live]
        self.rewards = np.add.reduceat(table.probability * table.reward, pointers[:-1])[kept]
        self.cells, self.choices = legal[kept], table.legal[self.live].sum(axis=1)
        self.start = table.start[self.live]

    def by_state(self, values: Array, elsewhere: float = 0) -> Array:
        """From the live states to the visible ones."""
        every = np.full(len(self.table.start), elsewhere, values.dtype)
        every[self.live] = values
        return every[: self.table.states]

    def mixture(self, shares: Array) -> Any:
        """A sparse [live state, row], from each row's probability."""
        from scipy.sparse import csr_array

        entries = (shares.copy(), np.arange(len(shares)), np.append(0, np.cumsum(self.choices)))
        matrix = csr_array(entries, shape=(len(self.live), len(shares)))
        matrix.eliminate_zeros()
        return matrix

    def _following(self, policy: Array) -> Any:
        return self.mixture(np.vstack([policy, policy[self.table.hidden]]).ravel()[self.cells].astype(np.float64))

    def process(self) -> Process:
        table = self.table
        endings_before = np.append(0, np.cumsum(table.terminated & (table.probability > 0)))
        may_end = endings_before[table.offsets[self.cells + 1]] > endings_before[table.offsets[self.cells]]
        return Process(self.onward, self.rewards, may_end, self.choices, self.start)

    def chain(self, policy: Array) -> Chain:
        mixture = self._following(policy)
        return Chain(mixture @ self.onward, mixture @ self.process().may_end > 0, self.start)

    def values(self, policy: Array, gamma: float, horizon: int) -> Array:
        """Of each live state."""
        mixture, one_each = self._following(policy), np.ones(len(self.live), np.int64)
        return backward_induction(mixture @ self.onward, mixture @ self.rewards, one_each, gamma, horizon).values

    def score(self, policy: Array, gamma: float, horizon: int) -> float:
        return float(self.start @ self.values(policy, gamma, horizon))

    def reached(self, policy: Array) -> Array:
        """For each visible state, whether the policy can ever come to it."""
        from scipy.sparse import csgraph

        onward = self._following(policy) @ self.onward
        onward.eliminate_zeros()
        distances = csgraph.dijkstra(onward, indices=np.flatnonzero(self.start), unweighted=True, min_only=True)
        return self._with_hidden(np.isfinite(distances)) > 0

    def visits(self, policy: Array, horizon: int) -> Array:
        """Give the expected number of visits to each visible state in an episode's first `horizon` steps."""
        arrivals = (self._following(policy) @ self.onward).T.tocsr()
        # The visits within n + 1 steps are the start, plus one step on from the visits within n. That is a backup.
        one_each = np.ones(len(self.live), np.int64)
        return self._with_hidden(backward_induction(arrivals, self.start, one_each, 1.0, horizon).values)

    def _with_hidden(self, counts: Array) -> Array:
        """A hidden state counts toward the one that it looks like."""
        looks_like = np.append(np.arange(self.table.states), self.table.hidden)[self.live]
        return np.bincount(looks_like, counts, self.table.states)

    def as_good_as(self, optimal: Array, gamma: float, horizon: int) -> Array:
        """[state, action]: the optimal action, and any that ties with it.

        Undiscounted, waiting ties with progress. So a tie must also hold under a slight discount.
        """
        policy, ties = np.eye(self.table.actions)[optimal], np.ones(len(self.rewards), bool)
        for discount in (gamma, gamma * NUDGED_DISCOUNT) if gamma == 1 else (gamma,):
            returns = self.rewards + discount * (self.onward @ self.values(policy, discount, horizon))
            best = np.repeat(self._following(policy) @ returns, self.choices)
            ties &= returns >= best - 1e-9 * np.abs(best)
        found = np.zeros(self.table.legal.size, bool)
        found[self.cells[ties]] = True
        return found.reshape(-1, self.table.actions)[: self.table.states]
