"""A simulator's operators on numbers, with the rules of Python and of NumPy for mixing types.

The rules are not written here. Each operator is tried on samples of its operands' types, and the result's type says
what to compute in.
"""

import math
import operator as python_operator
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import product
from typing import cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.python_types import (
    IN_NUMPY,
    is_integer,
    is_narrow,
    may_be_integer,
    typed,
    types_of,
)
from gpu_core.compiler.frontend.operators import BINARY, Comparison, Operator
from gpu_core.compiler.frontend.values import Number, Scalar, Truth, Types, Unsupported, Value
from gpu_core.compiler.ir import FLOAT32, FLOAT64, Op
from gpu_core.compiler.library import math as math_library
from gpu_core.compiler.library import numbers as number_library
from gpu_core.compiler.library.faults import Problem

LARGEST_EXACT = 2.0**53  # integer in a float64
INEXACT = Problem("a number that is an integer on some paths passed 2^53 in size. Make it a float on all, as in 0.0")
BY_ZERO = "a number was divided by zero"
DIVISIONS = (Operator.TRUEDIV, *arithmetic.FLOOR_DIVISIONS)


@cache
def _result_type(function: Callable[..., Value], *operand_types: type) -> type:
    try:
        with np.errstate(all="ignore"):
            result = function(*(kind(1) for kind in operand_types))
    except TypeError as error:
        raise Unsupported(f"TypeError: {error}. Convert it with int().") from None
    return next(iter(types_of(result)))


def _result_types(function: Callable[..., Value], *operands: Number) -> Types:
    combinations = product(*(python_types.in_order(types_of(operand)) for operand in operands))
    return frozenset(_result_type(function, *combination) for combination in combinations)


def _may_be_pythons(number: Number) -> bool:
    return bool(types_of(number) & IN_NUMPY.keys())


def held_as(builder: Builder, number: Number, kind: np.dtype) -> Number:
    """Prepare a number for `arithmetic`, in which a constant takes the type of what it meets."""
    if isinstance(number, Scalar) and number.type != kind:
        return arithmetic.convert(builder, number, kind)
    if isinstance(number, np.generic):
        return python_types.IN_PYTHON[number.dtype.kind](number)
    return number


def binary(builder: Builder, operator: Operator, left: Number, right: Number) -> Number:
    """Apply an operator to two numbers, of which at least one is known only at run time."""
    results = _result_types(BINARY[operator], left, right)
    if operator == Operator.POW and not isinstance(right, Scalar) and right < 0:
        results = frozenset(float if kind is int else kind for kind in results)
    python_types.refuse_rounding_apart(results, (left, right))
    if operator == Operator.ADD and np.bool_ in results:  # NumPy adds two truth values as `or` does
        if len(results) > 1:
            raise python_types.ambiguity(left, right)
        operator = Operator.OR
    if operator == Operator.MUL and results == {np.bool_}:
        operator = Operator.AND

    if operator in DIVISIONS:
        _check_divisor(builder, operator, left, right)
    if all(map(is_integer, results)):
        return typed(builder, _of_integers(builder, operator, left, right, results), results)
    result = _of_floats(builder, operator, left, right, results)
    if any(map(is_integer, results)):
        result = _exact_as_integer(builder, operator, left, right, cast(Scalar, result))
    return typed(builder, result, results)


def _check_divisor(builder: Builder, operator: Operator, left: Number, right: Number) -> None:
    """Stop where Python raises, and where NumPy's integers give 0. NumPy's floats give an infinity, as ours do."""
    are_pythons = _may_be_pythons(left) and _may_be_pythons(right)
    are_integers = may_be_integer(left) and may_be_integer(right)
    if are_pythons or (are_integers and operator != Operator.TRUEDIV):
        if (types_of(left) | types_of(right)) <= IN_NUMPY.keys():
            problem = Problem(BY_ZERO, ZeroDivisionError)
        else:
            problem = Problem(BY_ZERO, may_raise=(ZeroDivisionError,))
        builder.check(arithmetic.compare(builder, Comparison.NE, right, 0), problem)


def _of_integers(builder: Builder, operator: Operator, left: Number, right: Number, results: Types) -> Number:
    kind = next(iter(results))  # where it is narrow, it is the only one
    for operand in (left, right):
        if is_narrow(kind) and int in types_of(operand):  # NumPy raises for one of Python's that does not fit
            python_types.check_fits(builder, operand, kind)
    storage = python_types.storage_for(builder, results)
    left = held_as(builder, left, storage)
    right = held_as(builder, right, storage)
    if operator == Operator.POW:
        result = cast(Number, builder.call(math_library.power, _not_boolean(left), _not_boolean(right)))
    else:
        result = arithmetic.binary(builder, operator, left, right)
    return python_types.wrapped(builder, result, kind)


