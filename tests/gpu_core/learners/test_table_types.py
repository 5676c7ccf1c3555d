"""A learner's own tables hold float64 unless they ask for float32, and their integers never wrap round."""

import math

import numpy as np
import pytest

import gpu_core
from gpu_core import InputError, Learner, PerAction, PerAgent, PerState
from gpu_core.backends.python import checking
from gpu_core.compiler.frontend.calls import FUNCTIONS
from gpu_core.learners.identity import digest_of
from gpu_core.metrics import DIVERGED
from tests.support.cases import assert_same, random_table
from tests.support.small_tasks import BANDIT, Line, trained

pytestmark = pytest.mark.quick

ONE_ACTION = gpu_core.table_from_function(
    lambda state, action: [(1.0, 0, 0.3, False)], start=0, actions=1, time_limit=10
)
LARGE = 2.0**24  # from here on, adding 1 to a float32 changes nothing


@pytest.fixture(autouse=True)
def short_check(monkeypatch):
    monkeypatch.setattr(checking, "COMPARED_STEPS", 160)


class SampleMean(Learner):
    total = PerAction(0.0)
    count = PerAction(0)

    def update(self, state, action, reward, next_state, terminated):
        self.total[state, action] += reward
        self.count[state, action] += 1
        self.q[state, action] = self.total[state, action] / self.count[state, action]


class SingleMean(SampleMean):
    total = PerAction(np.float32(0))


def test_a_long_sample_mean_is_right_unless_float32_is_asked_for():
    steps = 1_000_000
    result = gpu_core.train(ONE_ACTION, {"algorithm": [SampleMean, SingleMean]}, seeds=1, steps=steps, q_tables=True)
    in_float32 = np.cumsum(np.full(steps, 0.3, np.float32))[-1] / np.float32(steps)
    assert result.q.ravel().tolist() == [np.float32(0.3), in_float32] and abs(in_float32 - 0.3) > 1e-4


def test_the_type_is_part_of_a_learners_identity():
    digests = {digest_of(type("Mine", (SampleMean,), {"total": PerAction(first)}))[0] for first in (0.0, np.float32(0))}
    assert len(digests) == 2


class Counting(Learner):
    """Every table starts where float32 stops counting, and follows an odd number of words."""

    odd = PerAgent(0, size=3)
    by_action = PerAction(LARGE)
    by_state = PerState(LARGE)
    whole = PerState(2**24)
    listed = PerAgent(LARGE, size=9)
    number = PerAgent(LARGE)

    def update(self, state, action, reward, next_state, terminated):
        self.odd[2] += 1
        self.by_action[state, action] += 1
        self.by_state[state] += 1
        self.whole[state] += 1
        self.listed[self.odd[2] % 9] += 1
        self.number += 1
        assert self.listed.sum() - 9 * LARGE == float(self.number) - LARGE == self.odd[2]
        assert abs(self.by_state[state] - self.whole[state]) < 1e-3
        assert abs(self.by_action[state].sum() - (self.n_actions - 1) * LARGE - self.by_state[state]) < 1e-3
        self.q[state, action] = self.by_action[state, action] - LARGE


COUNTED = {
    "two actions": (random_table(11, 9, 2), {"algorithm": Counting}),
    "global memory": (random_table(5, 300, 5), {"algorithm": Counting}),
    "tiles": (Line, {"algorithm": Counting, "bins": 4, "tilings": 3}),
}


@pytest.mark.parametrize("case", COUNTED)
def test_float64_tables_count_past_float32_on_both_cores(case, cuda):
    expected = trained(*COUNTED[case], seeds=5)
    if case != "tiles":
        assert (np.maximum(expected.q, 0).sum(axis=(-1, -2)) == 300).all()
    assert expected.q.max() > 1
    assert_same(trained(*COUNTED[case], device=cuda, seeds=5), expected)


