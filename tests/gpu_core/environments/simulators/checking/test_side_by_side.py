"""The check before training and the audit: they find what is wrong in rare branches, and forgive only rounding."""

import math
import random

import numpy as np
import pytest
from gymnasium import spaces

from benchmarks.generated.unoptimised import unoptimised_machine_code
from gpu_core import InputError, load_environment
from gpu_core.compiler.frontend.calls import FUNCTIONS
from gpu_core.compiler.library import math as library
from gpu_core.engine import Disagreement, audit_simulator
from gpu_core.environments.simulators.checking import first_check
from gpu_core.environments.simulators.checking.branch_search import BranchSearch
from gpu_core.environments.simulators.checking.side_by_side import SideBySide
from gpu_core.environments.simulators.stepping import at_random
from tests.support.simulators import WITH_CHANCE, WITHOUT_CHANCE, Drifts, Walk

CLASSIC = "gymnasium.envs.classic_control:"


def noting(function, results):
    def call(*arguments, **keywords):
        results.append(function(*arguments, **keywords))
        return results[-1]

    return call


def rightwards(observation, mask, generator):
    return 1


@pytest.fixture(autouse=True)
def quick_checks(monkeypatch):
    """Each class is checked afresh, with little random play, and compiled without LLVM's optimiser."""
    monkeypatch.setattr(first_check, "_passed", {})
    monkeypatch.setattr(first_check, "STEPS", 300)
    with unoptimised_machine_code():
        yield


@pytest.fixture
def unchecked(monkeypatch):
    """So that all is left to the audit."""
    monkeypatch.setattr(first_check.Check, "run", lambda check, digest: None)


@pytest.fixture
def wrong_tanh(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, np.tanh, FUNCTIONS[np.sin])


def audited(kind, policy=rightwards, steps=400, **options):
    simulator = load_environment({"python": kind, "compile": True, **options})
    return audit_simulator(simulator, [policy], steps, simulator.time_limit or 200)


class Corridor:
    """Only `length` moves to the right in a row reach the prize."""

    observation_space, action_space, length = spaces.Discrete(200), spaces.Discrete(2), 20

    def reset(self):
        self.at = 0
        return self.observe()

    def observe(self):
        return self.at

    def move(self, action):
        self.at = self.at + 1 if action == 1 else 0

    def prize(self):
        return np.tanh(self.at / self.length)

    def step(self, action):
        self.move(action)
        if self.at == self.length:
            return self.observe(), self.prize(), True
        return self.observe(), 0.0, False


class Long(Corridor):
    action_space, length = spaces.Discrete(5), 120


class Unobserved(Corridor):
    def observe(self):
        return random.randrange(10)


class Slippery(Corridor):
    def move(self, action):
        self.at = self.at + 1 if action == 1 and np.random.random() < 0.7 else 0


class WithAClock(Corridor):
    """Other numbers change on every step, so that every state is new."""

    clock, noise = 0, 0.0

    def move(self, action):
        self.clock += 1
        self.noise += random.gauss(action, 1)
        super().move(action)


class Combination(Corridor):
    action_space = spaces.Discrete(4)

    def move(self, action):
        self.at = self.at + 1 if action == self.at * self.at % 7 % 4 else max(self.at - 3, 0)


@pytest.mark.parametrize("kind", [Corridor, Long, Unobserved, Slippery, WithAClock, Combination])
def test_the_check_finds_a_branch_that_random_play_misses(kind, wrong_tanh):
    simulator = load_environment({"python": kind, "time_limit": kind.length + 10})
    assert "the reward was 0.7615941559557649 in Python, and 0.84147" in simulator.why_stepped


def test_the_search_stops_when_nothing_is_left():
    simulator = load_environment(Walk)
    with simulator.prototype.running():
        pair = SideBySide(simulator, simulator.check, seed=0)
        assert not any(BranchSearch(pair, 100).steps())
    assert 10 <= pair.runs < 300  # it has ten transitions


class FailsAtTheEnd(Corridor):
    def prize(self):
        return [1.0, 2.0][self.at]


