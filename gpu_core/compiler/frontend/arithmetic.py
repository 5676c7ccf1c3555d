"""Operators on numbers, at least one of which is known only at run time.

Integers are Python's, in 32 bits, and a result that would not fit is a failed check. Floats have the module's `real`
type, and follow IEEE 754 as NumPy's do. A constant takes the type of what it meets. A simulator's own code goes
through `python_operators`, which first converts the operands as Python would.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.builder import Builder, constant
from gpu_core.compiler.frontend.values import (
    OneOf,
    OneShot,
    Opaque,
    Scalar,
    Unsupported,
    bounds_of,
    describe,
    is_boolean,
    is_float,
    is_number,
)
from gpu_core.compiler.ir import BOOL, FLOAT32, INT, INT64, LIMITS, UINT32, Operand

LEAST, MOST = -(2**31), 2**31 - 1
OVERFLOW = "an integer passed 2,147,483,647 in size. Hold it as a float"
BITWISE = ("and", "or", "xor")


def common_type(builder: Builder, *values: Any) -> np.dtype:
    for value in values:
        if not is_number(value):
            raise Unsupported(f"a number is needed here, and this is {describe(value)}.")
    kinds = [value.type for value in values if isinstance(value, Scalar)]
    if any(map(is_float, values)):
        is_single = any(isinstance(value, np.float32) for value in values)
        of_constants = FLOAT32 if is_single else builder.module.real
        return max((kind for kind in kinds if kind.kind == "f"), key=_size, default=of_constants)
    if all(map(is_boolean, values)):
        return BOOL
    unsigned = [kind for kind in kinds if kind.kind == "u"]
    if unsigned and INT in kinds and builder.acts_for_user:
        raise Unsupported("this mixes raw bits with an integer. Convert one with int() or np.uint32().")
    return max(unsigned, key=_size, default=INT)


def element_type(builder: Builder, kind: np.dtype) -> np.dtype:
    """Our type for one of NumPy's. No float is wider than the module's."""
    if kind.kind not in "biuf":
        raise Unsupported(f"an array must hold numbers, and this one holds {kind}.")
    if kind.kind == "f" and kind.itemsize not in (4, 8) and builder.heap:
        raise Unsupported(f"{kind} cannot be compiled. Use float32 or float64.")
    if kind.kind == "f":
        return FLOAT32 if kind.itemsize <= 4 else builder.module.real
    return BOOL if kind.kind == "b" else INT


def _size(kind: np.dtype) -> int:
    return kind.itemsize


def operand(builder: Builder, value: Any, kind: np.dtype) -> Operand:
    """The number as that type. A float becomes an integer by truncation."""
    if not isinstance(value, Scalar):
        common_type(builder, value)
        if kind.kind in "iu" and not LIMITS[kind][0] <= value <= LIMITS[kind][1]:
            raise Unsupported(f"{value} does not fit in {8 * kind.itemsize} bits. Write it as a float.")
        return constant(value, kind)
    builder.module.uses_state_numbers |= value.is_state
    if value.type == kind:
        return value.operand
    if kind == BOOL:
        return builder.emit("ne", BOOL, value.operand, constant(0, value.type))
    return builder.emit("convert", kind, value.operand)


def convert(builder: Builder, value: Any, kind: np.dtype) -> Scalar:
    """As int(), float() and NumPy's types do."""
    if kind.kind in "iu" and is_float(value) and builder.acts_for_user:
        fits = both(
            builder,
            compare(builder, "gt", value, LIMITS[kind][0] - 1.0),
            compare(builder, "lt", value, LIMITS[kind][1] + 1.0),
        )
        builder.check(fits, "a float that is NaN or too large was made an integer")
    if kind.kind not in "iu" or is_float(value):
        return Scalar(operand(builder, value, kind))
    low, high = bounds_of(value)
    if LIMITS[kind][0] <= low and high <= LIMITS[kind][1]:
        return Scalar(operand(builder, value, kind), low, high)
    if kind == INT and builder.acts_for_user:
        builder.check(compare(builder, "le", value, MOST), OVERFLOW)
    return Scalar(operand(builder, value, kind))


