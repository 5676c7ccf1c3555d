"""A Markov decision process as sparse matrices, which is the form that dynamic programming needs."""

from typing import TYPE_CHECKING

import numpy as np

from gpu_core.environments.tables.exact.chain import ROUND_HORIZONS, Chain
from gpu_core.environments.tables.exact.induction import Induction, backward_induction, first_rows_of, improve
from gpu_core.validation import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Process:
    """A decision process, with a row for each action of each state. A state's rows lie together.

    Attributes:
        onward: [row, next state]: the chance of going on. What a row lacks of 1 is the chance of ending.
        rewards: Each row's expected reward.
        may_end: For each row, whether it can end the episode.
        choices: How many rows each state has.
        first_rows: Where each state's rows begin.
        start: Each state's chance of being the first.
    """

    def __init__(self, onward: "csr_array", rewards: Array, may_end: Array, choices: Array, start: Array) -> None:
        self.onward = onward
        self.rewards = rewards
        self.may_end = may_end
        self.choices = choices
        self.first_rows = first_rows_of(choices)
        self.start = start

    def action_values(self, values: Array, gamma: float) -> Array:
        """Return each row's reward, plus the discounted value of the states that it leads to."""
        return self.rewards + gamma * (self.onward @ values)

    def improve(self, chosen: Array, action_values: Array) -> Array:
        """Move each state's `chosen` row, in place, to its best. Return each state's best action value."""
        return improve(chosen, action_values, self.first_rows, self.choices)

    def optimum(
        self, gamma: float, horizon: int, last_values: Array | None = None, last_chosen: Array | None = None
    ) -> Induction:
        """Find the best returns over so many steps. To go on from an earlier optimum, give its values and rows."""
        return backward_induction(self.onward, self.rewards, self.choices, gamma, horizon, last_values, last_chosen)

    def chain_taking(self, rows: Array) -> Chain:
        """Return the chain of the policy that takes these rows, one for each state."""
        return Chain(self.onward[rows], self.rewards[rows], self.may_end[rows], self.start)

    def chain_mixing(self, shares: Array) -> Chain:
        """Return the chain of the policy that takes each row with this probability."""
        mixture = self.mixture(shares)
        return Chain(mixture @ self.onward, mixture @ self.rewards, mixture @ self.may_end > 0, self.start)

    def mixture(self, shares: Array) -> "csr_array":
        """Return the matrix, [state, row], that averages each state's rows with these probabilities."""
        from scipy.sparse import csr_array

        rows = len(shares)
        entries = (shares.copy(), np.arange(rows), np.append(self.first_rows, rows))
        matrix = csr_array(entries, shape=(len(self.choices), rows))
        matrix.eliminate_zeros()
        return matrix

    def longest_mean_length(self, horizon: int) -> float:
        """Return the mean length of episodes under the policy that makes them longest, up to the horizon."""
        lengths = backward_induction(self.onward, np.ones(len(self.rewards)), self.choices, 1.0, horizon).values
        return float(self.start @ lengths)

    def steps_until_all_end(self, horizon: int) -> int:
        """Return a round count of steps that no policy's episode outlasts, from any state; or else the horizon."""
        surviving = np.ones(len(self.choices))
        no_rewards = np.zeros(len(self.rewards))
        done = 0
        for steps in ROUND_HORIZONS:
            if steps >= horizon:
                break
            surviving = backward_induction(self.onward, no_rewards, self.choices, 1.0, steps - done, surviving).values
            done = steps
            if surviving.max() < np.finfo(np.float64).eps:
                return steps
        return horizon