class PassesItsLimitAtTheEnd(Corridor):
    def prize(self):
        return float(self.at * 2**30)


class LoopsAtTheEnd(Corridor):
    def prize(self):
        while self.at > 0:
            self.at = 1 + self.at % 2
        return 0.0


@pytest.mark.parametrize("kind", [FailsAtTheEnd, LoopsAtTheEnd])
def test_a_late_failure_of_both_sides_is_no_reason_to_refuse(kind):
    assert audited(kind).steps > 300


def test_a_late_limit_of_compiled_code_steps_the_class():
    why = load_environment(PassesItsLimitAtTheEnd).why_stepped
    assert why is None or "Python goes on there" in why  # None, where integers have the bits for it


def test_the_audit_fails_where_only_python_raises(unchecked, monkeypatch):
    class Overflows(Corridor):
        def prize(self):
            return math.exp(self.at * 100)

    monkeypatch.setitem(FUNCTIONS, math.exp, FUNCTIONS[np.tanh])
    with pytest.raises(Disagreement, match=r"step 20 .* Python raised OverflowError"):
        audited(Overflows)


class BesideASentinel(Corridor):
    def prize(self):
        return min(1e30, self.at * 1e30, np.tanh(self.at / 20))


class BesideExactTies(Corridor):
    def prize(self):
        share = self.at / 20
        return np.tanh(share) * int(3 * share) + (share >= 1.0) + (share - 1 < 0.0)


class BesideARoundedTie(Corridor):
    def prize(self):
        return np.tanh(self.at / 20) if self.at * 0.05 >= 1.0 else 2.0


class Tiny(Corridor):
    def prize(self):
        return 1e-14 * np.tanh(self.at / 20)


class Slight(Corridor):
    def prize(self):
        return np.tanh(self.at / 2000)  # which is a sine to five digits


@pytest.mark.parametrize("precision", [32, 64])
@pytest.mark.parametrize("kind", [BesideASentinel, BesideExactTies, BesideARoundedTie, Tiny, Slight])
def test_rounding_elsewhere_excuses_no_real_difference(kind, precision, unchecked, wrong_tanh):
    with pytest.raises(Disagreement, match=r"step 20 .* greedily: the reward was .*env.compile: false"):
        audited(kind, precision=precision)


def test_an_exact_tie_that_goes_the_other_way_is_a_real_difference(unchecked, monkeypatch):
    class Floors(Corridor):
        def prize(self):
            return np.floor(self.at / 4)

    def next_below(x):
        return np.rint(x) - 1

    monkeypatch.setitem(FUNCTIONS, np.floor, lambda translator, x: translator.inline(next_below, x))
    with pytest.raises(Disagreement, match=r"the reward was 5.0 in Python, and 4.0 compiled"):
        audited(Floors)


class Cancels:
    """In float32, with functions whose last digits are not NumPy's."""

    observation_space, action_space = spaces.Box(-2, 2, (3,)), spaces.Discrete(2)

    def reset(self, seed=None):
        self.rng = np.random.default_rng(seed)
        self.x = self.rng.uniform(-1, 1, 3).astype(np.float32)
        return self.x

    def step(self, action):
        large = np.exp(self.x + np.float32(5)) + np.float32(action)
        self.x = np.sin(large - np.floor(large) + self.rng.normal(size=3).astype(np.float32))
        reward = np.dot(large, large) - (large * large).sum() + np.tanh(self.x[0]) - self.x[0]
        return self.x, reward, bool(self.x[1] > 0.99)


class Tenths:
    """With `precision: 32`, its sums of 0.1 fall on the other side of each threshold. One of these guards a draw."""

    observation_space, action_space = spaces.Box(0, 3, (1,)), spaces.Discrete(2)

    def reset(self):
        self.level, self.levels, self.age = 0.0, np.zeros(12), 0
        return [self.level]

    def step(self, action):
        self.level += 0.1 * action
        self.levels += np.arange(12) * 0.1
        self.age += 1
        bonus = self.level >= 1.0 and random.random() < 0.01
        ties = (self.levels >= np.arange(12) * self.age / 10).sum() + (self.level == 0.3) + int(self.level * 10)
        wrapped = self.level % 0.2 + (1000 + self.level - 999.9) + (self.level > 0.5 - 1e-10)
        return [self.level], bonus + ties + wrapped + random.random(), self.age == 25


