"""A shop that orders stock each day, meets a random demand, and waits two days for each order."""

from typing import Any

import gymnasium
import numpy as np


class Shop(gymnasium.Env[Any, Any]):
    def __init__(self, mean_demand: float = 2.0, lead_time: int = 2) -> None:
        self.mean_demand, self.lead_time = mean_demand, lead_time
        self.action_space = gymnasium.spaces.Discrete(5)  # units to order
        self.observation_space = gymnasium.spaces.MultiDiscrete([13] + [5] * lead_time)  # stock, and orders on the way

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.stock, self.orders = 6, [0] * self.lead_time
        return np.array([self.stock, *self.orders]), {}

    def step(self, order: int) -> Any:
        self.orders.append(order)
        self.stock = min(self.stock + self.orders.pop(0), 12)
        sold = min(self.stock, self.np_random.poisson(self.mean_demand))
        self.stock -= sold
        profit = 5 * sold - 2 * order - 0.3 * self.stock - (1 if order else 0)
        return np.array([self.stock, *self.orders]), profit, False, False, {"sold": sold}
