"""Q-learning, and the rules that add to it."""

import numpy as np

from gpu_core.compiler.library.primitives import fma
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Parameter
from gpu_core.learners.model import Model


class QLearning(Learner):
    """Q-learning (section 6.5)."""

    name = "q_learning"
    is_bounded = True

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        target = fma(self.gamma, np.max(self.q[next_state]), reward)
        self.q[state, action] = fma(self.alpha, target - self.q[state, action], self.q[state, action])


class DoubleQ(Learner):
    """Double Q-learning (section 6.7).

    A coin says which table learns. That one picks the next action, and the other values it.
    """

    name = "double_q"
    is_bounded = True
    q_tables = 2
    counts_visits = True

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        bits = self.np_random.bits()
        coin = int(bits >> 31)  # the top bit. The others break a tie
        learning = self.q[coin]
        other = self.q[1 - coin]
        best = self.greedy_action(learning[next_state], bits << 1)
        target = fma(self.gamma, other[next_state, best], reward)
        alpha = self.alpha_at(state, action, coin)
        learning[state, action] = fma(alpha, target - learning[state, action], learning[state, action])


class DynaQ(Learner):
    """Dyna-Q (section 8.2): each real update is followed by some on remembered steps."""

    name = "dyna_q"
    is_bounded = True
    counts_visits = True
    planning_steps = Parameter(5, min=0, max=1000, meaning="model updates for each real step")
    model = Model()

    def back_up(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        target = fma(self.gamma, np.max(self.q[next_state]), reward)
        self.q[state, action] = fma(self.alpha_at(state, action), target - self.q[state, action], self.q[state, action])

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        self.back_up(state, action, reward, next_state, terminated)
        self.model.remember(state, action)
        for _ in range(self.planning_steps):
            self.back_up(*self.model.sample())
