"""One step in every copy of the environment, and then one batch, in the compiler's subset."""

from typing import Any

import numpy as np

from gpu_core.agents.experience.replay import ACTION, ENDING, REWARD, TERMINATED, TRUNCATED
from gpu_core.agents.records import NO_TIME_LIMIT
from gpu_core.agents.streams import generator_states
from gpu_core.compiler.library.primitives import at_run_time, restart_loop_count, within
from gpu_core.learners.declarations import Component, Register

RANDOM, EARNED, AGE = range(3)  # a copy's generator, and the return and the length of its episode so far
COPY_NUMBERS = 3


class BatchStepper(Component):
    agent: Any
    chunk: Any
    source: Any  # a `Fresh` or a `Replayed`
    changes: Any  # a `RuleChanges` or a `QLearningErrors`
    returns: Any  # how rewards are summed
    by_episodes: bool
    # These have a row for each copy.
    numbers: Any
    states: Any  # as the environment numbers it
    state_words: Any  # and as it is kept for the learner
    own_state: tuple[Any, ...]  # pairs: a part of the environment's own state, and where the copies keep theirs
    budget = Register(np.float64, column="budget in all")

    def start(self) -> None:
        environment = self._environment
        stream = self.np_random.state
        environment.fill_q()
        environment.pass_over_reset()
        own_random = self.np_random.state
        self.changes.start()
        for copy in range(at_run_time(len(self.states), np.int32)):
            self.np_random.state = generator_states(stream + np.uint64(copy))
            self._put_away(copy, environment.start())
        self.np_random.state = own_random

    def _take_up(self, copy: int) -> None:
        self.np_random.state = self.numbers[copy, RANDOM].view(np.uint64)
        for live, kept in self.own_state:
            live[:] = kept[copy]

    def _put_away(self, copy: int, state: int) -> None:
        self.numbers[copy, RANDOM] = self.np_random.state.view(np.float64)
        self.states[copy] = state
        for at, word in enumerate(self._environment.words_of(state)):
            self.state_words[copy, at] = word
        for live, kept in self.own_state:
            kept[copy] = live

    def step(self, step: int) -> None:
        chunk = self.chunk
        active = at_run_time(len(self.states), np.int32)
        if not self.by_episodes:  # the last step may need only some of the copies
            active = np.int32(min(np.float64(active), self.budget - np.float64(chunk.all_steps)))
        episodes, ending = self._step_copies(active)
        self._learn(active)
        # With several copies, a rule whose `end_episode` keeps anything is refused.
        if len(self.states) == 1 and ending != 0:
            self.agent.learner.truncated = ending == TRUNCATED
            restart_loop_count()
            self.agent.learner.end_episode()

        self.agent.count_steps_of_copies(active, episodes, self.by_episodes)

    def _step_copies(self, active: int) -> tuple[int, Any]:
        """Step the first `active` copies. Return how many episodes are over, and the last copy's ENDING."""
        environment = self._environment
        agent = self.agent
        chunk = self.chunk
        own_random = self.np_random.state
        gained = at_run_time(0, np.float64)
        finished = at_run_time(0, np.float64)
        episodes = 0
        ending: Any = 0
        for number in range(active):
            copy = within(number, len(self.states))
            self._take_up(copy)
            restart_loop_count()
            row = environment.state_from(self.state_words[copy])
            action = agent.choose(row)
            agent.exploration.took(row, action)
            reward, state, is_cut = environment.step(self.states[copy], action)

            age = self.numbers[copy, AGE] + 1
            terminated = state == environment.end
            is_over = terminated | is_cut | (agent.time_limit != NO_TIME_LIMIT and age == agent.time_limit)
            ending = np.where(terminated, TERMINATED, np.where(is_over, TRUNCATED, 0))
            self._record(copy, action, reward, state, ending)
            term = self.returns.term(environment.reported(reward))
            gained = self.returns.plus(gained, term)
            earned = self.returns.plus(self.numbers[copy, EARNED], term)

            if is_over:
                if agent.caps_episodes:
                    chunk.cut |= ~(terminated | is_cut)
                finished = self.returns.plus(finished, earned)
                chunk.finished_steps += np.uint64(age)
                episodes += 1
                state = environment.reset()
            else:
                environment.pass_over_reset()
            self.numbers[copy, EARNED] = np.where(is_over, 0, earned)
            self.numbers[copy, AGE] = np.where(is_over, 0, age)
            self._put_away(copy, state)
        self.np_random.state = own_random
        chunk.total_return += self.returns.read(gained)
        chunk.finished_return += self.returns.read(finished)
        return episodes, ending

    def _record(self, copy: int, action: int, reward: Any, next_state: int, ending: Any) -> None:
        size = self.state_words.shape[1]
        transition = self.source.room_for(copy)
        transition[:size] = self.state_words[copy]
        for at, word in enumerate(self._environment.words_of(next_state)):
            transition[size + at] = word
        transition[2 * size + ACTION] = action
        transition[2 * size + REWARD] = np.float32(reward).view(np.int32)
        transition[2 * size + ENDING] = ending
        self.source.add()

    def _learn(self, added: int) -> None:
        size = self.state_words.shape[1]
        count = self.source.draw(added)
        self.changes.begin_batch()
        for item in range(count):
            transition = self.source.transition(item)
            action = within(transition[2 * size + ACTION], self.n_actions)
            reward = transition[2 * size + REWARD].view(np.float32)
            ending = transition[2 * size + ENDING]
            next_state = self._environment.state_from(transition[size : 2 * size])
            self.agent.learner.truncated = ending == TRUNCATED
            outcome = reward, next_state, ending == TERMINATED
            error = self.changes.add(transition[:size], action, outcome, self.source.importance(item))
            self.source.note_error(item, error)
        for item in range(count):
            transition = self.source.transition(item)
            self.changes.apply(transition[:size], within(transition[2 * size + ACTION], self.n_actions))
        self.source.finish()
