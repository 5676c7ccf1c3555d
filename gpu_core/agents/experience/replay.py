"""A buffer of transitions, sampled uniformly or by proportional priority (Schaul et al., 2016)."""

from typing import Any

import numpy as np

from gpu_core.agents.records import LARGEST_Q, LEAST_ERROR
from gpu_core.compiler.library.primitives import below
from gpu_core.compiler.library.teams import is_leader, shared_out, sync
from gpu_core.learners.declarations import Component, Register
from gpu_core.learners.exploration import GOLDEN
from gpu_core.learners.schedules import power

ACTION, REWARD, ENDING = range(3)  # a transition's words, after those of its two states
TRANSITION_FIELDS = 3
TERMINATED = 1  # the bits of its ENDING
TRUNCATED = 2


def scramble(word: Any) -> Any:
    """Apply MurmurHash3's finaliser, which turns a counter into 32 random bits."""
    word = (word ^ word >> 16) * 0x85EBCA6B
    word = (word ^ word >> 13) * 0xC2B2AE35
    return word ^ word >> 16


def leaves_for(replay_size: int) -> int:
    """Return the size of the lowest level of a tree of priorities."""
    return 1 << (replay_size - 1).bit_length()


class Replay(Component):
    """The one replay buffer. A team may run it, or a single thread."""

    leaves: int  # of the tree of priorities; 0 where there is none
    transitions: Any  # [slot, word]
    priorities: Any  # a binary tree of sums, with its root at 1
    slots: Any  # these three have a number for each sample of the batch
    importances: Any
    errors: Any
    levels: int  # of the tree, below its root
    next_slot = Register(np.int32)
    stored = Register(np.int32)
    highest_priority = Register(np.float32, 1)
    priority_exponent = Register(np.float32, column="priority_exponent")
    importance_exponent = Register(np.float32, column="importance_exponent")

    def uses_priorities(self) -> Any:
        """Tell whether this setting does. A pack has the tree if any of its settings needs it."""
        return self.leaves > 0 and self.priority_exponent > 0

    def keep(self) -> None:
        """Keep the transition that has been written into the next slot. Only the leader calls this."""
        if self.leaves > 0:
            node = self.leaves + self.next_slot
            total = self.highest_priority
            for _ in range(self.levels):
                self.priorities[node] = total
                total += self.priorities[node ^ 1]
                node >>= 1
            self.priorities[1] = total
        self.stored = max(self.stored, self.next_slot + 1)
        self.next_slot = np.where(self.next_slot + 1 == len(self.transitions), 0, self.next_slot + 1)

    def draw(self, bits: Any) -> None:
        """Draw a batch, with replacement. Priorities are sampled once in each of as many equal parts of their sum."""
        size = len(self.slots)
        for item in shared_out(size):
            own = scramble(bits + np.uint32(item) * GOLDEN)
            if self.uses_priorities():
                self.slots[item] = self._find((item + np.float32(own >> 8) * 2.0**-24) / size * self.priorities[1])
            else:
                self.slots[item] = below(own, self.stored)
        sync()
        if self.uses_priorities():
            self._weigh()

    def _find(self, mass: Any) -> int:
        """Find the slot at which the running sum of priorities passes `mass`. Rounding never gives an empty one."""
        node = 1
        for _ in range(self.levels):
            left = self.priorities[2 * node]
            goes_right = (mass >= left) & (self.priorities[2 * node + 1] > 0)
            node = 2 * node + goes_right
            mass = np.where(goes_right, mass - left, mass)
        return node - self.leaves

    def _weigh(self) -> None:
        """Work out the importance weights, scaled so that the batch's largest is 1."""
        for item in shared_out(len(self.slots)):
            self.errors[item] = self.priorities[self.leaves + self.slots[item]]
        sync()
        least: Any = np.float32(LARGEST_Q)
        for priority in self.errors:
            least = np.where(priority < least, priority, least)
        for item in shared_out(len(self.slots)):
            self.importances[item] = power(self.errors[item] / least, -self.importance_exponent)

    def importance(self, item: int) -> Any:
        return self.importances[item] if self.uses_priorities() else 1.0

    def reprioritise(self) -> None:
        """Set the batch's priorities by its errors. A slot that was drawn twice keeps what is written last."""
        if not self.uses_priorities():
            return
        for item in shared_out(len(self.slots)):
            size = np.where(abs(self.errors[item]) < 1e20, abs(self.errors[item]), 1e20)
            self.errors[item] = power(size + LEAST_ERROR, self.priority_exponent)
            self.priorities[self.leaves + self.slots[item]] = self.errors[item]
        sync()
        if is_leader():
            self.highest_priority = max(self.highest_priority, np.max(self.errors))
        for level in range(1, self.levels + 1):
            for item in shared_out(len(self.slots)):
                node = self.leaves + self.slots[item] >> level
                self.priorities[node] = self.priorities[2 * node] + self.priorities[2 * node + 1]
            sync()
