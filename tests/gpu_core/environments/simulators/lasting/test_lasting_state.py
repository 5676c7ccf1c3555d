"""Curricula and cycles of recorded episodes are scored as the task that they stand for."""

import inspect
import pickle
from dataclasses import replace
from functools import cache
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from gpu_core import Population, evaluate, load_environment, train
from gpu_core.backends.devices import open_device
from gpu_core.engine import train_settings
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.simulators.lasting.periods import cycle_in
from gpu_core.environments.simulators.lasting.suspicion import what_may_last
from gpu_core.inputs import check_parameters
from tests.support import lasting
from tests.support.lasting import MARGINS, PRICES, always_open

BOTH_WAYS = pytest.mark.parametrize("compiles", [True, False], ids=["compiled", "stepped"])
LEARNER = {"alpha": 0.5, "epsilon": 0.3}
QUICK = {"seeds": 2, "eval_points": 1}


@cache
def loaded(kind, compiles=False, **kwargs):
    return load_environment({"python": kind, "compile": compiles, "kwargs": kwargs, "time_limit": 500})


def found(simulator, **options):
    protocol = resolve_protocol(simulator, **options)
    return protocol.cycle, protocol.eval_episodes, protocol.warm_up_steps


@BOTH_WAYS
def test_a_curriculum_is_scored_after_the_budget(compiles, device):
    simulator = loaded(lasting.Levels, compiles)
    device = device if compiles else "cpu"
    trained = train(simulator, {"alpha": 0.2, "epsilon": [0, 0.2]}, steps=2000, device=device, **QUICK)
    assert trained.greedy_return.tolist() == [[0, 0], [1, 1]]
    assert evaluate(simulator, always_open, steps=2000, eval_episodes=5) == 1
    assert found(simulator, steps=50) == (None, 20, 50)


@pytest.mark.parametrize(
    ("kind", "compiles"),
    [
        (lasting.StepsOnTheClass, False),
        (lasting.StepsInAGlobal, False),
        (lasting.Locked, False),
        (lasting.LevelsFromAGenerator, False),
        (lasting.LevelsRestartedBySeed, False),
        (lasting.LevelInAnArray, True),
    ],
)
def test_a_baseline_meets_the_level_wherever_it_is_kept(kind, compiles):
    assert evaluate(loaded(kind, compiles), always_open, steps=300, eval_episodes=5) == 1
    assert (lasting.StepsOnTheClass.steps, lasting.total_steps) == (0, 0)


@BOTH_WAYS
def test_a_smooth_difficulty_is_scored_where_the_budget_ends(compiles):
    expected = np.mean([episode / 1000 for episode in range(501, 521)])
    assert evaluate(loaded(lasting.Smooth, compiles), always_open, steps=500, eval_episodes=20) == pytest.approx(
        expected
    )
    assert found(loaded(lasting.Smooth, compiles), episodes=500) == (None, 20, 500)


def test_a_late_difficulty_counts_only_if_the_budget_reaches_it():
    simulator = loaded(lasting.Levels, easy=5000)
    assert found(simulator, steps=1000) == (None, 20, None)
    assert evaluate(simulator, always_open, steps=6000, eval_episodes=5) == 1


@BOTH_WAYS
def test_one_whole_cycle_is_scored(compiles, device):
    simulator = loaded(lasting.Days, compiles)
    assert found(simulator, steps=1050) == (100, 100, None)
    trained = train(simulator, LEARNER, steps=1050, device=device if compiles else "cpu", **QUICK)
    assert trained.greedy_return == pytest.approx(0.4)
    assert evaluate(simulator, always_open, steps=1050) == pytest.approx(-0.4)


@pytest.mark.parametrize(
    "kind",
    [lasting.UnseenDays, lasting.CycledDays, lasting.ShuffledDays, lasting.DealtDays, lasting.DaysMovedByStep],
)
def test_a_cycle_is_found_however_it_moves_on(kind):
    assert found(loaded(kind), steps=1050) == (100, 100, None)
    assert evaluate(loaded(kind), always_open, steps=1050, eval_episodes=100) == pytest.approx(-0.4)


