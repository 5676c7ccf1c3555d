"""Python's operators. Each takes one instruction or several, so these are not the opcodes."""

import ast
import operator
from collections.abc import Callable
from enum import StrEnum, auto

from gpu_core.compiler.frontend.values import Value


class Operator(StrEnum):
    ADD = auto()
    SUB = auto()
    MUL = auto()
    TRUEDIV = auto()
    FLOORDIV = auto()
    MOD = auto()
    POW = auto()
    MATMUL = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    SHL = auto()
    SHR = auto()


class Comparison(StrEnum):
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()
    EQ = auto()
    NE = auto()


OPERATORS: dict[type[ast.operator], Operator] = {
    ast.Add: Operator.ADD,
    ast.Sub: Operator.SUB,
    ast.Mult: Operator.MUL,
    ast.Div: Operator.TRUEDIV,
    ast.FloorDiv: Operator.FLOORDIV,
    ast.Mod: Operator.MOD,
    ast.Pow: Operator.POW,
    ast.MatMult: Operator.MATMUL,
    ast.BitAnd: Operator.AND,
    ast.BitOr: Operator.OR,
    ast.BitXor: Operator.XOR,
    ast.LShift: Operator.SHL,
    ast.RShift: Operator.SHR,
}
COMPARISONS: dict[type[ast.cmpop], Comparison] = {
    ast.Lt: Comparison.LT,
    ast.LtE: Comparison.LE,
    ast.Gt: Comparison.GT,
    ast.GtE: Comparison.GE,
    ast.Eq: Comparison.EQ,
    ast.NotEq: Comparison.NE,
}

# The functions with which Python works each one out.
UNARY: dict[type[ast.unaryop], Callable[..., Value]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
BINARY: dict[Operator | Comparison, Callable[..., Value]] = {
    Operator.ADD: operator.add,
    Operator.SUB: operator.sub,
    Operator.MUL: operator.mul,
    Operator.TRUEDIV: operator.truediv,
    Operator.FLOORDIV: operator.floordiv,
    Operator.MOD: operator.mod,
    Operator.POW: operator.pow,
    Operator.MATMUL: operator.matmul,
    Operator.AND: operator.and_,
    Operator.OR: operator.or_,
    Operator.XOR: operator.xor,
    Operator.SHL: operator.lshift,
    Operator.SHR: operator.rshift,
    Comparison.LT: operator.lt,
    Comparison.LE: operator.le,
    Comparison.GT: operator.gt,
    Comparison.GE: operator.ge,
    Comparison.EQ: operator.eq,
    Comparison.NE: operator.ne,
}
