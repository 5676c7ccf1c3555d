"""Tables from functions, maps and Gymnasium environments."""

import enum
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

from gpu_core import InputError, VectorEnv, load_environment, solve, table_from_function
from gpu_core.environments.tables import building
from gpu_core.environments.tables.sources.blackjack import state_of

MODULE = """
import gpu_core, gymnasium

def transitions(state, stake):
    results = [(0.4, state[1] + stake), (0.6, state[1] - stake)]
    return [(chance, ("money", after), after == 4, after in (0, 4)) for chance, after in results]

def gambler(money=1):
    stakes = lambda state: range(1, min(state[1], 4 - state[1]) + 1)
    return gpu_core.table_from_function(transitions, start=("money", money), actions=stakes)

lake = gymnasium.make("FrozenLake-v1")

def broken():
    return 1 / 0
"""


def from_python(name, **env):
    Path("code").mkdir(exist_ok=True)
    Path("code/analysis.py").write_text(MODULE)
    return load_environment({"python": f"analysis:{name}", **env}, folder="code")


def test_the_users_module_is_found_beside_the_sweep_file():
    table = from_python("gambler", kwargs={"money": 2})
    assert (table.state_names[0], table.action_names) == ("('money', 2)", ("1", "2"))
    assert solve(table).optimal_return == pytest.approx(0.4)
    assert solve(from_python("gambler")).optimal_return == pytest.approx(0.16)
    assert from_python("lake").digest == load_environment("FrozenLake-v1").digest


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gamblr", "Did you mean gambler"),
        ("broken", "ZeroDivisionError in analysis.py, line 15"),
        ("transitions", "table_from_function"),
        ("gpu_core", "an environment with reset and step, or a table"),
    ],
)
def test_what_is_wrong_with_the_users_code_is_named(name, message):
    with pytest.raises(InputError, match=message):
        from_python(name)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda state, action: [(1, state + 1, 0, False)], "states or more, but the limit is 1,000"),
        (lambda state, action: [(0.5, 0, 0, False)], "state 0, action up: probabilities sum to 0.5"),
        (lambda state, action: (1, 0, 0, False), "state 0, action up: ValueError: an outcome is 1"),
        (lambda state, action: [(1, [0], 0, False)], "unhashable"),
    ],
)
def test_a_bad_function_is_refused(function, message, monkeypatch):
    monkeypatch.setitem(building.LIMITS, "states", 1000)
    with pytest.raises(InputError, match=re.escape(message)):
        table_from_function(function, start=0, actions=["up"])


def stay(state, action):
    return [(1, state, 1, False)]


@pytest.mark.parametrize(
    ("actions", "names"),
    [
        (set("hgfedcba"), "abcdefgh"),
        (lambda state: set("hgfedcba"), "abcdefgh"),
        (np.int64(2), "01"),
        (enum.StrEnum("Moves", "u d"), "ud"),
    ],
)
def test_actions_as_people_give_them_have_one_order(actions, names):
    table = table_from_function(stay, start=["x", "y"], actions=actions)
    assert table.action_names == tuple(names) and table.start.tolist() == [0.5, 0.5]


def test_sets_within_a_set_have_one_order():
    pairs = [frozenset({8, 0}), frozenset({1, 8}), frozenset({0, 1})]

    def digest(actions):
        return table_from_function(lambda state, action: [(1, 0, sum(action), True)], start=0, actions=actions).digest

    assert digest(set(pairs)) == digest([pairs[2], pairs[0], pairs[1]])


def test_an_episodes_last_state_is_kept_and_not_explored():
    table = table_from_function(lambda state, action: [(1, state + 1, 1, state == 1)], start=0, actions=1)
    envs = VectorEnv(table, 1, device="cpu")
    envs.reset(seed=0)
    assert [envs.step([0])[0].item() for _ in range(2)] == [1, 2] and table.state_names == ("0", "1", "2")


@pytest.mark.parametrize("rows", ["S F H\nF F G\n", "S F H / F F G", ["S F H", "F F G"], "SFH FFG", "sfh\r\nffg"])
def test_a_map_as_people_type_it(rows):
    assert load_environment({"map": rows}).grid == ("SFH", "FFG")


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"map": "S F H F F G"}, "where its rows end"),
        ({"map": ["SFH FFG"]}, "may be several rows"),
        ({"python": FrozenLakeEnv(), "kwargs": {"is_slippery": False}}, "already made"),
    ],
)
def test_what_would_be_misread_is_refused(env, message):
    with pytest.raises(InputError, match=message):
        load_environment(env)


def test_a_grid_past_the_limit_is_refused_before_it_is_built():
    with pytest.raises(InputError, match="10,000,000,000 states or more"):
        load_environment({"id": "Arena", "kwargs": {"width": 10**5, "height": 10**5}})


@pytest.mark.parametrize(
    "kwargs", [{}, {"is_slippery": False}, {"success_rate": 0.8, "reward_schedule": [5, -2, -0.5]}]
)
def test_a_map_is_frozenlake(kwargs):
    ours = load_environment({"map": "SFFF/FHFH/FFFH/HFFG", "kwargs": kwargs})
    theirs = load_environment({"id": "FrozenLake-v1", "kwargs": kwargs})
    assert (ours.digest, ours.time_limit, ours.grid) == (theirs.digest, theirs.time_limit, theirs.grid)


