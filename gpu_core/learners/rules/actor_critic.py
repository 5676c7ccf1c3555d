"""One-step actor-critic."""

from typing import ClassVar

import numpy as np

from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Parameter, PerState


class ActorCritic(Learner):
    """Actor-critic (section 13.5), with a softmax policy and no factor of gamma^t. `q` holds the preferences."""

    name = "actor_critic"
    refuses: ClassVar = {"alpha_schedule": ("visits",)}  # which counts actions, and the critic has none
    actor_alpha = Parameter(0.1, min=0, meaning="the actor's learning rate; alpha is the critic's")
    values = PerState(np.float32(0))

    def policy(self, state: int) -> np.ndarray:
        """Return the chance of each action."""
        weights = np.exp(self.q[state] - np.max(self.q[state]))
        return weights * (1 / np.sum(weights))

    def act(self, state: int) -> int:
        return self.np_random.choice(self.n_actions, p=self.policy(state))

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        error = reward + self.gamma * self.values[next_state] - self.values[state]
        self.values[state] += self.alpha * error
        gradient = -self.policy(state)
        gradient[action] += 1
        self.q[state] += self.actor_alpha * error * gradient
