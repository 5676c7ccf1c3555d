"""How an agent chooses its actions from its values. Illegal actions have the value -inf."""

from typing import Any

import numpy as np

from gpu_core.compiler.library.arrays import best_value, pick
from gpu_core.compiler.library.math import exp_of_negative, log_of_positive
from gpu_core.compiler.library.primitives import fma, larger, summary_of
from gpu_core.compiler.library.random import next_bits
from gpu_core.learners.base import Learner, summed_q
from gpu_core.learners.declarations import Component, PerAction, Register
from gpu_core.learners.schedules import MOST_VISITS

HIGHEST = float(np.finfo(np.float32).max)
LOWEST = -HIGHEST  # every legal action's value is at least this
LARGEST_BITS = 2.0**32 - 1
LEAST_TEMPERATURE = 1e-37  # whose inverse is still a float32
GOLDEN = 0x9E3779B9  # 2^32 over the golden ratio: bits times this are a second draw, evenly spread against the first


class Exploration(Component):
    """A way to choose actions. Each kind defines `choose`, and `expected_value` for the mean value of its choice."""

    every_action_is_legal: bool
    has_users_values: bool  # from an `action_values` of their own
    # These series are for compiled code. An agent that runs in plain Python is given NumPy's functions instead.
    exp = staticmethod(exp_of_negative)
    log = staticmethod(log_of_positive)

    def set_epsilon(self, epsilon: Any) -> None:
        """Take epsilon's new value from its schedule. By default it is not needed."""

    def took(self, state: int, action: int) -> None:
        """Note the action that the agent has taken, whoever chose it. By default it is not needed."""

    def will_explore(self) -> Any:
        """Tell whether the next `choose` is sure to need no more of the values than which are legal."""
        return False

    def values_of(self, learner: Learner, state: int) -> np.ndarray:
        """Give the values to choose by. The user's own may have lost the -inf of an illegal action, as -q does."""
        values = learner.action_values(state)
        if self.has_users_values and not self.every_action_is_legal:
            return np.where(summed_q(learner, state) > -np.inf, values, -np.inf)
        return values

    def is_legal(self, value: Any) -> Any:
        return self.every_action_is_legal or value >= LOWEST


class EpsilonGreedy(Exploration):
    """Any legal action with the chance epsilon, and otherwise one of the best."""

    explore_below = Register(np.uint32)  # epsilon, as a threshold for 32 random bits
    tie_multiplier = Register(np.uint32, column="tie_multiplier")

    def set_epsilon(self, epsilon: Any) -> None:
        self.explore_below = np.uint32(epsilon * LARGEST_BITS)

    def will_explore(self) -> Any:
        """Tell whether `choose` will explore, if it makes the next draw. It then needs to know only what is legal."""
        return next_bits(self.np_random) < self.explore_below

    def choose(self, learner: Learner, state: int) -> Any:
        """Choose an action. One draw says whether to explore, and which of the legal or the best actions to take."""
        values = self.values_of(learner, state)
        bits = self.np_random.bits()
        explores = bits < self.explore_below
        summary = summary_of(values)
        if summary is not None:
            # The same action as below, without reading the row.
            summaries, row = summary
            action = np.where(explores, self._environment.random_action(row, bits * GOLDEN), summaries.greedy(row))
            if explores | (self.tie_multiplier == 0) | ~summaries.is_tied(row):
                return action
        floor = np.where(explores, LOWEST, best_value(values))
        return pick(values, floor, bits * np.where(explores, GOLDEN, self.tie_multiplier))

    def expected_value(self, learner: Learner, state: int) -> float:
        values = self.values_of(learner, state)
        count = 0.0  # of the legal actions
        total: Any = 0.0
        for value in values:
            total += np.where(self.is_legal(value), value, 0.0)
            count += self.is_legal(value)
        best = best_value(values)
        return fma(learner.epsilon, total * (1 / count) - best, best)


class Softmax(Exploration):
    """Boltzmann exploration: each action in proportion to e^(Q / temperature)."""

    coldness = Register(np.float32)

    def set_temperature(self, temperature: Any) -> None:
        # At 0 the best actions share all the weight.
        self.coldness = 1 / larger(np.float32(temperature), LEAST_TEMPERATURE)

    def weights(self, values: np.ndarray) -> np.ndarray:
        """Return each action's weight. The best has 1, so that none overflows."""
        weights = np.empty(self.n_actions)
        best = best_value(values)
        for action, value in enumerate(values):
            weights[action] = self.exp(np.float32((value - best) * self.coldness))
        return weights

    def choose(self, learner: Learner, state: int) -> int:
        return self.np_random.weighted(self.weights(self.values_of(learner, state)))

    def expected_value(self, learner: Learner, state: int) -> float:
        values = self.values_of(learner, state)
        weights = self.weights(values)
        best = best_value(values)
        total: Any = 0.0
        for value, weight in zip(values, weights, strict=True):
            total += np.where(weight > 0, weight * (value - best), 0.0)
        return best + total / np.sum(weights)


class UpperConfidenceBound(Exploration):
    """Sutton and Barto's section 2.7, in each state: the best Q + c √(ln t / N), with untried actions first."""

    c = Register(np.float32, column="ucb_c")
    counts = PerAction(0)

    def took(self, state: int, action: int) -> None:
        self.counts[state, action] = min(self.counts[state, action] + 1, MOST_VISITS)

    def choose(self, learner: Learner, state: int) -> int:
        counts = self.counts[state].astype(float)
        bounds = np.empty(self.n_actions)
        log_of_visits = self.log(1 + np.sum(counts))
        for action, value in enumerate(self.values_of(learner, state)):
            bound = fma(self.c, np.sqrt(log_of_visits / larger(counts[action], 1)), value)
            bounds[action] = np.where((counts[action] == 0) & self.is_legal(value), HIGHEST, bound)
        return learner.greedy_action(bounds)

    def expected_value(self, learner: Learner, state: int) -> float:
        raise ValueError("exploration is ucb, which has no chances to average over. Use epsilon_greedy or softmax.")


EXPLORATIONS = {"epsilon_greedy": EpsilonGreedy, "softmax": Softmax, "ucb": UpperConfidenceBound}