def truth(builder: Builder, value: Any) -> Any:
    """A bool, or a Scalar of that type."""
    if isinstance(value, OneOf | Opaque | OneShot):
        raise Unsupported(f"a truth value is needed here, and this is {describe(value)}.")
    return Scalar(operand(builder, value, BOOL)) if isinstance(value, Scalar) else bool(value)


def negation(builder: Builder, value: Any) -> Any:
    value = truth(builder, value)
    return (
        Scalar(builder.emit("xor", BOOL, value.operand, constant(True, BOOL)))
        if isinstance(value, Scalar)
        else not value
    )


def both(builder: Builder, left: Any, right: Any) -> Any:
    """Of two truth values, with no branch."""
    if not isinstance(left, Scalar):
        return right if left else False
    return binary(builder, "and", left, right) if isinstance(right, Scalar) else left if right else False


def untagged(value: Any) -> Any:
    """A state, for a use that does not depend on how states are numbered."""
    return replace(value, is_state=False) if isinstance(value, Scalar) else value


def is_state(value: Any) -> bool:
    return isinstance(value, Scalar) and value.is_state


def compare(builder: Builder, name: str, left: Any, right: Any) -> Any:
    if name in ("gt", "ge"):
        name, left, right = "l" + name[1], right, left
    if name in ("eq", "ne") and is_state(left) and is_state(right):
        left, right = untagged(left), untagged(right)
    kind = common_type(builder, left, right)
    if not isinstance(left, Scalar) and not isinstance(right, Scalar):
        return bool(
            getattr(np, {"lt": "less", "le": "less_equal", "eq": "equal", "ne": "not_equal"}[name])(left, right)
        )
    if kind.kind != "f" and not is_state(left) and not is_state(right):
        (left_low, left_high), (right_low, right_high) = bounds_of(left), bounds_of(right)
        if left_high < right_low or (name == "le" and left_high <= right_low):
            return name != "eq"
        if left_low > right_high or (name == "lt" and left_low >= right_high):
            return name == "ne"
    kind = INT if kind == BOOL else kind
    return Scalar(builder.emit(name, BOOL, operand(builder, left, kind), operand(builder, right, kind)))


def select(builder: Builder, condition: Any, yes: Any, no: Any) -> Any:
    """With no branch."""
    if not isinstance(condition := truth(builder, condition), Scalar):
        return yes if condition else no
    kind, are_states = common_type(builder, yes, no), is_state(yes) and is_state(no)
    choices = [operand(builder, untagged(each) if are_states else each, kind) for each in (yes, no)]
    chosen = builder.emit("select", kind, condition.operand, *choices)
    if kind.kind == "f":
        return Scalar(chosen)
    lows, highs = zip(bounds_of(yes), bounds_of(no), strict=True)
    return Scalar(chosen, min(lows), max(highs), are_states)


def apply(builder: Builder, name: str, *values: Any) -> Scalar:
    """An instruction on floats."""
    kind = common_type(builder, *values, 0.0)
    return Scalar(builder.emit(name, kind, *(operand(builder, each, kind) for each in values)))


def negative(builder: Builder, value: Any) -> Scalar:
    return apply(builder, "neg", value) if is_float(value) else binary(builder, "sub", 0, value)


def binary(builder: Builder, name: str, left: Any, right: Any) -> Scalar:
    """add, sub, mul, truediv, floordiv, mod, and, or, xor, shl or shr. Floats take only the first four."""
    kind = common_type(builder, left, right)
    if name == "truediv" and kind.kind != "f":
        builder.check(compare(builder, "ne", right, 0), "an integer was divided by zero")
    if name == "truediv" or (kind.kind == "f" and name in ("add", "sub", "mul")):
        return apply(builder, "div" if name == "truediv" else name, left, right)
    if kind.kind == "f":
        raise Unsupported("this operator takes integers, and has been given a float. Convert it with int().")
    if kind == BOOL and name in BITWISE:
        return Scalar(builder.emit(name, BOOL, operand(builder, left, BOOL), operand(builder, right, BOOL)))
    kind = INT if kind == BOOL else kind
    if name in ("floordiv", "mod"):
        return _divide(builder, name, left, right, kind)
    if name in ("shl", "shr"):
        bits = 8 * kind.itemsize - (kind == INT)
        in_range = both(
            builder, compare(builder, "ge", right, 0), compare(builder, "le", right, min(bits, 8 * kind.itemsize - 1))
        )
        builder.check(in_range, f"a shift was negative, or past {bits} bits")
    low, high = bounds_after(name, bounds_of(left), bounds_of(right))
    if LIMITS[kind][0] <= low and high <= LIMITS[kind][1]:
        return Scalar(builder.emit(name, kind, operand(builder, left, kind), operand(builder, right, kind)), low, high)
    if kind != INT or name in (*BITWISE, "shr") or not builder.acts_for_user:
        return Scalar(builder.emit(name, kind, operand(builder, left, kind), operand(builder, right, kind)))
    wide = builder.emit(
        name, INT64, *(operand(builder, Scalar(operand(builder, each, INT)), INT64) for each in (left, right))
    )
    narrow = builder.emit("convert", INT, wide)
    builder.check(Scalar(builder.emit("eq", BOOL, builder.emit("convert", INT64, narrow), wide)), OVERFLOW)
    return Scalar(narrow, low, high)


