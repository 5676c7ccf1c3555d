"""The function being built: its blocks, its buffers, and the checks in the user's code."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpu_core.compiler.frontend.advice import Advice
from gpu_core.compiler.frontend.objects.memory.wishes import ROLLED_LOOPS, Wishful
from gpu_core.compiler.frontend.values import Integer, Opaque, Scalar, Types, Undroppable, Value
from gpu_core.compiler.identity.reads import Reads
from gpu_core.compiler.ir import (
    BOOL,
    FLOAT32,
    INT,
    INT64,
    ZERO,
    Block,
    Buffer,
    Constant,
    Instruction,
    Op,
    Operand,
    Site,
    SourceLine,
    Variable,
    constant,
)

MOST_INSTRUCTIONS = 50_000
NAMES_BETWEEN_COUNTS = 1024  # of the instructions, since counting goes through every block
MOST_UNROLLED = 16  # a longer loop stays a loop

Translation = Callable[..., Value]  # of a function. It takes the translator, and then the call's arguments


@dataclass
class Place:
    """A call under way, and the line that it has reached."""

    file: str
    line: int
    is_users: bool
    is_stand_in: bool = False  # our own code for a builtin that the user has called


class LargeConstant(NamedTuple):
    source: np.ndarray  # which is kept, so that no other array can come to lie at its address
    symbol: str
    numbers: np.ndarray


@dataclass
class EmptyLists:
    """What is known of the lists that NumPy is given and that may be empty. `objects.empty_lists` says why."""

    may_have_rows: bool = False
    may_have_other_type: bool = False  # than float64
    have_mixed_totals: bool = False  # a sum has been given two types, as its list is empty or not
    must_not_be_summed: bool = False  # since the code could not be compiled for both types


@dataclass
class Module:
    """What the functions that are compiled together share."""

    # The client gives these.
    fault: Buffer | None = None  # takes the site of a failed check
    real: np.dtype = FLOAT32
    has_wide_integers: bool = False  # Python's integers and NumPy's int64 have 64 bits in an object's code, and not 32
    never_nan: set[Buffer] = field(default_factory=set)
    intrinsics: dict[Value, Translation] = field(default_factory=dict)  # functions that it translates itself
    advice: Advice = field(default_factory=Advice)
    # It is asked first about each function that an object's code calls, and gives a translation or None.
    clients_calls: Callable[[Value], Translation | None] = lambda function: None

    # Translation finds these.
    sites: list[Site] = field(default_factory=list)
    lines: set[tuple[str, int]] = field(default_factory=set)  # the user's statements that were compiled, by file
    reads: Reads = field(default_factory=Reads)
    types_apart: Types = frozenset()  # numbers that differ in these types never share a variable
    has_column_major_floats: bool = False  # among its constant arrays
    has_views_without_axes: bool = False  # in any of its functions. See `Builder.seen_as_numbers`
    empty_lists: EmptyLists = field(default_factory=EmptyLists)
    computes_with_labels: bool = False  # see `Scalar`
    has_users_loops: bool = False
    classes_met: set[type] = field(default_factory=set)  # to which an opaque value may belong
    large_constants: dict[object, LargeConstant] = field(default_factory=dict)  # by where each lies, and its types
    refusals: set[tuple[str, str]] | None = None  # a set, to go on past each refusal, and note its place and its cause

    def forget_functions(self) -> None:
        """Drop the sites, lines and reads of the functions so far, which are to be translated again."""
        self.sites = []
        self.lines.clear()
        self.reads = Reads()


class Builder:
    """Adds instructions to the block in hand."""

    def __init__(self, module: Module, call: Callable[..., Value]) -> None:
        self.module = module
        self.call = call  # translates a call into this function
        self.places: list[Place] = []
        self.has_objects = False  # whose attributes, lists and dicts can change, as a simulator's do
        self.has_large_arrays = False  # whose loops, if they were unrolled, would take many seconds to optimise
        self.names = 0  # given so far. This is also the clock that says when an array or a list was made
        self.blocks: list[Block] = []
        self.block = self.new_block()
        # Where paths meet with different arrays, they go on with a copy. It is stale once an original is written.
        self.originals: dict[Buffer, set[Buffer]] = {}
        self.stale: set[Buffer] = set()
        self.sources: dict[Buffer, Value] = {}  # the array or the list that each constant was made from
        self.written: set[Buffer] = set()  # in place, by the code
        self.seen_as_numbers: set[Buffer] = set()  # which has a view with no dimensions, that is held as a number
        self.spliced_source: SourceLine | None = None  # of the instruction that is being spliced in
        self.catch: Callable[[str], bool] = lambda problem: False  # sends the block in hand to a `try`'s handler

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def variable(self, kind: np.dtype) -> Variable:
        return Variable(self.name("v"), kind)

    def new_block(self) -> Block:
        block = Block(self.name("b"))
        self.blocks.append(block)
        return block

    def add(
        self, operation: Op, result: Variable | None, operands: tuple[Operand, ...], buffer: Buffer | None = None
    ) -> None:
        self.block.instructions.append(Instruction(operation, result, operands, buffer, self._source_line()))
        if self.names % NAMES_BETWEEN_COUNTS == 0:
            self._refuse_if_too_long()

    def _source_line(self) -> SourceLine | None:
        """Return the user's line that the next instruction comes from, if there is one."""
        if self.spliced_source:
            return self.spliced_source
        place = self.users_place
        return SourceLine(place.file, place.line) if place else None

    def count_instructions(self) -> int:
        return sum(len(block.instructions) for block in self.blocks)

    def _refuse_if_too_long(self) -> None:
        if self.count_instructions() > MOST_INSTRUCTIONS:
            problem = (
                f"with its calls inlined and its short loops unrolled, this is over {MOST_INSTRUCTIONS:,} operations. "
                "Nest fewer loops, or use while."
            )
            raise Undroppable(Wishful(problem, [ROLLED_LOOPS]))

    def emit(self, operation: Op, kind: np.dtype, *operands: Operand, buffer: Buffer | None = None) -> Variable:
        """Add an instruction, and return the new variable that takes its result."""
        result = self.variable(kind)
        self.add(operation, result, operands, buffer)
        return result

    def assign(self, variable: Variable, operand: Operand) -> None:
        self.add(Op.COPY, variable, (operand,))

    def load(self, buffer: Buffer, row: Operand = ZERO, column: Operand = ZERO) -> Variable:
        return self.emit(Op.LOAD, buffer.type, row, column, buffer=buffer)

    def store(self, buffer: Buffer, value: Operand, row: Operand = ZERO, column: Operand = ZERO) -> None:
        self.add(Op.STORE, None, (row, column, value), buffer)

    def jump(self, target: Block) -> None:
        self.block.targets = (target.label,)

    def begin_loop(self, most_rounds: float = math.inf) -> Block:
        """Go on in a new block, and return it for the end of the loop to jump back to."""
        header = self.new_block()
        header.stays_a_loop = self.has_large_arrays
        header.most_rounds = most_rounds
        self.jump(header)
        self.block = header
        return header

    def branch(self, condition: Operand) -> tuple[Block, Block]:
        """End the block in hand with a branch, and return the new blocks for true and for false."""
        if_true = self.new_block()
        if_false = self.new_block()
        self.block.condition = condition
        self.block.targets = (if_true.label, if_false.label)
        return if_true, if_false

    @contextmanager
    def only_if(self, condition: Operand) -> Iterator[None]:
        self.block, after = self.branch(condition)
        yield
        self.jump(after)
        self.block = after

    @contextmanager
    def as_stale_as(self, earlier: frozenset[Buffer] | None) -> Iterator[None]:
        """Within, arrays are read as on a path that ended when only these were stale. None means those that are now."""
        now = self.stale
        if earlier is not None:
            self.stale = set(earlier)
        try:
            yield
        finally:
            self.stale = now

    def for_each(self, length: Integer, body: Callable[[Integer], None], most_unrolled: int = MOST_UNROLLED) -> None:
        """Run the body at each position. No variables are joined, so it must leave its results in memory."""
        if isinstance(length, Scalar):
            count = length.operand if length.type == INT else self.emit(Op.CONVERT, INT, length.operand)
            self._count_up(count, length.high, body)
        elif isinstance(length, int) and length <= most_unrolled:
            for position in range(length):
                body(position)
        else:
            self._count_up(constant(length, INT), length, body)

    def _count_up(self, length: Operand, longest: float, body: Callable[[Integer], None]) -> None:
        counter = self.variable(INT)
        self.assign(counter, ZERO)
        header = self.begin_loop(longest)
        self.block, after = self.branch(self.emit(Op.LT, BOOL, counter, length))
        body(Scalar(counter, 0, longest - 1))
        self.assign(counter, self.emit(Op.ADD, INT, counter, constant(1, INT)))
        self.jump(header)
        self.block = after

    @property
    def in_users_code(self) -> bool:
        return bool(self.places) and self.places[-1].is_users

    @property
    def acts_for_user(self) -> bool:
        """Tell whether this is the user's code, or our stand-in for a builtin that it has called."""
        return bool(self.places) and (self.places[-1].is_users or self.places[-1].is_stand_in)

    @property
    def whole(self) -> np.dtype:
        """Return our type for Python's integers."""
        return INT64 if self.module.has_wide_integers else INT

    @property
    def follows_python(self) -> bool:
        """Tell whether numbers have Python's and NumPy's types here, as they do in a simulator's own code."""
        return self.has_objects and self.acts_for_user

    def note_read(self, *read: Value) -> None:
        """Keep what the user's code has read. Our own is named by the version of the arithmetic."""
        if self.follows_python:
            self.module.reads.note(*read)

    @property
    def users_place(self) -> Place | None:
        """Return the user's line that led here. Our own code is checked only where there is one."""
        for place in reversed(self.places):
            if place.is_users:
                return place
        return None

    @property
    def where(self) -> str:
        """Name the file and the line to report."""
        if not self.places:
            return ""
        place = self.users_place or self.places[-1]
        return f"{place.file}, line {place.line}"

    def opaque(self, reason: str) -> Opaque:
        return Opaque(reason, self.where)

    def site(self, problem: str) -> Constant:
        """Return the number by which the code reports this problem at this line."""
        place = self.users_place or self.places[-1]
        site = Site(place.file, place.line, str(problem))
        if site not in self.module.sites:
            self.module.sites.append(site)
        return constant(self.module.sites.index(site) + 1, INT)

    def fail(self, problem: str) -> None:
        """Report the problem, and return from the function, unless a `try` catches it. That ends the block in hand."""
        assert self.module.fault
        if not self.catch(problem):
            self.store(self.module.fault, self.site(problem))

    def check(self, holds: Value, problem: str) -> None:
        """Fail at run time unless it holds, if the user's code has led here."""
        if self.users_place:
            self.insist(holds, problem)

    def insist(self, holds: Value, problem: str) -> None:
        """Fail at run time unless it holds."""
        if isinstance(holds, Scalar):
            condition = holds.operand
        elif holds:
            return
        else:
            # The path may never be taken, so this is no refusal, and what follows needs a block too.
            condition = constant(False, BOOL)
        after, self.block = self.branch(condition)
        self.fail(problem)
        self.block = after
