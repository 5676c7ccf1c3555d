"""A table, as compiled code samples it."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from gpu_core.agents.allocator import Allocator, EnvironmentShape
from gpu_core.agents.loop import Environment
from gpu_core.agents.packed_table import PackedTable
from gpu_core.agents.view import input_array
from gpu_core.compiler.frontend.values import Array, Instance
from gpu_core.compiler.ir import INT, UINT32, UINT64
from gpu_core.compiler.library.primitives import below, within

MOST_ACTIONS_READ_WHOLE = 16  # which is four loads
INPUTS = ("offsets", "thresholds", "guide", "legal_actions", "outcomes", "row_of", "blank", "features")


def first_reached(thresholds: Any, low: Any, high: Any, bits: Any) -> Any:
    """Find the first outcome from `low` to `high` whose threshold the draw does not exceed."""
    while low < high:
        middle = (low + high) >> 1
        is_beyond = bits > thresholds[middle]
        low = np.where(is_beyond, middle + 1, low)
        high = np.where(is_beyond, high, middle)
    return low


class TableEnvironment(Environment):
    """Samples a `PackedTable`, whose arrays and sizes these are."""

    offsets: Any
    thresholds: Any
    guide: Any
    legal_actions: Any  # None where all are
    outcomes: Any  # each in 64 bits: the next state, and above it the reward
    rows_of_states: Any  # None where each state is its own row
    even_outcomes: int
    action_slices: int
    starts: int
    even_starts: bool
    start_slices: int
    first_start: int
    start_state: int
    last_outcome: int
    lists_states = True

    def row_of(self, state: int) -> int:
        return within(state if self.rows_of_states is None else self.rows_of_states[state], self._rows, True)

    def random_action(self, row: int, bits: Any) -> int:
        if self.legal_actions is None:
            return below(bits, self.n_actions)
        first = row * (1 + self.n_actions)
        return within(self.legal_actions[first + 1 + below(bits, self.legal_actions[first])], self.n_actions)

    def _guided(self, first: int, slices: int, bits: Any) -> Any:
        at = first + below(bits, slices)
        return first_reached(self.thresholds, self.guide[at], self.guide[at + 1], bits)

    def outcome(self, number: int) -> tuple[Any, int]:
        both = self.outcomes[number]
        return np.uint32(both >> 32).view(np.float32), int(np.uint32(both))

    def step(self, state: int, action: int) -> tuple[float, int, bool]:
        cell = state * self.n_actions + action
        if self.even_outcomes == 1:
            self.last_outcome = cell
        elif self.even_outcomes > 1:
            self.last_outcome = cell * self.even_outcomes + below(self.np_random.bits(), self.even_outcomes)
        elif self.action_slices:
            first = (self.start_slices + 1 if self.start_slices else 0) + cell * (self.action_slices + 1)
            self.last_outcome = self._guided(first, self.action_slices, self.np_random.bits())
        else:
            low = self.offsets[cell]
            high = self.offsets[cell + 1] - 1
            self.last_outcome = first_reached(self.thresholds, low, high, self.np_random.bits())
        return *self.outcome(self.last_outcome), False

    def pass_over_reset(self) -> None:
        if self.starts > 1:
            self.np_random.bits()

    def reset(self) -> int:
        if self.starts == 1:
            return self.start_state
        first = self.first_start
        bits = self.np_random.bits()
        if self.even_starts:
            return self.outcome(first + below(bits, self.starts))[1]
        if self.start_slices:
            return self.outcome(self._guided(0, self.start_slices, bits))[1]
        return self.outcome(first_reached(self.thresholds, first, first + self.starts - 1, bits))[1]


@dataclass(frozen=True)
class TableShape(EnvironmentShape):
    n_states: int  # as the table numbers them
    states: int  # and the rest as in PackedTable
    actions: int
    rows: int
    width: int
    has_row_map: bool
    every_action_is_legal: bool
    even_outcomes: int
    action_slices: int
    starts: int
    even_starts: bool
    start_slices: int
    first_start: int
    start_state: int
    pads_rows = True
    tilings = 1
    has_masks = False
    sites = ()

    @classmethod
    def of(cls, table: PackedTable, n_states: int) -> "TableShape":
        own: dict[str, Any] = {"n_states": n_states, "width": 4 * table.quads}
        shared = {field.name: getattr(table, field.name) for field in fields(TableShape) if field.name not in own}
        return TableShape(**own, **shared)

    @property
    def has_wide_rows(self) -> bool:  # type: ignore[override]
        return self.actions > MOST_ACTIONS_READ_WHOLE

    def component(self, allocator: Allocator, q: Array) -> Instance:
        sizes = (
            "even_outcomes",
            "starts",
            "even_starts",
            "action_slices",
            "start_slices",
            "first_start",
            "start_state",
        )
        return allocator.instance(
            TableEnvironment,
            offsets=input_array(INPUTS, "offsets", UINT32),
            thresholds=input_array(INPUTS, "thresholds", UINT32),
            guide=input_array(INPUTS, "guide", UINT32),
            legal_actions=None if self.every_action_is_legal else input_array(INPUTS, "legal_actions", UINT32),
            outcomes=input_array(INPUTS, "outcomes", UINT64, "((const u64*)job.outcomes)"),
            rows_of_states=input_array(INPUTS, "row_of", UINT32) if self.has_row_map else None,
            end=self.states,
            last_outcome=allocator.for_one_call("last_outcome", INT),
            **{name: getattr(self, name) for name in sizes},
        )
