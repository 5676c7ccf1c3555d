"""Where an agent keeps what its learner and its environment declare."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from gpu_core.agents import records
from gpu_core.agents.logs import Logs
from gpu_core.agents.values.guards import Guard
from gpu_core.agents.values.intrinsics import agent_module
from gpu_core.agents.values.table import StateAxis, Table, TableField
from gpu_core.compiler.frontend.values import Array, Axis, Field, Instance, Value
from gpu_core.compiler.ir import FLOAT64, INT, UINT64, Buffer, Site, Space
from gpu_core.compiler.library.random import Generator
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import (
    Component,
    Parameter,
    PerAction,
    PerAgent,
    PerPair,
    PerState,
    PerTile,
    Register,
    Stored,
    declarations_of,
)
from gpu_core.learners.summaries import SUMMARY_WORDS, RowSummaries
from gpu_core.validation import Choice, Truth

LARGEST_FLOAT64 = 1e300  # that is stored: the sum over many tiles is still finite

# The values of those of a learner's parameters that its code is compiled for.
Choices = Mapping[str, str | int] | Iterable[tuple[str, str | int]]


class EnvironmentShape(ABC):
    """All of an environment that a program is compiled for. It is part of the key of the program's cache."""

    actions: int
    rows: int  # of each table that has one for each state
    width: int  # of a row of an agent's memory, in words
    pads_rows: bool  # so that each row of a table is one of those
    tilings: int
    n_states: Any  # as the learner reads it
    every_action_is_legal: bool
    has_masks: bool  # that change from one visit to the next
    sites: tuple[Site, ...]  # of the checks in its own code
    scored_registers = np.dtype([])  # the agent's, where scoring leaves measures in them
    state_words = 1  # that its component's `words_of` gives
    has_wide_rows = False  # which are worth summarising. Its component then has a `random_action`

    @abstractmethod
    def component(self, allocator: "Allocator", q: Array) -> Instance:
        """Lay out the environment, as a `loop.Environment`."""

    def instance_for(self, allocator: "Allocator", declared: Component) -> Instance:
        """Lay out a component that a learner holds."""
        return allocator.instance(type(declared), **vars(declared))


def in_chunk(name: str) -> Field:
    """Return one of the numbers of `records.CHUNK_STATE`, which the device's loop keeps."""
    return Field(Buffer(name, records.CHUNK_STATE[name], Space.CHUNK, records.offset_of(records.CHUNK_STATE, name)))


class Copies(NamedTuple):
    """Copies of the environment that the members of a team step side by side."""

    size: int
    in_hand: Field  # the number of the one that a call works on


