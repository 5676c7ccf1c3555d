"""Each row's best value and greedy action, kept up to date as Q is written. A wide row then need seldom be read."""

from typing import Any

import numpy as np

from gpu_core.compiler.library.primitives import within
from gpu_core.learners.declarations import Component

BEST, MARK = range(2)  # a row's words: the best value's bits; and the first best action, with TIED if there are more
TIED = 1 << 16


class RowSummaries(Component):
    """The compiler calls `note_write` after each write to the Q-table, whoever makes it."""

    words: Any  # [row, word]
    learner: Any  # which has only its Q
    tables: int  # of Q. With several, it is their sum that is summarised
    unchanged_steps: Any  # a count that is set to 0 when a greedy action changes

    def best(self, row: int) -> Any:
        return self.words[within(row, self._rows), BEST].view(np.float32)

    def greedy(self, row: int) -> int:
        return within(self.words[within(row, self._rows), MARK] & TIED - 1, self.n_actions)

    def is_tied(self, row: int) -> Any:
        return self.words[within(row, self._rows), MARK] >= TIED

    def note_write(self, row: int, action: int, value: Any) -> None:
        if self.tables > 1:
            self.scan(within(row % self._rows, self._rows, True))
            return
        row = within(row, self._rows, True)
        best, was_greedy = self.best(row), action == self.greedy(row)
        if value > best:
            self._keep(row, value, action)
        elif ((value == best) != was_greedy) | ((value < best) & self.is_tied(row)):
            self.scan(row)

    def scan(self, row: int) -> None:
        values = self.learner.action_values(row)
        best = values[0]
        mark: Any = 0
        for action in range(1, self.n_actions):
            value = values[action]
            mark = np.where(value > best, action, np.where(value == best, mark | TIED, mark))
            best = np.where(value > best, value, best)
        self._keep(row, best, mark)

    def _keep(self, row: int, best: Any, mark: Any) -> None:
        self.unchanged_steps = np.where(mark & TIED - 1 == self.greedy(row), self.unchanged_steps, 0)
        self.words[row, BEST], self.words[row, MARK] = np.float32(best).view(np.int32), mark
