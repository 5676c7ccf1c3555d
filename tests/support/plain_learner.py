"""One agent in plain Python, straight from the table: what both cores must equal bit for bit."""

from bisect import bisect_right
from fractions import Fraction
from itertools import accumulate

import numpy as np
from numpy import float32

from gpu_core.streams import stream_starts


def fused(left, right, addend):
    """float32 multiply-add, rounded once."""
    product = float(left) * float(right)
    nearest = product + float(addend)
    if np.float64(nearest).view(np.int64) % 2**28 == 0:  # only here can rounding twice go wrong
        error = Fraction(product) + Fraction(float(addend)) - Fraction(nearest)
        nearest = np.nextafter(nearest, np.inf * np.sign(error)) if error else nearest
    return float32(nearest)


class PlainLearner:
    def __init__(self, table, setting, seed, phase="search", random_seed=0):
        self.table, self.setting = table, setting
        self.random = int(stream_starts(random_seed, phase, range(seed, seed + 1))[0])
        self.row = [*range(table.states), *table.hidden]
        self.q = np.where(table.legal[: table.states], float32(setting["q_init"]), float32("-inf"))
        self.alpha, self.epsilon = setting["alpha"], setting["epsilon"]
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

    def act(self, state):
        drawn = self.draw()
        return self.pick(self.q[self.row[state]], drawn, drawn < int(self.epsilon * 4294967295.0))

    def update(self, q, cell, reward, value):
        q[cell] = fused(float32(self.alpha), fused(float32(self.setting["gamma"]), value, reward) - q[cell], q[cell])

    def step(self, state):
        table, action = self.table, self.act(state)
        first, stop = table.offsets[state * table.actions + action :][:2]
        outcome = first + (0 if self.certain else self.sample(table.probability[first:stop]))
        state_after, reward, ends = table.next_state[outcome], float32(table.reward[outcome]), table.terminated[outcome]
        self.update(self.q, (self.row[state], action), reward, 0 if ends else self.q[self.row[state_after]].max())
        return state_after, reward, ends

    def train(self, unit, budget, marks):
        """Returns the totals. Rewards are summed in float32 for up to 256 steps, and never across a mark."""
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
                state, age = self.start(), 0
            at_mark = count[unit] in marks and (over or unit == "steps")
            if at_mark or run == 256:
                total, pending, run = total + float(pending), float32(0), 0
            if at_mark and count[unit] == budget * 9 // 10:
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
