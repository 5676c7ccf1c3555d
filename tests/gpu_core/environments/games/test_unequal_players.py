"""Players with their own costs, benchmarks and observations, against plain loops."""

import io
import math
import random
from itertools import product

import numpy as np
import pytest

import gpu_core
from gpu_core import Game, InputError, Learner, Parameter, fma, game_from_function, load_environment
from gpu_core.agents.streams import stream_starts
from gpu_core.learners.exploration import GOLDEN
from tests.support.cases import assert_same
from tests.support.plain_stream import Stream
from tests.support.small_tasks import trained

pytestmark = pytest.mark.quick


def pricing(**kwargs):
    return load_environment({"id": "Pricing", "kwargs": kwargs})


def plain_profits(prices, costs, qualities, mu=0.25):
    weights = [math.exp((quality - price) / mu) for quality, price in zip(qualities, prices, strict=True)]
    shares = [weight / (1 + sum(weights)) for weight in weights]
    return [(price - cost) * share for price, cost, share in zip(prices, costs, shares, strict=True)]


def plain_best_prices(costs, qualities, is_joint):
    """Let each firm in turn find its best price by ternary search, for its own profit or for all of theirs."""
    prices = [cost + 0.5 for cost in costs]

    def earned(firm, price):
        profits = plain_profits([*prices[:firm], price, *prices[firm + 1 :]], costs, qualities)
        return sum(profits) if is_joint else profits[firm]

    for _, firm in product(range(40), range(len(costs))):
        low, high = 0.0, 4.0
        for _ in range(45):
            left, right = (2 * low + high) / 3, (low + 2 * high) / 3
            low, high = (left, high) if earned(firm, left) < earned(firm, right) else (low, right)
        prices[firm] = low
    return prices


@pytest.mark.parametrize(("costs", "qualities"), [([1, 0.75], [2, 2]), ([1, 1, 0.5], [2, 2.25, 1.75])])
def test_each_firm_has_its_own_prices_and_benchmarks(costs, qualities):
    game = pricing(cost=costs, quality=qualities, prices=4)
    nash, monopoly = (plain_best_prices(costs, qualities, is_joint) for is_joint in (False, True))
    for grid, low, high in zip(game.action_values, nash, monopoly, strict=True):
        assert grid == pytest.approx(np.linspace(low - (high - low) / 10, high + (high - low) / 10, 4), abs=1e-5)
    profits = np.array([plain_profits(prices, costs, qualities) for prices in (nash, monopoly)])
    assert np.array(game.player_benchmarks) == pytest.approx(profits.T, abs=1e-5)
    assert game.benchmarks == pytest.approx(profits.mean(axis=1), abs=1e-5)
    rewards = [plain_profits(prices, costs, qualities) for prices in product(*game.action_values)]
    assert game.rewards == pytest.approx(np.array(rewards), abs=1e-11)


def test_equal_lists_are_the_game_of_one_number():
    assert pricing(cost=[1, 1, 1], quality=np.full(3, 2), prices=3).digest == pricing(firms=3, prices=3).digest


def matrix_game(benchmarks):
    payoffs = {"player1": [[4, 0], [3, 3]], "player2": [[6, 1], [0, 1]]}
    return load_environment({"payoffs": payoffs, "kwargs": {"benchmarks": benchmarks}})


def test_benchmarks_for_each_player_may_be_a_list_or_a_mapping():
    forms = [
        [[3, 4], [1, 6]],
        np.array([[3, 4], [1, 6]]),
        {2: (1, 6), 1: (3, 4)},
        {"player1": [3, 4], "player2": [1, 6]},
    ]
    games = [matrix_game(form) for form in forms]
    assert {(game.benchmarks, game.player_benchmarks) for game in games} == {((2, 5), ((3, 4), (1, 6)))}
    assert games[0].digest != matrix_game([2, 5]).digest == matrix_game([[2, 5], [2, 5]]).digest


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pricing(firms=3, cost=[1, 0.5]), "3 by firms and 2 by cost"),
        (lambda: pricing(cost=[1, 1], quality=[2, 2, 2]), "3 by quality and 2 by cost"),
        (lambda: pricing(cost=[1]), "one for each of 2 to 4 firms"),
        (lambda: pricing(cost=[1, "low"]), "cost is 'low'"),
        (lambda: pricing(cost=[50, 60]), "nothing to learn"),
        (lambda: pricing(cost=[1, 1e6], mu=1e-6), "nothing to learn"),
        (lambda: matrix_game([[1, 2]] * 3), "for each of the 2 players"),
        (lambda: matrix_game([[1, 2], 3]), "benchmarks for player 2 is 3"),
        (lambda: matrix_game({1: 2, 2: 3}), "for each of the 2 players"),
        (lambda: matrix_game({0: [1, 2], 1: [1, 2]}), "keys player1 to player2"),
        (lambda: matrix_game([[1, 2], [2, 1]]), "two different rewards"),
        (lambda: hidden_game(lambda state, player: state[player]), r"observe\(\(0, 0\), 2\).*numbered from 1"),
        (lambda: hidden_game(lambda state, player: random.random() < 0.1), "the state alone"),
        (lambda: hidden_game(lambda state, player: {}), "unhashable"),
        (lambda: hidden_game([0, 1]), "a function of a state"),
    ],
)
def test_bad_input_is_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()


def paid(state, actions):
    return actions[0] * (state[1] - 0.75) + 0.25 * state[0], (actions[1] == state[0] + actions[0]) - 0.125 * state[1]


def sees_rival(state, player):
    """The state is the last joint action, of which each sees the other's part."""
    return state[2 - player]


