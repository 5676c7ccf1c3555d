"""The types that a simulator's numbers have in Python, which decide what its operators and functions mean.

Compiled code holds every number as a truth value, a 32-bit integer or a float. Beside that it knows the set of types
that the number may have in Python: `0` on one path and `0.5` on another make {int, float}, held as a float. While all
the types in a set lead to the same value, one instruction serves them all. Where they do not, `Ambiguous` is raised,
and the class is translated again with those types kept apart, as the options of a `OneOf`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import Ambiguous, Array, Number, Scalar, Types, Unsupported, Value, bounds_of
from gpu_core.compiler.ir import BOOL, INT, INT64, constant

IN_NUMPY: dict[type, type] = {bool: np.bool_, int: np.int64, float: np.float64}
IN_PYTHON: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float}  # by a dtype's kind
NUMPY_TYPES = [np.dtype(code).type for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")]
EVERY_TYPE: Types = frozenset({*IN_NUMPY, *NUMPY_TYPES})
# Two marks travel with the types.
NO_AXES = np.ndarray  # on a number that may be an array with no dimensions, as np.where gives it
LIST = list  # on an array that stands for a list
MARKS = frozenset({NO_AXES, LIST})


def marked_types_of(value: Value) -> Types:
    """Return the types of a number, or of an array's elements, with any marks."""
    if isinstance(value, Scalar):
        return value.python_types or frozenset({IN_PYTHON[value.type.kind]})
    if isinstance(value, Array):
        return value.buffer.python_types or frozenset({IN_NUMPY[IN_PYTHON[value.buffer.type.kind]]})
    if isinstance(value, np.ndarray | np.generic):
        return frozenset({np.dtype(value.dtype.str).type})
    if type(value) in IN_NUMPY:
        return frozenset({type(value)})
    # A subclass, such as an IntEnum, is Python's number to Python and one of NumPy's own to NumPy.
    plain = int if isinstance(value, int) else float
    return frozenset({plain, IN_NUMPY[plain]})


def types_of(value: Value) -> Types:
    return marked_types_of(value) - MARKS


def may_be_integer(number: Number) -> bool:
    return any(map(is_integer, types_of(number)))


def may_be_boolean(number: Number) -> bool:
    return not types_of(number).isdisjoint((bool, np.bool_))


def answer_for(number: Number, question: Callable[[type], bool]) -> bool:
    """Answer a question about a number's type. It is ambiguous unless all its types give the same answer."""
    answers = set(map(question, types_of(number)))
    if len(answers) > 1:
        raise ambiguity(number)
    return answers.pop()


def in_numpy(types: Iterable[type]) -> Types:
    """Return the types that such numbers have once they are in an array."""
    return frozenset(IN_NUMPY.get(kind, kind) for kind in types)


def in_order(types: Iterable[type]) -> list[type]:
    """Sort types, since a set of them has another order in each process."""
    return sorted(types, key=repr)


def promoted(values: Sequence[Value]) -> Types:
    """Return the types that an array made from these numbers or arrays may have."""
    found = in_numpy(types_of(values[0]))
    for value in values[1:]:
        found = frozenset(np.promote_types(old, new).type for old in found for new in in_numpy(types_of(value)))
    return found


@cache
def is_integer(kind: type) -> bool:
    """Tell whether a type holds whole numbers. Truth values count, since they compute as 0 and 1."""
    return np.dtype(kind).kind != "f"


@cache
def is_narrow(kind: type) -> bool:
    """Tell whether NumPy's integers of this type wrap round sooner than our 32 bits overflow."""
    dtype = np.dtype(kind)
    return dtype.kind == "u" or (dtype.kind == "i" and dtype.itemsize < 4)


def storage_for(builder: Builder, types: Iterable[type]) -> np.dtype:
    """Choose the one type of ours that holds a number of any of these types exactly."""
    held = {arithmetic.element_type(builder, np.dtype(kind)) for kind in types if kind not in MARKS}
    if len(held) == 1:
        return held.pop()
    if held <= {BOOL, INT, INT64}:
        return INT64 if INT64 in held else INT
    return builder.module.real


