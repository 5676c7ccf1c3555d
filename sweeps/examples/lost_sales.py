"""The lost-sales inventory problem of Zipkin (2008), Operations Research 56(5), and the usual rule for it.

An order arrives `lead_time` periods after it is placed. Each unit that is left after a period's demand costs
`holding_cost`, and each unit of demand that is not met costs `penalty`, and is lost. The reward is minus the cost.
"""

from typing import Any

import gymnasium
import numpy as np

MAX_ORDER = 17
CAPACITY = 30  # any more is turned away. No good policy comes near it


class LostSales(gymnasium.Env[Any, Any]):
    """Its observation is the stock after today's arrival, and then the orders under way, the oldest first."""

    def __init__(
        self,
        lead_time: int = 2,
        mean_demand: float = 5.0,
        holding_cost: float = 1.0,
        penalty: float = 4.0,
        max_order: int = MAX_ORDER,
    ) -> None:
        if lead_time < 1:
            raise ValueError(f"lead_time is {lead_time}, but must be at least 1")
        self.lead_time = lead_time
        self.mean_demand = mean_demand
        self.holding_cost = holding_cost
        self.penalty = penalty
        self.usual_order = min(round(mean_demand), max_order)
        self.action_space = gymnasium.spaces.Discrete(max_order + 1)
        self.observation_space = gymnasium.spaces.MultiDiscrete([CAPACITY + 1] + [max_order + 1] * (lead_time - 1))

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        # It starts as a running store would be, so that an episode's mean cost is close to that of the long run.
        self.stock = min(self.usual_order + 2, CAPACITY)
        self.orders = [self.usual_order] * (self.lead_time - 1)
        return np.array([self.stock, *self.orders]), {}

    def step(self, order: int) -> Any:
        demand = self.np_random.poisson(self.mean_demand)
        lost = max(demand - self.stock, 0)
        left = max(self.stock - demand, 0)
        cost = self.holding_cost * left + self.penalty * lost
        self.orders.append(order)
        self.stock = min(left + self.orders.pop(0), CAPACITY)
        return np.array([self.stock, *self.orders]), -cost, False, False, {"lost": lost, "served": lost == 0}


def base_stock(observation: np.ndarray, level: int, max_order: int = MAX_ORDER) -> int:
    """Order up to the level, counting what is under way."""
    return min(max(level - observation.sum(), 0), max_order)
