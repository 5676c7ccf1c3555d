"""Compiling a learner for one table: laying out what it declares, and translating its step for both cores."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpu_core.backends import records
from gpu_core.backends.step import Agent, TableEnvironment
from gpu_core.compiler.builder import Guard, Module
from gpu_core.compiler.cuda import TYPES, emit_cuda
from gpu_core.compiler.ir import BOOL, FLOAT32, INT, UINT32, UINT64, Buffer, Site, Variable
from gpu_core.compiler.library.random import Generator
from gpu_core.compiler.llvm import emit_llvm
from gpu_core.compiler.source import is_users
from gpu_core.compiler.translator import translate
from gpu_core.compiler.values import Array, Axis, Field, Instance, Method, Unusable
from gpu_core.errors import InputError
from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import (
    Component,
    Parameter,
    PerAction,
    PerAgent,
    PerPair,
    PerState,
    Register,
    Stored,
    declarations_of,
)
from gpu_core.learners.exploration import EXPLORATIONS
from gpu_core.learners.schedules import SCHEDULED, VISITS, Schedule, StepSizes
from gpu_core.validation import Choice

INPUTS = ("offsets", "thresholds", "outcomes", "row_of", "blank")  # the job's arrays that a step reads
MOST_WORDS = 2**31 - 1  # of one agent's memory


class Specialisation(NamedTuple):
    """All that a program is compiled for, beside its learner."""

    table_states: int  # as the environment numbers them
    states: int  # and the rest as in Layout
    actions: int
    rows: int
    width: int
    has_row_map: bool
    every_action_is_legal: bool
    even_outcomes: int
    starts: int
    even_starts: bool
    first_start: int
    start_state: int
    time_limit: int
    caps_episodes: bool
    may_overflow: bool
    exploration: str
    schedules: tuple[int, ...]  # in the order of SCHEDULED
    ticks_each_step: bool
    choices: tuple[tuple[str, str], ...]  # of the learner's own parameters


@dataclass(frozen=True, eq=False)
class Program:
    """A learner's `begin` and `step`: what a worker gets of a user's class, and what keys the compile caches."""

    cuda: str
    llvm: str
    registers: np.ndarray  # one record: the numbers that an agent keeps beside its tables, as they start
    columns: dict[str, str]  # for those that start at a value of the setting, which
    table_rows: int  # of the tables that have a column for each action. The others follow
    memory_rows: int
    first_values: list[tuple[int, int, Any]]  # of the tables after Q: a first word, a count and the value
    sites: list[Site]
    operations: int  # in a step, each loop's counted once
    can_fault: bool
    uses_state_numbers: bool
    has_loops: bool  # whose length nothing declared gives


class Allocator:
    """Gives each declaration its place in an agent's registers or memory."""

    def __init__(self, shape: Specialisation, module: Module) -> None:
        self.shape, self.module = shape, module
        self.registers: dict[Buffer, Register] = {}
        self.tables: dict[Buffer, Any] = {}  # and their first values
        self.shared: dict[str, Any] = {"n_actions": shape.actions, "_rows": shape.rows}

    def register(self, name: str, declared: Register, **details: Any) -> Field:
        buffer = Buffer(f"r{len(self.registers)}_{name if name.isascii() else ''}", declared.first.dtype, "registers")
        self.registers[buffer] = declared
        return Field(buffer, **details)

    def by_action(self, first: Any, tables: int | None = None) -> Array:
        shape = self.shape
        buffer = Buffer("rows", first.dtype, "rows", width=shape.width, size=(tables or 1) * shape.rows * shape.width)
        self.tables[buffer] = first
        axes = (Axis(shape.rows, 1, 0, by_state=True), Axis(shape.actions, 0, 1))
        return Array(buffer, axes if tables is None else (Axis(tables, shape.rows, 0), *axes))

    def _stored(self, name: str, declared: Stored) -> Array | Field:
        if isinstance(declared, PerAction):
            return self.by_action(declared.first)
        if isinstance(declared, PerAgent) and declared.size is None:
            return self.register(name, Register(declared.first.dtype.type, declared.first))
        sizes = {PerState: self.shape.rows, PerPair: self.shape.rows * self.shape.actions}
        size = next((each for kind, each in sizes.items() if isinstance(declared, kind)), 0) or getattr(
            declared, "size", 0
        )
        self.tables[buffer := Buffer("words", declared.first.dtype, "words", size=size)] = declared.first
        return Array(buffer, (Axis(size, 0, 1, by_state=isinstance(declared, PerState)),))

    def _parameter(self, name: str, declared: Parameter) -> Any:
        if isinstance(allowed := declared.allowed, Choice):
            return dict(self.shape.choices)[name]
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
                found[name] = self.instance(type(declared), **vars(declared))
            elif isinstance(declared, Stored):
                found[name] = held = self._stored(name, declared)
                if self.shape.may_overflow and declared.first.dtype == FLOAT32 and issubclass(kind, Learner):
                    self.module.guards[held.buffer] = Guard(math.inf if np.isinf(declared.first) else records.LARGEST_Q)
        return Instance(kind, found | attributes)

    def place(self) -> tuple[np.ndarray, int, int]:
        """Returns the registers as they start, the rows of the tables by action, and the words of all."""
        in_order = sorted(self.registers, key=lambda buffer: -buffer.type.itemsize)
        fields = [(buffer.name, buffer.type) for buffer in in_order]
        registers = np.zeros(1, np.dtype(fields, align=True))
        for buffer, declared in self.registers.items():
            buffer.place, registers[buffer.name] = records.offset_of(registers.dtype, buffer.name), declared.first
        words = 0
        for buffer in (each for each in self.tables if each.space == "rows"):
            buffer.place, words = words // self.shape.width, words + buffer.size
        table_rows = words // self.shape.width
        for buffer in (each for each in self.tables if each.space == "words"):
            buffer.place, words = words, words + buffer.size
        return registers, table_rows, words


