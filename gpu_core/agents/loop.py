"""One agent's step, and its sampled score, in the compiler's subset. Both cores run these within loops of their own."""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.library.arrays import best_value, pick
from gpu_core.compiler.library.primitives import at_run_time, require, within
from gpu_core.learners.base import summed_q
from gpu_core.learners.declarations import Component, Register
from gpu_core.learners.exploration import GOLDEN
from gpu_core.learners.schedules import CONSTANT, VISITS


class Environment(Component):
    """What a table and a simulator both offer. A state is a number of the environment's own."""

    end: int  # the state after an episode has terminated

    def start(self) -> int:
        """The first reset."""
        return self.reset()

    def reset(self) -> int:
        raise NotImplementedError

    def step(self, state: int, action: int) -> tuple[float, int, bool]:
        """The reward, the next state, and whether the environment itself has cut the episode."""
        raise NotImplementedError

    def reported(self, reward: float) -> float:
        """What the last step adds to the episode's return, where the agent learns from `reward`."""
        return reward

    def row_of(self, state: int) -> int:
        """The state that the environment is in, as the learner sees it."""
        raise NotImplementedError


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

    def start(self) -> None:
        """In a simulator, before its first step."""
        self._environment.fill_q()
        self.chunk.state = self._environment.start()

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
            is_legal = summed_q(learner, row)[action] > -math.inf
            require(is_legal, "act returned an action that is illegal in its state, where q is -inf", learner.act)
        return action

    def choose(self, row: int) -> int:
        self.learner.truncated = False
        return self.learner.next_action if self.learner.on_policy and self.has_next_action else self.act(row)

    def learn(self, row: int, action: int, reward: float, next_row: int, terminated: bool, truncated: bool) -> None:
        learner = self.learner
        self.exploration.took(row, action)
        learner.truncated = truncated
        if learner.on_policy:
            # After the end any action will do, so the user's own act is not asked for one.
            learner.next_action = 0 if self.has_own_act and terminated else self.act(next_row)
            self.has_next_action = 1
        if self.step_sizes.by_visits and not learner.counts_visits:
            learner.alpha = learner.alpha_at(row, action)
        learner.update(row, action, reward, next_row, terminated)
        if self.ticks_each_step:
            self.tick()
        for schedule in self.schedules:
            schedule.count_step()

    def end_episode(self) -> None:
        self.learner.end_episode()
        if self.learner.on_policy:
            self.has_next_action = 0
        if not self.ticks_each_step:
            self.tick()
        for schedule in self.schedules:
            schedule.count_episode()

    def step(self, step: int) -> None:
        """The chunk's `step`-th, from 1."""
        environment, chunk = self._environment, self.chunk
        row = environment.row_of(chunk.state)
        action = self.choose(row)
        reward, state, is_cut = environment.step(chunk.state, action)
        terminated, at_limit = state == environment.end, step == chunk.deadline
        self.learn(row, action, reward, environment.row_of(state), terminated, (at_limit | is_cut) & ~terminated)
        chunk.total += environment.reported(reward)
        if terminated | at_limit | is_cut:
            self.end_episode()
            self.count_episode(step, terminated | is_cut)
            state = environment.reset()
        chunk.state = state

    def count_episode(self, step: int, has_ended: bool) -> None:
        """`has_ended` is false where only the time limit cut it."""
        chunk = self.chunk
        if self.caps_episodes:
            chunk.cut |= ~has_ended
        chunk.episodes += 1
        chunk.finished, chunk.deadline = chunk.total, step + self.time_limit


def stream_for(key: Any, episode: int) -> Any:
    """A generator's state, by SplitMix64's output function. Each episode of a seed has its own."""
    word = key + np.uint64(episode + 1) * 0x9E3779B97F4A7C15
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9
    word = (word ^ word >> 27) * 0x94D049BB133111EB
    return (word ^ word >> 31) >> 1 | 1


class Scorer(Component):
    """The mean return of greedy episodes in a fresh copy of the environment. It is left in `chunk.total`."""

    learner: Any  # which has only `action_values`
    chunk: Any
    episodes: int
    horizon: int
    gamma: float

    def score(self, first_of_ties: int) -> None:
        environment, key = self._environment, self.np_random.state
        ties = np.where(first_of_ties != 0, 0, at_run_time(GOLDEN, np.uint32))
        total, discount = at_run_time(0, np.float64), at_run_time(1, np.float64)
        self.np_random.state = stream_for(key, 0)
        state, episode, age = environment.start(), 0, 0
        # One loop for all the episodes, so that the threads of a warp do not wait for each other's.
        while episode < self.episodes:
            values = self.learner.action_values(environment.row_of(state))
            action = within(pick(values, best_value(values), self.np_random.bits() * ties), self.n_actions)
            reward, state, is_cut = environment.step(state, action)
            total, age = total + (reward if self.gamma == 1 else discount * reward), age + 1
            discount *= self.gamma
            has_ended = (state == environment.end) | is_cut
            if has_ended | (age == self.horizon):
                self.chunk.cut |= ~has_ended
                self.chunk.longest_episode = max(self.chunk.longest_episode, np.where(has_ended, age, 0))
                episode, age, discount = episode + 1, 0, at_run_time(1, np.float64)
                self.np_random.state = stream_for(key, episode)
                state = environment.reset() if episode < self.episodes else state
        self.chunk.total = np.float32(total / self.episodes)
