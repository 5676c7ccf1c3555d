"""The check of a user's compiled learner against its Python: it refuses wrong translations, and no correct rule."""

import inspect
import math
import re

import numpy as np
import pytest

import gpu_core
from gpu_core import InputError, Learner, Parameter, PerAction, PerAgent
from gpu_core.backends.python import checking, loops
from gpu_core.backends.python.comparing import StepComparer
from gpu_core.compiler.frontend.calls import FUNCTIONS
from gpu_core.compiler.library.random import MULTIPLIER
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.inputs import Tasks, check_learners, check_parameters
from gpu_core.learners.algorithms import BUILT_IN
from sweeps.spec.plan import make_plan
from tests.support.cases import random_table
from tests.support.delicate_learners import DELICATE, Base

ILLEGAL = random_table(3, 7, 6, hidden=2)


@pytest.fixture(autouse=True)
def compared(monkeypatch):
    """The count of steps in each comparison. They are fewer than usual, and never depend on the clock."""
    counts = []
    compare_steps = checking.compare_steps
    monkeypatch.setattr(checking, "compare_steps", lambda *arguments: counts.append(compare_steps(*arguments)))
    monkeypatch.setattr(checking, "_passed", set())
    monkeypatch.setattr(checking, "COMPARED_STEPS", 160)
    monkeypatch.setattr(checking, "MOST_SECONDS", math.inf)
    monkeypatch.setattr(checking, "SECONDS", math.inf)
    return counts


@pytest.fixture
def wrong_tanh(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, np.tanh, FUNCTIONS[np.sin])


def check(learner, env="FrozenLake-v1", **parameters):
    env = gpu_core.load_environment(env)
    columns = check_parameters({"algorithm": learner, **parameters}, env)
    check_learners(env, resolve_protocol(env, steps=100_000), columns)


def marked_line(learner):
    """A pattern for the file and the line that ends in `# differs`."""
    lines, first = inspect.getsourcelines(learner)
    [offset] = [offset for offset, line in enumerate(lines) if line.rstrip().endswith("# differs")]
    return rf"{re.escape(__file__)}, line {first + offset}: "


TABULAR = [name for name, algorithm in BUILT_IN.items() if not algorithm.is_network]
EXPLORATION = {"expected_sarsa": "softmax", "sarsa": "ucb", "q_lambda": "softmax"}


@pytest.mark.parametrize("name", TABULAR)
def test_a_subclass_of_a_built_in_rule_passes(name, compared):
    # A user's class cannot declare planning_steps, which is the built-in rule's.
    learner = type("Mine", (BUILT_IN[name].learner,), {"planning_steps": 2})
    check(learner, ILLEGAL, **({"exploration": EXPLORATION[name]} if name in EXPLORATION else {}))
    assert compared == [160]


@pytest.mark.parametrize("learner", DELICATE)
def test_rounding_and_near_ties_raise_no_alarm(learner, compared):
    check(learner, ILLEGAL)
    assert compared[0] > 50


def test_a_wide_row_passes_with_its_summary(compared):
    check(Base, random_table(3, 7, 40))
    assert compared == [160]


class Borrowing(BUILT_IN["actor_critic"].learner):
    def act(self, state):
        return super().act(state)


def test_a_built_in_rules_draw_passes_when_a_user_leads_to_it(compared):
    check(Borrowing)
    assert compared == [160]


class SmallRange(Base):
    drawn = PerAgent(0)

    def update(self, state, action, reward, next_state, terminated):
        self.drawn = self.np_random.integers(1000)


def test_a_draw_with_a_constant_count_takes_the_same_bits_in_python():
    """Python calls the general form of a draw, which must reject no bits that the constant form keeps."""
    env = gpu_core.load_environment("FrozenLake-v1")
    columns = check_parameters({"algorithm": SmallRange}, env)
    [task] = Tasks.of(env, resolve_protocol(env, steps=10), columns, "search", range(1)).each
    comparer = StepComparer(task)
    # The action and the outcome take a draw each. The stream is run back from a state whose bits are 0.
    stream = 7 << 32 | 7
    for _ in range(2):
        stream = (stream << 32) % ((MULTIPLIER << 32) - 1)
    comparer.python.start(columns, stream)
    comparer.take_over()
    assert comparer.compare(1) is None
    assert comparer.python.memory.chunk["random"] == comparer.compiled.chunk["random"] == 7 * MULTIPLIER + 7


class Squashed(Learner):
    def update(self, state, action, reward, next_state, terminated):
        error = reward + self.gamma * self.q[next_state].max() - self.q[state, action]
        self.q[state, action] += self.alpha * np.tanh(error)  # differs


def test_a_wrong_translation_is_refused_with_its_line_and_values(wrong_tanh):
    with pytest.raises(InputError, match=marked_line(Squashed) + r"this leaves self.q\[0, \d\]") as caught:
        gpu_core.train("FrozenLake-v1", {"algorithm": Squashed}, steps=1000)
    in_python, compiled = re.search(r"at (\S+) in Python, and at (\S+) when compiled", str(caught.value)).groups()
    assert 1e-5 < abs(float(in_python) - float(compiled)) < 0.02
    assert 'train_in_python(env, {"algorithm": Squashed}' in str(caught.value)


