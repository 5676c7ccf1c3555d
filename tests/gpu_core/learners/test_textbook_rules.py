"""Traces, n steps, the critic, softmax and UCB, against their pseudocode on dense tables in plain Python."""

import numpy as np
import pytest
from numpy import float32

from gpu_core.backends.devices import open_device
from gpu_core.backends.job import log_points_of
from tests.support.cases import Case, random_table
from tests.support.plain_learner import PlainLearner, fused

pytestmark = pytest.mark.quick

CUTOFF = float32(0.001)


class Textbook(PlainLearner):
    def __init__(self, table, setting, seed):
        super().__init__(table, setting, seed)
        self.alpha, self.gamma = float32(setting["alpha"]), float32(setting["gamma"])
        self.traces, self.old_value, self.waiting, self.age = np.zeros_like(self.q), float32(0), [], 0
        self.values, self.counts = np.zeros(len(self.q), float32), np.zeros_like(self.q)

    def start(self):
        self.traces[:], self.old_value, self.age = 0, float32(0), 0
        return super().start()

    def look_ahead(self, outcome):
        self.ahead = self.act(self.after(outcome))
        return self.after(outcome)[self.ahead]

    def spread(self, amount, is_cut=False):
        self.q += amount * self.traces
        self.traces *= 0 if is_cut else self.gamma * float32(self.setting["trace_decay"])
        self.traces[np.abs(self.traces) < CUTOFF] = 0

    def visit(self, cell):
        self.traces[cell] = 1 if self.setting["trace"] == "replacing" else self.traces[cell] + 1

    def sarsa_lambda(self, cell, reward, outcome):
        error = reward + self.gamma * self.look_ahead(outcome) - self.q[cell]
        self.visit(cell)
        self.spread(self.alpha * error)

    def q_lambda(self, cell, reward, outcome):
        best = self.after(outcome).max()
        explores = self.look_ahead(outcome) < best
        self.visit(cell)
        self.spread(self.alpha * (reward + self.gamma * best - self.q[cell]), explores)

    def true_online_sarsa(self, cell, reward, outcome):
        value, next_value = self.q[cell], self.look_ahead(outcome)
        error, drift = reward + self.gamma * next_value - value, value - self.old_value
        self.traces[cell] += 1 - self.alpha * self.traces[cell]
        self.spread(self.alpha * (error + drift))
        self.q[cell] -= self.alpha * drift
        self.old_value = next_value

    def n_step_sarsa(self, cell, reward, outcome):
        self.look_ahead(outcome)
        self.waiting.append((cell, reward))
        self.age += 1
        is_over = self.table.terminated[outcome] or self.age == self.table.time_limit
        while len(self.waiting) == self.setting["n_steps"] or (is_over and self.waiting):
            value = self.after(outcome)[self.ahead]
            for _, later in reversed(self.waiting[1:]):
                value = fused(self.gamma, value, later)
            self.update(*self.waiting.pop(0), value)

    def step(self, state):
        self.here = self.row[state]
        return super().step(state)

    def upper_confidence_bound(self, values):
        counts = self.counts[self.here]
        bounds = values + float32(self.setting["ucb_c"]) * np.sqrt(np.log(1 + counts.sum()) / np.maximum(counts, 1))
        action = self.pick(np.where((counts == 0) & (values > -np.inf), np.inf, bounds), self.draw())
        counts[action] += 1
        return action

    def act(self, values):
        if self.setting["exploration"] == "ucb":
            return self.upper_confidence_bound(values)
        if self.setting["exploration"] == "softmax":
            return self.softmax(values / self.now("temperature"))
        return self.softmax(values) if self.setting["algorithm"] == "actor_critic" else super().act(values)

    def softmax(self, values):
        weights = np.exp(values - values.max())
        self.policy = weights / weights.sum()
        return int(np.searchsorted(self.policy.cumsum(), (self.draw() >> 8) / 2**24, "right"))

    def actor_critic(self, cell, reward, outcome):
        ends, (row, action) = self.table.terminated[outcome], cell
        next_value = 0 if ends else self.values[self.row[self.table.next_state[outcome]]]
        error = reward + self.gamma * next_value - self.values[row]
        self.values[row] += self.alpha * error
        gradient = (np.arange(self.table.actions) == action) - self.policy
        self.q[row] += self.setting["actor_alpha"] * error * gradient


TRACED = {"trace_decay": [0.9, 0.5, 0]}
RULES = [
    *(
        {"algorithm": name, "trace": trace, **TRACED}
        for name in ("sarsa_lambda", "q_lambda")
        for trace in ("replacing", "accumulating")
    ),
    {"algorithm": "true_online_sarsa", **TRACED},
    {"algorithm": "n_step_sarsa", "n_steps": [4, 1, 64]},
    {"algorithm": "actor_critic", "actor_alpha": [0.1, 0.3, 0.02]},
    {"exploration": "ucb", "ucb_c": [1, 0.2, 0]},
    {"exploration": "softmax", "temperature": [1, 0.3, 5]},
    {"exploration": "softmax", "temperature_schedule": "linear", "temperature_decay": 0.01, "temperature_final": 0.1},
]


@pytest.mark.parametrize("table", ["FrozenLake-v1", lambda: random_table(3, 7, 6, hidden=2)])
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: " ".join(each for each in rule.values() if type(each) is str))
def test_cpu_equals_the_textbook(rule, table):
    case = Case(table, {"steps": 1200}, rule | {"alpha": [0.3, 0.1, 0.05], "q_init": [0.5, 0.25, -1]})
    result, task = case.train(open_device("cpu")), case.task()
    # NumPy's exp may differ from ours in the last bit.
    tolerance = 1e-4 if rule.get("algorithm") == "actor_critic" else 0
    for index in range(3):
        setting = {name: column[index].item() for name, column in task.columns.items()}
        learner = Textbook(task.env, setting, case.seeds[-1])
        expected = learner.train("steps", 1200, set(log_points_of(task.protocol)["position"].tolist()))
        np.testing.assert_allclose(result.q[index, -1], learner.q, rtol=0, atol=tolerance)
        np.testing.assert_equal({name: result[name][index, -1] for name in expected}, expected)
