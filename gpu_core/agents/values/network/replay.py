"""A buffer of transitions, sampled uniformly or by proportional priority (Schaul et al., 2016)."""

from typing import Any

import numpy as np

from gpu_core.agents.records import LARGEST_Q, LEAST_ERROR
from gpu_core.agents.values.network.layout import NetworkLayout
from gpu_core.compiler.library.primitives import below
from gpu_core.compiler.library.teams import is_leader, shared_out, sync
from gpu_core.learners.declarations import Component, Register
from gpu_core.learners.exploration import GOLDEN
from gpu_core.learners.schedules import power


def scramble(word: Any) -> Any:
    """MurmurHash3's finaliser, which turns a counter into 32 random bits."""
    word = (word ^ word >> 16) * 0x85EBCA6B
    word = (word ^ word >> 13) * 0xC2B2AE35
    return word ^ word >> 16


class Replay(Component):
    layout: NetworkLayout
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
        """A pack has the tree if any of its settings needs it."""
        return self.layout.is_prioritised and self.priority_exponent > 0

    def keep(self) -> None:
        """For the leader, once it has written the next slot."""
        if self.layout.is_prioritised:
            node, total = self.layout.leaves + self.next_slot, self.highest_priority
            for _ in range(self.levels):
                self.priorities[node] = total
                node, total = node >> 1, total + self.priorities[node ^ 1]
            self.priorities[1] = total
        self.stored = max(self.stored, self.next_slot + 1)
        self.next_slot = np.where(self.next_slot + 1 == len(self.transitions), 0, self.next_slot + 1)

    def draw(self, bits: Any) -> None:
        """A batch, with replacement. Priorities are sampled once in each of as many equal stretches of their sum."""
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
        """The slot at which the running sum of priorities passes `mass`. Rounding never leads to an empty one."""
        node = 1
        for _ in range(self.levels):
            left = self.priorities[2 * node]
            goes_right = (mass >= left) & (self.priorities[2 * node + 1] > 0)
            node, mass = 2 * node + goes_right, np.where(goes_right, mass - left, mass)
        return node - self.layout.leaves

    def _weigh(self) -> None:
        """Importance weights, scaled so that the batch's largest is 1."""
        for item in shared_out(len(self.slots)):
            self.errors[item] = self.priorities[self.layout.leaves + self.slots[item]]
        sync()
        least: Any = np.float32(LARGEST_Q)
        for priority in self.errors:
            least = np.where(priority < least, priority, least)
        for item in shared_out(len(self.slots)):
            self.importances[item] = power(self.errors[item] / least, -self.importance_exponent)

    def importance(self, item: int) -> Any:
        return self.importances[item] if self.uses_priorities() else 1.0

    def reprioritise(self) -> None:
        """By the batch's errors. A slot that was drawn twice is written twice, with the same number."""
        if not self.uses_priorities():
            return
        for item in shared_out(len(self.slots)):
            size = np.where(abs(self.errors[item]) < 1e20, abs(self.errors[item]), 1e20)
            self.errors[item] = power(size + LEAST_ERROR, self.priority_exponent)
            self.priorities[self.layout.leaves + self.slots[item]] = self.errors[item]
        sync()
        if is_leader():
            self.highest_priority = max(self.highest_priority, np.max(self.errors))
        for level in range(1, self.levels + 1):
            for item in shared_out(len(self.slots)):
                node = self.layout.leaves + self.slots[item] >> level
                self.priorities[node] = self.priorities[2 * node] + self.priorities[2 * node + 1]
            sync()