@pytest.mark.parametrize(
    ("kind", "compiles"), [(lasting.Days, False), (lasting.DaysMovedByStep, False), (lasting.DaysMovedByStep, True)]
)
def test_fewer_episodes_are_spread_over_the_cycle(kind, compiles, device):
    simulator = loaded(kind, compiles)
    days = [MARGINS[day] for day in (7, 21, 35, 50, 64, 78, 92)]
    assert evaluate(simulator, always_open, steps=1050, eval_episodes=7) == pytest.approx(np.mean(days))
    trained = train(simulator, LEARNER, steps=1050, eval_episodes=7, device=device if compiles else "cpu", **QUICK)
    assert trained.greedy_return == pytest.approx(2 / 7)


def test_the_draws_of_a_shuffle_are_no_curriculum():
    assert found(loaded(lasting.NoisyShuffledDays), steps=1050) == (100, 100, None)


def test_more_episodes_than_a_cycle_weigh_its_days_alike():
    assert evaluate(loaded(lasting.Days), always_open, steps=1050, eval_episodes=125) == pytest.approx(-0.4, abs=0.025)


def test_a_cycle_past_the_limit_is_spread():
    simulator = loaded(lasting.LongRecord, True)
    assert found(simulator, steps=100, eval_horizon=100_000) == (5000, 200, None)
    assert evaluate(simulator, always_open, steps=100, eval_horizon=100_000, eval_episodes=200) == pytest.approx(-0.4)


@pytest.mark.parametrize(
    ("simulator", "expected"),
    [
        (lambda: loaded(lasting.Battery, True, noise=0.1), PRICES.sum(axis=1).mean()),
        (lambda: loaded(lasting.LateDifferences), PRICES[:, 3].mean()),
    ],
)
def test_a_year_of_prices(simulator, expected):
    assert found(simulator(), steps=1000) == (365, 365, None)
    assert evaluate(simulator(), always_open, steps=1000) == pytest.approx(expected, abs=0.01)


@BOTH_WAYS
def test_a_year_with_its_charge_carried_over(compiles):
    simulator = loaded(lasting.CarriedCharge, compiles)
    assert found(simulator, steps=1000) == (365, 365, 1000)
    # Random play has drained it, so each day it can sell only the night's charge, in the first hour.
    assert evaluate(simulator, always_open, steps=1000) == pytest.approx(PRICES[:, 0].mean(), abs=0.01)


@BOTH_WAYS
def test_a_cycle_with_a_curriculum(compiles):
    simulator = loaded(lasting.DaysWithLevels, compiles)
    assert found(simulator, steps=1050) == (100, 100, 1050)
    assert evaluate(simulator, always_open, steps=1050) == pytest.approx(9.6)


def test_a_cycle_under_a_difficulty_that_never_stops_rising():
    expected = np.mean([MARGINS[(episode - 1) % 100] * (1 + episode / 10_000) for episode in range(1051, 1151)])
    assert evaluate(loaded(lasting.DaysGrowingDearer), always_open, steps=1050) == pytest.approx(expected)


@BOTH_WAYS
def test_a_seed_that_restarts_the_days_is_given_once(compiles):
    trained = train(loaded(lasting.DaysRestartedBySeed, compiles), LEARNER, steps=1050, q_tables=True, **QUICK)
    assert trained.greedy_return == pytest.approx(0.4)
    assert trained.q[0, :, 0, 1] == pytest.approx(-1)  # so it has trained on the bad days too


