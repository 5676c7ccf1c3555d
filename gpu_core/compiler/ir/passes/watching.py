"""Passes over a translated function, for the builds that are compared with Python. Training never runs these.

Each pass adds instructions within the blocks, and reports through outer buffers of its own.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpu_core.compiler.ir import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT,
    INT64,
    ZERO,
    Block,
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

COMPARISONS = (Op.LT, Op.LE, Op.EQ, Op.NE)
NUDGES = 256  # in the table that a nudged function goes round. A power of two
TURN = Variable("watched_turn", INT)  # where in that table the block in hand begins
PATH = Variable("watched_path", INT64)
HASH_FACTOR = constant(0x2545F4914F6CDD1D, INT64)


class _Pass(ABC):
    """A pass writes each block afresh, an instruction at a time."""

    def __init__(self) -> None:
        self.written: list[Instruction] = []
        self.names = 0

    def emit(self, operation: Op, kind: np.dtype, *operands: Operand, buffer: Buffer | None = None) -> Variable:
        self.names += 1
        result = Variable(f"watched{self.names}", kind)
        self.written.append(Instruction(operation, result, operands, buffer))
        return result

    def store(self, buffer: Buffer, column: Operand, value: Operand) -> None:
        self.written.append(Instruction(Op.STORE, None, (ZERO, column, value), buffer))

    def assign(self, variable: Variable, value: Operand) -> None:
        self.written.append(Instruction(Op.COPY, variable, (value,)))

    def begin_function(self) -> None:  # noqa: B027
        """Write what goes before a function's first instruction. By default that is nothing."""

    @abstractmethod
    def rewrite(self, instruction: Instruction) -> None:
        """Write what takes the place of this instruction."""

    @abstractmethod
    def end_block(self, block: Block) -> None:
        """Write what goes after the last instruction of this block."""

    def over(self, functions: Sequence[Function]) -> list[Function]:
        """Return rewritten copies of the functions, which are left as they were."""
        return [self._over_function(function) for function in functions]

    def _over_function(self, function: Function) -> Function:
        blocks = []
        for block in function.blocks:
            self.written = []
            if block is function.blocks[0]:
                self.begin_function()
            for instruction in block.instructions:
                self.rewrite(instruction)
            self.end_block(block)
            blocks.append(replace(block, instructions=self.written))
        return replace(function, blocks=blocks)


class BranchFlags(_Pass):
    """Makes the code set a flag for each way that it goes, at a branch or at a choice that needs no branch.

    Attributes:
        flags: Two for each such place. The code never clears them.
    """

    def __init__(self) -> None:
        super().__init__()
        self.flags = Buffer("flags", BOOL, Space.OUTER)

    def end_block(self, block: Block) -> None:
        self._flag(block.condition)

    def _flag(self, condition: Operand | None) -> None:
        if isinstance(condition, Variable):
            first = self.flags.size
            self.flags.size += 2
            column = self.emit(Op.SELECT, INT, condition, constant(first, INT), constant(first + 1, INT))
            self.store(self.flags, column, constant(True, BOOL))

    def rewrite(self, instruction: Instruction) -> None:
        if instruction.operation == Op.SELECT:
            self._flag(instruction.operands[0])
        self.written.append(instruction)


