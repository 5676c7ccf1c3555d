"""A small simulator with no luck in it, so that a plain loop can say exactly what any policy gets."""

import numpy as np
from gymnasium import spaces

DAYS = 6
SUMMARIES = {"sold": "sum", "served": "mean", "stock": "last", "price": "max", "change": "min", "empty": "sum"}


class Stall:
    """It makes 0 to 2 pies a day, for a demand that goes round. `bonus` pays for each pie made, sold or not."""

    action_space = spaces.Discrete(3)

    def __init__(self, demands=(1, 2, 0), price=3.0, bonus=0.0, cost=1.0, days=DAYS):
        self.demands = list(demands)
        self.price = price
        self.bonus = bonus
        self.cost = cost
        self.days = days
        self.observation_space = spaces.Box(0, days, (1,), np.int64)

    def reset(self):
        self.day = 0
        return np.array([0])

    def step(self, made):
        demand = self.demands[self.day % 3]
        sold = min(made, demand)
        self.day += 1
        reward = self.price * sold + (self.bonus - self.cost) * made
        info = {"sold": sold, "served": sold == demand, "price": np.float32(self.price + self.day), "change": made - 1}
        if made == 0:
            info["empty"] = 1
        if self.day == self.days:
            info["stock"] = made - sold
        info["note"] = "closed"
        return np.array([self.day]), reward, self.day == self.days, False, info


def steadily(observation, pies):
    return pies


def idly(observation):
    return 0


def plain_episode(policy, **kwargs):
    """Return the return, and each metric of SUMMARIES, of one episode."""
    stall = Stall(**kwargs)
    observation = stall.reset()
    total = 0.0
    infos = []
    is_over = False
    while not is_over:
        observation, reward, is_over, _, info = stall.step(int(policy(observation)))
        total += reward
        infos.append(info)
    return {
        "greedy_return": total,
        "info_sold": sum(info["sold"] for info in infos),
        "info_served": np.mean([info["served"] for info in infos]),
        "info_stock": infos[-1]["stock"],
        "info_price": max(info["price"] for info in infos),
        "info_change": min(info["change"] for info in infos),
        "info_empty": sum(info.get("empty", 0) for info in infos),
    }


def greedy_in(q):
    return lambda observation: q[observation[0]].argmax()


def stall(**kwargs):
    return {"python": "tests.support.stalls:Stall", "kwargs": kwargs}
