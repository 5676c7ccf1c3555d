"""Each row's best value and greedy action, kept up to date as Q is written. A wide row then need seldom be read."""

import math
from typing import Any

import numpy as np

from gpu_core.compiler.builder import MOST_UNROLLED
from gpu_core.compiler.library.primitives import larger, within
from gpu_core.learners.declarations import Component

# A row's words: the first best action, and the bits of its value and of a bound on the others'. The bound equals the
# best only where there is a tie. A fourth word is spare, so that one load fetches them all.
GREEDY, BEST, OTHERS, SUMMARY_WORDS = 0, 1, 2, 4


class RowSummaries(Component):
    """The compiler calls `note_write` after each write to the Q-table, whoever makes it."""

    words: Any  # [row, word]
    learner: Any  # which has only its Q
    tables: int  # of Q. With several, it is their sum that is summarised
    unchanged_steps: Any  # a count that is set to 0 when a greedy action changes; None where nothing watches for that

    def start(self) -> None:
        for row in range(self._rows):
            self.scan(row)

    def best(self, row: int) -> Any:
        return self.words[within(row, self._rows), BEST].view(np.float32)

    def others(self, row: int) -> Any:
        return self.words[within(row, self._rows), OTHERS].view(np.float32)

    def greedy(self, row: int) -> int:
        return within(self.words[within(row, self._rows), GREEDY], self.n_actions)

    def is_tied(self, row: int) -> Any:
        return self.others(row) == self.best(row)

    def note_write(self, row: int, action: int, value: Any) -> None:
        if self.tables > 1:
            self.scan(within(row % self._rows, self._rows, True))
            return
        row = within(row, self._rows, True)
        best, others, was_greedy = self.best(row), self.others(row), action == self.greedy(row)
        rival = np.where(was_greedy, others, best)
        if (value > rival) & (value != best):
            self._keep(row, action, value, rival)
        elif ((value == best) != was_greedy) | ((value < best) & (others == best)):
            self.scan(row)
        elif (value > others) & ~was_greedy:
            self.words[row, OTHERS] = np.float32(value).view(np.int32)

    def scan(self, row: int) -> None:
        values = self.learner.action_values(row)
        best = values[0]
        greedy: Any = 0
        others: Any = -math.inf
        # In runs that are short enough to be unrolled, so that the row is read four values at a time.
        for first in range(1, self.n_actions, MOST_UNROLLED):
            for action in range(first, min(first + MOST_UNROLLED, self.n_actions)):
                value = values[action]
                others = larger(others, np.where(value > best, best, value))
                greedy, best = np.where(value > best, action, greedy), np.where(value > best, value, best)
        self._keep(row, greedy, best, others)

    def _keep(self, row: int, greedy: Any, best: Any, others: Any) -> None:
        if self.unchanged_steps is not None:
            self.unchanged_steps = np.where(greedy == self.greedy(row), self.unchanged_steps, 0)
        self.words[row, GREEDY] = greedy
        self.words[row, BEST] = np.float32(best).view(np.int32)
        self.words[row, OTHERS] = np.float32(others).view(np.int32)
