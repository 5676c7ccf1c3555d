"""A learned model of an environment: the last outcome of each action that has been tried."""

from typing import Any

import numpy as np

from gpu_core.compiler.library.arrays import best_value, pick
from gpu_core.compiler.library.primitives import below, within
from gpu_core.learners.declarations import Component, PerAction, PerState, Register

KNOWN = 2**30  # set in an entry, which as a float is then at least 2, and can be picked as a value is
LEAST_KNOWN = float(np.uint32(KNOWN).view(np.float32))


class Model(Component):
    """The last outcome of each action that an agent has tried, for planning as Dyna does.

    Example:
        >>> class Planning(Learner):
        ...     model = Model()
    """

    _entries = PerAction(np.float32(0))  # the outcomes' numbers
    _seen = PerState(0)  # the states, in the order first seen
    _count = Register(np.int32)

    def remember(self, state: int, action: int) -> None:
        """Keep the outcome of the step that has just been taken. Call it from `update`.

        Args:
            state, action: That step's.

        Returns:
            Nothing.

        Example:
            >>> def rule(self, state, action):
            ...     self.model.remember(state, action)
        """
        if best_value(self._entries[state]) == 0:
            self._seen[self._count] = state
            self._count += 1
        self._entries[state, action] = np.uint32(self._keep(state, action) | KNOWN).view(np.float32)

    def sample(self) -> tuple[int, int, float, int, bool]:
        """Draw a state that has been seen, and an action that has been tried there.

        Returns:
            The state, action, reward, next state and whether it terminated, as `update` takes them.

        Example:
            >>> def rule(self, state, action):
            ...     state, action, reward, next_state, terminated = self.model.sample()
        """
        assert self._count > 0, "a model was sampled before it had remembered anything"
        state = within(self._seen[below(self.np_random.bits(), self._count)], self._rows, True)
        action = pick(self._entries[state], LEAST_KNOWN, self.np_random.bits())
        return state, action, *self._recall(state, action, int(self._entries[state, action].view(np.uint32) ^ KNOWN))

    def _keep(self, state: int, action: int) -> int:
        """Return the entry that stands for the last step's outcome."""
        return self._environment.last_outcome

    def _recall(self, state: int, action: int, entry: int) -> tuple[float, int, bool]:
        """Return the reward, the next state and whether it terminated, for an entry."""
        reward, after = self._environment.outcome(entry)
        return reward, self._environment.row_of(after), after == self._environment.end


class SampledModel(Model):
    """The model of a simulator, which has no outcomes to number. An entry is the next state; the rest is beside it."""

    _rewards = PerAction(np.float32(0))
    _masks: Any  # [word, state, action]: of the next state

    def _keep(self, state: int, action: int) -> int:
        self._rewards[state, action] = self._environment.last_reward
        for table, word in zip(self._masks, self._environment.mask, strict=False):
            table[state, action] = word[()]
        return self._environment.last_state

    def _recall(self, state: int, action: int, entry: int) -> tuple[float, int, bool]:
        after = self._environment.seen_as(entry, [table[state, action] for table in self._masks])
        return self._rewards[state, action], after, entry == self._environment.end
