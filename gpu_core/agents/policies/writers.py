"""Writing a learner's policy into a table, in the compiler's subset.

The table is laid out as Q is, and is written before each scoring. Whatever scores, saves or serves a policy reads it
in place of Q, and so needs none of the user's code.
"""

import math
from typing import Any

import numpy as np

from gpu_core.agents.allocator import Allocator
from gpu_core.compiler.frontend.values import Instance
from gpu_core.compiler.library.primitives import at_run_time, require, restart_loop_count, within
from gpu_core.learners.declarations import Component
from gpu_core.learners.states import visited

ALL_LEGAL = -1  # a word of a mask, with every bit set
SPACING = 2.0**-23  # of float32, relative to a number's size, at the most
SMALLEST_GAP = 1e-37
NO_ACTION = (
    "act returned an action that is out of range, or illegal, in some state. A fixed rule's saved policy covers every "
    "state, even one that its own play never reaches, so return a legal action in each"
)


class PolicyWriter(Component):
    """Writes a row for each of a simulator's bins or a game's states. A mask is applied later, by whoever acts."""

    agent: Any  # a `loop.Agent`
    table: Any  # [row, action]
    is_fixed_rule: bool  # whose `act` is its policy. Any other learner has `policy_values`
    mask: tuple[int, ...] | None  # in a simulator with masks, one that allows every action
    largest: float  # that is written

    def write_all(self) -> None:
        for row in range(at_run_time(self._rows - 1, np.int32)):
            self.write(row)

    def state_at(self, row: int, number: int) -> int:
        """Make the state that the learner is asked about. Only with tiles is its number not its row."""
        state = within(row, self._rows, True)
        return state if self.mask is None else visited(state, (), self.mask)

    def ask(self, state: int) -> Any:
        """Ask the learner for a value of each action."""
        self.agent.learner.truncated = False
        restart_loop_count()
        return self._ask_act(state) if self.is_fixed_rule else self._ask_policy_values(state)

    def _ask_act(self, state: int) -> Any:
        """Give the rule's own action 1, and the others 0."""
        learner = self.agent.learner
        action = learner.act(state)
        require((action >= 0) & (action < self.n_actions), NO_ACTION, learner.act)
        return np.where(np.arange(self.n_actions) == action, 1.0, 0.0)

    def _ask_policy_values(self, state: int) -> Any:
        learner = self.agent.learner
        values = learner.policy_values(state)
        problem = "policy_values must return an array with one number for each action."
        require(isinstance(values, np.ndarray | list | tuple) or None, problem, learner.policy_values)
        values = np.asarray(values)
        require((values.ndim == 1 and len(values) == self.n_actions) or None, problem, learner.policy_values)
        return values

    def bounded(self, values: Any) -> Any:
        """Make values finite, since -inf marks an illegal action. NaN, as from 0 / 0, ranks with the lowest."""
        values = values if values.dtype == np.float32 else values * at_run_time(1, np.float64)
        return np.where(np.isnan(values), -self.largest, np.clip(values, -self.largest, self.largest))

    def rounded(self, values: Any) -> Any:
        """Round values to float32, and move down any that rounding has made equal to a better one."""
        singles = values.astype(np.float32)
        if values.dtype == np.float32:
            return singles
        level = np.max(values)
        # Under a mask, any action can be the best that is left.
        for _ in range(at_run_time(1 if self.mask is None else self.n_actions - 1, np.int32)):
            held = np.max(np.where(values == level, singles, -math.inf))
            just_below = held - max(abs(held) * SPACING, SMALLEST_GAP)
            singles[:] = np.where((values < level) & (singles >= held), just_below, singles)
            level = np.max(np.where(values < level, values, -math.inf))
        return singles

    def write(self, row: int) -> None:
        values = self.bounded(self.ask(self.state_at(row, row)))
        self.table[within(row, self._rows, True)] = self.rounded(values)


class TablePolicyWriter(PolicyWriter):
    """Writes a row for each state that an agent can reach. Illegal actions start at -inf, and stay so."""

    def write_all(self) -> None:
        for state in range(at_run_time(self._environment.end, np.int32)):
            self.write(self._environment.row_of(state))

    def write_current_row(self) -> None:
        self.write(self._environment.row_of(self.agent.chunk.state))

    def write(self, row: int) -> None:
        values = np.where(self.table[row] > -math.inf, self.bounded(self.ask(row)), -math.inf)
        if self.is_fixed_rule:
            require(np.max(values) == 1, NO_ACTION, self.agent.learner.act)
        self.table[row] = self.rounded(values)


class TilesPolicyWriter(PolicyWriter):
    """Writes a weight for each tile, which is exact only where the values are linear in the tables' sums.

    A state's values are then the mean, over its tiles, of those of a state that has one tile in every tiling.
    """

    def write_all(self) -> None:
        for row in range(at_run_time(self._rows, np.int32)):
            self.write(row)

    def state_at(self, row: int, number: int) -> int:
        tiles = [within(row, self._rows) for _ in range(self._tilings)]
        return visited(within(number, 2**31, True), tiles, self.mask)

    def write(self, row: int) -> None:
        values = self.bounded(self.ask(self.state_at(row, 0)))
        self.table[within(row, self._rows, True)] = values / self._tilings


def _kind_for(allocator: Allocator) -> type[PolicyWriter]:
    if allocator.shared["_environment"].kind.lists_states:
        return TablePolicyWriter
    return TilesPolicyWriter if allocator.shape.tilings > 1 else PolicyWriter


def make_writer(allocator: Allocator, agent: Instance, is_fixed_rule: bool) -> Instance:
    """Make the writer for the agent that the allocator has just laid out."""
    shape = allocator.shape
    return allocator.instance(
        _kind_for(allocator),
        agent=agent,
        table=allocator.policy_table,
        is_fixed_rule=is_fixed_rule,
        mask=(ALL_LEGAL,) * math.ceil(shape.actions / 32) if shape.has_masks else None,
        largest=allocator.largest,
    )


def write_policy(writer: PolicyWriter) -> None:
    """Write the whole table. A device calls this before it scores, when the schedules may not have been applied."""
    writer.agent.begin()
    writer.write_all()
