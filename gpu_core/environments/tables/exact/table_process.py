"""The decision process of a table, over the states that an agent can reach."""

import numpy as np

from gpu_core.environments.tables.exact.chain import Chain
from gpu_core.environments.tables.exact.process import Process
from gpu_core.environments.tables.table import Table
from gpu_core.validation import Array

NUDGED_DISCOUNT = 0.999
TIE = 1e-9  # the share by which an action's value may fall short of the best, and still tie with it


class TableProcess(Process):
    """A table as a `Process`, and the way between the table's numbering and that of the process.

    The process has only the live states, which are those that an agent can stand in, and only their legal actions.
    A policy is [state, action] probabilities, for the table's visible states.

    Attributes:
        table: What it was made from.
        live: The table's number for each of its states.
        cells: The table's cell, state × actions + action, for each of its rows.
    """

    def __init__(self, table: Table) -> None:
        from scipy.sparse import csr_array

        self.table = table
        self.live = table.reachable
        legal_cells = np.flatnonzero(table.legal)
        is_kept = np.isin(legal_cells // table.actions, self.live)
        self.cells = legal_cells[is_kept]

        first_outcomes = table.offsets[legal_cells]
        chances_of_going_on = np.where(table.terminated, 0.0, table.probability)
        entries = (chances_of_going_on, table.next_state, np.append(first_outcomes, table.offsets[-1]))
        onward = csr_array(entries, shape=(len(legal_cells), len(table.start)))
        rewards = np.add.reduceat(table.probability * table.reward, first_outcomes)
        may_end = np.logical_or.reduceat(table.terminated & (table.probability > 0), first_outcomes)
        super().__init__(
            onward=onward[is_kept][:, self.live],
            rewards=rewards[is_kept],
            may_end=may_end[is_kept],
            choices=table.legal[self.live].sum(axis=1),
            start=table.start[self.live],
        )

    def by_state(self, values: Array, elsewhere: float = 0) -> Array:
        """Spread the live states' values over the table's visible states. Those that are not live get `elsewhere`."""
        spread = np.full(len(self.table.start), elsewhere, values.dtype)
        spread[self.live] = values
        return spread[: self.table.states]

    def actions_of(self, rows: Array) -> Array:
        """Turn a row for each live state into an action for each visible one, which is -1 where no agent stands."""
        return self.by_state(self.cells[rows] % self.table.actions, -1)

    def chain(self, policy: Array) -> Chain:
        """Return the policy's chain, over the live states."""
        return self.chain_mixing(self._shares(policy))

    def score(self, policy: Array, gamma: float, horizon: int) -> float:
        """Return the policy's expected return."""
        return self.chain(policy).score(gamma, horizon)

    def reached(self, policy: Array) -> Array:
        """Return, for each visible state, whether the policy can ever come to it."""
        return self._sum_by_visible_state(self.chain(policy).reached()) > 0

    def visits(self, policy: Array, horizon: int) -> Array:
        """Return the expected count of visits to each visible state in an episode's first `horizon` steps."""
        return self._sum_by_visible_state(self.chain(policy).visits(horizon))

    def as_good_as(self, optimal: Array, gamma: float, horizon: int) -> Array:
        """Return, as [state, action], whether each action is the `optimal` one or ties with it."""
        discounts = [gamma]
        if gamma == 1:
            # Undiscounted, waiting ties with progress. So a tie must also hold under a slight discount.
            discounts.append(NUDGED_DISCOUNT)
        shares = self._shares(np.eye(self.table.actions)[optimal])
        chain = self.chain_mixing(shares)
        mixture = self.mixture(shares)
        ties = np.ones(len(self.rewards), bool)
        for discount in discounts:
            action_values = self.action_values(chain.values(discount, horizon), discount)
            best = np.repeat(mixture @ action_values, self.choices)
            ties &= action_values >= best - TIE * np.abs(best)
        is_as_good = np.zeros(self.table.legal.size, bool)
        is_as_good[self.cells[ties]] = True
        return is_as_good.reshape(-1, self.table.actions)[: self.table.states]

    def _shares(self, policy: Array) -> Array:
        """Return the policy's probability of each row. In a hidden state it acts as in the one that it sees."""
        with_hidden = np.vstack([policy, policy[self.table.hidden]])
        return with_hidden.ravel()[self.cells].astype(np.float64)

    def _sum_by_visible_state(self, counts: Array) -> Array:
        """Add up the live states' counts. A hidden state counts toward the one that it looks like."""
        looks_like = np.append(np.arange(self.table.states), self.table.hidden)[self.live]
        return np.bincount(looks_like, counts, self.table.states)
