"""Exact values of a table, by dynamic programming in float64."""

from dataclasses import dataclass

import numpy as np

from gpu_core.environments.tables.horizon import resolve_scoring
from gpu_core.environments.tables.induction import backward_induction
from gpu_core.environments.tables.table import Table
from gpu_core.validation import Array


@dataclass(frozen=True)
class Solution:
    """What `solve` returns.

    Attributes:
        optimal_return: The best that any policy can get within the horizon.
        random_return: The return of the policy that is uniform over legal actions.
        random_length: That policy's mean episode length, up to the horizon.
        values: Each state's optimal return, with the whole horizon ahead.
        policy: An action that attains it in each state; -1 where the agent never stands.
        settled: Whether a longer horizon would leave the optimal values as they are.

    Example:
        >>> solve("CliffWalking-v1").values[36].item()
        -13.0
    """

    optimal_return: float
    random_return: float
    random_length: float
    values: Array
    policy: Array
    settled: bool


def solve_table(table: Table, *, eval_gamma: float | None = None, eval_horizon: int | None = None) -> Solution:
    """The optimum and the random policy's return, under the discount and horizon that score the agents."""
    from scipy.sparse import csr_array

    gamma, horizon = resolve_scoring(table, eval_gamma, eval_horizon)
    live, count = table.reachable, len(table.start)
    legal = np.flatnonzero(table.legal)
    pointers = np.append(table.offsets[legal], table.offsets[-1])
    weights = table.probability * ~table.terminated
    # A row for each legal action of each reachable state.
    kept = np.isin(legal // table.actions, live)
    onward = csr_array((weights, table.next_state, pointers), shape=(len(legal), count))[kept][:, live]
    rewards = np.add.reduceat(table.probability * table.reward, pointers[:-1])[kept]
    choices = table.legal[live].sum(axis=1)

    best = backward_induction(onward, rewards, choices, gamma, horizon)
    values, chosen = best.values, best.chosen
    settled = bool(horizon * best.last_change <= 1e-4 * np.abs(values).max())

    shares = (np.repeat(1 / choices, choices), np.arange(len(rewards)), np.append(0, np.cumsum(choices)))
    uniform = csr_array(shares, shape=(len(live), len(rewards)))
    # The random policy leaves one choice in each state. Its length is the undiscounted return of a reward of 1.
    mean_onward, one_each = uniform @ onward, np.ones(len(live), np.int64)
    returns = backward_induction(mean_onward, uniform @ rewards, one_each, gamma, horizon).values
    lengths = backward_induction(mean_onward, np.ones(len(live)), one_each, 1.0, horizon).values

    all_values, policy = np.zeros(count), np.full(count, -1)
    all_values[live], policy[live] = values, legal[kept][chosen] % table.actions
    start = table.start[live]
    random_return, random_length = (start @ np.column_stack([returns, lengths])).tolist()
    visible = slice(table.states)
    return Solution(float(start @ values), random_return, random_length, all_values[visible], policy[visible], settled)
