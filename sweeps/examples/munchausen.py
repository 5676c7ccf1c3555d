"""Munchausen DQN (Vieillard, Pietquin and Geist, 2020), as a rule of your own."""

from typing import Any

import numpy as np

import gpu_core


def soft_maximum(values: Any, softness: float) -> Any:
    best = values.max()
    return best + softness * np.log(np.sum(np.exp((values - best) / softness)))


class Munchausen(gpu_core.ReplayLearner):
    """Soft Q-learning, with the scaled log-probability of the agent's own action added to its reward."""

    softness = gpu_core.Parameter(0.03, min=1e-6, meaning="the temperature of the target's policy")
    bonus = gpu_core.Parameter(0.9, min=0, max=1, meaning="the weight of the log-probability")

    def sample_loss(self, state: Any, action: int, reward: float, discount: float, next_state: Any) -> float:
        here = self.target_network(state)
        scaled_log_policy = max(here[action] - soft_maximum(here, self.softness), -1.0)
        ahead = soft_maximum(self.target_network(next_state), self.softness)
        target = reward + self.bonus * scaled_log_policy + discount * ahead
        error = target - self.network(state)[action]
        self.log("td_error", abs(error))
        return 0.5 * error**2
