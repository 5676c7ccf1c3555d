"""Environments in the styles that people write them in, each with a trap for a compiler."""

import copy
import enum
import logging
import math
import random
from collections import deque
from random import randint

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

logger = logging.getLogger(__name__)
CARTPOLE_BOUNDS = [[-2.4, 2.4], [-3, 3], [-0.21, 0.21], [-3.5, 3.5]]


class Walk(gym.Env):
    """Up and down a line. Its subclasses change one thing each."""

    observation_space, action_space = spaces.Discrete(7), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.at = 3
        self.begin()
        return self.at, {}

    def begin(self):
        pass

    def pay(self):
        return float(self.at == 6)

    def step(self, action):
        self.at += 1 if action else -1
        return self.at, self.pay(), self.at in (0, 6), False, {}


# These have no chance in them, so that the compiled steps can be compared one by one.


class NoneUntilReset:
    """A plain class, with three values from step and an old reset."""

    def __init__(self):
        self.position = self.target = self.last_action = None

    def reset(self):
        self.position, self.last_action = (0, 0), None
        self.target = (2, 3)
        return self.position

    def step(self, action):
        row, column = self.position
        down, right = [(-1, 0), (1, 0), (0, -1), (0, 1)][action]
        self.position = (min(max(row + down, 0), 3), min(max(column + right, 0), 3))
        turned = self.last_action is not None and self.last_action != action
        self.last_action = action
        return self.position, -1 - turned, self.position == self.target


class Drifts(gym.Env):
    """Ten steps of 0.1 fall short of 1 in float64, and pass it in float32."""

    observation_space, action_space = spaces.Box(0, 2, (1,)), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.level = 0.0
        return np.array([self.level], np.float32), {}

    def step(self, action):
        self.level += 0.1 * action
        return np.array([self.level], np.float32), 1.0, self.level >= 1, False, {}


class ChangesType(Walk):
    def begin(self):
        self.wealth, self.best, self.pair = 1, None, np.zeros(2)

    def pay(self):
        self.wealth = self.wealth * 1.5 if self.at > 3 else self.wealth + 1
        if self.best is None or self.at > self.best:
            self.best = self.at
        first, second = self.pair
        self.pair = (second + self.at, first)
        return self.wealth // 2 + self.best + first


class AliasWithinAStep(Walk):
    def begin(self):
        self.counts, self.totals = np.zeros(7, int), [0, 0]

    def pay(self):
        counts, totals = self.counts, self.totals
        counts[self.at] += 1
        totals[self.at % 2] += 1
        return self.counts[self.at] + 10 * self.totals[0]


class SharesButNeverWrites(Walk):
    def __init__(self):
        self.origin = np.array([0, 0])

    def begin(self):
        self.here = self.before = self.origin

    def pay(self):
        self.before, self.here = self.here, self.here + np.array([self.at, 1])
        return self.before[0] - self.here[1]


class NegativeIndices(Walk):
    prices, names = np.array([[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]]), "abcdefg"

    def pay(self):
        return self.prices[-1, self.at % 3 - 2] + [1, 2, 3, 4, 5, 6, 7][self.at - 5] + (self.names[-self.at] == "c")


class MutatedNeverAssigned(Walk):
    def __init__(self):
        self.coins, self.books = np.ones((2, 7)), {"cash": 0, "visits": [0] * 7}
        self.marks = [[0] * 3 for _ in range(7)]

    def begin(self):
        self.coins[0] = 2
        self.books["cash"] = 0

    def pay(self):
        found = self.coins[:, self.at].sum()
        self.coins[:, self.at] = 0
        self.books["cash"] += found
        self.books["visits"][self.at] += 1
        self.marks[self.at][self.at % 3] += 1
        return self.books["cash"] + self.books["visits"][self.at] + self.marks[4][1]


class OutlivesReset(Walk):
    episodes = 0

    def begin(self):
        self.episodes += 1
        if not hasattr(self, "first"):
            self.first = self.episodes + 4

    def pay(self):
        return self.episodes * self.first


class FloorAndModulo(Walk):
    def pay(self):
        gap = self.at - 4
        return (
            gap // 2 + gap % 3 + 7 % (gap - 5) + (gap * 0.7) // 0.5 + (gap * 0.7) % -0.5 + int(gap / 2) + round(gap / 2)
        )


class Weather(enum.Enum):
    DRY, WET = "dry", "wet"


