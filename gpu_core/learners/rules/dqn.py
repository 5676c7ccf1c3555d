"""Deep Q-learning from replay."""

from typing import Any

import numpy as np

from gpu_core.learners.declarations import Parameter
from gpu_core.learners.deep import Outputs, ReplayLearner


def huber(error: Any) -> Any:
    """Return half the square of an error of up to 1, and beyond that a line with the same slope."""
    return np.where(abs(error) <= 1, 0.5 * error**2, abs(error) - 0.5)


class Dqn(ReplayLearner):
    """The deep Q-network of Mnih and others (2015)."""

    name = "dqn"
    loss = Parameter("squared", choices=["squared", "huber"], meaning="the loss of each TD error")

    def value_ahead(self, next_state: Any) -> Any:
        return self.target_network(next_state).max()

    def td_error(self, state: Any, action: int, reward: float, discount: float, next_state: Any) -> Any:
        return reward + discount * self.value_ahead(next_state) - self.network(state)[action]

    def sample_loss(self, state: Any, action: int, reward: float, discount: float, next_state: Any) -> float:
        error = self.td_error(state, action, reward, discount, next_state)
        return huber(error) if self.loss == "huber" else 0.5 * error**2

    def sample_priority(self, state: Any, action: int, reward: float, discount: float, next_state: Any) -> float:
        return abs(self.td_error(state, action, reward, discount, next_state))


class DoubleDqn(Dqn):
    """Double DQN (van Hasselt and others, 2016): the network picks the next action, and the target one values it."""

    name = "double_dqn"

    def value_ahead(self, next_state: Any) -> Any:
        return self.target_network(next_state)[self.network(next_state).argmax()]


class QrDqn(ReplayLearner):
    """Quantile regression DQN (Dabney and others, 2018), with their Huber loss at κ = 1."""

    name = "qr_dqn"
    quantiles = Parameter(32, min=1, max=100, meaning="quantiles of each action's return")
    outputs = Outputs(quantiles, "mean")

    def sample_loss(self, state: Any, action: int, reward: float, discount: float, next_state: Any) -> float:
        ahead = self.target_network(next_state)
        targets = reward + discount * ahead[self.values_of(ahead).argmax()]
        total = 0.0
        for number, quantile in enumerate(self.network(state)[action]):
            midpoint = (number + 0.5) / self.quantiles
            for target in targets:
                error = target - quantile
                total += abs(midpoint - (error < 0)) * huber(error)
        return total / self.quantiles

    def sample_priority(self, state: Any, action: int, reward: float, discount: float, next_state: Any) -> float:
        return self.sample_loss(state, action, reward, discount, next_state)
