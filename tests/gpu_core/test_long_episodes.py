"""With no time limit and no discount, a score covers whole episodes."""

import pickle
import warnings
from contextlib import contextmanager

import numpy as np
import pytest

from gpu_core import (
    InputError,
    Population,
    evaluate,
    game_from_function,
    load_environment,
    solve,
    table_from_function,
    train,
)
from gpu_core.backends.devices import open_device
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.simulators.long_episodes import horizon_for
from gpu_core.inputs import check_parameters
from gpu_core.metrics import SCORE_CUT
from gpu_core.rescoring.horizons import FirstHorizon, longer_horizon
from gpu_core.training import train_settings
from tests.support.long_episodes import Slope, SomeLongRopes, Tightrope, corridor, fall, feud, keep_going, one_state

SMALL = {"steps": 300, "seeds": 2, "eval_points": 1, "eval_episodes": 5}
DQN = {"algorithm": "dqn", "hidden": 8, "learning_starts": 10, "train_period": 1, "alpha": 0.01, "gamma": 0.5}
FIRST_ACTION = {"alpha": 0, "epsilon": 0, "tie_break": "first"}


@pytest.fixture(scope="module")
def rope():
    return load_environment(Tightrope)


def default_horizon(env):
    return resolve_protocol(load_environment(env), steps=1).eval_horizon


@contextmanager
def no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


def with_a_trap(state, action):
    """The goal is a step away. The other action leads where every step costs 1, for ever."""
    return [(1, "trap", -1, False)] if state == "trap" or action == 0 else [(1, "start", 1, True)]


def paid_in_advance(state, action):
    return [(1, state + 1, state == 0, state == 1499)]


def with_a_long_detour(state, action):
    return [(1, 0, 5000, True)] if (state, action) == (0, 1) else [(1, state + 1, 1, state == 1499)]


@pytest.mark.parametrize(
    ("table", "horizon", "optimum"),
    [
        (corridor(1500), 2000, 1),
        (corridor(1500, step_reward=-1, prize=0), 2000, -1500),
        (one_state(keep=[(0.9995, 1, False), (0.0005, 1, True)], sell=[(1, 900, True)]), 50_000, 2000),
        (one_state(wait=[(1, -1, False)], leave=[(1, -3000, True)]), 5000, -3000),
        (table_from_function(paid_in_advance, start=0, actions=1), 2000, 1),
        (table_from_function(with_a_long_detour, start=0, actions=2), 1000, 5000),
        (corridor(1000), 1000, 1),
        (table_from_function(with_a_trap, start="start", actions=2), 1000, 1),
        ("CliffWalking-v1", 1000, -13),
        ({"id": "FrozenLake-v1", "time_limit": None}, 1000, 14 / 17),
    ],
)
def test_a_tables_default_is_long_enough_for_its_optimal_policy(table, horizon, optimum):
    assert default_horizon(table) == horizon
    assert solve(table).optimal_return == pytest.approx(optimum, rel=1e-6)


def test_agents_in_a_long_corridor_are_scored_to_its_end():
    one_way = table_from_function(lambda state, action: [(1, state + 1, 1, state == 1499)], start=0, actions=1)
    with no_warning():
        assert train(one_way, steps=10, seeds=1, eval_points=1).greedy_return.item() == 1500


def test_a_table_that_can_pay_for_ever_keeps_its_default_and_says_so():
    def two_step_loop(state, action):
        return [(1, 1 - state, 3 if state else -1, action == 1)]

    table = table_from_function(two_step_loop, start=0, actions=2)
    assert default_horizon(table) == 1000
    with pytest.warns(UserWarning, match="optimal policy .* not found to end.* 1,000 steps"):
        train(table, steps=10, seeds=1, eval_points=1)


def test_evaluate_follows_a_slow_policy_in_a_table_to_its_end():
    table = one_state(quick=[(1, -1, True)], slow=[(0.999, -1, False), (0.001, -1, True)], stuck=[(1, -1, False)])
    assert default_horizon(table) == 1000
    assert evaluate(table, lambda state: "slow") == pytest.approx(-1000, rel=1e-6)
    assert evaluate(table, lambda state: "slow", eval_horizon=1000) == pytest.approx(-1000 * (1 - 0.999**1000))
    assert evaluate(table, lambda state: "stuck") == -1000


def test_evaluate_plays_a_simulator_to_its_end(rope):
    with no_warning():
        assert evaluate(rope, keep_going, eval_episodes=3) == 2000
        assert evaluate(rope, keep_going, eval_episodes=3, eval_horizon=1000) == 1000
        assert evaluate({"python": SomeLongRopes, "compile": False}, keep_going, eval_episodes=5) == (2000 + 40) / 5


def test_a_given_policy_that_never_ends_is_followed_for_a_bounded_number_of_steps():
    calls = []

    def stay(observation):
        calls.append(observation)
        return fall(observation)

    with pytest.warns(UserWarning, match="not found to end"):
        assert evaluate({"python": Slope, "compile": False}, stay, eval_episodes=20) == -1000
    assert len(calls) == 20 * 1000 + 2 * 100_000 + 6 * 10_000


