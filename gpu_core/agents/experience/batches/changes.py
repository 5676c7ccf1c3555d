"""How a table learns from a batch, in the compiler's subset.

Every transition's change is taken against the same table, and each cell then moves by the mean of its changes.
"""

from typing import Any

import numpy as np

from gpu_core.compiler.library.arrays import best_value
from gpu_core.compiler.library.primitives import at_run_time, restart_loop_count, within
from gpu_core.learners.declarations import Component, Register

EXPONENT_BITS = 0x7F800000  # of a float32
LEAST_NORMAL_BITS = 0x800000
ERROR_UNIT = 2.0**-44  # of the largest reward or value, so that 65,536 errors fit in 63 bits


class Means(Component):
    """For each cell of a table, the mean of what one batch has brought it."""

    sums: Any  # a `FloatSums` or an `IntegerSums`
    totals: Any  # [row, action]
    counts: Any

    def add(self, row: int, action: int, value: Any) -> None:
        self.totals[row, action] = self.sums.plus(self.totals[row, action], self.sums.term(value))
        self.counts[row, action] += 1

    def has_any(self, row: int, action: int) -> Any:
        return self.counts[row, action] > 0

    def take(self, row: int, action: int) -> Any:
        """Return the mean, and leave the cell empty for the next batch."""
        mean = self.sums.read(self.totals[row, action]) / self.counts[row, action]
        self.totals[row, action] = 0
        self.counts[row, action] = 0
        return mean


class TriedTable(Component):
    """A table that a rule may write at one state and action, and that is then put back as it was."""

    cells: Any  # [row, action], over all its layers and tilings
    before: Any  # the cells that the rule may write, as they were
    means: Means
    layers: int  # one for each of the learner's Q-tables
    is_count: bool  # of visits, which grows by one for each batch that has the cell

    def _row(self, rows: Any, number: int) -> int:
        layer = number // len(rows)
        return within(layer * self._rows + rows[number % len(rows)], self.layers * self._rows)

    def remember(self, rows: Any, action: int) -> None:
        for number in range(len(self.before)):
            self.before[number] = self.cells[self._row(rows, number), action]

    def undo(self, rows: Any, action: int, weight: Any) -> Any:
        """Note what the rule has changed, put the cells back, and return the whole change."""
        whole = at_run_time(0, np.float64)
        for number in range(len(self.before)):
            row = self._row(rows, number)
            change = np.float64(self.cells[row, action]) - np.float64(self.before[number])
            self.cells[row, action] = self.before[number]
            if not self.is_count or change != 0:
                self.means.add(row, action, weight * change)
            whole += change
        return whole

    def apply(self, rows: Any, action: int) -> None:
        for number in range(len(self.before)):
            row = self._row(rows, number)
            if self.means.has_any(row, action):
                moved = np.float64(self.cells[row, action]) + self.means.take(row, action)
                self.cells[row, action] = np.int32(moved) if self.cells.dtype == np.int32 else moved


class RuleChanges(Component):
    """The changes that any rule makes, found by letting it update the table and undoing that."""

    agent: Any
    q: TriedTable
    visits: TriedTable | None  # where alpha falls with them

    def start(self) -> None:
        pass

    def begin_batch(self) -> None:
        pass

    def add(self, words: Any, action: int, outcome: Any, weight: Any) -> Any:
        """Take one transition's change, and return its TD error. `outcome` is the rest of what `update` takes."""
        rows = self._environment.rows_in(words)
        self.q.remember(rows, action)
        learner = self.agent.learner
        if self.visits is not None:
            self.visits.remember(rows, action)
            self.agent.step_sizes.latest[()] = learner.alpha
        restart_loop_count()
        self.agent.apply_rule(self._environment.state_from(words), action, *outcome)
        alpha = learner.alpha
        if self.visits is not None:
            self.visits.undo(rows, action, 1.0)
            alpha = self.agent.step_sizes.latest[()]
        change = self.q.undo(rows, action, weight)
        return np.float32(change / np.where(alpha > 0, alpha, 1.0))

    def apply(self, words: Any, action: int) -> None:
        rows = self._environment.rows_in(words)
        self.q.apply(rows, action)
        if self.visits is not None:
            self.visits.apply(rows, action)


class QLearningErrors(Component):
    """Q-learning's changes in a table whose rewards are all known, with the bits of cuda/batch.cuh."""

    agent: Any
    errors: Means  # whose sums are integers
    q_init = Register(np.float32, column="q_init")
    largest = Register(np.float32, column="largest reward")  # of any reward or value so far

    def start(self) -> None:
        self.largest = max(self.largest, abs(self.q_init))

    def begin_batch(self) -> None:
        power_below = np.uint32(max(self.largest.view(np.uint32) & EXPONENT_BITS, LEAST_NORMAL_BITS)).view(np.float32)
        self.errors.sums.unit = np.float64(power_below) * (2 * ERROR_UNIT)

    def add(self, words: Any, action: int, outcome: Any, weight: Any) -> Any:
        learner = self.agent.learner
        state = self._environment.state_from(words)
        reward, next_state, _ = outcome
        error = reward + learner.gamma * best_value(learner.q[next_state]) - learner.q[state, action]
        self.errors.add(state, action, weight * error)
        return error

    def apply(self, words: Any, action: int) -> None:
        learner = self.agent.learner
        state = self._environment.state_from(words)
        if self.errors.has_any(state, action):
            mean_error = np.float32(self.errors.take(state, action))
            learner.q[state, action] += learner.alpha_at(state, action) * mean_error
            self.largest = max(self.largest, abs(learner.q[state, action]))
