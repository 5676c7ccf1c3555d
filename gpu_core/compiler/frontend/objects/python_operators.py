"""A simulator's operators on numbers, with the rules of Python and of NumPy for mixing types.

The rules are not written here. Each operator is tried on samples of its operands' types, and the result's type says
what to compute in.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.python_types import IN_NUMPY, Types, is_integer, is_narrow, typed, types_of
from gpu_core.compiler.frontend.values import Scalar, Unsupported, is_number
from gpu_core.compiler.ir import FLOAT32, FLOAT64
from gpu_core.compiler.library import math as math_library
from gpu_core.compiler.library import numbers as number_library

LARGEST_EXACT = 2.0**53  # integer in a float64
INEXACT = "a number that is an integer on some paths passed 2^53 in size. Make it a float on all, as in 0.0"
DIVISIONS = ("truediv", "floordiv", "mod")


@cache
def _result_type(function: Callable[..., Any], *operand_types: type) -> type:
    try:
        with np.errstate(all="ignore"):
            result = function(*(kind(1) for kind in operand_types))
    except TypeError as error:
        raise Unsupported(f"TypeError: {error}. Convert it with int().") from None
    return next(iter(types_of(result)))


def _result_types(function: Callable[..., Any], *operands: Any) -> Types:
    combinations = product(*(python_types.in_order(types_of(operand)) for operand in operands))
    return frozenset(_result_type(function, *combination) for combination in combinations)


def _may_be_pythons(number: Any) -> bool:
    return bool(types_of(number) & IN_NUMPY.keys())


def _may_be_integer(number: Any) -> bool:
    return any(map(is_integer, types_of(number)))


def held_as(builder: Builder, number: Any, kind: np.dtype) -> Any:
    """Prepare a number for `arithmetic`, in which a constant takes the type of what it meets."""
    if isinstance(number, Scalar):
        return number if number.type == kind else arithmetic.convert(builder, number, kind)
    return python_types.IN_PYTHON[np.asarray(number).dtype.kind](number) if isinstance(number, np.generic) else number


def binary(builder: Builder, name: str, function: Callable[..., Any], left: Any, right: Any) -> Any:
    """Apply an operator to two numbers, of which at least one is known only at run time."""
    results = _result_types(function, left, right)
    if name == "pow" and not isinstance(right, Scalar) and right < 0:
        results = frozenset(float if kind is int else kind for kind in results)
    python_types.refuse_rounding_apart(results, (left, right))
    if name == "add" and np.bool_ in results:  # NumPy adds two truth values as `or` does
        if len(results) > 1:
            raise python_types.ambiguity(left, right)
        name = "or"
    if name == "mul" and results == {np.bool_}:
        name = "and"

    if name in DIVISIONS:
        _check_divisor(builder, name, left, right)
    if all(map(is_integer, results)):
        return typed(builder, _of_integers(builder, name, left, right, results), results)
    result = _of_floats(builder, name, left, right, results)
    if any(map(is_integer, results)):
        result = _exact_as_integer(builder, name, left, right, result)
    return typed(builder, result, results)


def _check_divisor(builder: Builder, name: str, left: Any, right: Any) -> None:
    """Python raises where NumPy's floats give an infinity, and NumPy's integers give 0."""
    are_pythons = _may_be_pythons(left) and _may_be_pythons(right)
    are_integers = _may_be_integer(left) and _may_be_integer(right)
    if are_pythons or (are_integers and name != "truediv"):
        builder.check(arithmetic.compare(builder, "ne", right, 0), "a number was divided by zero")


def _of_integers(builder: Builder, name: str, left: Any, right: Any, results: Types) -> Any:
    kind = next(iter(results))  # where it is narrow, it is the only one
    for operand in (left, right):
        if is_narrow(kind) and int in types_of(operand):  # NumPy raises for one of Python's that does not fit
            python_types.check_fits(builder, operand, kind)
    storage = python_types.storage_for(builder, results)
    left = held_as(builder, left, storage)
    right = held_as(builder, right, storage)
    if name == "pow":
        result = builder.call(math_library.power, _not_boolean(left), _not_boolean(right))
    else:
        result = arithmetic.binary(builder, name, left, right)
    return python_types.wrapped(builder, result, kind)


def _not_boolean(number: Any) -> Any:
    return int(number) if isinstance(number, bool) else number


def _of_floats(builder: Builder, name: str, left: Any, right: Any, results: Types) -> Any:
    storage = python_types.storage_for(builder, results)
    may_raise = _may_be_pythons(left) and _may_be_pythons(right)
    left = held_as(builder, left, storage)
    right = held_as(builder, right, storage)
    if name == "pow":
        return builder.call(math_library.python_power if may_raise else math_library.power, left, right)
    if name in ("floordiv", "mod"):
        quotient, rest = builder.call(number_library.divide_down, left, right)
        return rest if name == "mod" else quotient
    return arithmetic.binary(builder, name, left, right)


def _is_exact(builder: Builder, number: Any) -> Any:
    size = arithmetic.apply(builder, "abs", number) if isinstance(number, Scalar) else abs(float(number))
    return arithmetic.compare(builder, "lt", size, LARGEST_EXACT)


def _exact_as_integer(builder: Builder, name: str, left: Any, right: Any, result: Scalar) -> Scalar:
    """On the paths where both are integers, Python's result is exact, and a float's is only up to a point."""
    bounds = python_types.integer_bounds(left), python_types.integer_bounds(right)
    if name in ("add", "sub", "mul") and all(math.isfinite(end) for pair in bounds for end in pair):
        low, high = arithmetic.bounds_after(name, *bounds)
        if max(-low, high) < LARGEST_EXACT:
            return replace(result, low=low, high=high)
    if result.type != FLOAT64:  # to ask for float32 is to accept its rounding
        return result
    if name in DIVISIONS:
        builder.check(_is_exact(builder, left), INEXACT)
        return result
    # An integer would have stopped the run as it grew so large, so an operand that is larger already is a float.
    may_be_integers = arithmetic.both(builder, _is_exact(builder, left), _is_exact(builder, right))
    has_passed = arithmetic.both(builder, may_be_integers, arithmetic.negation(builder, _is_exact(builder, result)))
    builder.check(arithmetic.negation(builder, has_passed), INEXACT)
    return result


def unary(builder: Builder, function: Callable[..., Any], number: Scalar) -> Any:
    """Apply -, + or ~ to a number that is known only at run time."""
    if function is operator.invert and np.bool_ in types_of(number):  # which for NumPy's truth values is `not`
        return typed(builder, arithmetic.negation(builder, number), frozenset({python_types.only_type(number)}))
    # Python's truth values count as integers here, and since 3.12 ~ warns of that.
    as_integers = frozenset(int if kind is bool else kind for kind in types_of(number))
    number = typed(builder, number, as_integers)
    results = _result_types(function, number)
    if any(map(is_narrow, results)):
        python_types.only_type(number)
    result = number
    if function is operator.neg:
        result = arithmetic.negative(builder, number)
    elif function is operator.invert:
        result = arithmetic.binary(builder, "xor", number, -1)
    return typed(builder, python_types.wrapped(builder, result, next(iter(results))), results)


def compare(builder: Builder, name: str, left: Any, right: Any) -> Any:
    """Compare two numbers. A float32 rounds a number of Python's to float32 first."""
    arithmetic.common_type(builder, left, right)  # which refuses what is no number
    compared_in = _result_types(operator.mul, left, right)
    if np.float32 in compared_in:
        python_types.refuse_rounding_apart(compared_in, (left, right))
    results = _result_types(operator.lt, left, right)
    if not all(map(is_integer, compared_in)):
        storage = FLOAT32 if compared_in == {np.float32} else builder.module.real
        left = held_as(builder, left, storage)
        right = held_as(builder, right, storage)
    return typed(builder, arithmetic.compare(builder, name, left, right), results)


def can_share_a_variable(builder: Builder, *values: Any) -> bool:
    assert builder.heap
    return all(map(is_number, values)) and len(builder.heap.by_kind(values)) == 1


def select(builder: Builder, condition: Scalar, yes: Any, no: Any) -> Scalar:
    """Choose between two numbers with no branch. Each keeps its type."""
    storage, types = python_types.room_for(builder, (yes, no))
    choices = [arithmetic.convert(builder, number, storage) for number in (yes, no)]
    return replace(arithmetic.select(builder, condition, *choices), python_types=types)
