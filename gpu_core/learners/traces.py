"""Eligibility traces, as a list of those that are live."""

from typing import Any

import numpy as np

from gpu_core.compiler.library.primitives import within
from gpu_core.learners.declarations import Component, PerAction, PerPair, Register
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
    _pairs = PerPair(0)  # the live ones
    _values = PerAction(0.0)  # 0 for the rest. A live trace of zero is -0.0

    def __init__(self, cutoff: float = 0.001) -> None:
        self.cutoff = max(UNIT.check("a Traces' cutoff", cutoff), 1e-37)  # so that a trace of 0 is always dropped

    def __getitem__(self, key: tuple[int, int]) -> float:
        return self._values[key] + 0.0

    def __setitem__(self, key: tuple[int, int], value: float) -> None:
        state, action = key
        if self._values[key].view(np.uint32) == 0:
            self._pairs[self._count] = within(state, self._rows) << ACTION_BITS | action
            self._count += 1
        self._values[key] = np.where(value == 0, -0.0, value)

    def __len__(self) -> int:
        return self._count

    def _unpack(self, pair: int) -> tuple[int, int]:
        return within(pair >> ACTION_BITS, self._rows, True), within(pair & 2**ACTION_BITS - 1, self.n_actions)

    def _item(self, at: int) -> tuple[int, int, float]:
        state, action = self._unpack(self._pairs[at])
        return state, action, self[state, action]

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
        for pair in self._pairs[: self._count]:
            state, action = self._unpack(pair)
            trace = self._values[state, action]
            table[state, action] += amount * trace
            is_live = abs(trace * decay) >= self.cutoff
            self._values[state, action] = np.where(is_live, trace * decay, 0.0)
            self._pairs[kept] = pair
            kept += is_live
        self._count = kept

    def clear(self) -> None:
        """Drop every trace.

        Returns:
            Nothing.

        Example:
            >>> def rule(self, state, action):
            ...     self.traces.clear()
        """
        for pair in self._pairs[: self._count]:
            self._values[self._unpack(pair)] = 0.0
        self._count = 0
