"""Eligibility traces, as a list of those that are live."""

from typing import Any

import numpy as np

from gpu_core.compiler.library.primitives import within
from gpu_core.learners.declarations import Component, PerPair, Register
from gpu_core.validation import UNIT

ACTION_BITS = 8  # a pair is kept as one integer, with its action in these


class Traces(Component):
    """Eligibility traces over states and actions. Only the live ones are kept, so a step costs in proportion to them.

    In a method, `self.traces[state, action]` reads and writes one, and `for state, action, trace in self.traces` goes
    through them all.

    Args:
        cutoff: A trace that decays below this size is dropped.

    Example:
        >>> class Tracing(Learner):
        ...     traces = Traces()
        ...     def end_episode(self):
        ...         self.traces.clear()
    """

    _count = Register(np.int32)
    _pairs, _values = PerPair(0), PerPair(0.0)

    def __init__(self, cutoff: float = 0.001) -> None:
        self.cutoff = UNIT.check("a Traces' cutoff", cutoff)

    def _find(self, state: int, action: int) -> tuple[int, Any]:
        """Where the pair is in the list, or else the list's end; and the pair as it is kept."""
        assert 0 <= state < self._rows and 0 <= action < self.n_actions, "a trace's state or action is out of range"
        pair, found = state << ACTION_BITS | action, self._count
        for at in range(self._count):
            found = np.where(self._pairs[at] == pair, at, found)
        return found, pair

    def _entry(self, state: int, action: int) -> int:
        """Where the pair is in the list, once it has been added if it was not."""
        at, pair = self._find(state, action)
        if at == self._count:
            self._pairs[at], self._values[at] = pair, 0.0
            self._count += 1
        return at

    def __getitem__(self, key: tuple[int, int]) -> float:
        at, _ = self._find(*key)
        return self._values[at] if at < self._count else 0.0

    def __setitem__(self, key: tuple[int, int], value: float) -> None:
        self._values[self._entry(*key)] = value

    def __len__(self) -> int:
        return self._count

    def _item(self, at: int) -> tuple[int, int, float]:
        pair = self._pairs[at]
        state, action = within(pair >> ACTION_BITS, self._rows, True), within(pair & 2**ACTION_BITS - 1, self.n_actions)
        return state, action, self._values[at]

    def update(self, table: Any, amount: float, decay: float) -> None:
        """Add `amount` times each trace to its cell of a table, and then decay the traces, in one pass.

        Args:
            table: Such as `self.q`.
            amount: Usually alpha times the TD error.
            decay: What each trace is then multiplied by, usually gamma times lambda. With 0, they are all cut.

        Returns:
            Nothing.

        Example:
            >>> def rule(self, state, action):
            ...     self.traces.update(self.q, self.alpha * error, self.gamma * self.trace_decay)
        """
        kept = 0
        for at in range(self._count):
            state, action, trace = self._item(at)
            table[state, action] += amount * trace
            self._pairs[kept], self._values[kept] = self._pairs[at], trace * decay
            kept += (abs(trace * decay) >= self.cutoff) & (decay != 0)
        self._count = kept

    def clear(self) -> None:
        """Drop every trace.

        Returns:
            Nothing.

        Example:
            >>> def rule(self, state, action):
            ...     self.traces.clear()
        """
        self._count = 0
