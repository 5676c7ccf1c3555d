"""Where an agent keeps what its learner and its environment declare."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_core.agents import records
from gpu_core.compiler.frontend.builder import Guard, Module
from gpu_core.compiler.frontend.values import Array, Axis, Field, Instance
from gpu_core.compiler.ir import FLOAT64, INT, Buffer, Site, Space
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
from gpu_core.validation import Choice

LARGEST_FLOAT64 = 1e300  # that is stored: the sum over many tiles is still finite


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
    state_words = 1  # that its component's `words_of` gives
    has_wide_rows = False  # which are worth summarising. Its component then has a `random_action`

    @abstractmethod
    def component(self, allocator: "Allocator", q: Array) -> Instance:
        """A `step.Environment`."""

    def instance_for(self, allocator: "Allocator", declared: Component) -> Instance:
        """For a component that a learner holds."""
        return allocator.instance(type(declared), **vars(declared))


def in_chunk(name: str) -> Field:
    return Field(Buffer(name, records.CHUNK_STATE[name], Space.CHUNK, records.offset_of(records.CHUNK_STATE, name)))


class Allocator:
    """Gives each declaration its place in an agent's registers or memory."""

    def __init__(self, shape: EnvironmentShape, may_overflow: bool = False, choices: Any = ()) -> None:
        self.shape, self.may_overflow, self.choices = shape, may_overflow, dict(choices)
        self.chunk = Instance(Component, {name: in_chunk(name) for name in records.CHUNK_STATE.names or ()})
        fault, overflow = (self.chunk.attributes[name].buffer for name in ("fault", "overflow"))
        self.module = Module(fault, overflow, sites=list(shape.sites))
        self.registers: dict[Buffer, Register] = {}
        self.tables: dict[Buffer, Any] = {}  # and their first values
        self.q_buffers: list[Buffer] = []
        self.policy_table: Array | None = None  # of the latest learner, where its policy is not greedy in its Q
        self.scored_buffers: list[Buffer] = []  # for each player: its policy's table, or else its Q
        self.locals = 0
        self.column_prefix = ""  # in a game, that of the player whose parts are being laid out
        self.list_words = 0  # in tables that are as a rule gone through in a loop
        self.shared: dict[str, Any] = {"n_actions": shape.actions, "_rows": shape.rows, "_tilings": shape.tilings}
        self.shared["np_random"] = Instance(Generator, {"state": self.chunk.attributes["random"]})

    def turn_to(self, shape: EnvironmentShape, choices: Any, column_prefix: str) -> None:
        """Lay out another player from here on."""
        self.shape, self.choices, self.column_prefix = shape, dict(choices), column_prefix
        self.shared["n_actions"] = shape.actions

    def register(self, name: str, declared: Register, **details: Any) -> Field:
        buffer = Buffer(
            f"r{len(self.registers)}_{name if name.isascii() else ''}", declared.first.dtype, Space.REGISTERS
        )
        column = declared.column and self.column_prefix + declared.column
        self.registers[buffer] = Register(declared.first.dtype.type, declared.first, column)
        return Field(buffer, **details)

    def local(self, name: str, kind: np.dtype, size: int) -> Buffer:
        """For one call."""
        self.locals += 1
        return Buffer(f"{name}_{self.locals}", kind, Space.LOCAL, size=size)

    def for_one_call(self, name: str, kind: np.dtype, **details: Any) -> Field:
        return Field(self.local(name, kind, 1), **details)

    def words(self, buffer: Buffer) -> Buffer:
        """For the environment's own arrays."""
        self.tables[buffer] = buffer.type.type(0)
        return buffer

    def _by_state(self, first: Any, space: str, width: int, tables: int, is_tiled: bool) -> Buffer:
        """Tiles share each change among them, so they hold even a count as floats."""
        tilings = self.shape.tilings if is_tiled else 1
        if tilings > 1:
            first = first / tilings if first.dtype == FLOAT64 else np.float32(first / tilings)
        buffer = Buffer(space, first.dtype, space, width=width, size=tables * self.shape.rows * width, tilings=tilings)
        self.tables[buffer] = first
        return buffer

    def by_action(self, first: Any, tables: int | None = None, is_tiled: bool = True) -> Array:
        shape = self.shape
        is_in_rows = shape.pads_rows and first.dtype != FLOAT64  # whose cells are one word each
        space, width = ("rows", shape.width) if is_in_rows else ("words", shape.actions)
        buffer = self._by_state(first, space, width, tables or 1, is_tiled)
        axes = (Axis(shape.rows, 1, 0, by_state=True), Axis(shape.actions, 0, 1))
        return Array(buffer, axes if tables is None else (Axis(tables, shape.rows, 0), *axes))

    def q_and_environment(self, tables: int, has_policy_table: bool = False) -> Array:
        """What is scored comes first in memory, where scoring reads it: Q, or a table for the policy and then Q."""
        self.policy_table = self.by_action(np.float32(0), is_tiled=False) if has_policy_table else None
        q = self.by_action(np.float32(0), tables if tables > 1 else None)
        self.scored_buffers.append((self.policy_table or q).buffer)
        self.q_buffers.append(q.buffer)
        q.buffer.is_masked = self.shape.has_masks
        self.module.never_nan.add(q.buffer)
        if self.may_overflow:
            self.module.guards[q.buffer] = Guard(
                2 * self.largest / max(2, tables), not self.shape.every_action_is_legal
            )
        self.shared["_environment"] = self.shape.component(self, q)
        return q

    def summary_words(self, players: int = 1) -> list[Array]:
        """For each player, [row, word]. One state's lie side by side, so the first to be read fetches the rest."""
        rows, width = self.shape.rows, SUMMARY_WORDS * players
        words = self.words(Buffer("summaries", INT, Space.WORDS, width=width, size=rows * width))
        whole = Array(words, (Axis(rows, 1, 0), Axis(SUMMARY_WORDS, 0, 1)))
        return [replace(whole, column=first) for first in range(0, width, SUMMARY_WORDS)]

    def summaries(self, words: Array, q: Array, tables: int, unchanged_steps: Field | None = None) -> Instance:
        learner = Instance(Learner, {"q": q, "q_tables": tables})
        return self.instance(RowSummaries, words=words, learner=learner, tables=tables, unchanged_steps=unchanged_steps)

    @property
    def largest(self) -> float:
        """Of a stored float. Only the sum of the tiles' weights is checked, so they are left more room."""
        return records.LARGEST_Q if self.shape.tilings == 1 else records.LARGEST_TILED_Q

    def _learners_own(self, name: str, declared: Stored) -> Array | Field:
        """Lay out one of a learner's own tables, in which a float that overflows is not stored."""
        first = declared.first
        if first.dtype == INT and self.shape.tilings > 1 and isinstance(declared, PerAction | PerState):
            first = np.float64(first)  # tiles hold a count as floats, and a float32 stops counting at 2^24
        held = self._stored(name, declared, first)
        if self.may_overflow and declared.first.dtype.kind == "f":
            largest = LARGEST_FLOAT64 if first.dtype == FLOAT64 else self.largest
            self.module.guards[held.buffer] = Guard(math.inf if np.isinf(first) else largest)
        return held

    def _stored(self, name: str, declared: Stored, first: Any) -> Array | Field:
        if isinstance(declared, PerAction):
            return self.by_action(first, is_tiled=not isinstance(declared, PerTile))
        if isinstance(declared, PerState):
            return Array(self._by_state(first, "words", 1, 1, True), (Axis(self.shape.rows, 1, 0, True),))
        size = self.shape.rows * self.shape.actions if isinstance(declared, PerPair) else None
        if isinstance(declared, PerAgent) and (size := declared.size) is None:
            return self.register(name, Register(first.dtype.type, first))
        assert size
        self.tables[buffer := Buffer("words", first.dtype, Space.WORDS, size=size)] = first
        self.list_words += size
        return Array(buffer, (Axis(size, 0, 1),))

    def _parameter(self, name: str, declared: Parameter) -> Any:
        if isinstance(allowed := declared.allowed, Choice):
            return self.choices[name]
        held = Register(np.int32 if allowed.integer else np.float32, column=name)
        advice = "A parameter stays as the sweep sets it. Keep what changes in a PerAgent."
        return self.register(name, held, low=allowed.low, high=allowed.high, read_only=advice)

    def instance(self, kind: type, column: str = "", /, **attributes: Any) -> Instance:
        """`column` fills the {} in the names of its registers' columns."""
        found = dict(self.shared)
        for name, declared in declarations_of(kind).items():
            if isinstance(declared, Register):
                named = declared.column and declared.column.format(column)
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
        """Returns the registers as they start, the rows of the tables by action, and the words of all."""
        in_order = sorted(self.registers, key=lambda buffer: -buffer.type.itemsize)
        fields = [(buffer.name, buffer.type) for buffer in in_order]
        registers = np.zeros(1, np.dtype(fields, align=True))
        for buffer, declared in self.registers.items():
            buffer.place, registers[buffer.name] = records.offset_of(registers.dtype, buffer.name), declared.first
        words = 0
        for buffer in (each for each in self.tables if each.space == Space.ROWS):
            buffer.place, words = words // self.shape.width, words + buffer.size
        table_rows = words // self.shape.width
        for buffer in (each for each in self.tables if each.space == Space.WORDS):
            words += -words % buffer.element_words  # so that a float64 is aligned
            buffer.place = words
            words += buffer.size * buffer.element_words
        return registers, table_rows, words
