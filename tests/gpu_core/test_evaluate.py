"""Scoring a user's own policy, and the two methods of dynamic programming."""

from enum import Enum
from pathlib import Path

import gymnasium
import mdptoolbox.mdp
import numpy as np
import pytest

from gpu_core import InputError, evaluate, load_environment, solve, table_from_function, train
from gpu_core.engine import METHODS, TableProcess, greedy_policy, iterate, score_tables
from gpu_core.environments.protocols import resolve_protocol
from tests.support.cases import random_table

pytestmark = pytest.mark.quick


class Move(Enum):
    WAIT, GO = 0, 1


def walk():
    """Going from (0, "a") pays 1, and from (1, "b") 10. It may wait only at first."""

    def transitions(state, move):
        if move is Move.WAIT:
            return [(1, state, 0, False)] if state[0] == 0 else None
        return [(1, (1, "b"), 1, False)] if state[0] == 0 else [(1, None, 10, True)]

    return table_from_function(transitions, start=(0, "a"), actions=Move, time_limit=2)


def test_a_policy_is_given_the_users_own_states_and_gives_their_own_actions():
    assert evaluate(walk(), lambda state: Move.GO if state[1] in "ab" else 1 / 0) == 11
    assert evaluate(walk(), lambda state: Move.GO, eval_gamma=0.5) == 6
    assert evaluate(walk(), {(0, "a"): Move.WAIT}) == 0
    assert evaluate(walk(), {(0, "a"): {Move.WAIT: 0.5, Move.GO: 0.5}, (1, "b"): "Move.GO"}) == 0.5 * 11 + 0.25
    assert evaluate(walk(), [1, 1, -1], eval_horizon=1) == 1


@pytest.mark.parametrize("env", ["FrozenLake-v1", "Blackjack-v1", "Taxi-v4"])
def test_it_is_the_score_that_agents_get(env):
    trained = train(env, seeds=1, steps=20_000, q_tables=True)
    assert evaluate(env, greedy_policy(trained.q[0, 0], "random")) == pytest.approx(
        trained.greedy_return.item(), rel=1e-4
    )


def test_a_policy_file_as_a_spreadsheet_saves_it():
    policy = solve("FrozenLake-v1").policy
    names = ["left", "down", "right", "up"]
    rows = "".join(f"{state}.0;{names[action]}\r\n" for state, action in enumerate(policy) if action >= 0)
    Path("policy.csv").write_text(f"State;Action\r\n{rows}", "utf-8-sig")
    np.save("policy.npy", policy)
    assert (
        evaluate("FrozenLake-v1", "policy.csv")
        == evaluate("FrozenLake-v1", "policy.npy")
        == pytest.approx(0.74016, abs=1e-5)
    )


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({(0, "a"): Move.GO}, r"comes to state \(1, 'b'\), where it gives no action"),
        (lambda state: Move.GO if state[0] == 0 else Move.WAIT, "takes Move.WAIT, which is illegal"),
        (lambda state: "jump", "unknown action 'jump'"),
        (lambda state: state.stock, "raised AttributeError"),
        (lambda state: np.random.choice(list(Move)), "does not always take the same action"),
        (lambda state: {Move.GO: 0.5}, "sum to 0.5"),
        ([0, 1], "must be a function"),
        ([[1], [1, 2]], "must be a function"),
        ("best_policy.npz", "analysis.Policy.read"),
        ("missing.csv", "cannot be read"),
    ],
)
def test_a_policy_that_cannot_be_followed_is_refused(policy, message):
    with pytest.raises(InputError, match=message):
        evaluate(walk(), policy)


def test_a_simulators_score_is_that_of_gymnasiums_own_episodes():
    def lean(observation):
        return int(observation[2] > 0)

    env, lengths = gymnasium.make("CartPole-v1"), []
    for seed in range(300):
        observation, steps, done = env.reset(seed=seed)[0], 0, False
        while not done:
            observation, _, done, _, _ = env.step(lean(observation))
            steps += 1
        lengths.append(steps)
    assert evaluate("CartPole-v1", lean) == pytest.approx(np.mean(lengths), abs=2)
    assert evaluate("CartPole-v1", lean, eval_horizon=3, eval_gamma=0.5) == 1.75
    with pytest.raises(InputError, match="the actions are 0, 1"):
        evaluate("CartPole-v1", lambda observation: 2)


@pytest.mark.parametrize("env", ["CartPole-v1", {"id": "CartPole-v1", "compile": False, "bounds": [[-3, 3]] * 4}])
def test_kept_tables_are_scored_again_on_fresh_episodes(env):
    simulator, shape = load_environment(env), {"bins": "2x2x2x2", "tilings": 1}
    pushes_toward_its_turn = np.tile(np.eye(2, dtype=np.float32), (8, 1))
    q = np.array([pushes_toward_its_turn, -pushes_toward_its_turn, pushes_toward_its_turn, pushes_toward_its_turn])
    scores = score_tables(simulator, resolve_protocol(simulator, steps=1, eval_episodes=40), shape, q, [0, 0, 0, 1])
    expected = evaluate(simulator, lambda observation: int(observation[3] > 0), eval_episodes=100)
    assert scores[0] == scores[2] != scores[3] and scores[0] == pytest.approx(expected, rel=0.15) and scores[1] < 12


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("method", METHODS)
def test_both_methods_find_the_optimum_within_a_horizon(method, seed):
    table, gamma = random_table(seed, 12, 3), (1, 0.9)[seed % 2]
    found, expected = iterate(TableProcess(table), method, gamma, 12), solve(table, eval_gamma=gamma)
    assert found.values == pytest.approx(expected.values) and found.optimal_return == pytest.approx(
        expected.optimal_return
    )


@pytest.mark.parametrize("method", METHODS)
def test_both_methods_match_an_independent_solver_when_discounted(method):
    model = gymnasium.make("FrozenLake8x8-v1").unwrapped.P
    transitions, rewards = np.zeros((4, 64, 64)), np.zeros((64, 4))
    for state, action in np.ndindex(64, 4):
        for chance, after, reward, _ in model[state][action]:
            transitions[action, state, after] += chance
            rewards[state, action] += chance * reward
    (peer := mdptoolbox.mdp.PolicyIteration(transitions, rewards, 0.95)).run()
    found = iterate(TableProcess(load_environment("FrozenLake8x8-v1")), method, 0.95, 1000)
    assert found.values == pytest.approx(peer.V, abs=1e-9) and found.residuals[-1] < 1e-9 < found.residuals[0]
    assert len(found.residuals) < 20 if method == "policy_iteration" else len(found.residuals) > 100