def room_for(builder: Builder, numbers: Sequence[Value]) -> tuple[np.dtype, Types]:
    """Describe a variable that can hold any of the numbers: our type for it, and the types that it has in Python."""
    kind = arithmetic.common_type(builder, *numbers)
    if not builder.follows_python:
        return kind, frozenset()
    types = frozenset().union(*map(marked_types_of, numbers))
    return storage_for(builder, types), types


def typed(builder: Builder, number: Number, types: Types) -> Number:
    """Return the number as one that has these types. It stays a constant where it is one, and its type is certain."""
    kind = storage_for(builder, types)
    if not isinstance(number, Scalar):
        if len(types) == 1:
            return next(iter(types))(number)
        return Scalar(constant(number, kind), python_types=types)
    if number.type != kind:
        number = arithmetic.convert(builder, number, kind)
    return replace(number, python_types=types)


def integer_bounds(number: Number) -> tuple[float, float]:
    """Return the bounds of a number on the paths where it is an integer."""
    if isinstance(number, Scalar) and number.type.kind == "f":
        return number.low, number.high
    return bounds_of(number)


def refuse_rounding_apart(results: Types, operands: Sequence[Value]) -> None:
    """Refuse a result that is rounded to float32, or wraps round, on only some of the paths that lead here."""
    has_floats = not all(map(is_integer, results))
    is_special = np.float32 in results or any(map(is_narrow, results)) or (has_floats and np.int32 in results)
    if is_special and len(results) > 1:
        raise ambiguity(*operands)


def ambiguity(*operands: Value) -> Ambiguous:
    """Return the error that asks for the types of these operands to be kept apart."""
    uncertain = [types_of(operand) for operand in operands if len(types_of(operand)) > 1]
    return Ambiguous(frozenset().union(*uncertain))


def only_type(value: Value) -> type:
    """Return the one type of a number, or of an array's elements."""
    types = types_of(value)
    if len(types) > 1:
        raise Ambiguous(types)
    return next(iter(types))


def check_fits(builder: Builder, number: Number, kind: type) -> None:
    """Stop the run where an integer is outside the range of a narrow type."""
    limits = np.iinfo(kind)
    is_above = arithmetic.compare(builder, Comparison.GE, number, limits.min)
    is_below = arithmetic.compare(builder, Comparison.LE, number, min(limits.max, arithmetic.MOST))
    builder.check(arithmetic.both(builder, is_above, is_below), f"a number does not fit in {limits.dtype}")


def wrapped(builder: Builder, number: Number, kind: type) -> Number:
    """Return an integer result as NumPy leaves it in that type."""
    if not is_narrow(kind):
        return number
    limits = np.iinfo(kind)
    if limits.bits >= 32:  # it would wrap to more than we can hold
        check_fits(builder, number, kind)
        return number
    low_bits = arithmetic.binary(builder, Operator.AND, number, 2**limits.bits - 1)
    if limits.min == 0:
        return low_bits
    # Flipping the sign bit and taking its weight away extends the sign.
    flipped = arithmetic.binary(builder, Operator.XOR, low_bits, -limits.min)
    return arithmetic.binary(builder, Operator.ADD, flipped, limits.min)


def converted(builder: Builder, number: Value, kind: type, wraps: bool = False) -> Scalar:
    """Convert a number to one of NumPy's types. One that does not fit stops the run, or with `wraps` wraps round."""
    result = arithmetic.convert(builder, number, arithmetic.element_type(builder, np.dtype(kind)))
    if not builder.follows_python:
        return result
    if wraps:
        result = cast(Scalar, wrapped(builder, result, kind))
    elif is_narrow(kind) and types_of(number) != {kind}:
        check_fits(builder, result, kind)
    return replace(result, python_types=frozenset({kind}))


def is_cast(value: Value) -> bool:
    """Tell whether NumPy converts this as C does, and wraps it round. For a list, or Python's integer, it raises."""
    if not isinstance(value, Scalar | Array | np.ndarray | np.generic):
        return False
    types = marked_types_of(value)
    return LIST not in types and all(issubclass(kind, np.integer) for kind in types - {NO_AXES})


def numpy_type(dtype: Value) -> type:
    """Return the one type of NumPy's that a `dtype` argument means, however it is spelt."""
    try:
        return np.dtype(np.dtype(cast(DTypeLike, dtype)).str).type
    except TypeError as error:
        raise Unsupported(f"TypeError: {error}.") from None
