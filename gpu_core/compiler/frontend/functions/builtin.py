"""Python's builtins, and NumPy's types of number."""

from collections.abc import Callable

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Translation
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.functions import array_making, iterators
from gpu_core.compiler.frontend.functions.wrappers import inlined
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.values import (
    Array,
    Entries,
    Instance,
    Integer,
    Items,
    Iteration,
    OneShot,
    Opaque,
    RunTimeValue,
    Scalar,
    Unsupported,
    Value,
    View,
    describe,
    is_number,
)
from gpu_core.compiler.ir import FLOAT64, INT, INT64
from gpu_core.compiler.library import stand_ins

Classes = type | tuple[type, ...]  # as isinstance takes them
STANDS_FOR: dict[type, type] = {Items: list, Entries: dict, Iteration: range}


def _int(translator: Evaluator, value: Value) -> Scalar:
    builder = translator.builder
    is_wide = builder.follows_python or (isinstance(value, Scalar) and value.type == INT64)
    return arithmetic.convert(builder, value, builder.whole if is_wide else INT)


def _float(translator: Evaluator, value: Value) -> Scalar:
    """Convert to the module's float. In the user's code a float64 stays one, as it does in Python."""
    builder = translator.builder
    if builder.in_users_code and isinstance(value, Scalar) and value.type == FLOAT64:
        return arithmetic.convert(builder, value, FLOAT64)
    return arithmetic.convert(builder, value, builder.module.real)


def _numpy_number(kind: type) -> Translation:
    """Translate a call such as np.uint8(x). Our own code uses the wide unsigned types for raw bits."""

    def translation(translator: Evaluator, value: Value) -> Value:
        builder = translator.builder
        if kind in (np.uint32, np.uint64, np.float64) and not builder.follows_python:
            return arithmetic.convert(builder, value, np.dtype(kind))
        if is_number(value):
            return array_making.astype(translator, value, kind)
        return array_making.asarray(translator, value, kind)

    return translation


def _extreme(stand_in: Callable[..., Value]) -> Translation:
    """Translate min() or max()."""

    def translation(translator: Evaluator, first: Value, /, *others: Value) -> Value:
        if others:
            return translator.inline(stand_in, (first, *others))
        if arrays.is_array(first):
            return translator.inline(stand_in, first)
        return translator.inline(stand_in, tuple(translator.unpack(first)))

    return translation


def _any_or_all(stand_in: Callable[..., Value], wanted: bool) -> Translation:
    def translation(translator: Evaluator, values: Value) -> Value:
        if isinstance(values, OneShot):  # whose later items must not be worked out
            return translator.inline(stand_ins.settled_by_first, values, wanted)
        return translator.inline(stand_in, values)

    return translation


def _length(translator: Evaluator, value: Value) -> Integer:
    if isinstance(value, OneShot):
        raise Unsupported("an iterator has no length. Use list().")
    return translator.iteration(value).length


def _isinstance(translator: Evaluator, value: Value, kinds: Classes) -> bool:
    if isinstance(value, Opaque):
        raise value.refusal()
    if isinstance(value, Scalar):
        return issubclass(python_types.IN_PYTHON[value.type.kind], kinds) or issubclass(value.type.type, kinds)
    if isinstance(value, OneShot | View | RunTimeValue):
        raise Unsupported(f"isinstance() cannot be compiled for {describe(value)}.")
    if isinstance(value, Instance):
        return issubclass(value.kind, kinds)
    if arrays.stands_for_list(value):
        raise Unsupported(arrays.ONLY_READ)
    if isinstance(value, Array):
        return issubclass(np.ndarray, kinds)
    return issubclass(STANDS_FOR.get(type(value), type(value)), kinds)


CONVERSIONS: dict[Value, Translation] = {
    int: _int,
    float: _float,
    bool: lambda translator, value: translator.condition(value),
    **{kind: _numpy_number(kind) for kind in python_types.NUMPY_TYPES},
}
FUNCTIONS: dict[Value, Translation] = {
    **CONVERSIONS,
    max: _extreme(stand_ins.builtin_max),
    min: _extreme(stand_ins.builtin_min),
    sum: inlined(stand_ins.builtin_sum),
    any: _any_or_all(stand_ins.builtin_any, wanted=True),
    all: _any_or_all(stand_ins.builtin_all, wanted=False),
    pow: inlined(stand_ins.builtin_pow),
    divmod: inlined(stand_ins.builtin_divmod),
    len: _length,
    tuple: lambda translator, value: tuple(translator.unpack(value)),
    list: lambda translator, value=(): Items(translator.unpack(value)),
    range: iterators.range_of,
    zip: iterators.zipped,
    enumerate: iterators.enumerated,
    reversed: iterators.backwards,
    map: iterators.mapped,
    isinstance: _isinstance,
}
