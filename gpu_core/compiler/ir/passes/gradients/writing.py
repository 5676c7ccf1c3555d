"""Adding instructions to a function that has been translated."""

import numpy as np

from gpu_core.compiler.ir import BOOL, FLOAT32, Block, Buffer, Constant, Instruction, Op, Operand, Variable, constant

NOUGHT = constant(0, FLOAT32)
ONE = constant(1, FLOAT32)
MINUS_ONE = constant(-1, FLOAT32)


class Writer:
    """Writes into the block in hand. Its names begin with `d`, as none of the front end's do."""

    def __init__(self) -> None:
        self.names = 0
        self.blocks: list[Block] = []
        self.block = Block("")

    def name(self) -> str:
        self.names += 1
        return f"d{self.names}"

    def variable(self, kind: np.dtype) -> Variable:
        return Variable(self.name(), kind)

    def new_block(self) -> Block:
        self.blocks.append(Block(self.name()))
        return self.blocks[-1]

    def emit(self, operation: Op, kind: np.dtype, *operands: Operand, buffer: Buffer | None = None) -> Variable:
        result = self.variable(kind)
        self.block.instructions.append(Instruction(operation, result, operands, buffer))
        return result

    def assign(self, variable: Variable, operand: Operand) -> None:
        self.block.instructions.append(Instruction(Op.COPY, variable, (operand,)))

    def store(self, buffer: Buffer, row: Operand, column: Operand, value: Operand) -> None:
        self.block.instructions.append(Instruction(Op.STORE, None, (row, column, value), buffer))

    def branch(self, condition: Operand, if_true: Block, if_false: Block) -> None:
        self.block.condition = condition
        self.block.targets = (if_true.label, if_false.label)

    def single(self, number: Operand) -> Operand:
        """Return a float or a truth value as a float32, which every slope is."""
        if isinstance(number, Constant):
            return constant(number.value, FLOAT32)
        return number if number.type == FLOAT32 else self.emit(Op.CONVERT, FLOAT32, number)

    def plus(self, left: Operand, right: Operand) -> Operand:
        return self.emit(Op.ADD, FLOAT32, left, right)

    def times(self, left: Operand, right: Operand) -> Operand:
        """Multiply two slopes. Nought times anything is nought, so what `np.where` leaves aside may be infinite."""
        if NOUGHT in (left, right):
            return NOUGHT
        if ONE in (left, right):
            return right if left == ONE else left
        product = self.emit(Op.MUL, FLOAT32, left, right)
        if any(isinstance(factor, Constant) and np.isfinite(factor.value) for factor in (left, right)):
            return product
        is_left_nought = self.emit(Op.EQ, BOOL, left, NOUGHT)
        is_right_nought = self.emit(Op.EQ, BOOL, right, NOUGHT)
        is_nought = self.emit(Op.OR, BOOL, is_left_nought, is_right_nought)
        return self.emit(Op.SELECT, FLOAT32, is_nought, NOUGHT, product)