class Allocator:
    """Gives each declaration its place in an agent's registers or memory."""

    def __init__(self, shape: EnvironmentShape, may_overflow: bool = False, choices: Choices = ()) -> None:
        self.shape = shape
        self.may_overflow = may_overflow
        self.choices = dict(choices)
        fields = {name: in_chunk(name) for name in records.CHUNK_STATE.names or ()}
        self.chunk = Instance(Component, fields)
        self.module = agent_module(fields["fault"].buffer, fields["overflow"].buffer, shape.sites)
        self.logs = Logs()
        self.module.intrinsics[Learner.log] = self.logs.translate_call
        self.registers: dict[Buffer, Register] = {}
        self.tables: dict[Buffer, np.number] = {}  # and their first values
        self.q_buffers: list[Buffer] = []
        self.policy_table: Table | None = None  # of the latest learner, where its policy is not greedy in its Q
        # For each player: its policy's table, or else its Q, with the rows of one of the tables in that.
        self.scored_buffers: dict[Buffer, int] = {}
        self.locals = 0
        self.column_prefix = ""  # in a game, that of the player whose parts are being laid out
        self.list_words = 0  # in tables that are as a rule gone through in a loop
        self.random = fields["random"]
        self.copies: Copies | None = None
        # Every component has these attributes.
        self.shared: dict[str, Any] = {
            "n_actions": shape.actions,
            "_rows": shape.rows,
            "_tilings": shape.tilings,
            "np_random": Instance(Generator, {"state": self.random}),
        }

    def keep_copies_apart(self, count: int) -> None:
        """Give each copy of the environment its own state, and each call its own generator. Call this first."""
        self.copies = Copies(count, self.for_one_call("copy", INT))
        self.random = self.for_one_call("random", UINT64)
        self.shared["np_random"] = Instance(Generator, {"state": self.random})

    def turn_to(self, shape: EnvironmentShape, choices: Choices, column_prefix: str) -> None:
        """Lay out another player from here on."""
        self.shape = shape
        self.choices = dict(choices)
        self.column_prefix = column_prefix
        self.shared["n_actions"] = shape.actions
        self.shared["_rows"] = shape.rows

    def register(self, name: str, declared: Register, **details: Any) -> Field:
        """Lay out a number that lasts from step to step. `details` are those of its `Field`."""
        suffix = name if name.isascii() else ""  # since it becomes a name in CUDA
        buffer = Buffer(f"r{len(self.registers)}_{suffix}", declared.first.dtype, Space.REGISTERS)
        column = declared.column
        if column:
            column = self.column_prefix + column
        self.registers[buffer] = Register(declared.first.dtype.type, declared.first, column)
        return Field(buffer, **details)

    def local(self, name: str, kind: np.dtype, size: int) -> Buffer:
        """Make a buffer that lasts for one call."""
        self.locals += 1
        return Buffer(f"{name}_{self.locals}", kind, Space.LOCAL, size=size)

    def for_one_call(self, name: str, kind: np.dtype, **details: Any) -> Field:
        """Lay out a number that lasts for one call. `details` are those of its `Field`."""
        return Field(self.local(name, kind, 1), **details)

    def words(self, buffer: Buffer) -> Buffer:
        """Keep a buffer in the agent's memory, where it starts at 0."""
        self.tables[buffer] = buffer.type.type(0)
        return buffer

    def vector(self, kind: np.dtype, length: int, name: str = "words") -> Array:
        """Lay out so many numbers in the agent's memory, where they start at 0."""
        return Array(self.words(Buffer(name, kind, Space.WORDS, size=length)), (Axis(length, 0, 1),))

    def matrix(self, kind: np.dtype, rows: int, columns: int, name: str = "words") -> Array:
        buffer = self.words(Buffer(name, kind, Space.WORDS, width=columns, size=rows * columns))
        return Array(buffer, (Axis(rows, 1, 0), Axis(columns, 0, 1)))

    def _by_state(self, first: np.number, space: Space, width: int, tables: int, tilings: int) -> Buffer:
        """Make room for tables that have a row for each state."""
        if tilings > 1:
            # Tiles share the first value and each change among them, so they hold even a count as floats.
            share = first / tilings
            first = share if first.dtype == FLOAT64 else np.float32(share)
        buffer = Buffer(space, first.dtype, space, width=width, size=tables * self.shape.rows * width)
        self.tables[buffer] = first
        return buffer

    def by_action(self, first: np.number, tables: int | None = None, is_tiled: bool = True) -> Table:
        """Lay out a table [state, action], or with a count of `tables`, [table, state, action]."""
        shape = self.shape
        tilings = shape.tilings if is_tiled else 1
        if shape.pads_rows and first.dtype != FLOAT64:  # a row's cells are one word each
            buffer = self._by_state(first, Space.ROWS, shape.width, tables or 1, tilings)
        else:
            buffer = self._by_state(first, Space.WORDS, shape.actions, tables or 1, tilings)
        axes = [StateAxis(shape.rows, 1, 0), Axis(shape.actions, 0, 1)]
        if tables is not None:
            axes.insert(0, Axis(tables, shape.rows, 0))
        return Table(buffer, tuple(axes), module=self.module, tilings=tilings)

    def q_and_environment(self, tables: int, has_policy_table: bool = False) -> Table:
        """Lay out Q and the environment, and return Q.

        What is scored comes first in memory, where scoring reads it: Q, or a table for the policy and then Q.
        """
        self.policy_table = self.by_action(np.float32(0), is_tiled=False) if has_policy_table else None
        # Where the count is a parameter, one rule must index Q alike at every count.
        is_layered = tables > 1 or "q_tables" in self.choices
        q = self.by_action(np.float32(0), tables if is_layered else None)
        q = replace(q, is_masked=self.shape.has_masks)
        self.scored_buffers[(self.policy_table or q).buffer] = self.shape.rows
        self.q_buffers.append(q.buffer)
        self.module.never_nan.add(q.buffer)
        if self.may_overflow:
            largest = 2 * self.largest / max(2, tables)  # so that the sum of the tables is finite too
            self.module.guards[q.buffer] = Guard(largest, keeps_illegal=not self.shape.every_action_is_legal)
        self.shared["_environment"] = self.shape.component(self, q)
        return q

    def summary_words(self, players: int = 1) -> list[Array]:
        """Lay out [row, word] for each player. One state's lie side by side, so the first read fetches the rest."""
        rows = self.shape.rows
        width = SUMMARY_WORDS * players
        words = self.words(Buffer("summaries", INT, Space.WORDS, width=width, size=rows * width))
        axes = (Axis(rows, 1, 0), Axis(SUMMARY_WORDS, 0, 1))
        return [Array(words, axes, column=first) for first in range(0, width, SUMMARY_WORDS)]

    def summaries(self, words: Array, q: Array, tables: int, unchanged_steps: Field | None = None) -> Instance:
        """Lay out the `RowSummaries` of a table. They follow its writes once they are in `module.summaries`."""
        learner = Instance(Learner, {"q": q, "q_tables": tables})
        return self.instance(RowSummaries, words=words, learner=learner, tables=tables, unchanged_steps=unchanged_steps)

    @property
    def largest(self) -> float:
        """Return the largest float that is stored. Only the sum of tiles' weights is checked, so they get more room."""
        return records.LARGEST_Q if self.shape.tilings == 1 else records.LARGEST_TILED_Q

    def _learners_own(self, name: str, declared: Stored) -> Table | Field:
        """Lay out one of a learner's own tables, in which a float that overflows is not stored."""
        first = declared.first
        if first.dtype == INT and self.shape.tilings > 1 and isinstance(declared, PerAction | PerState):
            first = np.float64(first)  # tiles hold a count as floats, and a float32 stops counting at 2^24
        held = self._stored(name, declared, first)
        if self.may_overflow and declared.first.dtype.kind == "f":
            largest = LARGEST_FLOAT64 if first.dtype == FLOAT64 else self.largest
            self.module.guards[held.buffer] = Guard(math.inf if np.isinf(first) else largest)
        return held

    def _stored(self, name: str, declared: Stored, first: np.number) -> Table | Field:
        shape = self.shape
        if isinstance(declared, PerAction):
            return self.by_action(first, is_tiled=not isinstance(declared, PerTile))
        if isinstance(declared, PerState):
            buffer = self._by_state(first, Space.WORDS, width=1, tables=1, tilings=shape.tilings)
            return Table(buffer, (StateAxis(shape.rows, 1, 0),), module=self.module, tilings=shape.tilings)
        if isinstance(declared, PerPair):
            return self._list(first, shape.rows * shape.actions)
        assert isinstance(declared, PerAgent)
        if declared.size is not None:
            return self._list(first, declared.size)
        number = self.register(name, Register(first.dtype.type, cast(float, first)))
        return TableField(number.buffer, module=self.module)

    def _list(self, first: np.number, size: int) -> Table:
        buffer = Buffer("words", first.dtype, Space.WORDS, size=size)
        self.tables[buffer] = first
        self.list_words += size
        return Table(buffer, (Axis(size, 0, 1),), module=self.module)

    def _parameter(self, name: str, declared: Parameter) -> Field | str | int:
        allowed = declared.allowed
        if isinstance(allowed, Truth):
            return self.choices[name] == "true"
        if isinstance(allowed, Choice) or name in self.choices:
            return self.choices[name]
        held = Register(np.int32 if allowed.integer else np.float32, column=name)
        advice = "A parameter stays as the sweep sets it. Keep what changes in a PerAgent."
        return self.register(name, held, low=allowed.low, high=allowed.high, read_only=advice)

    def instance(self, kind: type, column: str = "", /, **attributes: Value) -> Instance:
        """Lay out all that a class declares. `column` fills the {} in the names of its registers' columns."""
        found = dict(self.shared)
        for name, declared in declarations_of(kind).items():
            if isinstance(declared, Register):
                named = declared.column
                if named:
                    named = named.format(column)
                found[name] = self.register(name, Register(declared.first.dtype.type, declared.first, named))
            elif isinstance(declared, Parameter):
                found[name] = self._parameter(name, declared)
            elif isinstance(declared, Component):
                found[name] = self.shape.instance_for(self, declared)
            elif isinstance(declared, Stored) and issubclass(kind, Learner):
                found[name] = self._learners_own(name, declared)
            elif isinstance(declared, Stored):
                found[name] = self._stored(name, declared, declared.first)
        return Instance(kind, found | attributes)

    def place(self) -> tuple[np.ndarray, int, int]:
        """Give each buffer its place.

        Returns:
            The registers as they start, the rows of the tables by action, and the words of all the tables.
        """
        widest_first = sorted(self.registers, key=lambda buffer: -buffer.type.itemsize)
        fields = [(buffer.name, buffer.type) for buffer in widest_first]
        registers = np.zeros(1, np.dtype(fields, align=True))
        for buffer, declared in self.registers.items():
            buffer.place = records.offset_of(registers.dtype, buffer.name)
            registers[buffer.name] = declared.first
        words = 0
        for buffer in self.tables:
            if buffer.space == Space.ROWS:
                buffer.place = words // self.shape.width
                words += buffer.size
        table_rows = words // self.shape.width
        for buffer in self.tables:
            if buffer.space == Space.WORDS:
                words += -words % buffer.element_words  # so that a float64 is aligned
                buffer.place = words
                words += buffer.size * buffer.element_words
        return registers, table_rows, words
