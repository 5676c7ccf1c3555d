"""Each agent has its own class attributes and module globals, and `random_seed` fixes what a constructor draws."""

import pickle
import random
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from gpu_core import load_environment, train
from gpu_core.environments.simulators.copies.holders import ArrayHolder
from gpu_core.environments.simulators.stepping import Stepper, at_random, play

HELPER = """
total = 0

def count():
    global total
    total += 1
"""
COUNTER = """
import collections, itertools, types
import numpy as np
import helper
from gymnasium import spaces
{top}

class Counter:
    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)
    {member}

    def __init__(self):
        {built}

    def reset(self):
        return 0

    def step(self, action):
        {count}
        return 0, float({total}), False
"""
CLOSURES = """
def make():
    total = 0
    def count():
        nonlocal total
        total += 1
    return count, lambda: total
"""
COUNTERS = {
    "class attribute": {"member": "total = 0", "count": "Counter.total += 1", "total": "self.total"},
    "new class attribute": {"count": "type(self).total = getattr(self, 'total', 0) + 1", "total": "self.total"},
    "class list": {"member": "seen = []", "count": "self.seen.append(action)", "total": "len(self.seen)"},
    "global": {"top": "total = 0", "count": "global total; total += 1", "total": "total"},
    "nested": {"top": "T = {'a': ([0],)}", "count": "T['a'][0][0] += 1", "total": "T['a'][0][0]"},
    "array and view": {"top": "T = np.zeros(3); V = T[1:]", "count": "V[0] += 1", "total": "T[1]"},
    "own view": {"built": "self.a = np.zeros(3); self.b = self.a[1:]", "count": "self.b += 1", "total": "self.a[2]"},
    "large array": {"top": "T = np.zeros(10**6)", "count": "T[-1] += 1", "total": "T[-1]"},
    "set": {"top": "T = set()", "count": "T.add(len(T))", "total": "len(T)"},
    "deque": {"top": "T = collections.deque()", "count": "T.append(1)", "total": "len(T)"},
    "tally": {"top": "T = collections.Counter()", "count": "T[action] += 1", "total": "T.total()"},
    "iterator": {"member": "ids = itertools.count(1)", "total": "next(self.ids)"},
    "namespace": {"top": "T = types.SimpleNamespace(n=0)", "count": "T.n += 1", "total": "T.n"},
    "slots": {"top": "class S:\n    __slots__ = ('n',)\nT = S(); T.n = 0", "count": "T.n += 1", "total": "T.n"},
    "frame": {"top": "import pandas; T = pandas.Series([0])", "count": "T.iat[0] += 1", "total": "T.iat[0]"},
    "helper module": {"count": "helper.count()", "total": "helper.total"},
    "late import": {"count": "import late; late.count()", "total": "late.total"},
    "closure": {"top": CLOSURES + "count, total = make()", "count": "count()", "total": "total()"},
    "own closure": {"top": CLOSURES, "built": "self.a, self.b = make()", "count": "self.a()", "total": "self.b()"},
    "lambda": {
        "top": "n = 0",
        "built": "self.f = lambda: self and n",
        "count": "global n; n += 1",
        "total": "self.f()",
    },
    "default": {"top": "def count(seen=[]):\n    seen.append(1)\n    return len(seen)", "total": "count()"},
    "on a function": {"top": "def f():\n    f.n += 1\nf.n = 0", "count": "f()", "total": "f.n"},
    "alias": {"top": "T = []", "built": "self.seen = T", "count": "self.seen.append(1)", "total": "len(T)"},
}


def counter(**parts):
    Path("helper.py").write_text(HELPER)
    Path("late.py").write_text(HELPER)
    blank = {"top": "", "member": "", "built": "pass", "count": ""}
    Path("counter.py").write_text(COUNTER.format(**blank | parts))
    return load_environment({"python": "counter:Counter", "time_limit": 3, "compile": False})


@pytest.mark.parametrize("kind", COUNTERS)
def test_each_copy_counts_from_the_start_here_and_on_a_worker(kind):
    here = counter(**COUNTERS[kind])
    assert not here.caveats
    for simulator in (here, pickle.loads(pickle.dumps(here))):
        with simulator.prototype.running():
            training = Stepper(simulator, 0)
            assert [training.step(0)[2] for _ in range(2)] == [1, 2]
            assert play(simulator, at_random(2), 3, 3)[0].rewards.tolist() == [1, 2, 3]
            assert training.step(0)[2] == 3


def assert_agents_count_alone(simulator, steps):
    trained = train(simulator, {"alpha": [0.1, 0.2]}, steps=steps, seeds=2, eval_points=3, eval_episodes=1)
    assert (trained.greedy_return == 3 * steps + 1 + 2 + 3).all()  # it is scored after the budget
    assert (trained.reward_per_step == (steps + 1) / 2).all()


def test_scoring_and_other_agents_do_not_disturb_training():
    assert_agents_count_alone(counter(**COUNTERS["class attribute"]), 30)


def test_large_data_that_first_changes_late_is_each_agents_own():
    count = "self.n += 1; T[0] += self.n > 400"
    simulator = counter(top="T = np.zeros(10**6)", built="self.n = 0", count=count, total="min(self.n, 400) + T[0]")
    assert not simulator.prototype.state.large_data_changes
    assert_agents_count_alone(simulator, 900)


