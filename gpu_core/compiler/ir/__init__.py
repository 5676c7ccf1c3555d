"""Typed scalar instructions in basic blocks: what the front end makes, and the emitters print."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

BOOL, INT, INT64, UINT32, UINT64, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i4", "i8", "u4", "u8", "f4", "f8"))

# The least and the greatest value of each type that holds whole numbers.
LIMITS = {BOOL: (0, 1)} | {kind: (np.iinfo(kind).min, np.iinfo(kind).max) for kind in (INT, INT64, UINT32, UINT64)}


class Variable(NamedTuple):
    """It may be assigned more than once."""

    name: str
    type: np.dtype


class Constant(NamedTuple):
    value: Any  # a NumPy scalar
    type: np.dtype


Operand = Variable | Constant


@dataclass(eq=False)
class Buffer:
    """Memory. An element is at (row, column), and lies row × `width` + column from the start.

    | Space | Holds | `place` counts |
    | rows | an agent's tables that have a column for each action | rows |
    | words | its other tables, and in a simulator all of them | four-byte words, from the start of its memory |
    | registers, chunk | one number, as a field of a record | bytes |
    | inputs | an array that every agent reads | arrays |
    | arrays | an array that may be written too | arrays |
    | outer | what a function shares with the one that it will be spliced into | nothing |
    | function | no memory: it names what is called | nothing |
    | local, constant | an array within one call; one whose `data` is known | nothing |
    """

    name: str
    type: np.dtype
    space: str
    place: int = 0
    width: int = 0
    size: int = 1
    data: Any = None
    born: int = 0  # of an array within one call: when it was made, in the builder's count of names
    python_types: frozenset[Any] = frozenset()  # that its elements may have in a simulator: see `python_types`

    @property
    def first_word(self) -> int:
        """In an agent's memory."""
        return self.place * self.width if self.space == "rows" else self.place

    @property
    def element_words(self) -> int:
        """How many words of an agent's memory each element takes."""
        return self.type.itemsize // 4


class Instruction(NamedTuple):
    """Operations are those of IEEE 754 and of two's complement, on operands of one type. None is ever fused.

    add, sub, mul, div, rem (the last two truncate), and, or, xor, shl, shr, neg, abs, sqrt, floor, rint, fma,
    max (of floats that are not NaN), lt, le, eq, ne, select(condition, yes, no), convert, bitcast, copy,
    load(row, column), store(row, column, value), and pick(floor, bits, up to four values), as `library.arrays.pick`.
    On the CPU there is also call_python(request), which hands over a buffer of float64.
    For `library.teams` there are member (this thread's number), members, sync, and call(arguments).
    """

    operation: str
    result: Variable | None
    operands: tuple[Operand, ...]
    buffer: Buffer | None = None


@dataclass(eq=False)
class Block:
    """It ends by going to its one target, or to one of two by `condition`; with no target, by returning."""

    label: str
    instructions: list[Instruction] = field(default_factory=list)
    condition: Operand | None = None
    targets: tuple[str, ...] = ()


@dataclass
class Function:
    name: str
    parameters: list[Variable]
    blocks: list[Block]
    result: Variable | None = None
    last: str = ""  # the block in which it ends, unless a check fails

    def instructions(self) -> Iterator[Instruction]:
        return (instruction for block in self.blocks for instruction in block.instructions)

    def variables(self) -> list[Variable]:
        """But for the parameters."""
        return list(dict.fromkeys(each.result for each in self.instructions() if each.result))

    def buffers(self, space: str, only_stored: bool = False) -> list[Buffer]:
        used = (each for each in self.instructions() if each.operation == "store" or not only_stored)
        return list(dict.fromkeys(each.buffer for each in used if each.buffer and each.buffer.space == space))


class Site(NamedTuple):
    """Where in the user's code something can go wrong. Code reports one by its number, from 1."""

    file: str
    line: int
    problem: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.problem}"
