"""One agent in plain Python, straight from the table: what both cores must equal bit for bit."""

from bisect import bisect_right
from collections import Counter
from fractions import Fraction
from functools import reduce
from itertools import accumulate

import numpy as np
from numpy import float32

from gpu_core.agents.streams import stream_starts
from gpu_core.learners.schedules import EXP2_NEAR_ZERO, LOG2_OF_ONE_PLUS, schedule_value


def fused(left, right, addend):
    """float32 multiply-add, rounded once."""
    product = float(left) * float(right)
    nearest = product + float(addend)
    if np.float64(nearest).view(np.int64) % 2**28 == 0:  # only here can rounding twice go wrong
        error = Fraction(product) + Fraction(float(addend)) - Fraction(nearest)
        nearest = np.nextafter(nearest, np.inf * np.sign(error)) if error else nearest
    return float32(nearest)


def inverse_power(count, decay):
    def polynomial(coefficients, x):
        return reduce(lambda total, each: fused(total, x, float32(each)), coefficients, float32(0))

    half, exponent = np.frexp(float32(count))
    power = max(-decay * (float32(exponent - 1) + polynomial(LOG2_OF_ONE_PLUS, 2 * half - 1)), float32(-120))
    return np.ldexp(polynomial(EXP2_NEAR_ZERO, power - np.rint(power)), int(np.rint(power)))


