"""Simulators whose state outlives `reset`. In each, action 0 stays shut and action 1 opens."""

import itertools
import threading
from collections import deque

import gymnasium
import numpy as np
from gymnasium import spaces

MARGINS = [2.0] * 20 + [-1.0] * 80  # always opening earns -0.4 a day, and opening on the good days 0.4
PRICES = np.random.default_rng(0).uniform(1, 2, (365, 4))


def always_open(observation):
    return 1


class OneStep(gymnasium.Env):
    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(2)

    def __init__(self):
        self.episode = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode += 1
        return self.begin(), {}

    def begin(self):
        return 0

    def step(self, action):
        return 0, self.pay(action), True, False, {}


class Levels(OneStep):
    """Action 0 pays in the warm-up, and action 1 after it."""

    def __init__(self, easy=100):
        self.episode = 0
        self.easy = easy

    def pay(self, action):
        return float(action == (self.episode > self.easy))


class Smooth(OneStep):
    def pay(self, action):
        return action * self.episode / 1000


class StepsOnTheClass(OneStep):
    steps = 0

    def pay(self, action):
        StepsOnTheClass.steps += 1
        return float(action == (self.steps > 100))


total_steps = 0


class StepsInAGlobal(OneStep):
    def pay(self, action):
        global total_steps
        total_steps += 1
        return float(action == (total_steps > 100))


class Locked(Levels):
    """It cannot be pickled whole."""

    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class LevelsFromAGenerator(OneStep):
    def __init__(self):
        self.episode = 0
        self.levels = (episode >= 100 for episode in itertools.count())

    def begin(self):
        self.level = next(self.levels)
        return 0

    def pay(self, action):
        return float(action == self.level)


class LevelInAnArray(OneStep):
    """Its lasting state has every form that compiled code keeps."""

    def __init__(self):
        self.episode = 0
        self.visits = np.zeros(40, np.float32)
        self.stage = {"name": "easy", "bonus": None}

    def begin(self):
        self.visits[self.episode % 2] += 1
        if self.visits[0] > 50:
            self.stage = {"name": "hard", "bonus": 0.25}
        return 0

    def pay(self, action):
        if self.stage["name"] == "hard" and self.stage["bonus"] is not None and self.visits[1] > 50:
            return action * (0.75 + self.stage["bonus"])
        return 1.0 - action


class Promoted(gymnasium.Env):
    """After 21 perfect episodes, which random play never has, each step pays 3 in place of 1."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def __init__(self):
        self.perfect = 0
        self.wage = 1

    def reset(self, *, seed=None, options=None):
        self.opened = 0
        self.age = 0
        return 0, {}

    def step(self, action):
        self.opened += action
        self.age += 1
        reward = float(self.wage * action)
        if self.age == 20:
            self.perfect += self.opened == 20
            if self.perfect == 21:
                self.wage = 3
        return 0, reward, self.age == 20, False, {}


class Days(OneStep):
    def __init__(self):
        self.episode = 0
        self.day = -1

    def next_day(self):
        return (self.day + 1) % len(MARGINS)

    def begin(self):
        self.day = self.next_day()
        return int(MARGINS[self.day] > 0)

    def pay(self, action):
        return MARGINS[self.day] * action


class UnseenDays(Days):
    """The days differ only in their rewards, and its counter only grows."""

    def begin(self):
        self.day = (self.episode - 1) % len(MARGINS)
        return 0


class CycledDays(Days):
    def __init__(self):
        self.episode = 0
        self.days = itertools.cycle(range(100))

    def next_day(self):
        return next(self.days)


class ShuffledDays(Days):
    def __init__(self):
        self.episode = 0
        self.order = list(range(100))

    def next_day(self):
        if (self.episode - 1) % 100 == 0:
            self.np_random.shuffle(self.order)
        return self.order[(self.episode - 1) % 100]


class NoisyShuffledDays(ShuffledDays):
    def pay(self, action):
        return (MARGINS[self.day] + self.day / 1000 + self.np_random.normal(0, 0.01)) * action


class DealtDays(Days):
    def __init__(self):
        self.episode = 0
        self.queue = deque()

    def next_day(self):
        if not self.queue:
            self.queue.extend(self.np_random.permutation(100))
        return self.queue.popleft()


class DaysMovedByStep(Days):
    def __init__(self):
        self.episode = 0
        self.day = 0

    def next_day(self):
        return self.day

    def pay(self, action):
        margin = MARGINS[self.day]
        self.day = (self.day + 1) % len(MARGINS)
        return margin * action


class DaysRestartedBySeed(Days):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.day = -1
        return super().reset(seed=seed)


class LevelsRestartedBySeed(Levels):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.episode = 0
        return super().reset(seed=seed)


class DaysWithLevels(Days):
    def pay(self, action):
        return MARGINS[self.day] * action + 10 * (self.episode > 300)


class DaysGrowingDearer(UnseenDays):
    def pay(self, action):
        return MARGINS[self.day] * action * (1 + self.episode / 10_000)


class Battery(gymnasium.Env):
    """A year of days of four hours. It sees only the hour, and opening sells at that hour's price."""

    observation_space = spaces.Discrete(5)
    action_space = spaces.Discrete(2)

    def __init__(self, noise=0.0):
        self.noise = noise
        self.day = -1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day = (self.day + 1) % 365
        self.hour = 0
        return 0, {}

    def price(self):
        return PRICES[self.day, self.hour] + self.noise * self.np_random.normal()

    def step(self, action):
        reward = action * self.price()
        self.hour += 1
        return self.hour, reward, self.hour == 4, False, {}


class LateDifferences(Battery):
    def price(self):
        return PRICES[self.day, 3] if self.hour == 3 else 0.0


class CarriedCharge(Battery):
    """It holds ten hours of charge, and gains one each night."""

    def __init__(self):
        super().__init__()
        self.charge = 10

    def step(self, action):
        sells = action == 1 and self.charge > 0
        reward = self.price() if sells else 0.0
        self.hour += 1
        self.charge = min(self.charge - sells + (self.hour == 4), 10)
        return self.hour, reward, self.hour == 4, False, {}


class LongRecord(OneStep):
    """So many days that a scoring could not take them all. The first fifth of them are good."""

    def __init__(self):
        self.episode = 0
        self.margins = np.repeat([2.0, -1.0], [1_000, 4_000])

    def pay(self, action):
        return self.margins[(self.episode - 1) % 5_000] * action


class Bookkeeper(gymnasium.Env):
    """Nothing that it keeps bears on its play."""

    observation_space = spaces.Discrete(3)
    action_space = spaces.Discrete(2)

    def __init__(self):
        self.episodes = 0
        self.steps = 0
        self.history = []
        self.rng = np.random.default_rng()

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.episodes += 1
        self.board = np.zeros((5, 8))
        self.last = None
        return int(self.rng.integers(3)), {"episode": self.episodes}

    def step(self, action):
        self.steps += 1
        self.board[action, action] += 1
        reward = self.rng.normal() + self.board[1, action] + (self.last is not None and self.last == action)
        self.last = action
        self.history.append(reward)
        return int(self.rng.integers(3)), reward, bool(self.rng.random() < 0.2), False, {"steps": self.steps}


class LazyGenerator(OneStep):
    rng = None

    def reset(self, *, seed=None, options=None):
        if self.rng is None:
            self.rng = np.random.default_rng(seed)
        return int(self.rng.integers(2)), {}

    def pay(self, action):
        return self.rng.random()