def _in_chunk(name: str) -> Field:
    return Field(Buffer(name, records.CHUNK_STATE[name], "chunk", records.offset_of(records.CHUNK_STATE, name)))


def _for_one_step(name: str, kind: np.dtype, **details: Any) -> Field:
    return Field(Buffer(name, kind, "local"), **details)


def _environment(allocator: Allocator) -> Instance:
    shape = allocator.shape

    def shared(name: str, kind: np.dtype, *axes: Axis) -> Array:
        in_cuda = "shared.outcomes" if name == "outcomes" else f"job.{name}"
        return Array(Buffer(name, kind, "inputs", INPUTS.index(name), data=in_cuda), axes or (Axis(2**31 - 1, 0, 1),))

    sizes = {
        name: getattr(shape, name) for name in ("even_outcomes", "starts", "even_starts", "first_start", "start_state")
    }
    return allocator.instance(
        TableEnvironment,
        offsets=shared("offsets", UINT32),
        thresholds=shared("thresholds", UINT32),
        outcomes=shared("outcomes", UINT64),
        rows_of_states=shared("row_of", UINT32) if shape.has_row_map else None,
        blank=shared("blank", FLOAT32, Axis(shape.rows, 0, shape.width, by_state=True), Axis(shape.actions, 0, 1)),
        end=shape.states,
        last_outcome=_for_one_step("last_outcome", INT),
        **sizes,
    )


def _learner(
    allocator: Allocator, kind: type[Learner], q: Array, exploration: Instance, step_sizes: Instance
) -> Instance:
    shape, given = allocator.shape, "It is given to the learner."
    scheduled = {
        name: allocator.register(
            name, Register(np.float32), read_only=f"Give {name}_schedule, or keep your own in a PerAgent."
        )
        for name in ("alpha", "epsilon")
    }
    next_action: Any = Unusable("is chosen only for a class that sets on_policy = True")
    if kind.on_policy:
        next_action = allocator.register(
            "next_action", Register(np.int32), low=0, high=shape.actions - 1, read_only=given
        )
    return allocator.instance(
        kind,
        **scheduled,
        q=q,
        gamma=allocator.register("gamma", Register(np.float32, column="gamma"), read_only=given),
        n_states=shape.table_states,
        next_action=next_action,
        truncated=_for_one_step("truncated", BOOL, read_only=given),
        _exploration=exploration,
        _step_sizes=step_sizes,
        _tie_multiplier=allocator.register("ties", Register(np.uint32, column="tie_multiplier")),
    )