def test_a_network_and_a_population_are_scored_alike(device):
    network = {"algorithm": "dqn", "hidden": 8, "learning_starts": 50, "train_period": 1, "alpha": 0.01, "epsilon": 0.5}
    population = Population(
        loaded(lasting.DaysWithLevels, True), network, steps=1050, eval_episodes=10, device=device, **QUICK
    )
    population.advance()
    # Of the ten days, two are good. Whatever it has learned, it is paid the later level's 10.
    assert set(population.score().greedy_return.astype(float).round(3).ravel()) <= {9.2, 9.6, 10, 10.4}


@BOTH_WAYS
def test_a_worker_comes_to_the_same_state(compiles):
    # From a module of its own, since a class that is unpickled in this process replaces the methods of the first.
    Path("copied.py").write_text(inspect.getsource(lasting))
    here = load_environment({"python": "copied:Smooth", "compile": compiles, "time_limit": 5})
    protocol = resolve_protocol(here, steps=500, eval_points=1)
    there = pickle.loads(pickle.dumps(here))
    trained = train_settings(there, protocol, check_parameters(LEARNER), "search", range(1), open_device("cpu"))
    assert trained.greedy_return == pytest.approx(np.mean(range(501, 521)) / 1000)


def test_the_cuda_core_scores_from_the_same_state(cuda):
    simulator = loaded(lasting.DaysWithLevels, True)
    protocol = resolve_protocol(simulator, steps=1050, eval_points=1, eval_episodes=10)
    on_each = [
        train_settings(simulator, protocol, check_parameters(LEARNER), "search", range(2), core).greedy_return
        for core in (cuda, open_device("cpu"))
    ]
    assert on_each[0].tolist() == on_each[1].tolist()
    assert on_each[0] == pytest.approx(10.4)


@pytest.mark.parametrize(
    ("kind", "compiles"), [(lasting.Bookkeeper, True), (lasting.Bookkeeper, False), (lasting.LazyGenerator, False)]
)
def test_counters_histories_and_generators_raise_no_alarm(kind, compiles):
    simulator = loaded(kind, compiles)
    assert found(simulator, steps=500) == (None, 20, None)
    assert not simulator.seeds_once


@pytest.mark.parametrize("env", ["CartPole-v1", "Acrobot-v1", {"id": "CartPole-v1", "compile": False}])
def test_the_built_in_simulators_are_not_played_to_find_out(env):
    assert not what_may_last(load_environment(env)).anything


def test_the_instructions_show_that_bookkeeping_changes_nothing():
    assert not what_may_last(loaded(lasting.Bookkeeper, True)).anything
    assert what_may_last(loaded(lasting.Days, True)) == (True, False)


def test_running_statistics_are_no_curriculum():
    simulator = loaded(lambda: gymnasium.wrappers.NormalizeReward(lasting.Days()))
    assert found(simulator, steps=500) == (100, 100, None)


def test_the_scored_state_is_part_of_the_protocol():
    protocol = resolve_protocol(loaded(lasting.DaysWithLevels), steps=1050)
    assert protocol != replace(protocol, warm_up_steps=None) and protocol != replace(protocol, cycle=None)


@pytest.mark.parametrize(
    "series",
    [
        np.arange(3000) // 100,
        np.sqrt(np.arange(3000)),
        np.arange(3000) > 2000,
        np.random.default_rng(0).normal(size=3000),
        np.random.default_rng(0).normal(size=3000).cumsum(),
        np.random.default_rng(0).integers(2, size=3000),
    ],
    ids=["stairs", "smooth", "one change", "noise", "walk", "coin"],
)
def test_a_series_that_never_comes_round_is_no_cycle(series):
    assert cycle_in(series.astype(float)[:, None], {2, 10, 100, 365}) is None


def test_a_year_is_not_taken_for_its_weeks():
    days = np.arange(3000) % 364
    prices = np.sin(2 * np.pi * days / 7) + 0.3 * np.random.default_rng(0).normal(size=364)[days]
    rows = np.column_stack([days % 7, prices * (1 + np.arange(3000) / 20_000)])
    assert cycle_in(rows, set()) == 364