def _not_boolean(number: Number) -> Number:
    return int(number) if isinstance(number, bool) else number


def _of_floats(builder: Builder, operator: Operator, left: Number, right: Number, results: Types) -> Number:
    storage = python_types.storage_for(builder, results)
    may_raise = _may_be_pythons(left) and _may_be_pythons(right)
    left = held_as(builder, left, storage)
    right = held_as(builder, right, storage)
    if operator == Operator.POW:
        power = math_library.python_power if may_raise else math_library.power
        return cast(Number, builder.call(power, left, right))
    if operator in arithmetic.FLOOR_DIVISIONS:
        quotient, rest = cast(tuple[Number, Number], builder.call(number_library.divide_down, left, right))
        return rest if operator == Operator.MOD else quotient
    return arithmetic.binary(builder, operator, left, right)


def _is_exact(builder: Builder, number: Number) -> Truth:
    size = arithmetic.apply(builder, Op.ABS, number) if isinstance(number, Scalar) else abs(float(number))
    return arithmetic.compare(builder, Comparison.LT, size, LARGEST_EXACT)


def _exact_as_integer(builder: Builder, operator: Operator, left: Number, right: Number, result: Scalar) -> Scalar:
    """Check a float result for the paths where both operands are integers, on which Python's is exact at any size."""
    bounds = python_types.integer_bounds(left), python_types.integer_bounds(right)
    are_bounded = all(math.isfinite(end) for pair in bounds for end in pair)
    if are_bounded and operator in (Operator.ADD, Operator.SUB, Operator.MUL):
        low, high = arithmetic.bounds_after(operator, *bounds)
        if max(-low, high) < LARGEST_EXACT:
            return replace(result, low=low, high=high)
    if result.type != FLOAT64:  # to ask for float32 is to accept its rounding
        return result
    if operator in DIVISIONS:
        builder.check(_is_exact(builder, left), INEXACT)
        return result
    # An integer would have stopped the run as it grew so large, so an operand that is larger already is a float.
    may_be_integers = arithmetic.both(builder, _is_exact(builder, left), _is_exact(builder, right))
    has_passed = arithmetic.both(builder, may_be_integers, arithmetic.negation(builder, _is_exact(builder, result)))
    builder.check(arithmetic.negation(builder, has_passed), INEXACT)
    return result


def unary(builder: Builder, function: Callable[..., Value], number: Scalar) -> Number:
    """Apply -, + or ~ to a number that is known only at run time."""
    if function is python_operator.invert and np.bool_ in types_of(number):  # which for NumPy's truth values is `not`
        return typed(builder, arithmetic.negation(builder, number), frozenset({python_types.only_type(number)}))
    # Python's truth values count as integers here, and since 3.12 ~ warns of that.
    as_integers = frozenset(int if kind is bool else kind for kind in types_of(number))
    number = cast(Scalar, typed(builder, number, as_integers))
    results = _result_types(function, number)
    if any(map(is_narrow, results)):
        python_types.only_type(number)  # which asks for the types to be kept apart, since they wrap differently
    result = number
    if function is python_operator.neg:
        result = arithmetic.negative(builder, number)
    elif function is python_operator.invert:
        result = arithmetic.binary(builder, Operator.XOR, number, -1)
    return typed(builder, python_types.wrapped(builder, result, next(iter(results))), results)


def compare(builder: Builder, comparison: Comparison, left: Number, right: Number) -> Number:
    """Compare two numbers. A float32 rounds a number of Python's to float32 first."""
    compared_in = _result_types(python_operator.mul, left, right)
    if np.float32 in compared_in:
        python_types.refuse_rounding_apart(compared_in, (left, right))
    results = _result_types(python_operator.lt, left, right)
    if not all(map(is_integer, compared_in)):
        storage = FLOAT32 if compared_in == {np.float32} else builder.module.real
        left = held_as(builder, left, storage)
        right = held_as(builder, right, storage)
    return typed(builder, arithmetic.compare(builder, comparison, left, right), results)


def select(builder: Builder, condition: Scalar, if_true: Number, if_false: Number) -> Scalar:
    """Choose between two numbers with no branch. Each keeps its type."""
    storage, types = python_types.room_for(builder, (if_true, if_false))
    choices = [arithmetic.convert(builder, number, storage) for number in (if_true, if_false)]
    return replace(arithmetic.select(builder, condition, *choices), python_types=types)
