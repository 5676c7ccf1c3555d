"""Exact values of a table, by dynamic programming in float64."""

from dataclasses import dataclass

import numpy as np

from gpu_core.environments.tables.table import Table
from gpu_core.protocol import resolve_scoring
from gpu_core.validation import Array


@dataclass(frozen=True)
class Solution:
    optimal_return: float  # the best that any policy can get within the horizon
    random_return: float  # of the policy that is uniform over legal actions
    random_length: float  # its mean episode length, up to the horizon
    values: Array  # each state's optimal return with the whole horizon ahead
    policy: Array  # an action that attains it; -1 where the agent never stands
    settled: bool  # whether a longer horizon would leave the optimal values as they are


def solve(table: Table, *, eval_gamma: float | None = None, eval_horizon: int | None = None) -> Solution:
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
    first = np.cumsum(choices) - choices

    values, chosen = np.zeros(len(live)), first.copy()
    for _ in range(horizon):
        returns = rewards + gamma * (onward @ values)
        previous, values = values, np.maximum.reduceat(returns, first)
        # An action stays until another beats it. Undiscounted, waiting ties with progress, and progress came first.
        beaten = np.flatnonzero(returns[chosen] < values - 1e-12 * np.abs(values))
        if len(beaten):
            best = np.flatnonzero(returns == np.repeat(values, choices))
            chosen[beaten] = best[np.searchsorted(best, first[beaten])]
        if np.array_equal(values, previous):
            break

    settled = bool(horizon * np.abs(values - previous).max() <= 1e-4 * np.abs(values).max())

    shares = (np.repeat(1 / choices, choices), np.arange(len(rewards)), np.append(first, len(rewards)))
    uniform = csr_array(shares, shape=(len(live), len(rewards)))
    # Two columns: the return, and the length as the undiscounted return of a reward of 1.
    paid, mean_onward = np.column_stack([uniform @ rewards, np.ones(len(live))]), uniform @ onward
    totals = np.zeros_like(paid)
    for _ in range(horizon):
        previous, totals = totals, paid + [gamma, 1] * (mean_onward @ totals)
        if np.array_equal(totals, previous):
            break

    all_values, policy = np.zeros(count), np.full(count, -1)
    all_values[live], policy[live] = values, legal[kept][chosen] % table.actions
    start = table.start[live]
    random_return, random_length = (start @ totals).tolist()
    visible = slice(table.states)
    return Solution(float(start @ values), random_return, random_length, all_values[visible], policy[visible], settled)
