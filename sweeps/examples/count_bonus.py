"""A learner of your own: Q-learning that pays itself for trying what it has seldom tried."""

import math

import gpu_core


class CountBonus(gpu_core.Learner):
    """The bonus of Strehl and Littman's MBIE-EB (2008), added to the reward."""

    bonus = gpu_core.Parameter(0.01, min=0, meaning="the bonus for a first visit")
    visits = gpu_core.PerAction(0)

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        self.visits[state, action] += 1
        reward += self.bonus / math.sqrt(self.visits[state, action])
        target = reward + self.gamma * self.q[next_state].max()
        self.q[state, action] += self.alpha * (target - self.q[state, action])