class Slipperier(FrozenLakeEnv):
    def __init__(self):
        super().__init__(success_rate=0.5)
        self.real = FrozenLakeEnv(success_rate=0.7).P

    def step(self, action):
        listed, self.P = self.P, self.real
        result = super().step(action)
        self.P = listed
        return result


class CountsSteps(FrozenLakeEnv):
    """A random walk falls into a hole long before the limit."""

    terminates = False

    def reset(self, **options):
        self.age = 0
        return super().reset(**options)

    def step(self, action):
        state, reward, ends, _, details = super().step(action)
        self.age += 1
        return state, reward, ends or (self.terminates and self.age == 300), self.age == 300, details


def test_an_environments_own_limit_is_found():
    assert load_environment(CountsSteps()).time_limit == 300


class LongShift:
    """Working pays 1 a step until the shift is over, and going home ends it at once."""

    def __init__(self):
        self.P = {0: {0: [(1.0, 0, 1.0, False)], 1: [(1.0, 0, 0.0, True)]}}

    def reset(self, seed=None):
        self.steps_left = 12_000
        return 0, {}

    def step(self, action):
        self.steps_left -= 1
        return 0, 1.0 - action, action == 1, self.steps_left == 0, {}


def test_a_long_limit_of_its_own_is_found_too():
    table = load_environment(LongShift())
    assert (table.time_limit, solve(table).optimal_return) == (12_000, 12_000)


def test_a_namesake_of_gymnasiums_class_does_not_get_its_grid():
    table = load_environment(type("CliffWalkingEnv", (FrozenLakeEnv,), {})())
    assert (table.grid, table.action_names) == (None, None)


class PaysLess(gymnasium.Wrapper):
    def step(self, action):
        state, reward, *rest = self.env.step(action)
        return state, min(reward, 10), *rest


class PaysByState(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + getattr(self.unwrapped, "s", 0)


def test_reward_wrappers_are_applied_to_the_table_from_the_inside_out():
    clipped = wrappers.ClipReward(gymnasium.make("Taxi-v4"), -10, 10)
    doubled = wrappers.TransformReward(clipped, lambda reward: 2 * reward)
    assert solve(doubled).optimal_return == pytest.approx(2 * (7.93 - 10))
    blackjack = wrappers.TransformReward(gymnasium.make("Blackjack-v1"), lambda reward: 2 * reward)
    assert solve(blackjack).optimal_return == pytest.approx(2 * -0.043113, abs=1e-5)


class StartsElsewhere(FrozenLakeEnv):
    def reset(self, **options):
        self.s = super().reset(**options)[0] + 1
        return self.s, {}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wrappers.NormalizeReward(gymnasium.make("CliffWalking-v1")), "but P lists"),
        # A random walk would never see this one.
        (lambda: PaysLess(gymnasium.make("Taxi-v4")), "the end with reward 10"),
        (lambda: PaysByState(gymnasium.make("CliffWalking-v1")), "but P lists"),
        (lambda: wrappers.FlattenObservation(gymnasium.make("FrozenLake-v1")), "observation"),
        (Slipperier, "does not follow P's probabilities"),
        (type("EndsLate", (CountsSteps,), {"terminates": True}), "gave the end"),
        (StartsElsewhere, r"reset\(\) gave state 1"),
    ],
)
def test_a_table_that_step_contradicts_is_not_used(make, message):
    loaded = load_environment(make())
    assert loaded.kind == "python" and re.search(message, loaded.caveats["table_disagrees"])


@pytest.mark.parametrize(
    ("name", "kwargs"), [("Taxi-v4", {"is_rainy": True}), ("FrozenLake8x8-v1", {}), ("CliffWalkingSlippery-v1", {})]
)
def test_a_harmless_wrapper_passes_and_its_time_limit_counts(name, kwargs):
    env = wrappers.TimeLimit(wrappers.RecordEpisodeStatistics(gymnasium.make(name, **kwargs)), 17)
    table = load_environment(env)
    assert (table.digest, table.time_limit) == (load_environment({"id": name, "kwargs": kwargs}).digest, 17)


@pytest.mark.parametrize("kwargs", [{}, {"sab": False}, {"sab": False, "natural": True}])
def test_blackjacks_table_is_gymnasiums_game(kwargs):
    env, table = gymnasium.make("Blackjack-v1", **kwargs), load_environment({"id": "Blackjack-v1", "kwargs": kwargs})
    assert load_environment(env).digest == table.digest
    solution, rewards = solve(table), []
    for seed in range(8000):
        (observation, _), over = env.reset(seed=None if seed else 0), False
        while not over:
            observation, reward, over, _, _ = env.step(int(solution.policy[state_of(observation)]))
        rewards.append(reward)
    assert abs(np.mean(rewards) - solution.optimal_return) < 4 * np.std(rewards) / np.sqrt(len(rewards))
