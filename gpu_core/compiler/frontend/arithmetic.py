"""Operators on numbers, at least one of which is known only at run time. Whatever is no number is refused.

Integers are Python's, in 32 bits or 64, and a result that would not fit is a failed check. Floats have the module's
`real` type, and follow IEEE 754 as NumPy's do. A constant takes the type of what it meets. A simulator's own code goes
through `python_operators`, which first converts the operands as Python would.
"""

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np

from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.objects.memory.wishes import WIDE_INTEGERS, Wishful
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import (
    Integer,
    Number,
    OneOf,
    OneShot,
    Opaque,
    RunTimeValue,
    Scalar,
    Truth,
    Unsupported,
    Value,
    as_number,
    bounds_of,
    describe,
    is_boolean,
    is_float,
    is_label,
)
from gpu_core.compiler.ir import BOOL, FLOAT32, FLOAT64, INT, INT64, LIMITS, UINT32, Op, Operand, constant
from gpu_core.compiler.library import faults
from gpu_core.compiler.library.faults import NO_INTEGER, OVERFLOW, Problem

Bounds = tuple[float, float]  # the least and the greatest
Choice = TypeVar("Choice", bound=Number)

LEAST = -(2**31)
MOST = 2**31 - 1
LONGEST_SHIFT = 63
LARGEST_EXACT = 2**53  # integer in a float64
LARGEST_PRODUCT = 2.0**63 - 2.0**20  # which leaves room for the rounding of the floats that tell whether one fits

OF_FLOATS = (Operator.ADD, Operator.SUB, Operator.MUL, Operator.TRUEDIV)
FLOOR_DIVISIONS = (Operator.FLOORDIV, Operator.MOD)
BITWISE = (Operator.AND, Operator.OR, Operator.XOR)
SHIFTS = (Operator.SHL, Operator.SHR)
NEVER_OVERFLOW = (*BITWISE, Operator.SHR)
EQUALITIES = (Comparison.EQ, Comparison.NE)
MIRRORED = {Comparison.GT: Comparison.LT, Comparison.GE: Comparison.LE}
OPCODES: dict[Operator | Comparison, Op] = {
    Operator.ADD: Op.ADD,
    Operator.SUB: Op.SUB,
    Operator.MUL: Op.MUL,
    Operator.TRUEDIV: Op.DIV,
    Operator.FLOORDIV: Op.DIV,
    Operator.MOD: Op.REM,
    Operator.AND: Op.AND,
    Operator.OR: Op.OR,
    Operator.XOR: Op.XOR,
    Operator.SHL: Op.SHL,
    Operator.SHR: Op.SHR,
    Comparison.LT: Op.LT,
    Comparison.LE: Op.LE,
    Comparison.EQ: Op.EQ,
    Comparison.NE: Op.NE,
}
NUMPY_COMPARISONS: dict[Comparison, np.ufunc] = {
    Comparison.LT: np.less,
    Comparison.LE: np.less_equal,
    Comparison.EQ: np.equal,
    Comparison.NE: np.not_equal,
}


def common_type(builder: Builder, *values: Value) -> np.dtype:
    """Return the type in which these numbers are computed with."""
    kinds = [number.type for number in map(as_number, values) if isinstance(number, Scalar)]
    if any(map(is_float, values)):
        floats = [kind for kind in kinds if kind.kind == "f"]
        if floats:
            return max(floats, key=_size)
        has_single = any(isinstance(value, np.float32) for value in values)
        return FLOAT32 if has_single else builder.module.real
    if all(map(is_boolean, values)):
        return BOOL
    unsigned = [kind for kind in kinds if kind.kind == "u"]
    if not unsigned:
        return INT64 if builder.module.has_wide_integers and any(map(_is_wide, values)) else INT
    if INT in kinds and builder.acts_for_user:
        raise Unsupported("this mixes raw bits with an integer. Convert one with int() or np.uint32().")
    return max(unsigned, key=_size)


