"""The function being built: its blocks, its buffers, and the checks in the user's code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from gpu_core.compiler.frontend.values import Opaque, Scalar, Unsupported
from gpu_core.compiler.identity.reads import Reads
from gpu_core.compiler.ir import (
    BOOL,
    FLOAT32,
    INT,
    ZERO,
    Block,
    Buffer,
    Constant,
    Instruction,
    Operand,
    Site,
    SourceLine,
    Variable,
    constant,
)

if TYPE_CHECKING:
    from gpu_core.compiler.frontend.objects.heap import Heap

MOST_INSTRUCTIONS = 50_000
MOST_UNROLLED = 16  # a longer loop stays a loop


@dataclass
class Place:
    """A call under way, and the line that it has reached."""

    file: str
    line: int
    is_users: bool
    is_stand_in: bool = False  # our own code for a builtin that the user has called


@dataclass
class Guard:
    """What is stored in a table must stay finite, since the cores treat NaN differently."""

    largest: float
    keeps_illegal: bool = False  # a cell that holds -inf stays so


@dataclass
class Module:
    """What the functions that are compiled together share."""

    fault: Buffer | None = None  # takes the site of a failed check
    overflow: Buffer | None = None  # takes the site of a float that was too large to store
    real: np.dtype = FLOAT32
    guards: dict[Buffer, Guard] = field(default_factory=dict)
    never_nan: set[Buffer] = field(default_factory=set)
    sites: list[Site] = field(default_factory=list)
    lines: set[tuple[str, int]] = field(default_factory=set)  # the user's statements that were compiled, by file
    reads: Reads = field(default_factory=Reads)
    types_apart: frozenset[type] = frozenset()  # numbers that differ in these types never share a variable
    has_column_major_floats: bool = False  # among its constant arrays
    uses_state_numbers: bool = False
    has_users_loops: bool = False
    summaries: dict[Buffer, Any] = field(default_factory=dict)  # of Q-tables: a `learners.summaries.RowSummaries`
    tiles_of: Any = None  # the method that finds a state's tiles from its number


class Builder:
    def __init__(self, module: Module, call: Callable[..., Any]) -> None:
        self.module, self.places = module, list[Place]()
        self.call = call  # translates a call into this function
        self.heap: Heap | None = None  # in a simulator, whose objects can change
        self.names = 0
        self.blocks: list[Block] = []
        self.block = self.new_block()
        # Where paths meet with different arrays, they go on with a copy. It is stale once an original is written.
        self.originals: dict[Buffer, set[Buffer]] = {}
        self.stale: set[Buffer] = set()
        self.sources: dict[Buffer, Any] = {}  # the array or the list that each constant was made from
        self.rows_read: set[Any] = set()  # of tables with tiles, and in which block
        self.written: set[Buffer] = set()  # in place, by the code
        self.spliced_source: SourceLine | None = None  # of the instruction that is being spliced in

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def variable(self, kind: np.dtype) -> Variable:
        return Variable(self.name("v"), kind)

    def new_block(self) -> Block:
        self.blocks.append(Block(self.name("b")))
        return self.blocks[-1]

    def add(self, instruction: Instruction) -> None:
        if self.spliced_source:
            instruction = instruction._replace(source=self.spliced_source)
        elif place := self.users_place:
            instruction = instruction._replace(source=SourceLine(place.file, place.line))
        self.block.instructions.append(instruction)
        if self.names % 1024 == 0 and sum(len(each.instructions) for each in self.blocks) > MOST_INSTRUCTIONS:
            raise Unsupported(
                f"with its calls inlined and its short loops unrolled, this is over {MOST_INSTRUCTIONS:,} operations. "
                "Nest fewer loops, or use while."
            )

    def emit(self, operation: str, kind: np.dtype, *operands: Operand, buffer: Buffer | None = None) -> Variable:
        self.add(Instruction(operation, result := self.variable(kind), operands, buffer))
        return result

    def assign(self, variable: Variable, operand: Operand) -> None:
        self.add(Instruction("copy", variable, (operand,)))

    def store(self, buffer: Buffer, value: Operand, row: Operand = ZERO, column: Operand = ZERO) -> None:
        self.add(Instruction("store", None, (row, column, value), buffer))

    def jump(self, target: Block) -> None:
        self.block.targets = (target.label,)

    def branch(self, condition: Operand) -> tuple[Block, Block]:
        """The blocks for true and for false."""
        yes, no = self.new_block(), self.new_block()
        self.block.condition, self.block.targets = condition, (yes.label, no.label)
        return yes, no

    @contextmanager
    def only_if(self, condition: Operand) -> Iterator[None]:
        self.block, after = self.branch(condition)
        yield
        self.jump(after)
        self.block = after

    def for_each(self, length: Any, body: Callable[[Any], None]) -> None:
        """For a body that leaves its results in memory."""
        if isinstance(length, int) and length <= MOST_UNROLLED:
            for index in range(length):
                body(index)
            return
        stop, most = (length.operand, length.high) if isinstance(length, Scalar) else (constant(length, INT), length)
        self.assign(counter := self.variable(INT), ZERO)
        self.jump(header := self.new_block())
        self.block = header
        self.block, after = self.branch(self.emit("lt", BOOL, counter, stop))
        body(Scalar(counter, 0, most - 1))
        self.assign(counter, self.emit("add", INT, counter, constant(1, INT)))
        self.jump(header)
        self.block = after

    @property
    def in_users_code(self) -> bool:
        return bool(self.places) and self.places[-1].is_users

    @property
    def acts_for_user(self) -> bool:
        return bool(self.places) and (self.places[-1].is_users or self.places[-1].is_stand_in)

    @property
    def follows_python(self) -> bool:
        """Whether numbers have Python's and NumPy's types here, as they do in a simulator's own code."""
        return self.heap is not None and self.acts_for_user

    def note_read(self, *read: Any) -> None:
        """Our own code is named by the version of the arithmetic, so only what the user's reads is kept."""
        if self.follows_python:
            self.module.reads.note(*read)

    @property
    def users_place(self) -> Place | None:
        """The line of theirs that led here. Our own code is checked only where they have called it."""
        return next((place for place in reversed(self.places) if place.is_users), None)

    @property
    def where(self) -> str:
        place = self.users_place or (self.places[-1] if self.places else None)
        return f"{place.file}, line {place.line}" if place else ""

    def opaque(self, reason: str) -> Opaque:
        return Opaque(reason, self.where)

    def site(self, problem: str) -> Constant:
        place = self.users_place or self.places[-1]
        if (site := Site(place.file, place.line, problem)) not in self.module.sites:
            self.module.sites.append(site)
        return constant(self.module.sites.index(site) + 1, INT)

    def fail(self, problem: str) -> None:
        """Report it, and return. The block is then finished."""
        assert self.module.fault
        self.store(self.module.fault, self.site(problem))

    def check(self, holds: Any, problem: str) -> None:
        if self.users_place:
            self.insist(holds, problem)

    def insist(self, holds: Any, problem: str) -> None:
        if not isinstance(holds, Scalar) and holds:
            return
        after, self.block = self.branch(holds.operand if isinstance(holds, Scalar) else constant(False, BOOL))
        self.fail(problem)
        self.block = after
