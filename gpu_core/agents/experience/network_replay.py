"""Replay for a network: DQN's loop and its loss. A team of threads runs this for each agent: see `library.teams`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_core.agents.experience.base import Experience, Stepper
from gpu_core.agents.experience.replay import ACTION, ENDING, REWARD, Replay, scramble
from gpu_core.agents.options import LearnerOptions
from gpu_core.agents.records import FIRST_DECAY, LARGEST_ERROR, SECOND_DECAY
from gpu_core.agents.values.base import LaidOut
from gpu_core.agents.values.network.costs import cpu_seconds
from gpu_core.agents.values.network.layout import NetworkLayout
from gpu_core.agents.values.network.network import Network
from gpu_core.compiler.ir import INT
from gpu_core.compiler.library.primitives import fma
from gpu_core.compiler.library.teams import call, is_leader, shared_out, sync
from gpu_core.learners.declarations import Component, Register
from gpu_core.parameters import Columns

SECONDS_PER_UPDATE = 5e-9  # of a table, on one CPU core


class NetworkStepper(Component):
    """The leader acts and stores, as any agent does. The whole team then learns."""

    agent: Any
    learner: Any  # a `NetworkLearner`
    layout: NetworkLayout
    rule: Any
    network: Network
    replay: Replay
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

    def start(self) -> None:
        self.agent.start()

    def step(self, step: int) -> None:
        """`interact` is `Agent.step`. It is a function apart, since a check that fails returns from it at once."""
        self.learner.look(self._environment.row_of(self.chunk.state))
        if is_leader():
            call("interact", step)
        sync()
        self._learn()

    def add_state(self, state: int) -> None:
        self._store(0, state)

    def _store(self, first: int, state: Any) -> None:
        transition = self.replay.transitions[self.replay.next_slot]
        for at, word in enumerate(self.network.observer.observation(state)):
            transition[first + at] = word

    def add_outcome(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        # A table's end has no features, and nothing that follows an end is used.
        self._store(self.layout.observation_words, np.where(terminated, state, next_state))
        fields = self.replay.transitions[self.replay.next_slot, 2 * self.layout.observation_words :]
        fields[ACTION] = action
        fields[ENDING] = terminated
        fields[REWARD] = np.float32(reward).view(np.int32)
        self.replay.keep()
        self.since_start = min(self.since_start + 1, 2**30)
        self.since_update = np.where(self.since_update + 1 >= self.rule.train_period, 0, self.since_update + 1)
        self.since_copy = np.where(self.since_copy + 1 >= self.rule.target_period, 0, self.since_copy + 1)
        if self.is_due():
            self.rate = self.learner.alpha
            self.drawn = self.np_random.bits()

    def is_due(self) -> Any:
        return (self.since_update == 0) & (self.since_start > self.rule.learning_starts)

    def _learn(self) -> None:
        is_copied = self.since_copy == 0
        if self.is_due() & (self.chunk.fault == 0):
            first = self.first_weight
            second = self.second_weight
            for number in range(self.rule.gradient_steps):
                first = fma(FIRST_DECAY, first, 1 - FIRST_DECAY)
                second = fma(SECOND_DECAY, second, 1 - SECOND_DECAY)
                self._descend(scramble(self.drawn + np.uint32(number)), first, second)
            if is_leader():
                self.first_weight = first
                self.second_weight = second
        if is_copied:
            self.network.copy_to_target()

    def _descend(self, bits: Any, first_weight: Any, second_weight: Any) -> None:
        """Take one step of Adam, on one batch."""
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
        for quarter in shared_out(4 * len(self.batch)):
            sample = quarter >> 2
            part = quarter & 3
            transition = self.replay.transitions[self.replay.slots[min(first + sample, self.layout.batch_size - 1)]]
            for word in range(0, words, 4):
                at = min(word + part, words - 1)
                self.batch[sample, at] = transition[at]
        sync()

    def _find_targets(self) -> None:
        network = self.network
        size = self.layout.observation_words
        following = self.batch[:, size : 2 * size]
        fields = self.batch[:, 2 * size :]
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
            terminated = fields[sample, ENDING] != 0
            self.targets[sample] = np.where(terminated, reward, reward + self.learner.gamma * value)

    def _find_slopes(self, first: int) -> None:
        """Find the slopes of the mean loss: half the squared error, or Huber's, which is that up to an error of 1."""
        network = self.network
        layout = self.layout
        network.show(self.batch[:, : layout.observation_words])
        network.forward()
        for sample in shared_out(layout.samples):
            action = self.batch[sample, 2 * layout.observation_words + ACTION]
            self.actions[sample] = action
            error = self.targets[sample] - network.outputs[sample, action]
            slope = np.float32(0)
            if not abs(error) <= LARGEST_ERROR:
                self.chunk.overflow = 1
            if first + sample < layout.batch_size:
                self.replay.errors[first + sample] = error
                pull = np.clip(error, -1, 1) if self.rule.loss == "huber" else error
                slope = pull * self.replay.importance(first + sample) * (-1 / layout.batch_size)
            self.slopes[sample] = slope
        sync()


@dataclass(frozen=True)
class NetworkReplay(Experience):
    layout: NetworkLayout  # which has room for the buffer and the batch, since the GPU keeps what fits on the chip
    width = 64

    @property
    def chunk_steps(self) -> int:
        return 32  # a slice is never less than a chunk, and one step can be much work

    def lay_out(self, laid_out: LaidOut, options: LearnerOptions) -> Stepper:
        allocator = laid_out.allocator
        layout = self.layout
        learner = laid_out.agent.attributes["learner"]
        replay = allocator.instance(
            Replay,
            leaves=layout.leaves,
            levels=(layout.replay_size - 1).bit_length(),
            transitions=layout.matrix("transitions", (layout.replay_size, layout.transition_words), INT),
            priorities=layout.vector("priorities", 2 * layout.leaves),
            slots=layout.vector("slots", layout.batch_size, INT),
            importances=layout.vector("importances", layout.batch_size),
            errors=layout.vector("errors", layout.batch_size),
        )
        stepper = allocator.instance(
            NetworkStepper,
            agent=laid_out.agent,
            learner=learner,
            layout=layout,
            rule=learner.attributes["rule"],
            network=learner.attributes["network"],
            replay=replay,
            chunk=allocator.chunk,
            batch=layout.matrix("batch", (layout.samples, layout.transition_words), INT),
            actions=layout.vector("actions", layout.samples, INT),
            targets=layout.vector("targets", layout.samples),
            slopes=layout.vector("slopes", layout.samples),
        )
        learner.attributes["experience"] = stepper
        return Stepper(stepper, calls_agent=True)

    def updates_per_step(self, columns: Columns, online_updates: int) -> int:
        batches_per_step = float((columns["gradient_steps"] / columns["train_period"]).max())
        return int(cpu_seconds(self.layout, batches_per_step) / SECONDS_PER_UPDATE)
