"""Copying a translated function into another, with its outer buffers put wherever that one keeps them.

A simulator is translated once. Training, scoring and `VectorEnv` each splice it in, and so need none of its source.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.builder import ZERO, Builder, constant
from gpu_core.compiler.frontend.values import Scalar
from gpu_core.compiler.ir import (
    BOOL,
    FLOAT64,
    INT,
    UINT32,
    UINT64,
    Buffer,
    Constant,
    Function,
    Operand,
    Space,
    Variable,
)


@dataclass
class InBuffer:
    """In another buffer, from the element `first` on."""

    buffer: Buffer
    first: Any = 0

    def _column(self, builder: Builder, column: Operand) -> Operand:
        return arithmetic.operand(builder, arithmetic.offset(builder, self.first, Scalar(column), 1), INT)

    def load(self, builder: Builder, column: Operand) -> Operand:
        return builder.emit("load", self.buffer.type, ZERO, self._column(builder, column), buffer=self.buffer)

    def store(self, builder: Builder, column: Operand, value: Operand) -> None:
        builder.store(self.buffer, value, ZERO, self._column(builder, column))


@dataclass
class InRegisters:
    """An element in each, for a buffer whose every index is constant."""

    registers: Sequence[Buffer]

    def load(self, builder: Builder, column: Operand) -> Operand:
        assert isinstance(column, Constant)
        return builder.emit("load", self.registers[0].type, ZERO, ZERO, buffer=self.registers[column.value])

    def store(self, builder: Builder, column: Operand, value: Operand) -> None:
        assert isinstance(column, Constant)
        builder.store(self.registers[column.value], value)


@dataclass
class InWords:
    """In a table of 32-bit words: a row of two for a float64, and one for a truth value."""

    words: Buffer
    kind: Any

    def load(self, builder: Builder, column: Operand) -> Operand:
        low = builder.emit("load", self.words.type, column, ZERO, buffer=self.words)
        if self.kind != FLOAT64:
            return arithmetic.operand(builder, Scalar(low), self.kind)
        high = builder.emit("load", UINT32, column, constant(1, INT), buffer=self.words)
        low, high = (builder.emit("convert", UINT64, half) for half in (low, high))
        bits = builder.emit("or", UINT64, low, builder.emit("shl", UINT64, high, constant(32, UINT64)))
        return builder.emit("bitcast", FLOAT64, bits)

    def store(self, builder: Builder, column: Operand, value: Operand) -> None:
        if self.kind != FLOAT64:
            builder.store(self.words, arithmetic.operand(builder, Scalar(value), self.words.type), column)
            return
        bits = builder.emit("bitcast", UINT64, value)
        for half, word in enumerate((bits, builder.emit("shr", UINT64, bits, constant(32, UINT64)))):
            builder.store(self.words, builder.emit("convert", UINT32, word), column, constant(half, INT))

    @staticmethod
    def table_for(buffer: Buffer) -> Buffer:
        kind, width = {FLOAT64: UINT32, BOOL: INT}.get(buffer.type, buffer.type), 1 + (buffer.type == FLOAT64)
        return Buffer("words", kind, Space.WORDS, width=width, size=width * buffer.size)


Home = InBuffer | InRegisters | InWords


@dataclass(frozen=True, eq=False)
class Routine:
    """Compiled code calls this as it would a function that returns nothing."""

    function: Function
    homes: Mapping[Buffer, Home]  # of the outer buffers


def has_constant_indices(buffer: Buffer, functions: Sequence[Function]) -> bool:
    uses = (each for function in functions for each in function.instructions() if each.buffer is buffer)
    return all(isinstance(each.operands[1], Constant) for each in uses)


def splice(builder: Builder, routine: Routine, arguments: Sequence[Any]) -> None:
    function, homes = routine.function, routine.homes
    variables = {each: builder.variable(each.type) for each in (*function.parameters, *function.variables())}
    own = {
        each: replace(each, name=builder.name("s"))
        for space in ("local", "constant")
        for each in function.buffers(space)
    }
    blocks = {block.label: builder.new_block() for block in function.blocks}

    def renamed(value: Operand) -> Operand:
        # One that is never assigned stands on a path that is never taken.
        return variables.get(value, constant(0, value.type)) if isinstance(value, Variable) else value

    for parameter, value in zip(function.parameters, arguments, strict=True):
        builder.assign(variables[parameter], arithmetic.operand(builder, value, parameter.type))
    builder.jump(blocks[function.blocks[0].label])
    for block in function.blocks:
        builder.block = blocks[block.label]
        for instruction in block.instructions:
            builder.spliced_source = instruction.source
            operands, buffer = tuple(map(renamed, instruction.operands)), instruction.buffer
            result = instruction.result and variables[instruction.result]
            if buffer is None or buffer in own:
                builder.add(instruction._replace(result=result, operands=operands, buffer=buffer and own[buffer]))
            elif result:
                builder.assign(result, homes[buffer].load(builder, operands[1]))
            else:
                homes[buffer].store(builder, operands[1], operands[2])
        builder.block.condition = block.condition and renamed(block.condition)
        builder.block.targets = tuple(blocks[label].label for label in block.targets)
    builder.spliced_source = None
    builder.block = blocks[function.last]