class Nudges(_Pass):
    """Makes the code move each float that it had to round by a few units in its last place.

    Python may round differently: it has another `exp`, another order of summation, or more bits. So the results of many
    nudged runs span what Python may rightly give. A result that is exact is never moved, since Python has the same.

    Args:
        narrows: Whether the code holds in float32 what Python holds in float64. Its constants are then rounded too.

    Attributes:
        shares: For each type of float, the shares of their size by which results are moved, in turn. See `fill`.
        path: A hash of every decision that hung on a float, such as a comparison, `floor` or `int`. Between runs with
            the same path, results vary smoothly.
    """

    def __init__(self, narrows: bool) -> None:
        super().__init__()
        self.narrows = narrows
        # Each holds its table twice over, so that a block can read on past the end.
        self.shares = {kind: Buffer("shares", kind, Space.OUTER, size=2 * NUDGES) for kind in (FLOAT32, FLOAT64)}
        self.path = Buffer("path", INT64, Space.OUTER)
        self.rounded_arrays: dict[Buffer, bool] = {}
        self.taken = 0  # nudges, by the block in hand

    def fill(self, memory: Mapping[Buffer, np.ndarray], units: np.ndarray) -> None:
        """Set by about how many units the next run moves each of `NUDGES` results. Zeros change nothing."""
        for kind, buffer in self.shares.items():
            # Times a float, three quarters of epsilon is always nearest to one unit in its last place.
            unit = 0.75 * float(np.finfo(kind).eps)
            memory[buffer].reshape(2, NUDGES)[:] = unit * units

    def begin_function(self) -> None:
        self.assign(TURN, ZERO)
        self.assign(PATH, constant(0, INT64))

    def end_block(self, block: Block) -> None:
        if self.taken:
            following = self.emit(Op.ADD, INT, TURN, constant(self.taken, INT))
            self.assign(TURN, self.emit(Op.AND, INT, following, constant(NUDGES - 1, INT)))
            self.taken = 0
        if not block.targets:
            self.store(self.path, ZERO, PATH)

    def rewrite(self, instruction: Instruction) -> None:
        result = instruction.result
        if result is None or not _involves_floats(instruction):
            self.written.append(instruction)
            return
        operation = instruction.operation
        operands = instruction.operands
        buffer = instruction.buffer
        if self.narrows:
            operands = self._with_nudged_constants(operation, operands)
        value = self.emit(operation, result.type, *operands, buffer=buffer)
        self._note_decision(operation, value, operands)
        if buffer:
            if self.narrows and self._holds_rounded_constants(buffer):
                value = self._nudged(value)
        elif result.type.kind == "f":
            error = self._error_of(operation, value, operands)
            if error is not None:
                is_inexact = self.emit(Op.NE, BOOL, error, constant(0, error.type))
                value = self._nudged(value, is_inexact)
        self.assign(result, value)

    def _with_nudged_constants(self, operation: Op, operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
        if operation in (Op.LT, Op.LE):  # even 1.0 may stand for a limit such as 1 - 1e-9
            return operands[0], self._nudged(operands[1])
        nudged: list[Operand] = []
        for operand in operands:
            if isinstance(operand, Constant) and _was_rounded(operand.value):
                nudged.append(self._nudged(operand))
            else:
                nudged.append(operand)
        return tuple(nudged)

    def _holds_rounded_constants(self, buffer: Buffer) -> bool:
        if buffer not in self.rounded_arrays:
            self.rounded_arrays[buffer] = buffer.space == Space.CONSTANT and any(map(_was_rounded, buffer.data))
        return self.rounded_arrays[buffer]

    def _error_of(self, operation: Op, value: Variable, operands: tuple[Operand, ...]) -> Variable | None:
        """Return a float that is zero where the operation was exact, or None if it is never to be nudged."""
        kind = value.type
        if any(map(_is_rounder, operands)):
            return None
        if operation == Op.CONVERT and kind == FLOAT32 and operands[0].type not in (BOOL, FLOAT32):
            source = operands[0] if operands[0].type == FLOAT64 else self.emit(Op.CONVERT, FLOAT64, operands[0])
            return self.emit(Op.SUB, FLOAT64, source, self.emit(Op.CONVERT, FLOAT64, value))
        if operation == Op.ADD:
            return self._error_of_sum(value, *operands)
        if operation == Op.SUB:
            return self._error_of_sum(value, operands[0], self.emit(Op.NEG, kind, operands[1]))
        if operation == Op.MUL:
            return self.emit(Op.FMA, kind, *operands, self.emit(Op.NEG, kind, value))
        if operation == Op.DIV:
            return self.emit(Op.FMA, kind, value, operands[1], self.emit(Op.NEG, kind, operands[0]))
        if operation == Op.SQRT:
            return self.emit(Op.FMA, kind, value, value, self.emit(Op.NEG, kind, operands[0]))
        if operation == Op.FMA:
            return self.emit(Op.FMA, kind, *operands[:2], self.emit(Op.SUB, kind, operands[2], value))
        return None

    def _error_of_sum(self, total: Variable, left: Operand, right: Operand) -> Variable:
        """Return the rounding error of a sum, by Knuth's two-sum."""
        kind = total.type
        right_part = self.emit(Op.SUB, kind, total, left)
        left_part = self.emit(Op.SUB, kind, total, right_part)
        left_error = self.emit(Op.SUB, kind, left, left_part)
        right_error = self.emit(Op.SUB, kind, right, right_part)
        return self.emit(Op.ADD, kind, left_error, right_error)

    def _nudged(self, value: Operand, is_inexact: Variable | None = None) -> Variable:
        kind = value.type
        column = self.emit(Op.ADD, INT, TURN, constant(self.taken % NUDGES, INT))
        self.taken += 1
        share = self.emit(Op.LOAD, kind, ZERO, column, buffer=self.shares[kind])
        moved = self.emit(Op.FMA, kind, value, share, value)
        moves = self.emit(Op.EQ, BOOL, moved, moved)  # infinity would become NaN
        if is_inexact:
            moves = self.emit(Op.AND, BOOL, moves, is_inexact)
        return self.emit(Op.SELECT, kind, moves, moved, value)

    def _note_decision(self, operation: Op, value: Variable, operands: tuple[Operand, ...]) -> None:
        kind = value.type
        if operation in COMPARISONS or (operation == Op.CONVERT and kind.kind != "f"):
            decision = value
        elif operation in (Op.FLOOR, Op.RINT):
            decision = self.emit(Op.BITCAST, INT if kind == FLOAT32 else INT64, value)
        elif operation == Op.REM:  # which jumps between nothing and the whole divisor
            twice = self.emit(Op.ABS, kind, self.emit(Op.ADD, kind, value, value))
            decision = self.emit(Op.LT, BOOL, twice, self.emit(Op.ABS, kind, operands[1]))
        else:
            return
        if decision.type != INT64:
            decision = self.emit(Op.CONVERT, INT64, decision)
        self.assign(PATH, self.emit(Op.ADD, INT64, self.emit(Op.MUL, INT64, PATH, HASH_FACTOR), decision))


def _involves_floats(instruction: Instruction) -> bool:
    values = (instruction.result, *instruction.operands)
    return any(value is not None and value.type.kind == "f" for value in values)


def _was_rounded(value: np.generic) -> bool:
    """Tell whether it is a float32 that differs from the shortest decimal for it, as 0.1 does and 0.5 does not."""
    return isinstance(value, np.float32) and float(str(value)) != float(value)


def _is_rounder(operand: Operand) -> bool:
    """Tell whether it is 1.5 × 2^52, or its like in float32, which only our library adds, to find a whole number."""
    if not isinstance(operand, Constant) or operand.type.kind != "f":
        return False
    return bool(operand.value == 1.5 * 2.0 ** np.finfo(operand.type).nmant)
