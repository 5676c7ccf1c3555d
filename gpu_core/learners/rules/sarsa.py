"""SARSA, and the rules that add to it."""

from typing import ClassVar

import numpy as np

from gpu_core.compiler.library.primitives import fma
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Parameter, PerAgent

MOST_STEPS = 64


class Sarsa(Learner):
    """Section 6.4."""

    name = "sarsa"
    is_bounded = True
    on_policy = True

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        target = fma(self.gamma, self.q[next_state, self.next_action], reward)
        self.q[state, action] = fma(self.alpha, target - self.q[state, action], self.q[state, action])


class ExpectedSarsa(Learner):
    """Section 6.6."""

    name = "expected_sarsa"
    is_bounded = True
    refuses: ClassVar = {"exploration": ("ucb",)}

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        target = fma(self.gamma, self.expected_value(next_state), reward)
        self.q[state, action] = fma(self.alpha, target - self.q[state, action], self.q[state, action])


class NStepSarsa(Learner):
    """Section 7.2. At a time limit, the updates that are still to be made bootstrap from the last state and action."""

    name = "n_step_sarsa"
    on_policy = True
    counts_visits = True
    n_steps = Parameter(4, min=1, max=MOST_STEPS, meaning="rewards in each update's return")
    # The steps that await their update, in a ring.
    states, actions, rewards = (
        PerAgent(0, size=MOST_STEPS),
        PerAgent(0, size=MOST_STEPS),
        PerAgent(np.float32(0), size=MOST_STEPS),
    )
    oldest, waiting = PerAgent(0), PerAgent(0)

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        newest = self.place(self.waiting)
        self.states[newest], self.actions[newest], self.rewards[newest] = state, action, reward
        self.waiting += 1
        while self.waiting == self.n_steps or (self.waiting > 0 and (terminated or self.truncated)):
            self.update_oldest(self.q[next_state, self.next_action])

    def place(self, age: int) -> int:
        return (self.oldest + age) & (MOST_STEPS - 1)

    def update_oldest(self, target: float) -> None:
        for age in reversed(range(self.waiting)):
            target = fma(self.gamma, target, self.rewards[self.place(age)])
        state, action = self.states[self.oldest], self.actions[self.oldest]
        self.q[state, action] = fma(self.alpha_at(state, action), target - self.q[state, action], self.q[state, action])
        self.oldest, self.waiting = self.place(1), self.waiting - 1
