"""Exact values of a table, by dynamic programming in float64."""

from dataclasses import dataclass

import numpy as np

from gpu_core.environments.tables.exact.horizon import resolve_scoring
from gpu_core.environments.tables.exact.optimal_horizon import SETTLED
from gpu_core.environments.tables.exact.table_process import TableProcess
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
    """Find the optimum and the random policy's return, under the discount and the horizon that score the agents."""
    gamma, horizon = resolve_scoring(table, eval_gamma, eval_horizon)
    process = TableProcess(table)
    best = process.optimum(gamma, horizon)
    at_random = process.chain_mixing(np.repeat(1 / process.choices, process.choices))
    returns_and_lengths = np.column_stack([at_random.values(gamma, horizon), at_random.lengths(horizon)])
    random_return, random_length = (process.start @ returns_and_lengths).tolist()
    return Solution(
        optimal_return=float(process.start @ best.values),
        random_return=random_return,
        random_length=random_length,
        values=process.by_state(best.values),
        policy=process.actions_of(best.chosen),
        settled=bool(horizon * best.last_change <= SETTLED * np.abs(best.values).max()),
    )