class TextsAndEnums:
    """Four values from step, texts for actions and in the observation, and a map."""

    action_space = ("west", "east", "wait")
    rows = ("..#..G", ".#...G")

    def reset(self):
        self.place, self.mode, self.weather, self.age = [0, 0], "slow", Weather.DRY, 0
        return {"mode": self.mode, "is_wet": False}

    def step(self, action):
        self.place[1] = max(0, self.place[1] + {"west": -1, "east": 1}.get(action, 0))
        if action == "wait":
            self.mode = "fast" if self.mode == "slow" else "slow"
            self.place[0] = 1 - self.place[0]
        cell = self.rows[self.place[0]][self.place[1]]
        self.weather, self.age = Weather.WET if cell == "#" else self.weather, self.age + 1
        info = {"cell": cell}
        if self.age == 12 and cell != "G":
            info["TimeLimit.truncated"] = True
        reward = {"#": -5, ".": -1, "G": 10}[cell] * len(self.weather.value)
        return {"mode": self.mode, "is_wet": self.weather is Weather.WET}, reward, cell == "G" or self.age == 12, info


class KeepsRecords(Walk):
    def __init__(self):
        self.history, self.seen, self.recent, self.by_place, self.spread = [], set(), deque(maxlen=3), {}, 0.0

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        self.history.append((self.at, copy.deepcopy(info)))
        self.seen.add(self.at)
        self.recent.append(reward)
        self.by_place[self.at] = round(reward, 2)
        self.spread += np.percentile([self.at, 1], 30)
        logger.debug(f"at {self.at:3d} after {len(self.history)} steps")
        info.update(name=str(self.at), angle=math.atan2(self.at, 2), seen=sorted(self.seen))
        return observation, reward, terminated, truncated, info


class Pipeline(Walk):
    def begin(self):
        self.orders, self.ring = [0, 0, 0], np.zeros(3)

    def pay(self):
        self.orders.append(self.at)
        self.ring = np.roll(self.ring, 1)
        self.ring[0] = self.orders.pop(0)
        return sum(self.orders) + 10 * self.ring[-1]


class WrapsRound(Walk):
    def begin(self):
        self.fuel = np.array([200], np.uint8)

    def pay(self):
        return (self.fuel - self.at)[0]


class Masked(Walk):
    """The third action pays 100, and is never legal. The second is legal only on every other step."""

    action_space = spaces.Discrete(3)

    def begin(self):
        self.age = 0

    def action_masks(self):
        return np.array([1, self.age % 2, 0], np.int8)

    def step(self, action):
        assert self.action_masks()[action], "an illegal action"
        self.age += 1
        return 3, [0.0, 1.0, 100.0][action], self.age == 10, False, {}


class Ticker:
    count = 0

    def __getitem__(self, key):
        self.count += 1
        return self.count


class HidesItsState(Walk):
    """It looks like a constant."""

    def __init__(self):
        self.ticker = Ticker()

    def pay(self):
        return self.ticker[0]


WITHOUT_CHANCE = {
    HidesItsState: {},
    NoneUntilReset: {"actions": 4, "bounds": [[0, 3], [0, 3]]},
    Masked: {},
    WrapsRound: {},
    **{kind: {} for kind in (Drifts, ChangesType, AliasWithinAStep, SharesButNeverWrites, NegativeIndices)},
    **{
        kind: {}
        for kind in (MutatedNeverAssigned, OutlivesReset, FloorAndModulo, TextsAndEnums, KeepsRecords, Pipeline)
    },
}


# These draw.


class Draws(Walk):
    """The reward is one draw."""

    def __init__(self, kind):
        self.kind, self.own, self.legacy = kind, np.random.default_rng(1), np.random.RandomState(1)
        self.dice = random.Random(1)

    def pay(self):
        kind, ours = self.kind, self.np_random
        if kind == "random.randint":
            return random.randint(1, 3) + 10 * randint(0, 1)
        if kind == "np.random.randint":
            return np.random.randint(1, 3) + 10 * self.legacy.randint(2, size=2).sum()
        if kind == "integers":
            return ours.integers(1, 3) + 10 * self.own.integers(2, endpoint=True) + 100 * self.action_space.sample()
        if kind == "randrange":
            return random.randrange(1, 8, 3) + 10 * self.dice.randrange(2)
        if kind == "choice":
            return ours.choice([1, 5], p=[0.2, 0.8]) + 10 * np.random.choice(3) + (np.random.choice(["a", "b"]) == "a")
        if kind == "random.choice":
            return random.choice([(1, 2), (3, 4)])[1] + 10 * random.choices([0, 1, 2], weights=[1, 0, 3])[0]
        if kind == "poisson":
            return np.random.poisson(3.5) + ours.binomial(4, 0.3)
        if kind == "normal":
            return random.gauss(2, 3) + ours.normal([0, 1], 2, size=2)[1] + np.random.randn()
        if kind == "exponential":
            return random.expovariate(4) + np.random.exponential(4)
        return random.uniform(2, 5) + np.random.rand(2)[1] + ours.uniform(-1, 0) + random.random()


