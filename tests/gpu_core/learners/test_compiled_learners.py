"""Every tabular learner, ours and the user's, through the compiler and on both cores."""

import inspect
import math
from dataclasses import replace

import numpy as np
import pytest

import gpu_core
from gpu_core import Learner, Parameter, PerAction, PerAgent, PerState, task_run, training
from gpu_core.backends.cuda.population import CudaPopulation
from gpu_core.backends.devices import open_device
from gpu_core.errors import InputError
from gpu_core.learners.algorithms import BUILT_IN
from gpu_core.learners.exploration import EXPLORATIONS
from gpu_core.metrics import DIVERGED
from tests.support.cards import CARDS, assert_compiles
from tests.support.cases import Case, assert_same, random_table
from tests.support.host_runtime import HostRuntime

CPU = open_device("cpu")
TABLES = {"lake": "FrozenLake-v1", "illegal actions": lambda: random_table(3, 7, 6, hidden=2)}
PAIRS = [
    (name, exploration)
    for name, algorithm in BUILT_IN.items()
    for exploration in (EXPLORATIONS if algorithm.explores else ["epsilon_greedy"])
    if not algorithm.is_network and exploration not in algorithm.refuses.get("exploration", ())
]


def case_of(algorithm, exploration, table):
    return Case(TABLES[table], {"steps": 700}, {"algorithm": algorithm, "exploration": exploration, "q_init": 0.25})


@pytest.mark.parametrize(("algorithm", "exploration", "table"), [(*pair, table) for pair in PAIRS for table in TABLES])
def test_cuda_equals_cpu(algorithm, exploration, table, cuda, monkeypatch):
    case = case_of(algorithm, exploration, table)
    expected = case.train(CPU)
    assert not expected.flags.any() and len(np.unique(expected.q)) > 10
    monkeypatch.setattr(task_run, "SLICE_SECONDS", 0)
    assert_same(case.train(cuda), expected)


@pytest.mark.parametrize(("algorithm", "exploration"), PAIRS)
@pytest.mark.thorough(but_one_in=2)
def test_every_learner_compiles(algorithm, exploration):
    runtime = HostRuntime(CARDS["H100"])
    runtime.launch = lambda *arguments: None
    source = CudaPopulation(case_of(algorithm, exploration, "lake").task(), runtime).source
    assert_compiles(source, runtime.limits.architecture)


class Plain(Learner):
    def update(self, state, action, reward, next_state, terminated):
        target = gpu_core.fma(self.gamma, self.q[next_state].max(), reward)
        self.q[state, action] = gpu_core.fma(self.alpha, target - self.q[state, action], self.q[state, action])


class CountBonus(Learner):
    bonus = Parameter(0.1, min=0)
    visits = PerAction(0)
    last_seen = PerState(-1)
    episodes = PerAgent(0)

    def act(self, state):
        if self.np_random.random() < 1 / (2 + self.episodes):
            return self.explore(state)
        return self.greedy_action(self.q[state] + 0.01 * self.np_random.normal(size=self.n_actions))

    def update(self, state, action, reward, next_state, terminated):
        self.visits[state, action] += 1
        reward += self.bonus / math.sqrt(self.visits[state, action]) * (self.last_seen[state] != self.episodes)
        self.last_seen[state] = self.episodes
        target = reward if terminated else reward + self.gamma * max(self.q[next_state])
        self.q[state, action] += self.alpha * (target - self.q[state, action])

    def end_episode(self):
        self.episodes += 1


class Traced(Learner):
    traces, model = gpu_core.Traces(), gpu_core.Model()

    def update(self, state, action, reward, next_state, terminated):
        error = reward + self.gamma * np.max(self.q[next_state]) - self.q[state, action]
        self.traces[state, action] = 1
        for earlier, taken, trace in self.traces:
            self.q[earlier, taken] += self.alpha * error * trace
        self.traces.update(self.q, 0.0, 0.5)
        self.model.remember(state, action)
        state, action, reward, next_state, _ = self.model.sample()
        self.q[state, action] += self.alpha * (reward + self.gamma * self.q[next_state].max() - self.q[state, action])


LEVELS = np.array([2.0, 5.0, 10.0])