def _is_wide(number: Value) -> bool:
    if isinstance(number, Scalar):
        return number.type == INT64
    return not _fits(INT, *bounds_of(as_number(number)))


def element_type(builder: Builder, kind: np.dtype) -> np.dtype:
    """Return our type for one of NumPy's. No float is wider than the module's."""
    if kind.kind == "b":
        return BOOL
    if kind.kind in "iu":
        return builder.whole if kind == INT64 else INT
    if kind.kind != "f":
        raise Unsupported(f"an array must hold numbers, and this one holds {kind}.")
    if kind.itemsize not in (4, 8) and builder.has_objects:
        raise Unsupported(f"{kind} cannot be compiled. Use float32 or float64.")
    return FLOAT32 if kind.itemsize <= 4 else builder.module.real


def _size(kind: np.dtype) -> int:
    return kind.itemsize


def _fits(kind: np.dtype, low: float, high: float) -> bool:
    least, greatest = LIMITS[kind]
    return least <= low and high <= greatest


def operand(builder: Builder, value: Value, kind: np.dtype) -> Operand:
    """Return the number as an operand of that type, checking only one of 64 bits. A float is truncated."""
    number = as_number(value)
    if not isinstance(number, Scalar):
        if kind.kind in "iu" and not LIMITS[kind][0] <= number <= LIMITS[kind][1]:
            reason = f"{number} does not fit in {8 * kind.itemsize} bits. Write it as a float."
            raise Unsupported(Wishful(reason, [WIDE_INTEGERS]))
        return constant(number, kind)
    if number.is_label:
        builder.module.computes_with_labels = True
    if number.type == kind:
        return number.operand
    if kind == BOOL:
        return builder.emit(Op.NE, BOOL, number.operand, constant(0, number.type))
    if number.type == INT64 and builder.module.has_wide_integers:
        _check_narrowing(builder, number, kind)
    return builder.emit(Op.CONVERT, kind, number.operand)


def _check_narrowing(builder: Builder, number: Scalar, kind: np.dtype) -> None:
    """Stop where an integer of 64 bits would lose digits in another type."""
    is_to_float = kind.kind == "f"
    least, greatest = (-LARGEST_EXACT, LARGEST_EXACT) if is_to_float else (LEAST, MOST)
    is_above = compare(builder, Comparison.GE, number, least)
    is_below = compare(builder, Comparison.LE, number, greatest)
    builder.check(both(builder, is_above, is_below), faults.TOO_WIDE_FOR_FLOAT if is_to_float else OVERFLOW)


def _emit(builder: Builder, operation: Op, kind: np.dtype, left: Value, right: Value) -> Operand:
    return builder.emit(operation, kind, operand(builder, left, kind), operand(builder, right, kind))


def convert(builder: Builder, value: Value, kind: np.dtype) -> Scalar:
    """Convert a number as int(), float() and NumPy's types do."""
    number = as_number(value)
    if kind.kind not in "iu":
        return Scalar(operand(builder, number, kind))
    if is_float(number):
        if builder.acts_for_user:
            least, greatest = LIMITS[kind]
            is_above = compare(builder, Comparison.GT, number, least - 1.0)
            is_below = compare(builder, Comparison.LT, number, greatest + 1.0)
            builder.check(both(builder, is_above, is_below), NO_INTEGER)
        return Scalar(operand(builder, number, kind))
    low, high = bounds_of(number)
    if _fits(kind, low, high):
        return Scalar(operand(builder, number, kind), low, high)
    if kind == INT and builder.acts_for_user:
        builder.check(compare(builder, Comparison.LE, number, MOST), OVERFLOW)
    return Scalar(operand(builder, number, kind))


def truth(builder: Builder, value: Value) -> Truth:
    if isinstance(value, Scalar):
        return Scalar(operand(builder, value, BOOL))
    if isinstance(value, OneOf | Opaque | OneShot | RunTimeValue):
        raise Unsupported(f"a truth value is needed here, and this is {describe(value)}.")
    return bool(value)


