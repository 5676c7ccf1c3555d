"""Exact values, against independent float64 dynamic programming."""

import numpy as np
import pytest

from gpu_core import load_environment, solve
from tests.support.plain_learner import policy_return

# Environment, time limit, optimum, V*(start) at gamma 0.99, and that policy's return within the limit.
EXACT = [
    ("FrozenLake-v1", 100, 0.744190, 0.542026, 0.740165),
    ("FrozenLake8x8-v1", 200, 0.913220, 0.414640, 0.862955),
    ({"id": "FrozenLake-v1", "kwargs": {"map_name": "8x8"}}, 100, 0.640719, 0.414640, 0.631738),
    ("CliffWalking-v1", None, -13, -12.247898, -13),
    ("Taxi-v4", 200, 7.93, 6.327464, 7.93),
]


def as_policy(table, solution):
    return np.eye(table.actions)[solution.policy][[*range(table.states), *table.hidden]]


@pytest.mark.parametrize(("env", "limit", "optimum", "discounted", "within_limit"), EXACT)
def test_exact_values(env, limit, optimum, discounted, within_limit):
    table = load_environment(env)
    assert table.time_limit == limit
    assert solve(table).optimal_return == pytest.approx(optimum, abs=1e-6)
    patient = solve(table, eval_gamma=0.99, eval_horizon=5000)
    assert patient.optimal_return == pytest.approx(discounted, abs=1e-6)
    assert policy_return(table, as_policy(table, patient), 1, limit or 1000) == pytest.approx(within_limit, abs=1e-6)
    uniform = table.legal / np.maximum(1, table.legal.sum(axis=1, keepdims=True))
    assert solve(table).random_return == pytest.approx(policy_return(table, uniform, 1, limit or 1000))


def test_the_optimal_policy_makes_progress_where_waiting_ties_with_it():
    table = load_environment({"id": "FrozenLake-v1", "kwargs": {"is_slippery": False}})
    solution = solve(table)
    assert solution.optimal_return == 1
    assert policy_return(table, as_policy(table, solution), 1, 6) == 1


def test_one_next_state_with_two_rewards_is_not_merged():
    table = load_environment("CliffWalkingSlippery-v1")
    first, stop = table.offsets[36 * 4 :][:2]
    assert sorted(table.reward[first:stop][table.next_state[first:stop] == 36]) == [-100, -1]
