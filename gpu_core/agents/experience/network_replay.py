"""Replay for a network. A team of threads runs this for each agent: see `library.teams`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gpu_core.agents.experience.base import STEP, Stepper
from gpu_core.agents.experience.networks import NetworkExperience
from gpu_core.agents.experience.replay import (
    ACTION,
    ENDING,
    REWARD,
    TERMINATED,
    TRANSITION_FIELDS,
    TRUNCATED,
    Replay,
    leaves_for,
    scramble,
)
from gpu_core.agents.loop import Agent
from gpu_core.agents.options import LearnerOptions
from gpu_core.agents.values.base import LaidOut
from gpu_core.agents.values.network.descent import Batch, Descent
from gpu_core.agents.values.network.layout import NetworkLayout, Room
from gpu_core.agents.values.network.losses import NEXT_STATE, SAMPLE, STATE, Loss
from gpu_core.agents.values.network.network import Network
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Instance
from gpu_core.compiler.ir import INT, Function, Space, Variable
from gpu_core.compiler.library.primitives import within
from gpu_core.compiler.library.teams import call, is_leader, shared_out, sync
from gpu_core.learners.declarations import Register
from gpu_core.parameters import Columns
from gpu_core.validation import Array

MOST_KEPT_NEAR = 64  # transitions
# The outputs that a loss may read, beside the network's of the state.
OTHER_OUTPUTS = ("next_outputs", "target_outputs", "next_target_outputs")
THROUGH_NEXT_STATE = (
    "the gradient would flow into self.network(next_state), and it flows only into self.network(state). Put this "
    "within gpu_core.stop_gradient, or use self.target_network"
)


class ReplayStepper(Batch):
    """The leader acts and stores, as any agent does. The whole team then learns."""

    agent: Any
    learner: Any  # a `NetworkLearner`
    layout: NetworkLayout
    rule: Any
    network: Network
    descent: Descent
    replay: Replay
    chunk: Any
    state: Any  # what the loss is given for a sample's two states
    next_state: Any
    sampled: Any  # these three have a row or a number for each sample of a pass
    returns: Any
    discounts: Any
    next_outputs: Any  # each of these three is None where the rule does not read it
    target_outputs: Any
    next_target_outputs: Any
    since_start = Register(np.int32)  # counts of steps
    since_update = Register(np.int32)
    since_copy = Register(np.int32)
    rate = Register(np.float32)  # alpha at the step that an update follows, and random bits for its batches
    drawn = Register(np.uint32)

    def start(self) -> None:
        self.agent.start()

    def step(self, step: int) -> None:
        """`interact` is `Agent.step`. It is a function apart, since a check that fails returns from it at once."""
        self.network.scaling.take_in(self._present_observation, 1)
        self.learner.look(self._environment.row_of(self.chunk.state))
        if is_leader():
            call("interact", step)
        sync()
        self._learn()

    def _present_observation(self, number: int) -> Any:
        return self.network.observer.observation(self._environment.row_of(self.chunk.state))

    def add_state(self, state: int) -> None:
        transition = self.replay.transitions[self.replay.next_slot]
        for at, word in enumerate(self.network.observer.observation(state)):
            transition[at] = word

    def add_outcome(self, action: int, reward: float, next_state: int, terminated: bool) -> None:
        size = self.layout.observation_words
        transition = self.replay.transitions[self.replay.next_slot]
        if terminated:  # a loss multiplies what follows by 0, so that must be finite. A table's end has no features
            for at in range(size):
                transition[size + at] = transition[at]
        else:
            for at, word in enumerate(self.network.observer.observation(next_state)):
                transition[size + at] = word
        fields = transition[2 * size :]
        fields[ACTION] = action
        fields[ENDING] = np.where(terminated, TERMINATED, np.where(self.learner.truncated, TRUNCATED, 0))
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
            for number in range(self.rule.gradient_steps):
                self.replay.draw(scramble(self.drawn + np.uint32(number)))
                self.descent.descend(self.layout.room.batch_size, self.rate)
                self.replay.reprioritise()
        if is_copied:
            self.network.move_target(self.rule.tau)

    def prepare_pass(self, first_item: int) -> None:
        network = self.network
        samples = self.layout.samples
        self._fetch(first_item)
        if self.next_outputs is not None or self.next_target_outputs is not None:
            network.show(self._observation_after, 0, samples)
        if self.next_outputs is not None:
            network.forward(samples)
            self._keep_outputs(self.next_outputs)
        if self.next_target_outputs is not None:
            network.forward_target()
            self._keep_outputs(self.next_target_outputs)
        network.show(self._observation_before, 0, samples)
        if self.target_outputs is not None:
            network.forward_target()
            self._keep_outputs(self.target_outputs)
        network.forward(samples)

    def _keep_outputs(self, kept: Any) -> None:
        """The next pass writes `outputs` only after the wait that ends its first layer."""
        for sample in shared_out(len(kept)):
            kept[sample] = self.network.outputs[sample]

    def _fetch(self, first_item: int) -> None:
        """Four members copy each transition. The batch's last item fills any room to spare in the last pass."""
        transitions = self.replay.transitions
        size = self.layout.observation_words
        words = 2 * size + 1  # the two observations, and the action
        for quarter in shared_out(4 * len(self.sampled)):
            sample = quarter >> 2
            slot = self.replay.slots[min(first_item + sample, self.layout.room.batch_size - 1)]
            last_slot, total, discount = self._follow(slot)
            for word in range(0, words, 4):
                at = min(word + (quarter & 3), words - 1)
                is_of_next_state = (at >= size) & (at < 2 * size)
                self.sampled[sample, at] = transitions[np.where(is_of_next_state, last_slot, slot), at]
            if quarter & 3 == 0:
                self.returns[sample] = total
                self.discounts[sample] = discount
        sync()

    def _follow(self, slot: Any) -> tuple[int, Any, Any]:
        """Follow an episode from a slot. Return the last slot of its return, the rewards' sum and the discount."""
        replay = self.replay
        fields = replay.transitions[:, 2 * self.layout.observation_words :]
        total = fields[slot, REWARD].view(np.float32)
        ending = fields[slot, ENDING]
        discount = self.learner.gamma
        count = 1
        while count < self.rule.return_steps:
            following = np.where(slot + 1 == len(fields), 0, slot + 1)
            if (ending != 0) | (following == replay.next_slot):
                break
            slot = following
            total += discount * fields[slot, REWARD].view(np.float32)
            ending = fields[slot, ENDING]
            discount *= self.learner.gamma
            count += 1
        return slot, total, np.where(ending == TERMINATED, 0.0, discount)

    def _observation_before(self, sample: int) -> Any:
        return self.observation_in(sample, False)

    def _observation_after(self, sample: int) -> Any:
        return self.observation_in(sample, True)

    def observation_in(self, sample: int, is_next: bool) -> Any:
        size = self.layout.observation_words
        return self.sampled[sample, size * is_next : size * (1 + is_next)]

    def _arguments(self, sample: int) -> tuple[Any, ...]:
        action = within(self.sampled[sample, 2 * self.layout.observation_words + ACTION], self.n_actions)
        return self.state, action, self.returns[sample], self.discounts[sample], self.next_state

    def loss(self, sample: int) -> Any:
        return self.rule.sample_loss(*self._arguments(sample))

    def importance(self, item: int) -> Any:
        return self.replay.importance(item)

    def note_loss(self, sample: int, item: int) -> None:
        if self.replay.uses_priorities():
            call("note_priority", sample, item)

    def note_priority(self, sample: int, item: int) -> None:
        self.descent.sample.number = sample
        self.replay.errors[item] = self.rule.sample_priority(*self._arguments(sample))


