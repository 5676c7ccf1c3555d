"""Exact values, against independent float64 dynamic programming."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from gpu_core import load_environment, solve, table_from_function, train
from gpu_core.environments.tables.exact import induction
from tests.support.cases import random_table
from tests.support.plain_learner import greedy_policy, policy_return

pytestmark = pytest.mark.quick

# Environment, time limit, optimum, V*(start) at gamma 0.99, and that policy's return within the limit.
EXACT = [
    ("FrozenLake-v1", 100, 0.744190, 0.542026, 0.740165),
    ("FrozenLake8x8-v1", 200, 0.913220, 0.414640, 0.862955),
    ({"id": "FrozenLake-v1", "kwargs": {"map_name": "8x8"}}, 100, 0.640719, 0.414640, 0.631738),
    ("CliffWalking-v1", None, -13, -12.247898, -13),
    ("Taxi-v4", 200, 7.93, 6.327464, 7.93),
    ("Blackjack-v1", None, -0.043113, -0.043026, -0.043113),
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


@pytest.mark.parametrize(
    ("env", "optimum"),
    [
        ("WindyGridworld", -15),
        ("DynaMaze", 0.95**13),
        ("MaximizationBias", 0),
        ("Arena", 1 - 0.08),
        ({"id": "Arena", "kwargs": {"width": 5, "height": 3}}, 1 - 0.02),
        ({"map": ["S#G", "FFF"], "kwargs": {"is_slippery": False, "reward_schedule": [0, 0, -1]}}, -3),
    ],
)
def test_built_in_optima(env, optimum):
    assert solve(load_environment(env)).optimal_return == pytest.approx(optimum, abs=1e-9)


@pytest.mark.parametrize(
    "scoring", [{"eval_horizon": 256}, {"eval_horizon": 100_000}, {"eval_gamma": 0.99}, {"eval_gamma": 0.9999}]
)
def test_the_only_policy_of_a_continuing_task_reaches_the_optimum(scoring, device):
    outcomes = {
        "working": [(0.9, "working", 10, False), (0.1, "broken", 0, False)],
        "broken": [(1, "working", -20, False)],
    }
    table = table_from_function(lambda state, action: outcomes[state], start="working", actions=1)
    optimum = solve(table, **scoring).optimal_return
    result = train(table, seeds=1, steps=9, eval_points=1, target=optimum, device=device, **scoring)
    assert result.greedy_return.item() == pytest.approx(optimum, rel=1e-5) and result.reached_target.item() == 1


def dense(table):
    """pymdptoolbox's P and R, with one more state for the end. An illegal action ends at a great cost."""
    count = len(table.start)
    state, action = np.divmod(np.repeat(np.arange(table.legal.size), np.diff(table.offsets)), table.actions)
    P, R = np.zeros((table.actions, count + 1, count + 1)), np.zeros((count + 1, table.actions))
    np.add.at(P, (action, state, np.where(table.terminated, count, table.next_state)), table.probability)
    np.add.at(R, (state, action), table.probability * table.reward)
    R[:count][~table.legal] = -1e6
    P[:, :, count] += P.sum(axis=2) == 0
    return P, R


@pytest.mark.parametrize("seed", range(12))
def test_scores_and_optima_agree_with_pymdptoolbox(seed, device):
    mdp = pytest.importorskip("mdptoolbox.mdp")
    table, gamma = random_table(seed, 3 + seed, 1 + seed % 4, time_limit=5 + seed), (0.7, 0.99)[seed % 2]

    def value(P, R):
        solver = mdp.FiniteHorizon(P, R, gamma, table.time_limit)
        solver.run()
        return table.start @ solver.V[:-1, 0]

    P, R = dense(table)
    assert solve(table, eval_gamma=gamma).optimal_return == pytest.approx(value(P, R), abs=1e-10)
    result = train(
        table, {"tie_break": ["random", "first"]}, seeds=1, steps=15, eval_gamma=gamma, q_tables=True, device=device
    )
    for q, score, ties in zip(result.q[:, 0], result.greedy_return[:, 0], ("random", "first"), strict=True):
        policy = np.vstack([greedy_policy(table, q, ties), np.eye(table.actions)[0]])
        followed = np.einsum("sa,ast->st", policy, P)[None], (policy * R).sum(axis=1, keepdims=True)
        assert score == pytest.approx(value(*followed), rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_long_horizons_are_compiled_and_give_the_same_solution(seed, monkeypatch):
    table = random_table(seed, 9, 3, time_limit=60)
    expected = solve(table)
    monkeypatch.setattr(induction, "MOST_NUMPY_BACKUPS", 7)
    monkeypatch.setattr(induction, "WORK_PER_CALL", 999)
    for name, value in vars(solve(table)).items():
        assert value == pytest.approx(getattr(expected, name), rel=1e-13)


def test_ten_million_steps_are_not_taken_one_by_one_in_python(monkeypatch):
    table = table_from_function(
        lambda state, action: [(1, 1 - state, state, False)], start=0, actions=1, time_limit=10**7
    )
    products, multiply = [], csr_array.__matmul__
    monkeypatch.setattr(csr_array, "__matmul__", lambda *pair: products.append(1) or multiply(*pair))
    assert solve(table).optimal_return == 5e6 and len(products) < 10**5


def test_solve_takes_an_id():
    assert solve("FrozenLake-v1").optimal_return == pytest.approx(0.744190)