def test_cancellation_in_float32_is_rounding(unchecked):
    assert audited(Cancels, at_random(2), 500, time_limit=50).roundings > 0


@pytest.mark.parametrize("kind", [Tenths, Drifts])
def test_a_comparison_that_float32_flips_is_counted(kind, unchecked):
    assert audited(kind, steps=1500, precision=32).flips > 0


class TiesInFloat32(Walk):
    """Its comparison hangs on the last bits of a tanh, in the episodes that it is given."""

    def __init__(self, first, last):
        self.first, self.last, self.episodes = first, last, 0

    def begin(self):
        self.episodes += 1
        self.shares = np.full(2, 0.3, np.float32)

    def pay(self):
        is_open = self.at in (0, 6) and self.first <= self.episodes <= self.last
        return float(is_open and np.tanh(self.shares[0]) >= np.tanh(np.float32(0.3)))


def test_the_check_tells_a_flip_by_chance_from_a_tie_by_design(monkeypatch):
    def last_bits_lower(x):
        return library.tanh(x) * np.float32(1 - 2**-21)

    monkeypatch.setitem(FUNCTIONS, np.tanh, lambda translator, x: translator.inline(last_bits_lower, x))
    pairs = []
    monkeypatch.setattr(first_check, "SideBySide", noting(SideBySide, pairs))
    assert load_environment({"python": TiesInFloat32, "kwargs": {"first": 5, "last": 5}}).kind == "compiled"
    assert pairs[0].flips == 1
    recurring = load_environment({"python": TiesInFloat32, "kwargs": {"first": 5, "last": 10**6}})
    assert "the reward was 1.0 in Python, and 0.0 compiled" in recurring.why_stepped


def test_the_check_refuses_float32_only_where_random_play_ends_otherwise():
    class LateTenths(Corridor):
        def prize(self):
            level = 0.0
            for _ in range(10):
                level += self.at / 200
            return float(level >= 1)

    assert audited(LateTenths, precision=32).flips > 0
    with pytest.raises(InputError, match="terminated was false in Python"):
        audited(Drifts, precision=32)


TEST_CLASSES = [
    *WITHOUT_CHANCE.items(),
    *WITH_CHANCE.items(),
    ("sweeps.examples.shop:Shop", {}),
    (f"{CLASSIC}CartPoleEnv", {"precision": 32}),
    (f"{CLASSIC}MountainCarEnv", {}),
    (f"{CLASSIC}PendulumEnv", {"actions": [-2, 0, 2]}),
    (f"{CLASSIC}Continuous_MountainCarEnv", {"actions": [-1, 0, 1]}),
]


@pytest.mark.parametrize(("kind", "options"), TEST_CLASSES)
def test_no_test_class_raises_a_false_alarm(kind, options, unchecked):
    simulator = load_environment({"python": kind, "compile": True, **options})
    assert audit_simulator(simulator, [at_random(simulator.actions)], 300, 200).steps > 150


class Documented(Corridor):
    def prize(self):
        """A docstring is never run."""
        if (
            self.at > 30  # a statement of several lines
            or self.at < 0
        ):
            return 5.0
        return 1.0


def test_lines_that_neither_check_ran_are_listed():
    unreached = Documented.prize.__code__.co_firstlineno + 6
    for _ in range(2):  # the second time, the process knows that the class has passed
        assert audited(Documented, policy=lambda *_: 0, steps=50).unreached_lines == [unreached]


def test_only_a_compiled_class_of_the_users_is_audited():
    for env in ("CartPole-v1", {"python": Walk, "compile": False}):
        assert audit_simulator(load_environment(env), [rightwards], 100, 100) is None
