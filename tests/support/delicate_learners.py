"""Correct rules whose Python and compiled steps differ by rounding, in every way that they can."""

import math

import numpy as np

import gpu_core
from gpu_core import Learner, Parameter, PerAction, PerAgent, PerState


class Base(Learner):
    def learn(self, state, action, reward, next_state):
        target = reward + self.gamma * self.q[next_state].max()
        self.q[state, action] += self.alpha * (target - self.q[state, action])

    def update(self, state, action, reward, next_state, terminated):
        self.learn(state, action, reward, next_state)


class Ucb(Base):
    """Its bounds tie often: ln 4 / 2 is ln 2 / 1."""

    c = Parameter(0.7)
    visits = PerAction(0)

    def act(self, state):
        total = int(self.visits[state].sum())
        best, chosen = -math.inf, 0
        for action in range(self.n_actions):
            count = int(self.visits[state, action]) + 1
            bound = float(self.q[state, action]) + self.c * math.sqrt(math.log((total + 1) ** 2) / count / 2)
            if bound > best:
                best, chosen = bound, action
        return chosen

    def update(self, state, action, reward, next_state, terminated):
        self.visits[state, action] += 1
        self.learn(state, action, reward, next_state)


class Mellowmax(Base):
    def act(self, state):
        weights = np.exp((self.q[state] - self.q[state].max()) * 30.0)
        return self.np_random.choice(self.n_actions, p=weights / weights.sum())

    def update(self, state, action, reward, next_state, terminated):
        row = self.q[next_state]
        total = sum(math.exp(1e-3 * (value - row.max())) for value in row)
        value = row.max() + math.log(total / np.count_nonzero(row > -np.inf)) / 1e-3
        self.q[state, action] += self.alpha * (reward + self.gamma * value - self.q[state, action])


class Thompson(Base):
    wins = PerAction(1.0)
    losses = PerAction(1)

    def act(self, state):
        drawn = self.np_random.beta(self.wins[state], self.losses[state])
        noise = self.np_random.normal(0, 0.01, self.n_actions)
        return np.argmax(self.q[state] + drawn + noise)

    def update(self, state, action, reward, next_state, terminated):
        self.wins[state, action] += self.np_random.exponential(scale=0.5 + math.tanh(abs(reward)))
        self.losses[state, action] += self.np_random.poisson(0.3) + self.np_random.integers(2, endpoint=True)
        best = self.np_random.choice(np.flatnonzero(self.q[next_state] == self.q[next_state].max()))
        reward += self.np_random.uniform(-0.1, 0.1)
        self.q[state, action] += self.alpha * (reward + self.gamma * self.q[next_state, best] - self.q[state, action])


class Cancelling(Base):
    spread = PerState(0.0)
    tiny = PerAgent(0.0)

    @property
    def offset(self):
        return 1e4 + math.sqrt(2.0 + self.alpha)

    def update(self, state, action, reward, next_state, terminated):
        value = float(self.q[state, action])
        total = self.offset
        total += value + 0.1
        total -= self.offset
        self.spread[state] = total
        parts = np.array([1e5, 0.3, -1e5]) * np.ones(3)
        parts[1] += value
        self.tiny = np.sum(parts) + (math.cos(value * 1e-3) - 1) * 1e6
        self.learn(state, action, reward, next_state)


class Thresholds(Base):
    """Each of these is exactly on a boundary every few steps."""

    steps = PerAgent(0)
    marks = PerAgent(0, size=6)
    rest = PerAgent(0.0)

    def update(self, state, action, reward, next_state, terminated):
        self.steps = self.steps % 30 + 1
        self.marks[0] = int(self.steps * 0.1 * 10)
        self.marks[1] = self.steps * 0.1 == 0.3 or self.steps * 0.1 in (0.6, 0.7)
        self.marks[2] = 0.2 < self.steps * 0.1 <= 1.2
        self.marks[3] = math.floor(math.log(3.0**self.steps) / math.log(3))
        self.marks[4] = round(self.steps * 0.35 / 0.7)
        self.marks[5] = 1 if self.steps * 0.1 - 0.3 else 0
        self.rest = (self.steps * 0.3) % 0.1 + np.floor(self.steps * 0.7 / 0.1)
        self.learn(state, action, reward, next_state)


class BeyondFloat32(Base):
    steps = PerAgent(0)
    squashed = PerAgent(0.0, size=3)

    def update(self, state, action, reward, next_state, terminated):
        self.steps = self.steps % 900 + 7
        self.squashed[0] = 1.0 if math.exp(-self.steps) > 0 else 2.0
        self.squashed[1] = min(math.log(1 + math.exp(self.steps)), 1e3)
        self.squashed[2] = 1 / (1 + math.exp(self.steps))
        self.learn(state, action, reward, next_state)


class Converging(Base):
    root = PerState(0.0)

    def update(self, state, action, reward, next_state, terminated):
        guess, change = 1.0, 1.0
        while abs(change) > 1e-6:
            change = (guess - (2 + state) / guess) / 2
            guess -= change
        self.root[state] = guess
        self.learn(state, action, reward, next_state)


class Exploding(Base):
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] = 3 * math.fabs(self.q[state, action]) ** 1.1 + 1


class WholeRows(Base):
    """An illegal action stays at -inf, whatever is written over it."""

    traces = gpu_core.Traces()
    model = gpu_core.Model()

    def update(self, state, action, reward, next_state, terminated):
        row = self.q[state]
        row *= 0.99
        if terminated | self.truncated:
            self.q[state] = reward
        spare = row.copy()
        spare[:] = 1
        self.q[state, action] += 0.01 * (spare.sum() + ~terminated + np.sum(row == -np.inf))
        self.traces[state, action] += 1
        for earlier, taken, trace in reversed(self.traces):
            self.q[earlier, taken] += 0.01 * trace
        self.traces.update(self.q, 0.01, 0.5)
        self.model.remember(state, action)
        state, action, reward, next_state, ended = self.model.sample()
        self.learn(state, action, reward * ~ended, next_state)


class UntriedFirst(Base):
    """0 / 0 is NaN, among which each core picks in its own way."""

    visits = PerAction(0.0)

    def act(self, state):
        bonus = np.sqrt(np.log(1 + self.visits[state].sum()) / self.visits[state])
        return self.greedy_action(self.q[state] + bonus)

    def update(self, state, action, reward, next_state, terminated):
        self.visits[state, action] += 1
        self.learn(state, action, reward, next_state)


DELICATE = [
    Ucb,
    Mellowmax,
    Thompson,
    Cancelling,
    Thresholds,
    BeyondFloat32,
    Converging,
    Exploding,
    WholeRows,
    UntriedFirst,
]
