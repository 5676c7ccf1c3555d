"""One step of Adam on a rule's loss, in the compiler's subset. Each member of the team takes some of the samples."""

from typing import Any

import numpy as np

from gpu_core.agents.records import FIRST_DECAY, LARGEST_ERROR, SECOND_DECAY
from gpu_core.agents.values.network.layout import NetworkLayout
from gpu_core.agents.values.network.network import Network
from gpu_core.compiler.library.primitives import fma, require, within
from gpu_core.compiler.library.teams import call, is_leader, shared_out, sync
from gpu_core.learners.declarations import Component, Register

LARGEST_LOSS = LARGEST_ERROR**2


class State:
    """What a loss is given in place of a state. It only says which of a sample's two is meant."""

    is_next: bool


class Batch(Component):
    """What a kind of experience does for `Descent`. An item is a place in the batch, and a sample one in its pass."""

    def prepare_pass(self, first_item: int) -> None:
        """Work out all the outputs that the loss reads, with the network's of each sample's state last."""
        raise NotImplementedError

    def observation_in(self, sample: int, is_next: bool) -> Any:
        raise NotImplementedError

    def loss(self, sample: int) -> Any:
        """Return what the rule's `sample_loss` does."""
        raise NotImplementedError

    def importance(self, item: int) -> Any:
        return 1.0

    def note_loss(self, sample: int, item: int) -> None:
        """Do anything else that needs the sample's outputs."""


class Sample(Component):
    """The sample in hand, as a rule's methods ask about it."""

    network: Network
    batch: Batch
    chunk: Any
    rule: Any
    number: int  # which lasts for one call
    kept: Any  # the outputs of a pass, as kept[is of the target network][is of the next state]

    def place(self) -> int:
        return within(self.number, self.network.layout.samples)

    def outputs_of(self, state: Any, is_target: bool) -> Any:
        if not isinstance(state, State):
            raise ValueError("a network takes the state or the next_state that sample_loss was given, and no other.")
        observation = self.batch.observation_in(self.place(), state.is_next)
        return self.network.by_action(self.kept[is_target][state.is_next][self.place()], observation)

    def critic_of(self, state: Any) -> Any:
        if not self.network.layout.architecture.has_critic:
            raise ValueError("this rule has no critic. Set has_critic = True on its class.")
        if not isinstance(state, State):
            raise ValueError("the critic takes the state that sample_loss was given, and no other.")
        return self.network.outputs[self.place(), self.network.layout.outputs - 1]

    def loss(self, sample: int) -> Any:
        """This is the function that is differentiated."""
        self.number = sample
        loss = self.batch.loss(self.place())
        is_number = isinstance(loss, int | float)
        require(
            is_number or None,
            "sample_loss must return one number, which is the loss of one sample.",
            self.rule.sample_loss,
        )
        if not abs(loss) <= LARGEST_LOSS:
            self.chunk.overflow = 1
        return np.float32(loss)


class SampleLogs(Component):
    """What a loss logs. Each sample has totals of its own, since all are taken at once."""

    sample: Sample
    totals: Any  # [sample, 2 × the name's place]: a sum, and then a count
    registers: tuple[Any, ...] = ()  # the agent's, in that order

    def add(self, place: int, value: Any) -> None:
        self.totals[self.sample.place(), 2 * place] += value
        self.totals[self.sample.place(), 2 * place + 1] += 1

    def gather(self) -> None:
        for column, register in enumerate(self.registers):
            for sample in range(len(self.totals)):
                register[()] += self.totals[sample, column]
                self.totals[sample, column] = 0


class Descent(Component):
    layout: NetworkLayout
    network: Network
    batch: Batch
    rule: Any
    sample: Sample
    logs: SampleLogs
    chunk: Any
    slopes: Any  # [sample, output]
    first_weight = Register(np.float32)  # of all the gradients in each of Adam's averages: 1 − decay^steps
    second_weight = Register(np.float32)

    def descend(self, size: Any, rate: Any) -> None:
        """Take one step, on the mean loss of the batch's first `size` items."""
        layout = self.layout
        first_weight = np.float32(0)
        second_weight = np.float32(0)
        number = 0
        while number < layout.passes:
            first_item = number * layout.samples
            self.batch.prepare_pass(first_item)
            for sample in shared_out(layout.samples):
                self.slopes[sample] = 0
                if first_item + sample < size:
                    self._find_slopes(sample, first_item + sample, size)
            sync()
            first_weight = fma(FIRST_DECAY, self.first_weight, 1 - FIRST_DECAY)
            second_weight = fma(SECOND_DECAY, self.second_weight, 1 - SECOND_DECAY)
            self.network.backward(number, rate, first_weight, second_weight, self.rule.max_grad_norm)
            number += 1
        if is_leader():
            self.first_weight = first_weight
            self.second_weight = second_weight
            self.logs.gather()

    def _find_slopes(self, sample: int, item: int, size: Any) -> None:
        """`add_slopes` is `Sample.loss` with its way back. It is a function apart, since a failed check returns."""
        call("add_slopes", sample, np.float32(self.batch.importance(item) / size))
        for slope in self.slopes[sample]:
            if not abs(slope) <= LARGEST_ERROR:
                self.chunk.overflow = 1
        self.batch.note_loss(sample, item)
