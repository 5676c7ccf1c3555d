"""One step of one agent in a table, in the compiler's subset. Both cores run this, within loops of their own."""

from typing import Any

import numpy as np

from gpu_core.compiler.library.primitives import below, require, within
from gpu_core.learners.declarations import Component, Register
from gpu_core.learners.schedules import CONSTANT, VISITS


class TableEnvironment(Component):
    """Sampling a `Layout`, whose arrays and sizes these are."""

    offsets: Any
    thresholds: Any
    outcomes: Any  # each in 64 bits: the next state, and above it the reward
    rows_of_states: Any  # None where each state is its own row
    blank: Any
    end: int
    even_outcomes: int
    starts: int
    even_starts: bool
    first_start: int
    start_state: int
    last_outcome: int

    def row_of(self, state: int) -> int:
        """The state as the learner sees it."""
        return within(state if self.rows_of_states is None else self.rows_of_states[state], self._rows, True)

    def outcome(self, number: int) -> tuple[Any, int]:
        both = self.outcomes[number]
        return np.uint32(both >> 32).view(np.float32), int(np.uint32(both))

    def _search(self, low: Any, high: Any, bits: Any) -> Any:
        """The first outcome from `low` to `high` whose threshold the draw does not exceed."""
        while low < high:
            middle = (low + high) >> 1
            is_beyond = bits > self.thresholds[middle]
            low, high = np.where(is_beyond, middle + 1, low), np.where(is_beyond, high, middle)
        return low

    def step(self, state: int, action: int) -> tuple[float, int]:
        cell = state * self.n_actions + action
        if self.even_outcomes == 1:
            self.last_outcome = cell
        elif self.even_outcomes > 1:
            self.last_outcome = cell * self.even_outcomes + below(self.np_random.bits(), self.even_outcomes)
        else:
            self.last_outcome = self._search(self.offsets[cell], self.offsets[cell + 1] - 1, self.np_random.bits())
        return self.outcome(self.last_outcome)

    def reset(self) -> int:
        if self.starts == 1:
            return self.start_state
        first, bits = self.first_start, self.np_random.bits()
        chosen = (
            first + below(bits, self.starts) if self.even_starts else self._search(first, first + self.starts - 1, bits)
        )
        return self.outcome(chosen)[1]


class Agent(Component):
    """A learner in its environment. `chunk` holds what the core's loop keeps: see records.CHUNK_STATE."""

    time = Register(np.float64)  # a schedule's t
    has_next_action = Register(np.int32)
    learner: Any
    exploration: Any
    step_sizes: Any
    schedules: tuple[Any, ...]
    chunk: Any
    ticks_each_step: bool
    time_limit: int
    caps_episodes: bool
    has_own_act: bool

    def set_alpha(self, alpha: Any) -> None:
        self.learner.alpha = np.float32(alpha)

    def set_epsilon(self, epsilon: Any) -> None:
        self.learner.epsilon = np.float32(epsilon)
        self.exploration.set_epsilon(epsilon)

    def begin(self) -> None:
        """When a core takes the agent up."""
        for schedule in self.schedules:
            schedule.follow(self.time)

    def tick(self) -> None:
        timed = [schedule for schedule in self.schedules if schedule.kind not in (CONSTANT, VISITS)]
        if timed:
            self.time += 1
        for schedule in timed:
            schedule.tick(self.time)

    def act(self, row: int) -> int:
        learner, action = self.learner, self.learner.act(row)
        if self.has_own_act:
            is_integer = isinstance(action, int) and not isinstance(action, bool)
            require(is_integer or None, "act must return an action, an integer. Convert it with int().", learner.act)
            require(
                (action >= 0) & (action < self.n_actions), "act returned an action that is out of range", learner.act
            )
        action = within(action, self.n_actions)
        if self.has_own_act and not self.exploration.every_action_is_legal:
            is_legal = self._environment.blank[row, action] == 0
            require(is_legal, "act returned an action that is illegal in its state, where q is -inf", learner.act)
        return action

    def step(self, step: int) -> None:
        """The chunk's `step`-th, from 1."""
        learner, environment, chunk = self.learner, self._environment, self.chunk
        row, learner.truncated = environment.row_of(chunk.state), False
        action = learner.next_action if learner.on_policy and self.has_next_action else self.act(row)
        reward, state = environment.step(chunk.state, action)
        self.exploration.took(row, action)
        next_row, terminated, at_limit = environment.row_of(state), state == environment.end, step == chunk.deadline
        learner.truncated = at_limit & ~terminated

        if learner.on_policy:
            # After the end any action will do, so the user's own act is not asked for one.
            learner.next_action = 0 if self.has_own_act and terminated else self.act(next_row)
            self.has_next_action = 1
        if self.step_sizes.by_visits and not learner.counts_visits:
            learner.alpha = learner.alpha_at(row, action)
        learner.update(row, action, reward, next_row, terminated)

        chunk.total += reward
        if self.ticks_each_step:
            self.tick()
        if terminated | at_limit:
            learner.end_episode()
            if self.caps_episodes:
                chunk.cut |= ~terminated
            chunk.episodes += 1
            chunk.finished, chunk.deadline = chunk.total, step + self.time_limit
            state = environment.reset()
            if learner.on_policy:
                self.has_next_action = 0
            if not self.ticks_each_step:
                self.tick()
        chunk.state = state
