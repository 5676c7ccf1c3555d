"""Scoring a game's greedy policies exactly, in the compiler's subset. Each player takes the first of any ties."""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library.primitives import at_run_time
from gpu_core.environments.tables.endings import NOTABLY_CUT
from gpu_core.learners.declarations import Component

NOW, NEXT = range(2)
SETTLED = 1e-12  # the change in the distribution over states, in one sweep


class GameScorer(Component):
    rules: Any
    summaries: tuple[Any, ...]  # for each player, as are the next
    long_run_rewards: tuple[Any, ...]
    cycle_length: Any
    masses: Any  # [NOW or NEXT, state, half]: distributions over the states, in float64. None where play is a cycle
    chunk: Any
    ends: bool
    time_limit: int | None
    horizon: int
    gamma: float
    most_sweeps: int

    def score_agent(self, first_of_ties: int) -> None:
        """It leaves in `chunk.total` the players' mean return; or if the game never ends, their mean reward a step."""
        if self.masses is None:
            rewards = self._of_cycle()
        elif self.time_limit is None:
            rewards = self._in_the_limit()
        else:
            earned, steps = self._of_episode(self.time_limit, 1.0)
            rewards = earned / steps
        for player in range(len(self.summaries)):
            self.long_run_rewards[player][()] = rewards[player]
        scores = self._of_episode(self.horizon, self.gamma)[0] if self.ends else rewards
        self.chunk.total = np.float32(np.sum(scores) / len(self.summaries))

    def _greedy(self, state: int) -> Any:
        return self.rules.joint([each.greedy(state) for each in self.summaries])

    def _outcome(self, state: int) -> Any:
        """In a game without chance."""
        return self.rules.draw(state, self._greedy(state))

    def _of_cycle(self) -> Any:
        """Brent's method finds its length: a mark is left behind at every power of two."""
        rules, marked, length, power = self.rules, self.chunk.state, 1, 1
        state = rules.after(marked, self._outcome(marked))
        while state != marked:
            if length == power:
                marked, length, power = state, 0, 2 * power
            state, length = rules.after(state, self._outcome(state)), length + 1
        self.cycle_length, total = length, np.zeros(len(self.summaries), np.float64)
        for _ in range(length):
            outcome = self._outcome(state)
            total += rules.exact_rewards[outcome]
            state = rules.after(state, outcome)
        return total / length

    def _mass(self, which: int, state: int) -> Any:
        low, high = np.uint32(self.masses[which, state, 0]), np.uint32(self.masses[which, state, 1])
        return (np.uint64(high) << 32 | np.uint64(low)).view(np.float64)

    def _put(self, which: int, state: int, mass: Any) -> None:
        bits = at_run_time(mass, np.float64).view(np.uint64)
        self.masses[which, state, 0], self.masses[which, state, 1] = np.uint32(bits), np.uint32(bits >> 32)

    def _spread(self) -> Any:
        """One step from NOW into NEXT, whose last state is the end. Returns each player's expected reward."""
        rules, rewards = self.rules, np.zeros(len(self.summaries), np.float64)
        self.masses[NEXT] = 0
        for state in range(rules.states):
            mass = self._mass(NOW, state)
            if mass > 1e-200:  # subnormal numbers are slow
                for outcome in rules.outcomes(state, self._greedy(state)):
                    share, after = mass * rules.chance(outcome), rules.after(state, outcome)
                    rewards += share * rules.exact_rewards[outcome]
                    self._put(NEXT, after, self._mass(NEXT, after) + share)
        return rewards

    def _in_the_limit(self) -> Any:
        """NaN if it does not settle. Half of the mass stays put in each sweep, so that a cycle settles too."""
        self.masses[NOW] = 0
        self._put(NOW, self.chunk.state, 1)
        rewards, change, sweeps = np.zeros(len(self.summaries), np.float64), at_run_time(1, np.float64), 0
        while change > SETTLED and sweeps < self.most_sweeps:
            rewards[:] = self._spread()
            ended, change, sweeps = self._mass(NEXT, self.rules.states), at_run_time(0, np.float64), sweeps + 1
            for state in range(self.rules.states):
                now, then = self._mass(NOW, state), self._mass(NEXT, state) + ended * self.rules.start_chance(state)
                self._put(NOW, state, (now + then) / 2)
                change += abs(then - now)
        return np.where(change > SETTLED, math.nan, rewards)

    def _of_episode(self, horizon: int, gamma: float) -> Any:
        """Each player's expected return, and the expected steps."""
        for state in range(self.rules.states):
            self._put(NOW, state, self.rules.start_chance(state))
        earned, age = np.zeros(len(self.summaries), np.float64), 0
        steps, alive, discount = at_run_time(0, np.float64), at_run_time(1, np.float64), at_run_time(1, np.float64)
        while age < horizon and alive > 1e-15:
            earned += discount * self._spread()
            steps, alive, discount, age = steps + alive, at_run_time(0, np.float64), discount * gamma, age + 1
            for state in range(self.rules.states):
                self._put(NOW, state, self._mass(NEXT, state))
                alive += self._mass(NEXT, state)
        self.chunk.cut = alive > NOTABLY_CUT
        return earned, steps