def negation(builder: Builder, value: Value) -> Truth:
    holds = truth(builder, value)
    if not isinstance(holds, Scalar):
        return not holds
    return Scalar(builder.emit(Op.XOR, BOOL, holds.operand, constant(True, BOOL)))


def both(builder: Builder, left: Truth, right: Truth) -> Truth:
    """Return whether both hold, with no branch."""
    if not isinstance(left, Scalar):
        return right if left else False
    if not isinstance(right, Scalar):
        return left if right else False
    return binary(builder, Operator.AND, left, right)


def unlabelled(value: Value) -> Value:
    """Return a label as a plain number, for a use that does not depend on how the labels are numbered."""
    if isinstance(value, Scalar) and value.is_label:
        return replace(value, is_label=False)
    return value


def compare(builder: Builder, comparison: Comparison, left: Value, right: Value) -> Truth:
    if comparison in MIRRORED:
        return compare(builder, MIRRORED[comparison], right, left)
    if comparison in EQUALITIES and is_label(left) and is_label(right):
        return compare(builder, comparison, unlabelled(left), unlabelled(right))
    kind = common_type(builder, left, right)
    if not isinstance(left, Scalar) and not isinstance(right, Scalar):
        return bool(NUMPY_COMPARISONS[comparison](left, right))
    # A label's bounds depend on the numbering too, so its use must reach `operand`, which notes it.
    if kind.kind != "f" and not is_label(left) and not is_label(right):
        answer = _settled_by_bounds(comparison, bounds_of(as_number(left)), bounds_of(as_number(right)))
        if answer is not None:
            return answer
    if kind == BOOL:
        kind = INT
    return Scalar(builder.emit(OPCODES[comparison], BOOL, operand(builder, left, kind), operand(builder, right, kind)))


def _settled_by_bounds(comparison: Comparison, left: Bounds, right: Bounds) -> bool | None:
    """Return the answer to <, <=, == or !=, if it is the same for all numbers within these bounds."""
    left_low, left_high = left
    right_low, right_high = right
    if left_high < right_low or (comparison == Comparison.LE and left_high <= right_low):
        return comparison != Comparison.EQ
    if left_low > right_high or (comparison == Comparison.LT and left_low >= right_high):
        return comparison == Comparison.NE
    return None


def select(builder: Builder, condition: Value, if_true: Choice, if_false: Choice) -> Choice | Scalar:
    """Choose between two numbers, with no branch."""
    holds = truth(builder, condition)
    if not isinstance(holds, Scalar):
        return if_true if holds else if_false
    kind = common_type(builder, if_true, if_false)
    are_labels = is_label(if_true) and is_label(if_false)
    choices: list[Value] = [if_true, if_false]
    if are_labels:
        choices = [unlabelled(choice) for choice in choices]
    chosen = builder.emit(Op.SELECT, kind, holds.operand, *(operand(builder, choice, kind) for choice in choices))
    if kind.kind == "f":
        return Scalar(chosen)
    lows, highs = zip(bounds_of(if_true), bounds_of(if_false), strict=True)
    return Scalar(chosen, min(lows), max(highs), are_labels)


def apply(builder: Builder, operation: Op, *values: Value) -> Scalar:
    """Apply an instruction to the numbers, as floats."""
    kind = common_type(builder, *values, 0.0)
    return Scalar(builder.emit(operation, kind, *(operand(builder, value, kind) for value in values)))


def negative(builder: Builder, number: Number) -> Scalar:
    if is_float(number):
        return apply(builder, Op.NEG, number)
    return binary(builder, Operator.SUB, 0, number)


