"""Making one piece of code serve for several that differ only in their numbers.

Each number that differs is read from an array instead. The operations stay as they were, and so do the results' bits.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpu_core.compiler.ir import BOOL, INT, ZERO, Buffer, Constant, Function, Instruction, Op, Space, Variable, constant
from gpu_core.compiler.ir.operands import Operand

WORD = np.dtype(np.uint64)  # of the array, which is then aligned for every type


def _may_differ(instruction: Instruction, place: int) -> bool:
    """Tell whether an operand is a constant that code could as well read at run time."""
    operand = instruction.operands[place]
    if not isinstance(operand, Constant) or operand.type == BOOL:
        return False
    if instruction.buffer:  # a constant index is what lets an array be kept in registers
        return instruction.operation == Op.STORE and place == len(instruction.operands) - 1
    return instruction.operation != Op.PICK


def _data_may_differ(buffer: Buffer) -> bool:
    return buffer.space == Space.CONSTANT and buffer.type != BOOL and not buffer.symbol


class Form(NamedTuple):
    """Some functions, taken apart.

    Attributes:
        outline: All but their numbers, with names replaced by the order in which they are met.
        numbers: The bytes of each constant and each constant array that may differ.
    """

    outline: Hashable
    numbers: list[bytes]


class _FormReader:
    def __init__(self, outer: Sequence[Buffer]) -> None:
        self.order: dict[Hashable, int] = {}
        self.numbers: list[bytes] = []
        self.outline: list[Hashable] = [self._buffer(buffer) for buffer in outer]

    def _name(self, named: Hashable) -> int:
        return self.order.setdefault(named, len(self.order))

    def _operand(self, operand: Operand | None) -> Hashable:
        if isinstance(operand, Constant):
            return operand.type.str, operand.value.tobytes()
        return operand and (operand.type.str, self._name(operand))

    def _buffer(self, buffer: Buffer) -> Hashable:
        if buffer in self.order:
            return self.order[buffer]
        data: Hashable = buffer.symbol
        if buffer.space == Space.CONSTANT and not (buffer.symbol or _data_may_differ(buffer)):
            data = buffer.data.tobytes()
        return self._name(buffer), buffer.type.str, buffer.space, buffer.width, buffer.size, data

    def _instruction(self, instruction: Instruction) -> Hashable:
        operands: list[Hashable] = []
        for place, operand in enumerate(instruction.operands):
            if isinstance(operand, Constant) and _may_differ(instruction, place):
                self.numbers.append(operand.value.tobytes())
                operands.append(operand.type.str)
            else:
                operands.append(self._operand(operand))
        buffer = instruction.buffer and self._buffer(instruction.buffer)
        return instruction.operation, self._operand(instruction.result), tuple(operands), buffer

    def read(self, function: Function) -> None:
        self.numbers += [buffer.data.tobytes() for buffer in _arrays_of(function)]
        self.outline += map(self._operand, function.parameters)
        for block in function.blocks:
            self.outline.append((self._name(block.label), block.stays_a_loop, block.label == function.last))
            self.outline += map(self._instruction, block.instructions)
            self.outline.append((self._operand(block.condition), *map(self._name, block.targets)))


def _arrays_of(function: Function) -> list[Buffer]:
    return [buffer for buffer in function.buffers(Space.CONSTANT) if _data_may_differ(buffer)]


def form_of(functions: Sequence[Function], outer: Sequence[Buffer]) -> Form:
    """Take apart functions that return nothing. `outer` lists the buffers that they share with their caller."""
    reader = _FormReader(outer)
    for function in functions:
        reader.read(function)
    return Form(tuple(reader.outline), reader.numbers)


class Gathered(NamedTuple):
    """The numbers in which several forms of one outline differ.

    Attributes:
        first_bytes: For each of a form's numbers, where it lies in an array; None where all the forms agree.
        arrays: For each form, its array.
    """

    first_bytes: list[int | None]
    arrays: list[np.ndarray]


def gather_differences(forms: Sequence[Form]) -> Gathered:
    contents = [bytearray() for _ in forms]
    placed: dict[tuple[bytes, ...], int] = {}  # one number may be used in many instructions
    first_bytes: list[int | None] = []
    for versions in zip(*(form.numbers for form in forms), strict=True):
        if len(set(versions)) > 1 and versions not in placed:
            placed[versions] = len(contents[0])
            for content, version in zip(contents, versions, strict=True):
                content += version + bytes(-len(version) % WORD.itemsize)
        first_bytes.append(placed.get(versions))
    return Gathered(first_bytes, [np.frombuffer(content, WORD) for content in contents])


class _Lifter:
    """Goes through the numbers in the order in which `form_of` lists them."""

    def __init__(self, first_bytes: Iterator[int | None], arrays: dict[np.dtype, Buffer]) -> None:
        self.first_bytes = first_bytes
        self.arrays = arrays
        self.moved: dict[Buffer, int | None] = {}
        self.written: list[Instruction] = []
        self.variables = 0

    def _variable(self, kind: np.dtype) -> Variable:
        self.variables += 1
        return Variable(f"lifted{self.variables}", kind)

    def _operand(self, instruction: Instruction, place: int) -> Operand:
        operand = instruction.operands[place]
        first_byte = next(self.first_bytes) if _may_differ(instruction, place) else None
        if first_byte is None:
            return operand
        loaded = self._variable(operand.type)
        column = constant(first_byte // operand.type.itemsize, INT)
        self.written.append(Instruction(Op.LOAD, loaded, (ZERO, column), self.arrays[operand.type], instruction.source))
        return loaded

    def _copy(self, instruction: Instruction) -> None:
        operands = tuple(self._operand(instruction, place) for place in range(len(instruction.operands)))
        buffer = instruction.buffer
        first_byte = self.moved.get(buffer) if buffer else None
        if buffer and first_byte is not None:
            row, column = operands
            moved = self._variable(INT)
            first = constant(first_byte // buffer.type.itemsize, INT)
            self.written.append(Instruction(Op.ADD, moved, (column, first), None, instruction.source))
            operands = (row, moved)
            buffer = self.arrays[buffer.type]
        self.written.append(instruction._replace(operands=operands, buffer=buffer))

    def lift(self, function: Function) -> Function:
        self.moved = {buffer: next(self.first_bytes) for buffer in _arrays_of(function)}
        blocks = []
        for block in function.blocks:
            self.written = []
            for instruction in block.instructions:
                self._copy(instruction)
            blocks.append(replace(block, instructions=self.written))
        return replace(function, blocks=blocks)


def lifted(functions: Sequence[Function], gathered: Gathered, arrays: dict[np.dtype, Buffer]) -> list[Function]:
    """Return the functions of one of the forms, made to read what differs. `arrays` has that array as each type."""
    lifter = _Lifter(iter(gathered.first_bytes), arrays)
    return [lifter.lift(function) for function in functions]
