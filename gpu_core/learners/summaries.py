"""Each row's greedy action, kept up to date as Q is written. A wide row then need seldom be read whole."""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.builder import MOST_UNROLLED
from gpu_core.compiler.library.primitives import at_run_time, larger, within
from gpu_core.learners.declarations import Component

# A row's words: its first best action, plus TIED if another is as good; and the bits of a bound on the others' values.
# The best value is read from Q. Kept here too, it would double most steps' stores, which limit a GPU in global memory.
GREEDY = 0
OTHERS = 1
SUMMARY_WORDS = 2
TIED = 2**16  # above every action
RUN = MOST_UNROLLED  # actions


def _including(found: tuple[Any, Any, Any], action: int, value: Any) -> tuple[Any, Any, Any]:
    """Return the greedy action, its value and the best of the others, once one more action has been seen."""
    greedy, best, others = found
    leads = value > best
    return np.where(leads, action, greedy), np.where(leads, value, best), larger(others, np.where(leads, best, value))


class RowSummaries(Component):
    """A summary of each row of Q. The compiler calls `note_write` after each write to Q, whoever makes it."""

    words: np.ndarray  # [row, word]
    learner: Any  # which has only its Q
    tables: int  # of Q. With several, it is their sum that is summarised
    unchanged_steps: Any  # a count that is set to 0 when a greedy action changes; None where nothing watches for that

    def start(self) -> None:
        for row in range(at_run_time(self._rows, np.int32)):
            self.scan(row)

    def best(self, row: int) -> Any:
        return self.learner.action_values(row)[self.greedy(row)]

    def others(self, row: int) -> Any:
        """Return a bound on the values of the actions other than the greedy one."""
        return self.words[within(row, self._rows), OTHERS].view(np.float32)

    def greedy(self, row: int) -> int:
        return within(self.words[within(row, self._rows), GREEDY] & (TIED - 1), self.n_actions)

    def is_tied(self, row: int) -> Any:
        """Tell whether several actions are best. The bound on the others is then the best value itself."""
        return self.words[within(row, self._rows), GREEDY] >= TIED

    def note_write(self, row: int, action: int, value: Any) -> None:
        """Bring a row's summary up to date. The row is read again only where the summary cannot settle it."""
        if self.tables > 1:
            self.scan(within(row % self._rows, self._rows, True))
            return
        row = within(row, self._rows, True)
        others = self.others(row)
        was_tied = self.is_tied(row)
        was_greedy = action == self.greedy(row)
        if was_greedy & np.where(was_tied, value == others, value > others):
            return
        rival = np.where(was_greedy, others, self.best(row))
        if value > rival:
            self._keep(row, action, False, rival)
        elif was_greedy | was_tied | (value == rival):
            self.scan(row)
        elif value > others:
            self.words[row, OTHERS] = np.float32(value).view(np.int32)

    def scan(self, row: int) -> None:
        """Read a whole row, and summarise it afresh."""
        values = self.learner.action_values(row)
        found = at_run_time(0, np.int32), values[0], at_run_time(-math.inf, np.float32)
        # Each run is unrolled, to be read four values at a time. A whole row unrolled can take minutes to compile.
        runs = self.n_actions // RUN
        for action in range(1, min(RUN, self.n_actions)):
            found = _including(found, action, values[action])
        if runs > 1:
            for run in range(1, at_run_time(runs, np.int32)):
                for offset in range(RUN):
                    action = within(run * RUN + offset, self.n_actions)
                    found = _including(found, action, values[action])
        for action in range(max(runs, 1) * RUN, self.n_actions):
            found = _including(found, action, values[action])
        greedy, best, others = found
        self._keep(row, greedy, others == best, others)

    def _keep(self, row: int, greedy: Any, is_tied: Any, others: Any) -> None:
        if self.unchanged_steps is not None:
            self.unchanged_steps = np.where(greedy == self.greedy(row), self.unchanged_steps, 0)
        self.words[row, GREEDY] = greedy + np.where(is_tied, TIED, 0)
        self.words[row, OTHERS] = np.float32(others).view(np.int32)