def binary(builder: Builder, operator: Operator, left: Value, right: Value) -> Scalar:
    """Apply any operator but ** and @. Floats take only +, -, * and /."""
    kind = common_type(builder, left, right)
    if kind.kind == "f":
        if operator not in OF_FLOATS:
            raise Unsupported("this operator takes integers, and has been given a float. Convert it with int().")
        return apply(builder, OPCODES[operator], left, right)
    if operator == Operator.TRUEDIV:
        _check_divisor(builder, right)
        return apply(builder, Op.DIV, left, right)
    if kind == BOOL and operator in BITWISE:
        return Scalar(_emit(builder, OPCODES[operator], BOOL, left, right))
    if kind == BOOL:
        kind = INT
    if operator in FLOOR_DIVISIONS:
        return _divide_down(builder, operator, as_number(left), as_number(right), kind)
    return _of_integers(builder, operator, as_number(left), as_number(right), kind)


def _of_integers(builder: Builder, operator: Operator, left: Number, right: Number, kind: np.dtype) -> Scalar:
    operation = OPCODES[operator]
    if operator in SHIFTS:
        _check_shift(builder, right, kind)
    low, high = bounds_after(operator, bounds_of(left), bounds_of(right))
    if _fits(kind, low, high):
        return Scalar(_emit(builder, operation, kind, left, right), low, high)
    if kind == INT64 and operator not in NEVER_OVERFLOW:
        return replace(_of_wide_integers(builder, operator, left, right), low=low, high=high)
    # Raw bits wrap round, and so may our own code's integers.
    if kind != INT or operator in NEVER_OVERFLOW or not builder.acts_for_user:
        return Scalar(_emit(builder, operation, kind, left, right))
    wide_left = operand(builder, Scalar(operand(builder, left, INT)), INT64)
    wide_right = operand(builder, Scalar(operand(builder, right, INT)), INT64)
    wide = builder.emit(operation, INT64, wide_left, wide_right)
    narrow = builder.emit(Op.CONVERT, INT, wide)
    builder.check(Scalar(builder.emit(Op.EQ, BOOL, builder.emit(Op.CONVERT, INT64, narrow), wide)), OVERFLOW)
    return Scalar(narrow, low, high)


def _of_wide_integers(builder: Builder, operator: Operator, left: Number, right: Number) -> Scalar:
    """Apply +, -, * or << in 64 bits, and check that the result has not wrapped round."""
    emit = builder.emit
    first = operand(builder, left, INT64)
    second = operand(builder, right, INT64)
    result = emit(OPCODES[operator], INT64, first, second)
    if operator == Operator.MUL:
        factors = [emit(Op.CONVERT, FLOAT64, factor) for factor in (first, second)]
        size = emit(Op.ABS, FLOAT64, emit(Op.MUL, FLOAT64, *factors))
        fits = emit(Op.LT, BOOL, size, constant(LARGEST_PRODUCT, FLOAT64))
    elif operator == Operator.SHL:
        fits = emit(Op.EQ, BOOL, emit(Op.SHR, INT64, result, second), first)
    else:
        # A sum has wrapped if its sign is that of neither term. A difference is a term, and `left` is their sum.
        total, term = (result, first) if operator == Operator.ADD else (first, result)
        signs = emit(Op.AND, INT64, emit(Op.XOR, INT64, total, term), emit(Op.XOR, INT64, total, second))
        fits = emit(Op.LE, BOOL, constant(0, INT64), signs)
    builder.check(Scalar(fits), faults.WIDE_OVERFLOW)
    return Scalar(result)


def _check_shift(builder: Builder, shift: Number, kind: np.dtype) -> None:
    width = 8 * kind.itemsize
    is_above = compare(builder, Comparison.GE, shift, 0)
    is_below = compare(builder, Comparison.LE, shift, width - 1)
    bits = width - 1 if kind.kind == "i" else width  # leaving out the sign
    problem = faults.LONG_SHIFT if kind == INT else f"a shift was negative, or past {bits} bits"
    builder.check(both(builder, is_above, is_below), problem)


def _check_divisor(builder: Builder, divisor: Value) -> None:
    # In a simulator, `python_operators` has made this check already, and knows what Python does.
    builder.check(compare(builder, Comparison.NE, divisor, 0), Problem("an integer was divided by zero"))


