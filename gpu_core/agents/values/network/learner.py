"""DQN's loop and its loss, for both cores. A team of threads runs this for each agent: see `library.teams`."""

from typing import Any

import numpy as np

from gpu_core.agents.loop import Agent
from gpu_core.agents.records import FIRST_DECAY, LARGEST_ERROR, SECOND_DECAY
from gpu_core.agents.values.network.layout import NetworkLayout
from gpu_core.agents.values.network.network import Network
from gpu_core.agents.values.network.replay import Replay, scramble
from gpu_core.compiler.library.primitives import fma
from gpu_core.compiler.library.teams import call, is_leader, shared_out, sync
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Component, Register

ACTION, REWARD, TERMINATED = range(3)  # a transition's words, after those of its two observations


class NetworkLearner(Learner):
    """The leader acts and stores, as any learner does. The whole team then learns."""

    layout: NetworkLayout
    rule: Any  # a `rules.dqn.Dqn`, which has the parameters
    network: Network
    replay: Replay
    observer: Any
    chunk: Any
    batch: Any  # these four have a row or a number for each sample of a pass
    actions: Any
    targets: Any
    slopes: Any
    since_start = Register(np.int32)  # counts of steps
    since_update = Register(np.int32)
    since_copy = Register(np.int32)
    rate = Register(np.float32)  # alpha at the step that an update follows, and random bits for its batches
    drawn = Register(np.uint32)
    first_weight = Register(np.float32)  # of all the gradients in each of Adam's averages: 1 − decay^steps
    second_weight = Register(np.float32)

    def look(self, state: int) -> None:
        if self._exploration.will_explore():
            sync()
        else:
            self.network.look_at(self.observer.observation(state))

    def action_values(self, state: int) -> Any:
        return self.network.values(self.observer.observation(state))

    def act(self, state: int) -> int:
        self._store(0, state)
        return self.explore(state)

    def _store(self, first: int, state: Any) -> None:
        transition = self.replay.transitions[self.replay.next_slot]
        for at, word in enumerate(self.observer.observation(state)):
            transition[first + at] = word

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        # A table's end has no features, and nothing that follows an end is used.
        self._store(self.layout.observation_words, np.where(terminated, state, next_state))
        fields, rule = self.replay.transitions[self.replay.next_slot, 2 * self.layout.observation_words :], self.rule
        fields[ACTION], fields[TERMINATED] = action, terminated
        fields[REWARD] = np.float32(reward).view(np.int32)
        self.replay.keep()
        self.since_start = min(self.since_start + 1, 2**30)
        self.since_update = np.where(self.since_update + 1 >= rule.train_period, 0, self.since_update + 1)
        self.since_copy = np.where(self.since_copy + 1 >= rule.target_period, 0, self.since_copy + 1)
        if self.is_due():
            self.rate, self.drawn = self.alpha, self.np_random.bits()

    def is_due(self) -> Any:
        return (self.since_update == 0) & (self.since_start > self.rule.learning_starts)

    def learn(self) -> None:
        is_copied = self.since_copy == 0
        if self.is_due() & (self.chunk.fault == 0):
            first, second = self.first_weight, self.second_weight
            for number in range(self.rule.gradient_steps):
                first, second = fma(FIRST_DECAY, first, 1 - FIRST_DECAY), fma(SECOND_DECAY, second, 1 - SECOND_DECAY)
                self._descend(scramble(self.drawn + np.uint32(number)), first, second)
            if is_leader():
                self.first_weight, self.second_weight = first, second
        if is_copied:
            self.network.copy_to_target()

    def _descend(self, bits: Any, first_weight: Any, second_weight: Any) -> None:
        """One step of Adam, on one batch."""
        self.replay.draw(bits)
        number = 0
        while number < self.layout.passes:
            first = number * self.layout.samples
            self._fetch(first)
            self._find_targets()
            self._find_slopes(first)
            self.network.backward(number, self.rate, first_weight, second_weight, self.rule.max_grad_norm)
            number += 1
        self.replay.reprioritise()

    def _fetch(self, first: int) -> None:
        """Four members copy each transition. The batch's last sample fills any room to spare in the last pass."""
        words = self.layout.transition_words
        for each in shared_out(4 * len(self.batch)):
            sample, part = each >> 2, each & 3
            transition = self.replay.transitions[self.replay.slots[min(first + sample, self.layout.batch_size - 1)]]
            for word in range(0, words, 4):
                at = min(word + part, words - 1)
                self.batch[sample, at] = transition[at]
        sync()

    def _find_targets(self) -> None:
        network, size = self.network, self.layout.observation_words
        following, fields = self.batch[:, size : 2 * size], self.batch[:, 2 * size :]
        network.show(following)
        if self.rule.is_double:
            network.forward()
            for sample in shared_out(len(following)):
                self.actions[sample] = network.best(sample, following[sample])[0]
        network.forward_target()
        for sample in shared_out(len(following)):
            if self.rule.is_double:
                value = network.outputs[sample, self.actions[sample]]
            else:
                value = network.best(sample, following[sample])[1]
            reward = fields[sample, REWARD].view(np.float32)
            self.targets[sample] = np.where(fields[sample, TERMINATED] != 0, reward, reward + self.gamma * value)

    def _find_slopes(self, first: int) -> None:
        """Of the batch's mean loss: half the squared error, or Huber's, which is that up to an error of 1."""
        network, layout = self.network, self.layout
        network.show(self.batch[:, : layout.observation_words])
        network.forward()
        for sample in shared_out(layout.samples):
            self.actions[sample] = action = self.batch[sample, 2 * layout.observation_words + ACTION]
            error, slope = self.targets[sample] - network.outputs[sample, action], np.float32(0)
            if not abs(error) <= LARGEST_ERROR:
                self.chunk.overflow = 1
            if first + sample < layout.batch_size:
                self.replay.errors[first + sample] = error
                pull = np.clip(error, -1, 1) if self.rule.loss == "huber" else error
                slope = pull * self.replay.importance(first + sample) * (-1 / layout.batch_size)
            self.slopes[sample] = slope
        sync()


class NetworkAgent(Agent):
    def start_network(self) -> None:
        self.learner.network.start()

    def take_step(self, step: int) -> None:
        """`interact` is `Agent.step`. It is a function apart, since a check that fails returns from it at once."""
        self.learner.look(self._environment.row_of(self.chunk.state))
        if is_leader():
            call("interact", step)
        sync()
        self.learner.learn()

    def write_table(self) -> None:
        """For a table: the network's value of every state, where scoring looks for an agent's Q."""
        learner = self.learner
        for row in range(self._rows - 1):
            observation = learner.observer.observation(row)
            learner.network.look_at(observation)
            if is_leader():
                learner.q[row] = learner.network.values(observation)


class ScoredNetwork(Component):
    """What a `Scorer` plays in a simulator. Every member of the team steps a copy of its own, and all copies agree."""

    network: Network
    observer: Any

    def action_values(self, state: int) -> Any:
        # The copies write their observations to one place. Without this wait, a member that is behind could write an
        # episode's last observation over the next one's first, which another member is about to read.
        sync()
        observation = self.observer.observation(state)
        self.network.look_at(observation)
        values = self.network.values(observation)
        sync()
        return values
