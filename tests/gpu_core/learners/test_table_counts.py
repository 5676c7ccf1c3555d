"""A parameter that counts a learner's Q-tables."""

import numpy as np
import pytest

import gpu_core
from gpu_core import InputError, Learner, Parameter
from gpu_core.inputs import check_parameters
from sweeps.spec.plan import make_plan
from tests.support.cases import assert_same
from tests.support.small_tasks import BANDIT, Line, trained

pytestmark = pytest.mark.quick


class InTurn(Learner):
    """Maxmin Q-learning, in which the tables learn in turn."""

    ensemble = Parameter(2, min=1)
    q_tables = ensemble
    turn = gpu_core.PerAgent(0)

    def act(self, state):
        return self.turn % 2

    def policy_values(self, state):
        values = self.q[0, state].copy()
        for table in range(1, self.ensemble):
            values = np.minimum(values, self.q[table, state])
        return values

    def update(self, state, action, reward, next_state, terminated):
        table = self.q[self.turn // 2 % self.q_tables]
        target = reward + self.gamma * self.policy_values(next_state).max()
        table[state, action] += self.alpha * (target - table[state, action])
        self.turn += 1


def plain_maxmin(count, steps):
    q = np.full((count, 2), 0.25)
    for turn in range(steps):
        cell = turn // 2 % count, turn % 2
        q[cell] += 0.5 * (turn % 2 + 0.9 * q.min(axis=0).max() - q[cell])
    return q.min(axis=0)


def test_each_count_learns_as_a_plain_loop_does():
    setting = {"algorithm": InTurn, "ensemble": [3, 1], "alpha": 0.5, "gamma": 0.9, "q_init": 0.25}
    result = gpu_core.train(BANDIT, setting, steps=50, seeds=1, q_tables=True, device="cpu")
    assert result.q[:, 0, 0] == pytest.approx(np.array([plain_maxmin(3, 50), plain_maxmin(1, 50)]), rel=1e-5)


class Three(Learner):
    q_tables = 3

    def update(self, state, action, reward, next_state, terminated):
        table = self.q[self.np_random.integers(self.q_tables)]
        table[state, action] += self.alpha * (reward + table[next_state].max() - table[state, action])


class Counted(Three):
    q_tables = Parameter(2, max=8)


def test_it_is_the_same_as_a_constant_in_a_simulators_batches():
    setting = {"num_envs": 2, "alpha_schedule": "visits", "alpha_decay": 0.5}
    counted = trained(Line, setting | {"algorithm": Counted, "q_tables": 3})
    assert_same(counted, trained(Line, setting | {"algorithm": Three}))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"algorithm": Counted, "q_tables": 0}, "from 1 to 8"),
        ({"algorithm": InTurn, "ensemble": 65}, "from 1 to 64"),
        ({"algorithm": InTurn, "q_tables": 2}, "unknown parameter"),
        ({"algorithm": type("Real", (Three,), {"q_tables": Parameter(2.0)})}, "an int"),
        ({"algorithm": type("Empty", (Three,), {"q_tables": Parameter(0)})}, "default of .*Empty.q_tables is 0"),
    ],
)
def test_bad_counts_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        check_parameters(parameters)


def test_it_takes_a_list_and_not_a_range():
    with pytest.raises(InputError, match="a value or a list of values"):
        make_plan({"env": BANDIT, "steps": 9, "parameters": {"algorithm": Counted, "q_tables": {"min": 1, "max": 3}}})
