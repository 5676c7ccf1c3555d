"""Exact values of a table, by dynamic programming in float64."""

from dataclasses import dataclass

import numpy as np

from gpu_core.environments.tables.dynamics import Dynamics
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
    gamma, horizon = resolve_scoring(table, eval_gamma, eval_horizon)
    model = Dynamics(table)
    best = backward_induction(model.onward, model.rewards, model.choices, gamma, horizon)
    settled = bool(horizon * best.last_change <= 1e-4 * np.abs(best.values).max())

    # The random policy leaves one choice in each state. Its length is the undiscounted return of a reward of 1.
    uniform, one_each = model.mixture(np.repeat(1 / model.choices, model.choices)), np.ones(len(model.live), np.int64)
    mean_onward = uniform @ model.onward
    returns = backward_induction(mean_onward, uniform @ model.rewards, one_each, gamma, horizon).values
    lengths = backward_induction(mean_onward, np.ones(len(model.live)), one_each, 1.0, horizon).values

    random_return, random_length = (model.start @ np.column_stack([returns, lengths])).tolist()
    values, policy = model.by_state(best.values), model.by_state(model.cells[best.chosen] % table.actions, -1)
    return Solution(float(model.start @ best.values), random_return, random_length, values, policy, settled)
