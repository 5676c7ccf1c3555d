"""SARSA, and the rules that add to it."""

from typing import ClassVar

import numpy as np

from gpu_core.compiler.library.primitives import fma
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Parameter, PerAgent

MOST_STEPS = 64  # a power of two, so that a mask takes a place round the ring


class Sarsa(Learner):
    """SARSA (section 6.4)."""

    name = "sarsa"
    is_bounded = True
    on_policy = True

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        target = fma(self.gamma, self.q[next_state, self.next_action], reward)
        self.q[state, action] = fma(self.alpha, target - self.q[state, action], self.q[state, action])


class ExpectedSarsa(Learner):
    """Expected SARSA (section 6.6)."""

    name = "expected_sarsa"
    is_bounded = True
    refuses: ClassVar = {"exploration": ("ucb",)}

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        target = fma(self.gamma, self.expected_value(next_state), reward)
        self.q[state, action] = fma(self.alpha, target - self.q[state, action], self.q[state, action])


class NStepSarsa(Learner):
    """n-step SARSA (section 7.2).

    At a time limit, the updates that are still to be made bootstrap from the last state and action.
    """

    name = "n_step_sarsa"
    on_policy = True
    counts_visits = True
    n_steps = Parameter(4, min=1, max=MOST_STEPS, meaning="rewards in each update's return")
    # The steps that await their update, in a ring.
    states = PerAgent(0, size=MOST_STEPS)
    actions = PerAgent(0, size=MOST_STEPS)
    rewards = PerAgent(np.float32(0), size=MOST_STEPS)
    oldest = PerAgent(0)  # its place
    waiting = PerAgent(0)  # their count

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        newest = self.place(self.waiting)
        self.states[newest] = state
        self.actions[newest] = action
        self.rewards[newest] = reward
        self.waiting += 1
        while self.waiting == self.n_steps or (self.waiting > 0 and (terminated or self.truncated)):
            self.update_oldest(self.q[next_state, self.next_action])

    def place(self, age: int) -> int:
        """Return the place in the ring of the step that came so many after the oldest."""
        return (self.oldest + age) & (MOST_STEPS - 1)

    def update_oldest(self, target: float) -> None:
        """Update the oldest step towards its return, which ends in `target`, and drop it."""
        for age in reversed(range(self.waiting)):
            target = fma(self.gamma, target, self.rewards[self.place(age)])
        state = self.states[self.oldest]
        action = self.actions[self.oldest]
        self.q[state, action] = fma(self.alpha_at(state, action), target - self.q[state, action], self.q[state, action])
        next_oldest = self.place(1)
        still_waiting = self.waiting - 1
        self.oldest = next_oldest
        self.waiting = still_waiting