class PlainLearner:
    def __init__(self, table, setting, seed, phase="search", random_seed=0):
        self.table, self.setting = table, setting
        self.random = int(stream_starts(random_seed, phase, range(seed, seed + 1))[0])
        self.row = [*range(table.states), *table.hidden]
        self.q = np.where(table.legal[: table.states], float32(setting["q_init"]), float32("-inf"))
        self.tables = [self.q, self.q.copy()] if setting["algorithm"] == "double_q" else [self.q]
        self.ahead, self.model, self.visits = None, {}, Counter()
        self.time, self.factors = 0, {"alpha": 1.0, "epsilon": 1.0}
        self.certain = (np.diff(table.offsets).reshape(-1, table.actions)[table.reachable] == 1).all()

    def draw(self):
        value, carry = self.random % 2**32, self.random >> 32
        self.random = value * 4294883355 + carry
        return value ^ carry

    def sample(self, probabilities):
        return min(bisect_right(list(accumulate(probabilities)), self.draw() / 2**32), len(probabilities) - 1)

    def start(self):
        starts = np.flatnonzero(self.table.start)
        return starts[self.sample(self.table.start[starts]) if len(starts) > 1 else 0]

    def pick(self, values, drawn, explore=False):
        candidates = np.flatnonzero(values > -np.inf if explore else values == values.max())
        if self.setting["tie_break"] == "first" and not explore:
            return candidates[0]
        return candidates[(drawn * 0x9E3779B9 % 2**32) * len(candidates) >> 32]

    def now(self, name):
        kind, start, final, decay = (self.setting[name + part] for part in ("_schedule", "", "_final", "_decay"))
        if kind == "exponential":
            return final + (start - final) * self.factors[name]
        if kind == "multiplicative":
            return max(final, start * self.factors[name])
        return start if kind == "visits" else schedule_value(kind, start, final, decay, self.time)

    def tick(self):
        self.time += 1
        for name in self.factors:
            decay = self.setting[f"{name}_decay"]
            self.factors[name] *= np.exp(-decay) if self.setting[f"{name}_schedule"] == "exponential" else decay

    def act(self, values):
        drawn = self.draw()
        return self.pick(values, drawn, drawn < int(self.now("epsilon") * 4294967295.0))

    def update(self, cell, reward, value, table=0):
        q, alpha = self.tables[table], float32(self.now("alpha"))
        if self.setting["alpha_schedule"] == "visits":
            self.visits[table, cell] += 1
            alpha *= inverse_power(self.visits[table, cell], float32(self.setting["alpha_decay"]))
            alpha = max(alpha, float32(self.setting["alpha_final"]))
        q[cell] = fused(alpha, fused(float32(self.setting["gamma"]), value, reward) - q[cell], q[cell])

    def after(self, outcome, table=0):
        """The row of values that an outcome leads to."""
        if self.table.terminated[outcome]:
            return np.zeros(self.table.actions, float32)
        return self.tables[table][self.row[self.table.next_state[outcome]]]

    def q_learning(self, cell, reward, outcome):
        self.update(cell, reward, self.after(outcome).max())

    def sarsa(self, cell, reward, outcome):
        self.ahead = self.act(self.after(outcome))
        self.update(cell, reward, self.after(outcome)[self.ahead])

    def expected_sarsa(self, cell, reward, outcome):
        legal = self.after(outcome)[self.after(outcome) > -np.inf]
        mean = legal.cumsum()[-1] * (1 / float32(len(legal)))
        self.update(cell, reward, fused(float32(self.now("epsilon")), mean - legal.max(), legal.max()))

    def double_q(self, cell, reward, outcome):
        drawn = self.draw()
        own = drawn >> 31
        self.update(cell, reward, self.after(outcome, 1 - own)[self.pick(self.after(outcome, own), drawn << 1)], own)

    def dyna_q(self, cell, reward, outcome):
        self.q_learning(cell, reward, outcome)
        self.model.setdefault(cell[0], {})[cell[1]] = outcome
        for _ in range(self.setting["planning_steps"]):
            row = list(self.model)[self.draw() * len(self.model) >> 32]
            action, outcome = sorted(self.model[row].items())[self.draw() * len(self.model[row]) >> 32]
            self.q_learning((row, action), float32(self.table.reward[outcome]), outcome)

    def step(self, state):
        table, row = self.table, self.row[state]
        action = self.act(sum(q[row] for q in self.tables)) if self.ahead is None else self.ahead
        first, stop = table.offsets[state * table.actions + action :][:2]
        outcome = first + (0 if self.certain else self.sample(table.probability[first:stop]))
        reward = float32(table.reward[outcome])
        getattr(self, self.setting["algorithm"])((row, action), reward, outcome)
        return table.next_state[outcome], reward, table.terminated[outcome]

    def train(self, unit, budget, log_points):
        """Returns the totals. Rewards are summed in float32 for up to 256 steps, and never across a log point."""
        limit = self.table.time_limit or (100_000 if unit == "episodes" else None)
        count = {"steps": 0, "episodes": 0}
        state, age, total, pending, run = self.start(), 0, 0.0, float32(0), 0
        finished = tail = (0, 0, 0.0)
        while count[unit] < budget:
            state, reward, ends = self.step(state)
            count["steps"], age, run, pending = count["steps"] + 1, age + 1, run + 1, pending + reward
            if over := ends or age == limit:
                count["episodes"] += 1
                finished = (count["episodes"], count["steps"], total + float(pending))
                state, age, self.ahead = self.start(), 0, None
            if over or self.setting["schedule_unit"] == "step":
                self.tick()
            at_log_point = count[unit] in log_points and (over or unit == "steps")
            if at_log_point or run == 256:
                total, pending, run = total + float(pending), float32(0), 0
            if at_log_point and count[unit] == budget * 9 // 10:
                tail = finished
        with np.errstate(all="ignore"):
            return count | {
                "online_return": float32(np.divide(finished[2], finished[0])),
                "final_online_return": float32(np.divide(finished[2] - tail[2], finished[0] - tail[0])),
                "reward_per_step": float32(total / count["steps"]),
                "episode_length": float32(np.divide(finished[1], finished[0])),
            }


def greedy_policy(table, q, tie_break):
    """[state, action] probabilities, hidden states included."""
    greedy = (q == q.max(axis=1, keepdims=True))[[*range(table.states), *table.hidden]]
    if tie_break == "first":
        greedy &= greedy.cumsum(axis=1) == 1
    return greedy / greedy.sum(axis=1, keepdims=True)


def policy_return(table, policy, gamma, horizon):
    cell = np.repeat(np.arange(policy.size), np.diff(table.offsets))
    chance, values = policy.ravel()[cell] * table.probability, np.zeros(len(policy))
    for _ in range(horizon):
        returns = table.reward + gamma * ~table.terminated * values[table.next_state]
        values = np.bincount(cell // table.actions, chance * returns, len(policy))
    return table.start @ values