@pytest.mark.parametrize("compiles", [True, False])
@pytest.mark.parametrize("parameters", [{"alpha": 0.5}, DQN], ids=["table", "network"])
def test_train_starts_once_more_with_a_longer_horizon(compiles, parameters):
    env = load_environment({"python": Tightrope, "compile": compiles})
    with pytest.warns(UserWarning, match="starts once more, with a horizon of 2,000") as said:
        trained = train(env, parameters, **SMALL)
    assert trained.greedy_return.tolist() == [[2000, 2000]] and not trained.flags.any() and len(said) == 1
    with no_warning():
        assert train(env, parameters, eval_horizon=1000, **SMALL).greedy_return.tolist() == [[1000, 1000]]


def test_long_episodes_are_found_where_they_are_never_the_first():
    with pytest.warns(UserWarning, match="starts once more"):
        assert train(SomeLongRopes, {"alpha": 0.5}, **SMALL).greedy_return.tolist() == [[408, 408]]


def test_agents_that_never_end_keep_the_default_and_are_warned_of():
    with pytest.warns(UserWarning, match="best setting .* not found to end"):
        trained = train({"python": Slope, "compile": False}, FIRST_ACTION, **SMALL | {"seeds": 1})
    assert trained.greedy_return.item() == -1000


def test_a_horizon_that_cuts_under_one_episode_in_a_hundred_is_kept(rope):
    protocol, columns = resolve_protocol(rope, steps=300, eval_points=1, eval_episodes=5), check_parameters({})
    keeps_going = np.float32([[[0, 1]]])
    flags = np.zeros(200, np.uint8)
    flags[:2] = SCORE_CUT
    assert longer_horizon(rope, protocol, columns, flags, keeps_going) is None
    flags[2] = SCORE_CUT
    assert longer_horizon(rope, protocol, columns, flags, keeps_going) == 2000


@pytest.mark.parametrize(("lengths", "horizon"), [([2000, 2000], 2000), ([1200, 2600], 10_000), ([70_000], 100_000)])
def test_lengths_that_vary_get_room_to_spare(lengths, horizon):
    assert horizon_for(lengths) == horizon


def test_a_longer_horizon_keeps_to_the_limit_of_one_scoring():
    env = load_environment({"python": Tightrope, "kwargs": {"length": 1200}})
    options = SMALL | {"seeds": 1, "eval_episodes": 16_000}
    with pytest.warns(UserWarning, match="horizon of 1,250"):
        assert train(env, {"alpha": 0.5}, **options).greedy_return.item() == 1200
    with pytest.raises(InputError, match=r"need a horizon of 1,200 steps to end.* Give fewer eval_episodes"):
        train(env, {"alpha": 0.5}, **options | {"eval_episodes": 20_000})


@pytest.mark.parametrize(
    "parameters",
    [{"alpha": [0, 0.5], "epsilon": 1}, pytest.param(DQN, marks=pytest.mark.gpu)],
    ids=["table", "network"],
)
def test_both_cores_flag_the_agents_whose_episodes_were_cut(parameters, rope, cuda):
    protocol = resolve_protocol(rope, steps=300, eval_points=1, eval_episodes=5)
    for device in (cuda, open_device("cpu")):
        trained = train_settings(rope, protocol, check_parameters(parameters), "search", range(2), device)
        assert ((trained.flags == SCORE_CUT) == (trained.greedy_return == 1000)).all() and trained.flags[-1].all()


def test_a_population_lengthens_as_train_does_and_saves_its_horizon(rope):
    options = SMALL | {"eval_points": 2}
    # As a Tune worker has it: with no class to play, and a default that was found elsewhere.
    population = Population(pickle.loads(pickle.dumps(rope)), eval_horizon=FirstHorizon(1000), **options)
    with pytest.warns(UserWarning, match="starts once more"):
        population.advance(150)
    population.save("half.npz")
    later = Population(rope, **options)
    later.restore("half.npz")
    with no_warning():
        later.advance()
    assert later.eval_horizon == 2000 and later.score().mean_greedy_return.tolist() == [[2000, 2000]]
    for name, column in train(rope, eval_horizon=2000, **options).agents.items():
        np.testing.assert_array_equal(later.score()[name], column)
    with pytest.raises(InputError, match="another population"):
        Population(rope, eval_horizon=1000, **options).restore("half.npz")


def test_a_restored_population_goes_back_only_to_what_it_was_given(rope):
    options = SMALL | {"eval_points": 2}
    idle = Population(rope, {"alpha": 0}, **options)
    idle.advance(150)
    idle.save("idle.npz")
    learning = Population(rope, {"alpha": 0.5}, **options)
    learning.restore("idle.npz")
    with pytest.warns(UserWarning, match="starts once more"):
        learning.advance()
    assert learning.score().curves["greedy"].mean.tolist() == [[idle.score().curves["greedy"].mean[0, 0], 2000]]


def test_a_game_that_lingers_is_scored_to_its_end():
    game = game_from_function(lambda *_: [(0.999, 0, (1, 1), False), (0.001, 0, (1, 1), True)], start=0, actions=2)
    assert default_horizon(game) == 20_000  # 0.999**10_000 would still leave out 0.05
    with no_warning():
        assert train(game, steps=9, seeds=1, eval_points=1).greedy_return.item() == pytest.approx(1000, rel=1e-4)


def test_a_game_whose_players_take_longer_than_its_optimum_starts_once_more(device):
    game = feud()
    assert default_horizon(game) == 1000
    with pytest.warns(UserWarning, match="horizon of 2,000"):
        assert train(game, FIRST_ACTION, steps=9, seeds=1, eval_points=1, device=device).greedy_return.item() == 1500