DRAWS = ("random.randint", "np.random.randint", "integers", "randrange", "choice", "random.choice", "poisson")
DRAWS += ("normal", "exponential", "uniform")


class Chase(gym.Env):
    """A Dict of arrays, a table of moves, and a loop that draws until two places differ."""

    def __init__(self, size=4):
        square = spaces.Box(0, size - 1, (2,), int)
        self.size, self.action_space = size, spaces.Discrete(4)
        self.observation_space = spaces.Dict({"hound": square, "hare": square})
        self.moves = dict(enumerate(np.array(each) for each in ((0, 1), (0, -1), (1, 0), (-1, 0))))

    def reset(self, seed=None, options=None):
        self.rng = np.random.default_rng(seed)
        self.hare = self.hound = self.rng.integers(self.size, size=2)
        while (self.hare == self.hound).all():
            self.hare = self.rng.integers(self.size, size=2)
        return {"hound": self.hound, "hare": self.hare}, {}

    def step(self, action):
        self.hound = (self.hound + self.moves[action]).clip(0, self.size - 1)
        has_caught = np.array_equal(self.hound, self.hare)
        return {"hound": self.hound, "hare": self.hare}, -1, has_caught, False, {}


class OldGym:
    observation_space = spaces.Tuple((spaces.Discrete(3, start=-1), spaces.Box(0, 1, (1,), np.float64)))
    action_space = spaces.Box(-1, 1, (1,))

    def seed(self, seed=None):
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def reset(self):
        self.heat = self.np_random.random()
        return 0, [self.heat]

    def step(self, action):
        self.heat = float(np.clip(self.heat + 0.1 * action[0] + self.np_random.normal(0, 0.02), 0, 1))
        return (int(np.sign(action[0])), [self.heat]), -abs(self.heat - 0.5), False, {}


WITH_CHANCE = {Chase: {"time_limit": 20}, OldGym: {"actions": [-1, 0, 1], "time_limit": 20}}


# These cannot be compiled. The aliases are written so rarely that only reading the code can find it.


class WritesItsStart(Walk):
    def __init__(self):
        self.start = np.zeros(2)

    def begin(self):
        self.place = self.start

    def pay(self):
        if self.np_random.random() < 1e-7:
            self.place[0] += 1
        return self.place[0]


HOME = [0, 0]


class WritesAModulesList(WritesItsStart):
    def begin(self):
        self.place = HOME


class TwoNamesForOneArray(WritesItsStart):
    def begin(self):
        self.place = self.other = np.zeros(2)

    def pay(self):
        return super().pay() + self.other[0]


class WritesThroughAView(Walk):
    def begin(self):
        self.board = np.zeros((2, 2))

    def pay(self):
        if self.np_random.random() < 1e-7:
            flat = self.board.reshape(4)
            flat += 1
        return self.board[0, 0]


class ReadsItsHistory(Walk):
    def begin(self):
        self.path = []

    def pay(self):
        self.path.append(self.at)
        return len(self.path)


class Tank:
    def __init__(self):
        self.level = 0

    def __setattr__(self, name, value):
        vars(self)[name] = value

    def fill(self):
        self.level += 1


class HasAPart(Walk):
    def __init__(self):
        self.tank = Tank()

    def pay(self):
        self.tank.fill()
        return self.tank.level


WITHOUT_CHANCE |= {kind: {} for kind in (WritesItsStart, TwoNamesForOneArray, ReadsItsHistory)}
DECLINED = {
    WritesAModulesList: "changed in place",
    WritesThroughAView: "through reshape",
    HasAPart: "Tank has __setattr__",
}