def test_float64_tables_are_saved_and_restored():
    first, second = (gpu_core.Population(ONE_ACTION, {"algorithm": Counting}, steps=100, seeds=3) for _ in range(2))
    first.advance(50)
    first.save("agents.npz")
    second.restore("agents.npz")
    second.advance()
    assert (second.score(q_tables=True).q == 100).all()


def test_python_has_the_same_types():
    learner = gpu_core.train_in_python(ONE_ACTION, {"algorithm": Counting}, steps=7)
    assert learner.by_action[0, 0] == learner.number == LARGE + 7 and learner.by_state.dtype == np.float64


class Careful(Learner):
    """Each expression would lose the 1 if it went through float32."""

    row = PerAgent(LARGE + 1, size=8)

    def update(self, state, action, reward, next_state, terminated):
        like = np.zeros_like(self.row)
        like += self.row
        either = self.row if reward > 0 else np.ones(8)
        found = (
            like[0],
            either[0],
            self.row.mean(),
            self.row[0].item(),
            np.dot(self.row, np.ones(8)) / 8,
            math.sqrt(self.row[0] ** 2),
            self.row.astype(np.float64)[0],
            gpu_core.fma(self.gamma, 0.0, self.row[0]),
        )
        self.q[state, action] = sum(value - LARGE for value in found)


def test_what_is_computed_from_a_float64_stays_one():
    assert gpu_core.train(ONE_ACTION, {"algorithm": Careful}, seeds=1, steps=5, q_tables=True).q.item() == 8


class ActingOnFloat64(SampleMean):
    def action_values(self, state):
        return self.total[state] / (self.count[state] + 1)

    def policy_values(self, state):
        return self.q[state]


@pytest.mark.parametrize("exploration", ["epsilon_greedy", "softmax", "ucb"])
def test_every_exploration_takes_values_in_float64(exploration):
    parameters = {"algorithm": ActingOnFloat64, "exploration": exploration}
    result = gpu_core.train(BANDIT, parameters, steps=1000, seeds=2)
    assert (result.greedy_return == 10).all() and (result.online_return > 6).all()


class Squaring(Learner):
    value = PerState(2.0)

    def update(self, state, action, reward, next_state, terminated):
        self.value[state] *= self.value[state]
        self.q[state, action] += 1


def test_a_float64_overflows_at_its_own_limit():
    assert not trained(ONE_ACTION, {"algorithm": Squaring}, steps=9).flags.any()  # 2^512
    assert (trained(ONE_ACTION, {"algorithm": Squaring}, steps=10).flags == DIVERGED).all()


class Squashing(SampleMean):
    def update(self, state, action, reward, next_state, terminated):
        self.total[state, action] = np.tanh(reward + 2)
        self.q[state, action] = reward


def test_the_check_names_a_float64_that_differs(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, np.tanh, FUNCTIONS[np.sin])
    line = Squashing.update.__code__.co_firstlineno + 1
    with pytest.raises(InputError, match=rf"line {line}: this leaves self.total\[0, 0\] at 0.98\d+ in Python"):
        gpu_core.train(ONE_ACTION, {"algorithm": Squashing}, steps=100)


class NearlyFull(Learner):
    how = gpu_core.Parameter("cell", choices=["cell", "row"])
    count = PerAction(2**31 - 3)

    def update(self, state, action, reward, next_state, terminated):
        if self.how == "cell":
            self.count[state, action] += 1
        else:
            self.count[state] = self.count[state] + 1
        self.q[state, action] = self.count[state, action] > 0


@pytest.mark.parametrize("how", ["cell", "row"])
def test_a_count_that_passes_32_bits_stops_the_run(how):
    parameters = {"algorithm": NearlyFull, "how": how}
    assert gpu_core.train_in_python(ONE_ACTION, parameters, steps=2).count[0, 0] == 2**31 - 1
    with pytest.raises(OverflowError, match="an integer passed 2,147,483,647"):
        gpu_core.train_in_python(ONE_ACTION, parameters, steps=3)
    with pytest.raises(InputError, match="an integer passed 2,147,483,647"):
        trained(ONE_ACTION, parameters, steps=3)