def bounds_after(name: str, left: tuple[float, float], right: tuple[float, float]) -> tuple[float, float]:
    if name == "add":
        return left[0] + right[0], left[1] + right[1]
    if name == "sub":
        return left[0] - right[1], left[1] - right[0]
    if name in BITWISE:
        signless = [high for low, high in (left, right) if low >= 0]
        if name == "and" and signless:
            return 0, min(signless)
        return (0, 2 ** int(max(signless)).bit_length() - 1) if len(signless) == 2 else (-math.inf, math.inf)
    shifts = [min(max(int(each), 0), 63) for each in right]
    if name == "mul":
        corners = [each * other for each in left for other in right]
    else:
        corners = [int(each) << by if name == "shl" else int(each) >> by for each in left for by in shifts]
    return min(corners), max(corners)


def _divide(builder: Builder, name: str, left: Any, right: Any, kind: np.dtype) -> Scalar:
    """Python rounds a quotient down, and the machine toward zero."""
    builder.check(compare(builder, "ne", right, 0), "an integer was divided by zero")
    (left_low, left_high), (right_low, right_high) = bounds_of(left), bounds_of(right)
    if left_low >= 0 and right_low >= 0:
        unsigned = UINT32 if kind == INT else kind  # which needs no correction for a sign
        pair = (operand(builder, each, unsigned) for each in (left, right))
        result = operand(builder, Scalar(builder.emit("div" if name == "floordiv" else "rem", unsigned, *pair)), kind)
        return Scalar(
            result, 0, left_high // max(1, right_low) if name == "floordiv" else min(left_high, right_high - 1)
        )
    traps = both(builder, compare(builder, "eq", left, LEAST), compare(builder, "eq", right, -1))
    builder.check(negation(builder, traps), OVERFLOW)
    numerator, divisor = operand(builder, left, kind), operand(builder, right, kind)
    rest = Scalar(builder.emit("rem", kind, numerator, divisor))
    signs_differ = compare(builder, "lt", Scalar(builder.emit("xor", kind, rest.operand, divisor)), 0)
    rounded_up = both(builder, compare(builder, "ne", rest, 0), signs_differ)
    if name == "floordiv":
        quotient = builder.emit("div", kind, numerator, divisor)
        return Scalar(builder.emit("sub", kind, quotient, operand(builder, rounded_up, kind)))
    correction = operand(builder, select(builder, rounded_up, right, 0), kind)
    return Scalar(builder.emit("add", kind, rest.operand, correction), min(0, right_low + 1), max(0, right_high - 1))


def offset(builder: Builder, base: Any, index: Any, stride: int) -> Any:
    """base + index × stride, of integers that are known to fit."""
    if stride == 0:
        return base
    if not isinstance(index, Scalar):
        step = index * stride
    else:
        step = index if stride == 1 else Scalar(builder.emit("mul", INT, index.operand, constant(stride, INT)))
    if not isinstance(step, Scalar) and not isinstance(base, Scalar):
        return base + step
    if not isinstance(base, Scalar) and base == 0:
        return step
    return Scalar(builder.emit("add", INT, operand(builder, base, INT), operand(builder, step, INT)))