def _agent(allocator: Allocator, kind: type[Learner]) -> Instance:
    shape, kinds = allocator.shape, dict(zip(SCHEDULED, allocator.shape.schedules, strict=True))
    q = allocator.by_action(
        np.float32(0), kind.q_tables if kind.q_tables > 1 else None
    )  # first, where scoring reads it
    allocator.module.never_nan.add(q.buffer)
    if shape.may_overflow:
        allocator.module.guards[q.buffer] = Guard(
            2 * records.LARGEST_Q / max(2, kind.q_tables), not shape.every_action_is_legal
        )
    allocator.shared["np_random"] = Instance(Generator, {"state": _in_chunk("random")})
    allocator.shared["_environment"] = _environment(allocator)
    exploration = allocator.instance(EXPLORATIONS[shape.exploration], every_action_is_legal=shape.every_action_is_legal)
    step_sizes = Instance(StepSizes, {"by_visits": False})
    if kinds["alpha"] == VISITS:
        step_sizes = allocator.instance(
            StepSizes, by_visits=True, visits=allocator.by_action(np.int32(0), kind.q_tables)
        )
    agent = allocator.instance(
        Agent,
        learner=_learner(allocator, kind, q, exploration, step_sizes),
        exploration=exploration,
        step_sizes=step_sizes,
        chunk=Instance(Component, {name: _in_chunk(name) for name in records.CHUNK_STATE.names or ()}),
        has_own_act=kind.act is not Learner.act and is_users(kind.act),
        **{name: getattr(shape, name) for name in ("ticks_each_step", "time_limit", "caps_episodes")},
    )
    owners = {name: each for name in SCHEDULED for each in (exploration, agent) if hasattr(each.kind, f"set_{name}")}
    agent.attributes["schedules"] = tuple(
        allocator.instance(Schedule, name, kind=kinds[name], apply=Method(getattr(owner.kind, f"set_{name}"), owner))
        for name, owner in owners.items()
    )
    return agent


def _compile(algorithm: Algorithm, shape: Specialisation) -> Program:
    assert algorithm.learner, "a worker is sent the programs that it needs"
    module = Module(fault=_in_chunk("fault").buffer, overflow=_in_chunk("overflow").buffer)
    agent = _agent(allocator := Allocator(shape, module), algorithm.learner)
    registers, table_rows, words = allocator.place()
    if words > MOST_WORDS:
        raise InputError(f"one agent of {algorithm.name} needs {4 * words / 1e9:.3g} GB here, and the limit is 8.6 GB.")
    begin = translate(module, Agent.begin, agent)
    step = translate(module, Agent.step, agent, Variable("step", INT), name="take_step")

    members = " ".join(f"{TYPES[registers.dtype[name]]} {name};" for name in registers.dtype.names or ())
    saved = " ".join(f"to.{each.name} = from.{each.name};" for each in step.buffers("registers", only_stored=True))
    header = f"struct Registers {{ {members} }};\n"
    header += f"__device__ inline void save(const Registers& from, Registers& to) {{ {saved} }}\n"
    return Program(
        cuda=header + emit_cuda([begin, step]),
        llvm=emit_llvm([begin, step]),
        registers=registers,
        columns={buffer.name: each.column for buffer, each in allocator.registers.items() if each.column},
        table_rows=table_rows,
        memory_rows=-(-words // shape.width),
        first_values=[
            (each.place * (each.width or 1), each.size, first) for each, first in allocator.tables.items() if first
        ],
        sites=module.sites,
        operations=sum(1 for _ in step.instructions()),
        can_fault=module.fault in step.buffers("chunk", only_stored=True),
        # Our own rules treat a state as a row and nothing more, even where they keep it in a table.
        uses_state_numbers=module.uses_state_numbers and algorithm.digest is not None,
        has_loops=module.has_users_loops or words > table_rows * shape.width + shape.rows,
    )


def program_for(algorithm: Algorithm, shape: Specialisation) -> Program:
    if shape not in algorithm.programs:
        algorithm.programs[shape] = _compile(algorithm, shape)
    return algorithm.programs[shape]