@dataclass(frozen=True)
class ReplayRoom(Room):
    replay_size: int
    batch_size: int
    is_prioritised: bool
    copies = 1
    has_target = True
    steps_copies_apart = False

    @property
    def leaves(self) -> int:
        """Return the leaves of the tree of priorities, or 0 where there is none."""
        return leaves_for(self.replay_size) if self.is_prioritised else 0

    def transition_words(self, layout: NetworkLayout) -> int:
        return 2 * layout.observation_words + TRANSITION_FIELDS

    def sample_words(self, layout: NetworkLayout) -> int:
        return self.transition_words(layout)

    def near(self, layout: NetworkLayout) -> dict[str, int]:
        samples = layout.samples
        sizes = dict.fromkeys(("slots", "importances", "errors"), self.batch_size)
        sizes |= dict.fromkeys(("returns", "discounts"), samples)
        sizes["next_target_outputs"] = samples * layout.output_stride
        sizes["sampled"] = samples * (2 * layout.observation_words + 1)
        if self.replay_size <= MOST_KEPT_NEAR:
            sizes["transitions"] = self.replay_size * self.transition_words(layout)
        return sizes

    def far(self, layout: NetworkLayout) -> dict[str, int]:
        # Few rules read these two, and on the chip they would crowd out the target network of CleanRL's DQN.
        sizes = dict.fromkeys(("next_outputs", "target_outputs"), layout.samples * layout.output_stride)
        sizes["priorities"] = 2 * self.leaves
        sizes["transitions"] = self.replay_size * self.transition_words(layout)
        return sizes