@pytest.mark.parametrize(
    "begin",
    [
        lambda: gpu_core.Population("FrozenLake-v1", {"algorithm": Squashed}, steps=1000),
        lambda: make_plan({"env": "FrozenLake-v1", "steps": 1000, "parameters": {"algorithm": ["sarsa", Squashed]}}),
        lambda: check(Squashed, "CartPole-v1"),
        lambda: check(Squashed, "MountainCar-v0", tilings=4),
        lambda: check("q_learning", "PrisonersDilemma", player2_algorithm=Squashed),
    ],
    ids=["population", "sweep", "bins", "tiles", "game"],
)
def test_every_way_to_train_is_checked(begin, wrong_tanh):
    with pytest.raises(InputError, match=marked_line(Squashed)):
        begin()


class InAHelper(Base):
    largest = PerAgent(0.0)

    def note(self, value):
        self.largest = np.tanh(value + 1)  # differs

    def update(self, state, action, reward, next_state, terminated):
        self.note(reward)
        super().update(state, action, self.largest, next_state, terminated)


class SameAsBefore(Base):
    """Python's write changes nothing."""

    counts = PerAction(0)

    def update(self, state, action, reward, next_state, terminated):
        row = self.counts[state]
        row[action] = np.tanh(reward + 4) < 0  # differs


class Acting(Base):
    def act(self, state):
        if np.tanh(state + 4.0) > 0:
            return 1  # differs
        return 2


class ActingAhead(Base):
    on_policy = True

    def act(self, state):
        return int(np.tanh(state * 4.0) < 0)  # differs


class AtATimeLimit(Base):
    def update(self, state, action, reward, next_state, terminated):
        if self.truncated:
            self.q[state, action] = np.tanh(reward + 2)  # differs


class AtTheEnd(Base):
    last = PerAgent(0.0, size=3)

    def end_episode(self):
        self.last[2] = np.tanh(self.alpha + 2)  # differs


class Late(Base):
    steps = PerAgent(0)

    def update(self, state, action, reward, next_state, terminated):
        self.steps += 1
        if self.steps > 5000:
            self.q[state, action] = np.tanh(reward + 2)  # differs


class DrawingMore(Base):
    def update(self, state, action, reward, next_state, terminated):
        if np.tanh(reward + 4) > 0:
            self.q[state, action] = self.np_random.random()  # differs


class AmongRounding(Base):
    def update(self, state, action, reward, next_state, terminated):
        weights = np.exp(self.q[next_state] - self.q[next_state].max())
        value = math.log(weights.sum()) + self.q[next_state].max() + self.np_random.normal()
        self.q[state, action] += self.alpha * (np.tanh(value) - self.q[state, action])  # differs


@pytest.mark.parametrize(
    ("learner", "what"),
    [
        (InAHelper, "this leaves self.largest at 0.76159"),
        (SameAsBefore, r"this leaves self.counts\[0, \d\] at 0 in Python, and at 1 when"),
        (Acting, "this returns action 1 in Python, and 2 when compiled"),
        (ActingAhead, "this returns action 0 in Python, and 1 when compiled"),
        (AtATimeLimit, "this leaves self.q"),
        (AtTheEnd, r"this leaves self.last\[2\]"),
        (Late, "this leaves self.q"),
        (DrawingMore, "this leaves self.q"),
        (AmongRounding, "this leaves self.q"),
    ],
)
def test_a_difference_is_found_wherever_it_is(learner, what, wrong_tanh, monkeypatch):
    monkeypatch.setattr(checking, "COMPARED_STEPS", 2000)
    with pytest.raises(InputError, match=marked_line(learner) + what):
        check(learner)


class Optional(Base):
    style = Parameter("plain", choices=["plain", "squashed"])
    depth = Parameter(0)

    def update(self, state, action, reward, next_state, terminated):
        if self.style == "squashed" and self.depth > 5:
            self.q[state, action] = np.tanh(reward + 2)  # differs


def test_the_sweeps_own_choices_and_values_are_checked(wrong_tanh):
    check(Optional, style=["plain", "squashed"], depth=[9, 1])
    with pytest.raises(InputError, match=marked_line(Optional) + ".*style=squashed depth=9"):
        check(Optional, style=["plain", "squashed", "squashed", "squashed"], depth=[9, 1, 9, 2])


class Dividing(Base):
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] = min(1 / float(reward), 1.0)  # differs


def test_an_exception_that_only_python_raises_is_a_difference():
    with pytest.raises(InputError, match=marked_line(Dividing) + "in Python this raises ZeroDivisionError"):
        check(Dividing)


def test_a_simulators_stand_in_pays_only_its_rewards(compared):
    check(Dividing, "CartPole-v1")
    assert compared == [160]


class Waiting(Base):
    def update(self, state, action, reward, next_state, terminated):
        while np.tanh(reward + 4) > 0:  # differs
            pass


def test_a_loop_that_ends_only_when_compiled_does_not_hang(wrong_tanh, monkeypatch):
    monkeypatch.setattr(loops, "MOST_TESTS", 1000)
    with pytest.raises(InputError, match=marked_line(Waiting) + "in Python this loop goes on"):
        check(Waiting)


def test_a_rule_is_checked_once_and_a_built_in_one_never(compared):
    check("sarsa")
    assert compared == []
    check(Base, exploration=["softmax", "ucb"])
    check(Base, alpha=0.5)
    assert compared == [160]
