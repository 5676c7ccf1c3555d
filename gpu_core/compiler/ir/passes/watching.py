"""Passes over a translated function, for the builds that are compared with Python. Training never runs these.

Each pass adds instructions within the blocks, and reports through outer buffers of its own.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpu_core.compiler.frontend.builder import ZERO, constant
from gpu_core.compiler.ir import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT,
    INT64,
    Block,
    Buffer,
    Constant,
    Function,
    Instruction,
    Operand,
    Variable,
)

COMPARISONS = ("lt", "le", "eq", "ne")
NUDGES = 256  # in the table that a nudged function goes round. A power of two
TURN = Variable("watched_turn", INT)  # where in that table the block in hand begins
PATH = Variable("watched_path", INT64)
HASH_FACTOR = constant(0x2545F4914F6CDD1D, INT64)


class _Pass(ABC):
    """A pass writes each block afresh, an instruction at a time."""

    def __init__(self) -> None:
        self.written: list[Instruction] = []
        self.names = 0

    def emit(self, operation: str, kind: np.dtype, *operands: Operand, buffer: Buffer | None = None) -> Variable:
        self.names += 1
        result = Variable(f"watched{self.names}", kind)
        self.written.append(Instruction(operation, result, operands, buffer))
        return result

    def store(self, buffer: Buffer, column: Operand, value: Operand) -> None:
        self.written.append(Instruction("store", None, (ZERO, column, value), buffer))

    def assign(self, variable: Variable, value: Operand) -> None:
        self.written.append(Instruction("copy", variable, (value,)))

    def begin_function(self) -> None:  # noqa: B027
        pass

    @abstractmethod
    def rewrite(self, instruction: Instruction) -> None:
        pass

    @abstractmethod
    def end_block(self, block: Block) -> None:
        pass

    def over(self, functions: Sequence[Function]) -> list[Function]:
        rewritten = []
        for function in functions:
            blocks: list[Block] = []
            for block in function.blocks:
                self.written = []
                if not blocks:
                    self.begin_function()
                for instruction in block.instructions:
                    self.rewrite(instruction)
                self.end_block(block)
                blocks.append(replace(block, instructions=self.written))
            rewritten.append(replace(function, blocks=blocks))
        return rewritten


class BranchFlags(_Pass):
    """Makes the code set a flag for each way that it goes, at a branch or at a choice that needs no branch.

    Attributes:
        flags: Two for each such place. The code never clears them.
    """

    def __init__(self) -> None:
        super().__init__()
        self.flags = Buffer("flags", BOOL, "outer")

    def end_block(self, block: Block) -> None:
        self._flag(block.condition)

    def _flag(self, condition: Operand | None) -> None:
        if isinstance(condition, Variable):
            first = self.flags.size
            self.flags.size += 2
            column = self.emit("select", INT, condition, constant(first, INT), constant(first + 1, INT))
            self.store(self.flags, column, constant(True, BOOL))

    def rewrite(self, instruction: Instruction) -> None:
        if instruction.operation == "select":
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
        self.shares = {kind: Buffer("shares", kind, "outer", size=2 * NUDGES) for kind in (FLOAT32, FLOAT64)}
        self.path = Buffer("path", INT64, "outer")
        self.rounded_arrays: dict[Buffer, bool] = {}
        self.taken = 0  # nudges, by the block in hand

    def fill(self, memory: Mapping[Buffer, np.ndarray], units: np.ndarray) -> None:
        """Before a run: by about how many units to move each result, for `NUDGES` results. Zeros change nothing."""
        for kind, buffer in self.shares.items():
            # Times a float, three quarters of epsilon is always nearest to one unit in its last place.
            unit = 0.75 * float(np.finfo(kind).eps)
            memory[buffer].reshape(2, NUDGES)[:] = unit * units

    def begin_function(self) -> None:
        self.assign(TURN, ZERO)
        self.assign(PATH, constant(0, INT64))

    def end_block(self, block: Block) -> None:
        if self.taken:
            following = self.emit("add", INT, TURN, constant(self.taken, INT))
            self.assign(TURN, self.emit("and", INT, following, constant(NUDGES - 1, INT)))
            self.taken = 0
        if not block.targets:
            self.store(self.path, ZERO, PATH)

    def rewrite(self, instruction: Instruction) -> None:
        if instruction.result is None or not _involves_floats(instruction):
            self.written.append(instruction)
            return
        operation, result, operands, buffer = instruction
        assert result
        if self.narrows:
            operands = self._with_nudged_constants(operation, operands)
        value = self.emit(operation, result.type, *operands, buffer=buffer)
        self._note_decision(operation, value, operands)
        if buffer:
            is_rounded = self.narrows and self._holds_rounded_constants(buffer)
            value = self._nudged(value) if is_rounded else value
        elif result.type.kind == "f" and (error := self._error_of(operation, value, operands)):
            is_inexact = self.emit("ne", BOOL, error, constant(0, error.type))
            value = self._nudged(value, is_inexact)
        self.assign(result, value)

    def _with_nudged_constants(self, operation: str, operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
        if operation in ("lt", "le"):  # even 1.0 may stand for a limit such as 1 - 1e-9
            return operands[0], self._nudged(operands[1])
        return tuple(
            self._nudged(operand) if isinstance(operand, Constant) and _was_rounded(operand.value) else operand
            for operand in operands
        )

    def _holds_rounded_constants(self, buffer: Buffer) -> bool:
        if buffer not in self.rounded_arrays:
            self.rounded_arrays[buffer] = buffer.space == "constant" and any(map(_was_rounded, buffer.data))
        return self.rounded_arrays[buffer]

    def _error_of(self, operation: str, value: Variable, operands: tuple[Operand, ...]) -> Variable | None:
        """A float that is zero where the operation was exact. None for one that is never to be nudged."""
        kind = value.type
        if any(map(_is_rounder, operands)):
            return None
        if operation == "convert" and kind == FLOAT32 and operands[0].type not in (BOOL, FLOAT32):
            source = operands[0] if operands[0].type == FLOAT64 else self.emit("convert", FLOAT64, operands[0])
            return self.emit("sub", FLOAT64, source, self.emit("convert", FLOAT64, value))
        if operation == "add":
            return self._error_of_sum(value, *operands)
        if operation == "sub":
            return self._error_of_sum(value, operands[0], self.emit("neg", kind, operands[1]))
        if operation == "mul":
            return self.emit("fma", kind, *operands, self.emit("neg", kind, value))
        if operation == "div":
            return self.emit("fma", kind, value, operands[1], self.emit("neg", kind, operands[0]))
        if operation == "sqrt":
            return self.emit("fma", kind, value, value, self.emit("neg", kind, operands[0]))
        if operation == "fma":
            return self.emit("fma", kind, *operands[:2], self.emit("sub", kind, operands[2], value))
        return None

    def _error_of_sum(self, total: Variable, left: Operand, right: Operand) -> Variable:
        """Knuth's two-sum."""
        kind = total.type
        right_part = self.emit("sub", kind, total, left)
        left_part = self.emit("sub", kind, total, right_part)
        return self.emit(
            "add", kind, self.emit("sub", kind, left, left_part), self.emit("sub", kind, right, right_part)
        )

    def _nudged(self, value: Operand, is_inexact: Variable | None = None) -> Variable:
        kind = value.type
        column = self.emit("add", INT, TURN, constant(self.taken % NUDGES, INT))
        self.taken += 1
        share = self.emit("load", kind, ZERO, column, buffer=self.shares[kind])
        moved = self.emit("fma", kind, value, share, value)
        moves = self.emit("eq", BOOL, moved, moved)  # infinity would become NaN
        if is_inexact:
            moves = self.emit("and", BOOL, moves, is_inexact)
        return self.emit("select", kind, moves, moved, value)

    def _note_decision(self, operation: str, value: Variable, operands: tuple[Operand, ...]) -> None:
        kind = value.type
        if operation in COMPARISONS or (operation == "convert" and kind.kind != "f"):
            decision = value
        elif operation in ("floor", "rint"):
            decision = self.emit("bitcast", INT if kind == FLOAT32 else INT64, value)
        elif operation == "rem":  # which jumps between nothing and the whole divisor
            twice = self.emit("abs", kind, self.emit("add", kind, value, value))
            decision = self.emit("lt", BOOL, twice, self.emit("abs", kind, operands[1]))
        else:
            return
        if decision.type != INT64:
            decision = self.emit("convert", INT64, decision)
        self.assign(PATH, self.emit("add", INT64, self.emit("mul", INT64, PATH, HASH_FACTOR), decision))


def _involves_floats(instruction: Instruction) -> bool:
    values = (instruction.result, *instruction.operands)
    return any(value is not None and value.type.kind == "f" for value in values)


def _was_rounded(value: np.generic) -> bool:
    """Whether it is a float32 that differs from the shortest decimal that names it, as 0.1 does and 0.5 does not."""
    return isinstance(value, np.float32) and float(str(value)) != float(value)


def _is_rounder(operand: Operand) -> bool:
    """The library adds 1.5 × 2^52, or its like in float32, to find a whole number. Python does no such sum."""
    if not isinstance(operand, Constant) or operand.type.kind != "f":
        return False
    return bool(operand.value == 1.5 * 2.0 ** np.finfo(operand.type).nmant)