@dataclass(frozen=True)
class NetworkReplay(NetworkExperience):
    @classmethod
    def room_for(cls, columns: Columns) -> ReplayRoom:
        replay_size = max(int(columns["replay_size"][0]), 1)  # with no replay, it learns from a buffer of one
        batch_size = int(columns["batch_size"][0]) if replay_size > 1 else 1
        return ReplayRoom(replay_size, batch_size, bool(columns["priority_exponent"].any()))

    @property
    def chunk_steps(self) -> int:
        return 32  # a slice is never less than a chunk, and one step can be much work

    def batches_per_step(self, columns: Columns) -> Array:
        return columns["gradient_steps"] / columns["train_period"]

    def _replay(self, laid_out: LaidOut) -> Instance:
        layout = self.layout
        room = layout.room
        assert isinstance(room, ReplayRoom)
        return laid_out.allocator.instance(
            Replay,
            leaves=room.leaves,
            levels=(room.replay_size - 1).bit_length(),
            transitions=layout.matrix("transitions", (room.replay_size, room.transition_words(layout)), INT),
            priorities=layout.vector("priorities", 2 * room.leaves),
            slots=layout.vector("slots", room.batch_size, INT),
            importances=layout.vector("importances", room.batch_size),
            errors=layout.vector("errors", room.batch_size),
        )

    def lay_out(self, laid_out: LaidOut, options: LearnerOptions) -> Stepper:
        layout = self.layout
        learner = laid_out.agent.attributes["learner"]
        network = learner.attributes["network"]
        others = {name: layout.output_rows(name) for name in OTHER_OUTPUTS}
        stepper = laid_out.allocator.instance(
            ReplayStepper,
            agent=laid_out.agent,
            learner=learner,
            layout=layout,
            rule=learner.attributes["rule"],
            network=network,
            replay=self._replay(laid_out),
            chunk=laid_out.allocator.chunk,
            state=STATE,
            next_state=NEXT_STATE,
            sampled=layout.matrix("sampled", (layout.samples, 2 * layout.observation_words + 1), INT),
            returns=layout.vector("returns", layout.samples),
            discounts=layout.vector("discounts", layout.samples),
            **others,
        )
        online = network.attributes["outputs"], others["next_outputs"]
        target = others["target_outputs"], others["next_target_outputs"]
        loss = Loss(laid_out, layout, stepper, kept=(online, target))
        stepper.attributes["descent"] = loss.descent
        learner.attributes["experience"] = stepper
        return Stepper(stepper, partial(_translate_callees, laid_out, stepper, loss))


def _translate_callees(laid_out: LaidOut, stepper: Instance, loss: Loss) -> list[Function]:
    """Translate what the stepper calls, and tell it which outputs it need not work out."""
    module = laid_out.allocator.module
    attributes = stepper.attributes
    of_rule = [loss.translate({attributes["next_outputs"].buffer: THROUGH_NEXT_STATE})]
    if attributes["replay"].attributes["leaves"]:
        with loss.logging_by_sample():
            of_rule.append(translate(module, ReplayStepper.note_priority, stepper, SAMPLE, Variable("item", INT)))
    read = {buffer for function in of_rule for buffer in function.buffers(Space.WORDS)}
    for name in OTHER_OUTPUTS:
        if attributes[name].buffer not in read:
            attributes[name] = None
    return [translate(module, Agent.step, laid_out.agent, STEP, name="interact"), *of_rule]