class Idioms(Learner):
    power = Parameter(-3)

    def update(self, state, action, reward, next_state, terminated):
        self.q[state, 0] = math.pow(2, self.power)
        self.q[state, 1] = LEVELS[[0, 2]].sum()
        self.q[state, 2] = self.q[state][[0, 1]].sum()
        row = self.q[state, :3]
        self.q[state, 3] = np.sort(-row)[1] + np.logical_and(np.isclose(row, 12, atol=0.5), row > 12).sum()


class Diverging(Learner):
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] = 1e10 * (self.q[state, action] + 1)


class WrongIndex(Learner):
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action + 1] = reward


class FailedAssert(Learner):
    def update(self, state, action, reward, next_state, terminated):
        assert not terminated


class Endless(Learner):
    def update(self, state, action, reward, next_state, terminated):
        while reward < 5:
            reward *= 0.5


class Growing(Learner):
    count = PerAgent(1)

    def update(self, state, action, reward, next_state, terminated):
        self.count *= 3


class Printing(Learner):
    def update(self, state, action, reward, next_state, terminated):
        print(reward)


@pytest.fixture
def train(monkeypatch):
    def on(device, learner, table="lake", **parameters):
        monkeypatch.setattr(training, "open_device", lambda name: device)
        env = TABLES[table]() if callable(TABLES[table]) else TABLES[table]
        return gpu_core.train(env, {"algorithm": learner, **parameters}, steps=900, seeds=5, q_tables=True)

    return on


@pytest.mark.parametrize("table", TABLES)
def test_a_users_q_learning_has_the_bits_of_ours(table, train, cuda):
    expected = train(CPU, "q_learning", table, q_init=0.25)
    for device in (CPU, cuda):
        assert_same(train(device, Plain, table, q_init=0.25), expected)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("learner", [CountBonus, Traced])
def test_a_users_learner_has_the_same_bits_on_both_cores(learner, table, train, cuda):
    expected = train(CPU, learner, table, q_init=0.25)
    assert len(np.unique(expected.q)) > 10
    assert_same(train(cuda, learner, table, q_init=0.25), expected)


def test_a_list_indexes_an_array_and_math_pow_gives_floats(train):
    q = train(CPU, Idioms).q[0, 0, 0]
    assert q.tolist() == [0.125, 12, 12.125, -11]


class CountsBad(Learner):
    def update(self, state, action, reward, next_state, terminated):
        good = self.q[next_state] > -1
        self.q[state, action] = np.sum(np.where(~good[np.array([0, 1])], 1.0, 0.0))


def test_truth_values_stay_so_when_they_are_indexed(train):
    assert not train(CPU, CountsBad).q.any()


def test_an_overflow_is_flagged_with_its_line(train, cuda):
    line = inspect.getsourcelines(Diverging.update)[1] + 1
    for device in (CPU, cuda):
        with pytest.warns(UserWarning, match=rf"line {line}: a value overflowed"):
            assert (train(device, Diverging).flags == DIVERGED).all()


@pytest.mark.parametrize("learner", [Plain, CountBonus, Traced, Endless])
def test_a_users_learner_compiles(learner, train):
    sources, runtime = [], HostRuntime(CARDS["H100"])
    runtime.launch = lambda *arguments: None

    def start(task):
        sources.append(CudaPopulation(task, runtime).source)
        raise InterruptedError

    with pytest.raises(InterruptedError):
        train(replace(CPU, start=start), learner)
    assert_compiles(sources[0], runtime.limits.architecture)


@pytest.mark.parametrize(
    ("learner", "problem"),
    [
        (WrongIndex, "out of range"),
        (FailedAssert, "`assert not terminated` failed"),
        (Endless, "may be endless"),
        (Growing, "an integer passed"),
        (Printing, "nothing can be printed"),
    ],
)
def test_a_mistake_is_reported_with_its_line(learner, problem, train, cuda):
    line = inspect.getsourcelines(learner.update)[1] + 1
    for device in (CPU, cuda):
        with pytest.raises(InputError, match=rf"test_compiled_learners.py, line {line}: .*{problem}"):
            train(device, learner)
