"""Scoring a game's greedy policies exactly, in the compiler's subset. Each player takes the first of any ties."""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library.primitives import at_run_time
from gpu_core.environments.tables.exact.chain import NOTABLY_CUT
from gpu_core.learners.declarations import Component

NOW, NEXT = range(2)
SETTLED = 1e-12  # the change in the distribution over states, in one sweep


class GameScorer(Component):
    rules: Any
    summaries: tuple[Any, ...]  # for each player, as are the next two
    sights: tuple[Any, ...]
    long_run_rewards: tuple[Any, ...]
    cycle_length: Any
    masses: Any  # [NOW or NEXT, state]: distributions over the states, in float64. None where play is a cycle
    chunk: Any
    ends: bool
    time_limit: int | None
    horizon: int
    gamma: float
    most_sweeps: int

    def score_agent(self, first_of_ties: int) -> None:
        """Leave in `chunk.total` the players' mean return; or if the game never ends, their mean reward a step."""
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
        players = zip(self.summaries, self.sights, strict=True)
        return self.rules.joint([summaries.greedy(sight.row_of(state)) for summaries, sight in players])

    def _outcome(self, state: int) -> Any:
        """Return where greedy play leads, in a game without chance."""
        return self.rules.draw(state, self._greedy(state))

    def _of_cycle(self) -> Any:
        """Return the mean rewards in the cycle. Brent's method finds it, leaving a mark at every power of two."""
        rules = self.rules
        marked = self.chunk.state
        length = 1
        power = 1
        state = rules.after(marked, self._outcome(marked))
        while state != marked:
            if length == power:
                marked = state
                length = 0
                power *= 2
            state = rules.after(state, self._outcome(state))
            length += 1
        self.cycle_length = length
        total = np.zeros(len(self.summaries), np.float64)
        for _ in range(length):
            outcome = self._outcome(state)
            total += rules.exact_rewards[outcome]
            state = rules.after(state, outcome)
        return total / length

    def _spread(self) -> Any:
        """Step from NOW into NEXT, whose last state is the end, and return each player's expected reward."""
        rules = self.rules
        rewards = np.zeros(len(self.summaries), np.float64)
        self.masses[NEXT] = 0
        for state in range(rules.states):
            mass = self.masses[NOW, state]
            if mass > 1e-200:  # subnormal numbers are slow
                for outcome in rules.outcomes(state, self._greedy(state)):
                    share = mass * rules.chance(outcome)
                    rewards += share * rules.exact_rewards[outcome]
                    self.masses[NEXT, rules.after(state, outcome)] += share
        return rewards

    def _in_the_limit(self) -> Any:
        """Return the long-run rewards, or NaN if play does not settle. Half of the mass stays put, so a cycle does."""
        self.masses[NOW] = 0
        self.masses[NOW, self.chunk.state] = 1
        rewards = np.zeros(len(self.summaries), np.float64)
        change = at_run_time(1, np.float64)
        sweeps = 0
        while change > SETTLED and sweeps < self.most_sweeps:
            rewards[:] = self._spread()
            ended = self.masses[NEXT, self.rules.states]
            change = at_run_time(0, np.float64)
            sweeps += 1
            for state in range(self.rules.states):
                now = self.masses[NOW, state]
                then = self.masses[NEXT, state] + ended * self.rules.start_chance(state)
                self.masses[NOW, state] = (now + then) / 2
                change += abs(then - now)
        return np.where(change > SETTLED, math.nan, rewards)

    def _of_episode(self, horizon: int, gamma: float) -> Any:
        """Return each player's expected return, and the expected steps."""
        for state in range(self.rules.states):
            self.masses[NOW, state] = self.rules.start_chance(state)
        earned = np.zeros(len(self.summaries), np.float64)
        age = 0
        steps = at_run_time(0, np.float64)
        alive = at_run_time(1, np.float64)
        discount = at_run_time(1, np.float64)
        while age < horizon and alive > 1e-15:
            earned += discount * self._spread()
            steps += alive
            discount *= gamma
            age += 1
            alive = at_run_time(0, np.float64)
            for state in range(self.rules.states):
                self.masses[NOW, state] = self.masses[NEXT, state]
                alive += self.masses[NEXT, state]
        self.chunk.cut = alive > NOTABLY_CUT
        return earned, steps
