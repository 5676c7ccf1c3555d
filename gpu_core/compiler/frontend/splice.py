"""Copying a translated function into another, with its outer buffers put wherever that one keeps them.

A simulator is translated once. Training, scoring and `VectorEnv` each splice it in, and so need none of its source.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.values import Integer, Scalar, Value
from gpu_core.compiler.ir import (
    BOOL,
    FLOAT64,
    INT,
    INT64,
    UINT32,
    UINT64,
    ZERO,
    Buffer,
    Constant,
    Function,
    Instruction,
    Op,
    Operand,
    Space,
    Variable,
    constant,
)

TWO_WORDS = (FLOAT64, INT64)
WORD_BITS = constant(32, UINT64)


@dataclass
class InBuffer:
    """Keeps an outer buffer in another buffer, from the element `first` on."""

    buffer: Buffer
    first: Integer = 0

    def _column(self, builder: Builder, column: Operand) -> Operand:
        return arithmetic.operand(builder, arithmetic.offset(builder, self.first, Scalar(column), 1), INT)

    def load(self, builder: Builder, column: Operand) -> Operand:
        return builder.load(self.buffer, ZERO, self._column(builder, column))

    def store(self, builder: Builder, column: Operand, value: Operand) -> None:
        builder.store(self.buffer, value, ZERO, self._column(builder, column))


@dataclass
class InRegisters:
    """Keeps each element in a register, for an outer buffer whose every index is constant."""

    registers: Sequence[Buffer]

    def load(self, builder: Builder, column: Operand) -> Operand:
        assert isinstance(column, Constant)
        return builder.load(self.registers[column.value])

    def store(self, builder: Builder, column: Operand, value: Operand) -> None:
        assert isinstance(column, Constant)
        builder.store(self.registers[column.value], value)


@dataclass
class InWords:
    """Keeps an outer buffer in a table of 32-bit words, with a row for each element. A wide number takes two."""

    words: Buffer
    kind: np.dtype

    def load(self, builder: Builder, column: Operand) -> Operand:
        low = builder.load(self.words, column)
        if self.kind not in TWO_WORDS:
            return arithmetic.operand(builder, Scalar(low), self.kind)
        high = builder.load(self.words, column, constant(1, INT))
        wide_low = builder.emit(Op.CONVERT, UINT64, low)
        wide_high = builder.emit(Op.CONVERT, UINT64, high)
        bits = builder.emit(Op.OR, UINT64, wide_low, builder.emit(Op.SHL, UINT64, wide_high, WORD_BITS))
        return builder.emit(Op.BITCAST if self.kind == FLOAT64 else Op.CONVERT, self.kind, bits)

    def store(self, builder: Builder, column: Operand, value: Operand) -> None:
        if self.kind not in TWO_WORDS:
            builder.store(self.words, arithmetic.operand(builder, Scalar(value), self.words.type), column)
            return
        bits = builder.emit(Op.BITCAST if self.kind == FLOAT64 else Op.CONVERT, UINT64, value)
        high = builder.emit(Op.SHR, UINT64, bits, WORD_BITS)
        builder.store(self.words, builder.emit(Op.CONVERT, UINT32, bits), column)
        builder.store(self.words, builder.emit(Op.CONVERT, UINT32, high), column, constant(1, INT))

    @staticmethod
    def table_for(buffer: Buffer) -> Buffer:
        """Make the table of words that has room for this buffer."""
        if buffer.type in TWO_WORDS:
            return Buffer("words", UINT32, Space.WORDS, width=2, size=2 * buffer.size)
        return Buffer("words", INT if buffer.type == BOOL else buffer.type, Space.WORDS, width=1, size=buffer.size)


@dataclass
class InOneOfMany:
    """Keeps an outer buffer of `size` elements among others like it. The buffer `number` says which it is."""

    home: InWords
    number: Buffer
    size: int

    def _column(self, builder: Builder, column: Operand) -> Operand:
        place = arithmetic.offset(builder, Scalar(column), Scalar(builder.load(self.number)), self.size)
        return arithmetic.operand(builder, place, INT)

    def load(self, builder: Builder, column: Operand) -> Operand:
        return self.home.load(builder, self._column(builder, column))

    def store(self, builder: Builder, column: Operand, value: Operand) -> None:
        self.home.store(builder, self._column(builder, column), value)


Home = InBuffer | InRegisters | InWords | InOneOfMany


@dataclass(frozen=True, eq=False)
class Routine:
    """Compiled code calls this as it would a function that returns nothing."""

    function: Function
    homes: Mapping[Buffer, Home]  # of the outer buffers


def has_constant_indices(buffer: Buffer, functions: Sequence[Function]) -> bool:
    for function in functions:
        for instruction in function.instructions():
            if instruction.buffer is buffer and not isinstance(instruction.operands[1], Constant):
                return False
    return True


def splice(builder: Builder, routine: Routine, arguments: Sequence[Value]) -> None:
    """Copy in the routine's blocks. Its variables and its own buffers get new names, since it may be copied again."""
    function = routine.function
    variables = {old: builder.variable(old.type) for old in (*function.parameters, *function.variables())}
    own = [*function.buffers(Space.LOCAL), *function.buffers(Space.CONSTANT)]
    buffers = {old: replace(old, name=builder.name("s")) for old in own}
    buffers |= {array: array for array in function.buffers(Space.INPUTS)}
    blocks = {block.label: builder.new_block() for block in function.blocks}

    def renamed(operand: Operand) -> Operand:
        if not isinstance(operand, Variable):
            return operand
        if operand in variables:
            return variables[operand]
        return constant(0, operand.type)  # it is never assigned, so it stands on a path that is never taken

    def copy_in(instruction: Instruction) -> None:
        operands = tuple(map(renamed, instruction.operands))
        result = variables[instruction.result] if instruction.result else None
        buffer = instruction.buffer
        if buffer is None:
            builder.add(instruction.operation, result, operands)
        elif buffer in buffers:
            builder.add(instruction.operation, result, operands, buffers[buffer])
        elif result:
            _, column = operands
            builder.assign(result, routine.homes[buffer].load(builder, column))
        else:
            _, column, value = operands
            routine.homes[buffer].store(builder, column, value)

    for parameter, value in zip(function.parameters, arguments, strict=True):
        builder.assign(variables[parameter], arithmetic.operand(builder, value, parameter.type))
    builder.jump(blocks[function.blocks[0].label])
    for block in function.blocks:
        builder.block = blocks[block.label]
        builder.block.stays_a_loop = block.stays_a_loop
        for instruction in block.instructions:
            builder.spliced_source = instruction.source
            copy_in(instruction)
        if block.condition:
            builder.block.condition = renamed(block.condition)
        builder.block.targets = tuple(blocks[label].label for label in block.targets)
    builder.spliced_source = None
    builder.block = blocks[function.last]
