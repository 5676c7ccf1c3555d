"""A simulator's calls of NumPy's and `math`'s functions, whose results have the types that they have in Python.

The real function is called on samples of the arguments' types. Its result says what to compute in, and our own version
of the function then does only the arithmetic.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import cast

import numpy as np

from gpu_core.compiler.frontend import arrays, calls
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.objects import empty_lists, python_operators, python_types
from gpu_core.compiler.frontend.objects.python_types import NO_AXES, types_of
from gpu_core.compiler.frontend.values import (
    NUMBERS,
    Array,
    Number,
    Scalar,
    Types,
    Unsupported,
    Value,
    bounds_of,
    describe,
    is_constant,
    is_number,
)

MOST_SAMPLES = 256
# Which arguments are numbers to compute with, where that is not all of them.
OPERANDS: dict[Value, slice] = {np.where: slice(1, None)}
OPERANDS |= dict.fromkeys((np.round, np.around, np.linalg.norm), slice(1))
# These give a truth value, a position or a count, which says nothing of how they compute.
KEEP_THEIR_OPERANDS = {np.isnan, np.isinf, np.isfinite, np.isclose, np.logical_and, np.logical_or, np.logical_not}
KEEP_THEIR_OPERANDS |= {np.argmax, np.argmin, np.any, np.all, np.count_nonzero}
KEEP_THEIR_OPERANDS |= {math.isnan, math.isinf, math.isfinite, math.floor, math.ceil, round}
OPTIONS = ("decimals", "ord", "rtol", "atol", "axis", "keepdims", "ddof")
SUMS = (np.sum, np.mean, np.var, np.std)
TOTALS = (*SUMS, np.prod, np.dot, np.linalg.norm)  # which have a value for an empty array


def call(translator: Evaluator, function: Callable[..., Value], arguments: Arguments, keywords: Keywords) -> Value:
    """Translate a call of one of `numeric.FUNCTIONS`."""
    builder = translator.builder
    if not keywords.keys() <= set(OPTIONS):
        raise Unsupported(f"{function.__name__}() is compiled only in its plain form, without {', '.join(keywords)}.")
    given = [_as_operand(builder, argument) for argument in arguments]
    samples = list(_sample_results(function, given, keywords))
    results = frozenset().union(*map(types_of, samples))

    if function not in KEEP_THEIR_OPERANDS:
        operands = OPERANDS.get(function, slice(None))
        python_types.refuse_rounding_apart(results, list(_numbers_in(given[operands])))
        storage = python_types.storage_for(builder, results)
        given[operands] = [_held_as(builder, operand, storage) for operand in given[operands]]
    if function in SUMS:
        _refuse_unknown_order(builder, given[0])
    result = calls.translate_call(translator, function, tuple(given), keywords)
    result = _like(builder, function, result, samples[0], results)
    if function in TOTALS and isinstance(result, Scalar):
        return python_types.typed(builder, result, empty_lists.types_of_total(builder, given, results))
    return result


def _as_operand(builder: Builder, argument: Value) -> Value:
    """Make a list into an array, as NumPy does before it looks at the type."""
    if isinstance(argument, tuple | list) or arrays.is_array(argument):
        return arrays.as_array(builder, argument)
    return argument


def _numbers_in(operands: Iterable[Value]) -> Iterator[Value]:
    for operand in operands:
        if is_number(operand) or isinstance(operand, Array):
            yield operand


def _samples_of(argument: Value, number: int) -> Sequence[Value]:
    """Make a value of each type that the argument may have, from this number."""
    if isinstance(argument, Scalar):
        return [kind(number) for kind in python_types.in_order(types_of(argument))]
    if isinstance(argument, Array):
        shape = [length if isinstance(length, int) else int(bounds_of(length)[1]) for length in argument.shape]
        return [np.full(shape, number).astype(kind) for kind in python_types.in_order(types_of(argument))]
    if not is_constant(argument):
        raise Unsupported(f"a number or an array is needed here, and this is {describe(argument)}.")
    return [argument]


def _combinations(arguments: Sequence[Value], number: int) -> list[tuple[Value, ...]]:
    choices = [_samples_of(argument, number) for argument in arguments]
    if math.prod(map(len, choices)) > MOST_SAMPLES:
        raise python_types.ambiguity(*_numbers_in(arguments))
    return list(product(*choices))


def _sample_results(
    function: Callable[..., Value], arguments: list[Value], keywords: Keywords
) -> Iterator[Number | np.ndarray]:
    number = 1 if function in (math.asin, math.acos) else 2  # since 1 is no base for a logarithm, and 2 is no sine
    for sample in _combinations([*arguments, *keywords.values()], number):
        options = dict(zip(keywords, sample[len(arguments) :], strict=True))
        try:
            with warnings.catch_warnings(action="ignore"):
                result = function(*sample[: len(arguments)], **options)
        except Exception as error:  # as the user's call would
            raise Unsupported(f"{type(error).__name__}: {error}.") from None
        if not isinstance(result, (*NUMBERS, np.ndarray)):
            raise Unsupported(f"{function.__name__}() is compiled for numbers, and here gives {describe(result)}.")
        yield result


def _held_as(builder: Builder, operand: Value, storage: np.dtype) -> Value:
    if isinstance(operand, Array) and operand.buffer.type != storage:
        return arrays.elementwise(builder, lambda number: python_operators.held_as(builder, number, storage), [operand])
    return python_operators.held_as(builder, operand, storage) if is_number(operand) else operand


def _refuse_unknown_order(builder: Builder, values: Value) -> None:
    """Refuse a sum whose order is not ours. NumPy adds floats as they lie in memory, some thousands at a time."""
    if not isinstance(values, Array) or values.buffer.type.kind != "f":
        return
    if len(values.axes) > 1 and builder.module.has_column_major_floats:
        raise Unsupported(
            "the order of this sum depends on how a constant array lies in memory, or one that is transposed. "
            "Make a constant with np.ascontiguousarray, or add up one row at a time."
        )
    if math.prod(bounds_of(length)[1] for length in values.shape) > arrays.MOST_LOCAL:
        raise Unsupported(f"a sum of floats may have {arrays.MOST_LOCAL:,} terms. Work it out in __init__.")


def _like(
    builder: Builder, function: Callable[..., Value], result: Value, sample: Number | np.ndarray, types: Types
) -> Value:
    """Give our result the types of the real one."""

    def convert(number: Number) -> Number:
        number = python_types.typed(builder, number, types)
        return python_types.typed(builder, python_types.wrapped(builder, number, next(iter(types))), types)

    dimensions = len(result.axes) if isinstance(result, Array) else 0
    if dimensions != getattr(sample, "ndim", 0):
        raise Unsupported(f"{function.__name__}() cannot be compiled for arguments of this shape.")
    if not isinstance(result, Array):
        marked = types | {NO_AXES} if isinstance(sample, np.ndarray) else types
        return python_types.typed(builder, convert(cast(Number, result)), marked)
    if result.buffer.type != python_types.storage_for(builder, types) or any(map(python_types.is_narrow, types)):
        return arrays.elementwise(builder, convert, [result])
    result.buffer.python_types = types  # each of our functions gives a new array
    return result