def bounds_after(operator: Operator, left: Bounds, right: Bounds) -> Bounds:
    """Return the bounds of the result of +, -, *, a shift or a bitwise operator."""
    if operator == Operator.ADD:
        return left[0] + right[0], left[1] + right[1]
    if operator == Operator.SUB:
        return left[0] - right[1], left[1] - right[0]
    if operator in BITWISE:
        return _bitwise_bounds(operator, left, right)
    if operator == Operator.MUL:
        corners = [end * factor for end in left for factor in right]
        return min(corners), max(corners)
    shifts = [min(max(int(end), 0), LONGEST_SHIFT) for end in right]
    if operator == Operator.SHL:
        corners = [int(end) << shift for end in left for shift in shifts]
    else:
        corners = [int(end) >> shift for end in left for shift in shifts]
    return min(corners), max(corners)


def _bitwise_bounds(operator: Operator, left: Bounds, right: Bounds) -> Bounds:
    highs_without_sign = [high for low, high in (left, right) if low >= 0]
    if operator == Operator.AND and highs_without_sign:
        return 0, min(highs_without_sign)
    if len(highs_without_sign) == 2:
        return 0, 2 ** int(max(highs_without_sign)).bit_length() - 1
    return -math.inf, math.inf


def _divide_down(builder: Builder, operator: Operator, left: Number, right: Number, kind: np.dtype) -> Scalar:
    """Translate // or %. Python rounds a quotient down, and the machine toward zero."""
    _check_divisor(builder, right)
    left_low, left_high = bounds_of(left)
    right_low, right_high = bounds_of(right)
    if left_low >= 0 and right_low >= 0:
        unsigned = UINT32 if kind == INT else kind  # which needs no correction for a sign
        result = operand(builder, Scalar(_emit(builder, OPCODES[operator], unsigned, left, right)), kind)
        if operator == Operator.FLOORDIV:
            return Scalar(result, 0, left_high // max(1, right_low))
        return Scalar(result, 0, min(left_high, right_high - 1))

    # The least integer over -1 does not fit, and a CPU traps on it.
    is_least = compare(builder, Comparison.EQ, left, LIMITS[kind][0])
    traps = both(builder, is_least, compare(builder, Comparison.EQ, right, -1))
    builder.check(negation(builder, traps), OVERFLOW if kind == INT else faults.WIDE_OVERFLOW)
    numerator = operand(builder, left, kind)
    divisor = operand(builder, right, kind)
    rest = builder.emit(Op.REM, kind, numerator, divisor)
    signs_differ = compare(builder, Comparison.LT, Scalar(builder.emit(Op.XOR, kind, rest, divisor)), 0)
    was_rounded_up = both(builder, compare(builder, Comparison.NE, Scalar(rest), 0), signs_differ)
    if operator == Operator.FLOORDIV:
        quotient = builder.emit(Op.DIV, kind, numerator, divisor)
        return Scalar(builder.emit(Op.SUB, kind, quotient, operand(builder, was_rounded_up, kind)))
    correction = operand(builder, select(builder, was_rounded_up, right, 0), kind)
    return Scalar(builder.emit(Op.ADD, kind, rest, correction), min(0, right_low + 1), max(0, right_high - 1))


def offset(builder: Builder, base: Integer, index: Integer, stride: int) -> Integer:
    """Return base + index × stride, of integers that are known to fit."""
    if stride == 0:
        return base
    step: Integer
    if not isinstance(index, Scalar):
        step = index * stride
    elif stride == 1:
        step = index
    else:
        factor = operand(builder, index, INT) if index.type == INT64 else index.operand
        step = Scalar(builder.emit(Op.MUL, INT, factor, constant(stride, INT)))
    if not isinstance(base, Scalar):
        if not isinstance(step, Scalar):
            return base + step
        if base == 0:
            return step
    return Scalar(_emit(builder, Op.ADD, INT, base, step))