def test_large_constant_data_is_not_copied_and_is_compared_only_twice_for_an_agent(monkeypatch):
    simulator = counter(top="T = np.ones(10**6)", built="self.table = T", total="self.table[action]")
    assert len(simulator.prototype.data) < 10_000
    train(simulator, steps=30, seeds=1, eval_points=1, eval_episodes=1)  # which looks once for lasting state
    compared = []
    monkeypatch.setattr(ArrayHolder, "is_changed", lambda holder: compared.append(holder))
    train(simulator, steps=30, seeds=3, eval_points=10, eval_episodes=1)
    assert len(compared) == 2 * 3


class Registered(gymnasium.Env):
    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(1000)
    built = 0
    prices = [1.0]  # noqa: RUF012

    def __init__(self):
        Registered.built += 1
        self.goal = self.action_space.sample()
        self.action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.prices[0] += 1
        return 0, self.prices[0] + self.built, True, False, {}


def test_the_program_sees_its_class_as_it_was():
    prices = Registered.prices
    first = load_environment(Registered)
    assert (train(first, steps=10, seeds=2, eval_points=1, eval_episodes=1).greedy_return == 10 + 3).all()
    assert (Registered.built, Registered.prices) == (0, [1.0]) and Registered.prices is prices
    assert load_environment(Registered).digest == first.digest


class Growing(Registered):
    prices = [1.0, 2.0]  # noqa: RUF012

    def step(self, action):
        return 0, self.prices[action], True, False, {}


def test_a_copy_has_the_classs_data_as_it_was_loaded_whatever_has_changed_it_since(monkeypatch):
    prototype = load_environment({"python": Growing, "compile": False}).prototype
    monkeypatch.setattr(Growing, "prices", [5.0])
    with prototype.running():
        prototype.fresh(0).prices.append(3.0)
        assert prototype.fresh(0).prices == [1.0, 2.0]
    assert Growing.prices == [5.0]


LAYOUT = """
import random, threading
import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.random import default_rng
{top}

class Maze(gymnasium.Env):
    def __init__(self):
        self.observation_space = spaces.Discrete(1)
        self.action_space = spaces.Discrete(2)
        self.pay = float({draw})
        {more}

    def reset(self, seed=None, options=None):
        return 0, {{}}

    def step(self, action):
        return 0, self.pay, True, False, {{}}
"""


def layouts(compiles, draw, top="", more=""):
    Path("maze.py").write_text(LAYOUT.format(top=top, draw=draw, more=more))
    found = []
    for random_seed in (1, 1, 2):
        simulator = load_environment({"python": "maze:Maze", "compile": compiles}, random_seed=random_seed)
        found.append((play(simulator, at_random(2), 1, 1)[0].rewards[0], simulator.digest))
    return found


@pytest.mark.parametrize(
    ("compiles", "draw", "top", "more"),
    [
        (True, "self.np_random.random()", "", ""),
        (False, "self.np_random.random()", "", ""),
        (False, "default_rng().random() - default_rng().random()", "", ""),
        (False, "np.random.RandomState().rand()", "", ""),
        (False, "random.Random().random()", "", ""),
        (False, "random.seed(None) or random.random()", "", ""),
        (False, "np.random.seed(None) or np.random.rand()", "", ""),
        (False, "spaces.Box(0, 1).sample()[0]", "", ""),
        (False, "PAY", "PAY = default_rng().random()", ""),
        (False, "RNG.random()", "RNG = random.Random()", ""),
        (False, "np.random.rand()", "", "self.lock = threading.Lock()"),
        (False, "default_rng().random()", "", "self.lock = threading.Lock()"),
    ],
)
def test_random_seed_fixes_a_layout(compiles, draw, top, more):
    first, again, other = layouts(compiles, draw, top, more)
    assert first == again and first[0] != other[0] and first[1] != other[1]


LUCK = np.random.default_rng()


class DrawsFromAGlobal(Registered):
    def __init__(self):
        self.prices = [LUCK.random()]
        self.action_space = spaces.Discrete(2)


def test_random_seed_fixes_an_unseeded_generator_that_the_program_made_earlier():
    prices = []
    for random_seed in (1, 1, 2):
        LUCK.random()
        state = pickle.dumps(LUCK)
        simulator = load_environment({"python": DrawsFromAGlobal, "compile": False}, random_seed=random_seed)
        prices.append(play(simulator, at_random(2), 1, 1)[0].rewards[0])
        assert pickle.dumps(LUCK) == state
    assert prices[0] == prices[1] != prices[2]


@pytest.mark.parametrize("top", ["RNG = random.Random(7)", "RNG = random.Random()\nRNG.seed(7)"])
def test_a_seed_of_the_users_own_is_kept(top):
    assert {pay for pay, _ in layouts(False, "RNG.random()", top)} == {random.Random(7).random()}


def test_random_seed_fixes_a_table_and_leaves_other_generators_unseeded():
    def table():
        return {0: {0: [(1.0, 0, np.random.default_rng().random(), True)]}}

    first, again, other = (load_environment({"python": table}, random_seed=seed).digest for seed in (1, 1, 2))
    assert first == again != other
    assert random.Random().random() != random.Random().random()
    assert np.random.default_rng().random() != np.random.default_rng().random()