def hidden_game(observe=sees_rival, **options):
    def transitions(state, actions):
        return [(1, actions, paid(state, actions), False)]

    return game_from_function(transitions, start=(0, 0), actions={1: 2, 2: 3}, observe=observe, **options)


def plain_hidden_game(seed, steps, stable_steps):
    """Two Q-learners with dicts, which start from their rewards against uniform rivals."""
    draw = Stream(stream_starts(0, "search", range(seed, seed + 1))[0]).bits
    states = list(product(range(2), range(3)))
    alpha, gamma = np.float32(0.25), np.float32(0.5)
    tables = [{}, {}]
    for player, state in product(range(2), states):
        alike = [other for other in states if sees_rival(other, player + 1) == sees_rival(state, player + 1)]
        means = [
            np.mean([paid(other, joint)[player] for other in alike for joint in states if joint[player] == action])
            for action in range(2 + player)
        ]
        tables[player][sees_rival(state, player + 1)] = np.float32(means) / (1 - gamma)
    draw()  # of the first state
    state, unchanged, step = (0, 0), 0, 0
    while step < steps and unchanged < stable_steps:
        rows = [table[sees_rival(state, player)] for player, table in enumerate(tables, 1)]
        greedy = [row.argmax() for row in rows]
        actions = []
        for row in rows:
            bits = draw()
            explores = bits < int(0.5 * 4294967295.0)
            actions.append((bits * GOLDEN % 2**32) * len(row) >> 32 if explores else int(row.argmax()))
        for player, (row, action, reward) in enumerate(zip(rows, actions, paid(state, actions), strict=True)):
            target = fma(gamma, tables[player][sees_rival(actions, player + 1)].max(), np.float32(reward))
            row[action] = fma(alpha, target - row[action], row[action])
        unchanged = unchanged + 1 if [row.argmax() for row in rows] == greedy else 0
        state = tuple(actions)
        step += 1
    return tables, step, state


def test_players_learn_from_what_they_see_and_are_scored_in_the_true_states():
    game = hidden_game(benchmarks=[(0, 2), (0.5, 1)])
    assert game.observation_counts == (3, 2)
    setting = {"alpha": 0.25, "gamma": 0.5, "epsilon": 0.5, "tie_break": "first", "q_start": "uniform_rivals"}
    result = gpu_core.train(game, setting | {"stable_steps": 40}, steps=300, seeds=6, q_tables=True, device="cpu")
    assert len(set(result.steps[0])) > 2
    for seed in range(6):
        tables, steps, state = plain_hidden_game(seed, 300, 40)
        assert (result.steps[0, seed], game.state_values[result.state[0, seed]]) == (steps, state)
        for player, (number, shown) in product(range(2), enumerate(game.state_values)):
            expected = tables[player][sees_rival(shown, player + 1)]
            assert result.q[0, seed, player, number, : 2 + player].tolist() == expected.tolist()
        rewards = []
        for _ in range(70):
            actions = [table[sees_rival(state, player)].argmax() for player, table in enumerate(tables, 1)]
            rewards.append(paid(state, actions))
            state = actions
        first, second = np.mean(rewards[10:], axis=0)  # 60 steps are whole cycles
        found = [result[name][0, seed] for name in ("profit_gain_1", "profit_gain_2", "profit_gain")]
        assert found == pytest.approx([first / 2, 2 * second - 1, ((first + second) / 2 - 0.25) / 1.25], abs=1e-6)


class Pessimist(Learner):
    q_tables = Parameter(2)

    def policy_values(self, state):
        return np.minimum(self.q[0, state], self.q[self.q_tables - 1, state])

    def update(self, state, action, reward, next_state, terminated):
        table = self.q[self.np_random.integers(self.q_tables)]
        table[state, action] += self.alpha * (reward + self.gamma * table[next_state].max() - table[state, action])


def signalling(state, actions):
    """Only player 1 sees the weather, and both see its last signal. They are paid where player 2 guesses it."""
    weather, _ = state
    rewards = [float(actions[1] == weather) - 0.1 * actions[0], float(actions[1] == weather)]
    return [
        (0.7, (weather, actions[0]), rewards, False),
        (0.2, ((weather + 1) % 3, 0), rewards, False),
        (0.1, state, rewards, True),
    ]


def informed_first(state, player):
    return state if player == 1 else state[1]


def test_a_hidden_game_that_ends_is_scored_exactly_on_both_devices(cuda):
    game = game_from_function(signalling, start=(0, 0), actions={1: 2, 2: 3}, observe=informed_first, time_limit=6)
    setting = {"algorithm": "dyna_q", "player2_algorithm": Pessimist, "q_tables": 3, "stable_steps": 60}
    result = trained(game, setting, seeds=3)
    assert_same(trained(game, setting, seeds=3, device=cuda), result)

    def value(policies, state, steps):
        if steps == 0:
            return 0
        actions = policies[:, game.state_values.index(state)].tolist()
        outcomes = signalling(state, actions)
        onward = sum(chance * value(policies, after, steps - 1) for chance, after, _, ends in outcomes if not ends)
        return np.mean(outcomes[0][2]) + onward

    for q, score in zip(result.q[0], result.greedy_return[0], strict=True):
        assert len({row.tobytes() for row in q[1]}) == 2
        assert score == pytest.approx(value(q.argmax(axis=-1), (0, 0), 6), rel=1e-6)


def test_a_saved_game_keeps_what_is_each_players_own():
    game = hidden_game(benchmarks=[(0, 2), (0.5, 1)])
    file = io.BytesIO()
    game.save(file)
    file.seek(0)
    read = Game.read(file)
    assert (read.digest, read.observation_values) == (game.digest, ((0, 1, 2), (0, 1)))
    assert hidden_game().digest != hidden_game(None).digest == hidden_game(lambda state, player: list(state)).digest
