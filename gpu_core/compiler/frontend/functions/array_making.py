"""NumPy's functions that make an array, or change its type or its form."""

import numpy as np
from numpy.typing import DTypeLike

from gpu_core.compiler.frontend import arithmetic, arrays, indexing
from gpu_core.compiler.frontend.builder import Builder, Translation
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.python_types import IN_PYTHON, NO_AXES, in_numpy, numpy_type, types_of
from gpu_core.compiler.frontend.operators import Comparison
from gpu_core.compiler.frontend.values import (
    Array,
    Items,
    Iteration,
    Scalar,
    Types,
    Unsupported,
    Value,
    as_number,
    is_number,
)
from gpu_core.compiler.ir import BOOL, FLOAT64, Op
from gpu_core.compiler.library import arrays as array_library


def constant_shape(builder: Builder, size: Value) -> tuple[int, ...]:
    shape = tuple(size) if isinstance(size, tuple | list) else (size,)
    lengths = [int(length) for length in shape if isinstance(length, int | np.integer) and length >= 0]
    if len(lengths) < len(shape):
        wanted = builder.module.advice.constant_size
        raise Unsupported(f"an array's size must be {wanted}. Make the largest, and slice it with [:n].")
    return tuple(lengths)


def _asks_for_float64(builder: Builder, dtype: DTypeLike) -> bool:
    """Tell whether user's code whose plain `float` is float32 asks for float64 by name, or by an array's type."""
    has_plain_floats = not builder.has_objects and builder.users_place is not None
    return has_plain_floats and dtype is not float and numpy_type(dtype) is np.float64


def astype(translator: Evaluator, value: Value, dtype: DTypeLike) -> Value:
    builder = translator.builder
    if _asks_for_float64(builder, dtype):
        return arrays.elementwise(builder, lambda number: arithmetic.convert(builder, number, FLOAT64), [value])
    kind = numpy_type(dtype)
    wraps = python_types.is_cast(value)
    return arrays.elementwise(builder, lambda number: python_types.converted(builder, number, kind, wraps), [value])


def array(translator: Evaluator, value: Value, dtype: DTypeLike | None = None, *, copy: Value = True) -> Value:
    if copy is not True:
        raise Unsupported("np.array() is compiled only where it copies. Use np.asarray.")
    builder = translator.builder
    if isinstance(value, Iteration):
        value = Items(translator.unpack(value))
    if dtype is None:
        made = arrays.elementwise(builder, lambda number: number, [value])
    else:
        made = astype(translator, value, dtype)
    if builder.follows_python and not isinstance(made, Array):
        number = as_number(made)
        return python_types.typed(builder, number, in_numpy(types_of(number)) | {NO_AXES})
    return made


def asarray(translator: Evaluator, value: Value, dtype: DTypeLike | None = None) -> Value:
    """Give an array of the right type back as it is, so that writing to the result changes it."""
    builder = translator.builder
    if is_number(value):
        return array(translator, value, dtype)
    given = arrays.as_array(builder, value)
    if arrays.stands_for_list(given):
        return array(translator, given, dtype)
    if dtype is None:
        return given
    if builder.follows_python:
        is_as_wanted = python_types.only_type(given) is numpy_type(dtype)
    elif _asks_for_float64(builder, dtype):
        is_as_wanted = given.buffer.type == FLOAT64
    else:
        is_as_wanted = given.buffer.type == arithmetic.element_type(builder, np.dtype(numpy_type(dtype)))
    return given if is_as_wanted else astype(translator, given, dtype)


def asarray_of(builder: Builder, given: Array) -> Value:
    """Return an array as it is, unless it stands for a list, of which NumPy would make a new one."""
    return arrays.elementwise(builder, lambda number: number, [given]) if arrays.stands_for_list(given) else given


def _filled_with(builder: Builder, shape: Value, value: Value, types: Types, is_float64: bool = False) -> Array:
    storage = FLOAT64 if is_float64 else python_types.storage_for(builder, types)
    made = arrays.new_array(builder, constant_shape(builder, shape), storage)
    if not made.axes:
        raise Unsupported("an array with no dimensions cannot be made so. Use a number.")
    if builder.follows_python:
        made.buffer.python_types = types
    arrays.fill(builder, made, value)
    return made


def full(translator: Evaluator, shape: Value, fill_value: Value, dtype: DTypeLike | None = None) -> Array:
    builder = translator.builder
    held = arithmetic.common_type(builder, fill_value)
    if _asks_for_float64(builder, held if dtype is None else dtype):
        return _filled_with(builder, shape, fill_value, frozenset(), is_float64=True)
    if dtype is not None:
        kind = numpy_type(dtype)
        return _filled_with(builder, shape, python_types.converted(builder, fill_value, kind), frozenset({kind}))
    types = in_numpy(types_of(fill_value)) if builder.follows_python else frozenset({held.type})
    return _filled_with(builder, shape, fill_value, types)


def _filled(value: int) -> Translation:
    """Translate np.zeros or np.ones."""

    def translation(translator: Evaluator, shape: Value, dtype: DTypeLike | None = None) -> Array:
        return full(translator, shape, value, dtype or float)

    return translation


def _filled_like(value: int) -> Translation:
    def translation(translator: Evaluator, like: Value, dtype: DTypeLike | None = None) -> Array:
        builder = translator.builder
        model = arrays.as_array(builder, like)
        shape = translator.attribute(model, "shape")
        if dtype is not None:
            return full(translator, shape, value, dtype)
        types = in_numpy(types_of(model)) if builder.follows_python else frozenset({model.buffer.type.type})
        return _filled_with(builder, shape, value, types, _asks_for_float64(builder, model.buffer.type))

    return translation


def _fill(translator: Evaluator, target: Value, value: Value) -> None:
    number = as_number(value)
    arrays.assign(translator.builder, arrays.as_array(translator.builder, target), number)


def _flatten(translator: Evaluator, value: Value) -> Array:
    """Copy an array into one row."""
    builder = translator.builder
    return arrays.in_one_row(builder, arrays.copy(builder, (value,) if is_number(value) else value))


def _tolist(translator: Evaluator, value: Value) -> Value:
    if not is_number(value):
        return Items(_tolist(translator, part) for part in translator.unpack(value))
    if isinstance(value, Scalar) and _asks_for_float64(translator.builder, value.type):
        return value
    types = frozenset(IN_PYTHON[np.dtype(kind).kind] for kind in types_of(value))
    return python_types.typed(translator.builder, value, types)


def item(translator: Evaluator, value: Value) -> Value:
    numbers = translator.unpack(_flatten(translator, value))
    if len(numbers) != 1:
        raise Unsupported(f"item() takes an array of one number, and this has {len(numbers)}.")
    return _tolist(translator, numbers[0])


def _view(translator: Evaluator, value: Value, kind: DTypeLike) -> Scalar:
    """Take a number's bits as another type, which only our own code may do."""
    if not isinstance(value, Scalar) or translator.builder.in_users_code:
        raise Unsupported("view() cannot be compiled. Convert with astype(), int() or float().")
    return Scalar(translator.builder.emit(Op.BITCAST, np.dtype(kind), value.operand))


def take(translator: Evaluator, values: Array, key: Array) -> Value:
    """Translate values[key], for a mask or an array of positions."""
    builder = translator.builder
    if len(values.axes) > 1 or len(key.axes) > 1:
        raise Unsupported("a mask or a list of indices is compiled for one row, and not a whole table. Index it first.")
    positions: Value = key
    if key.buffer.type == BOOL:
        is_as_long = arithmetic.compare(builder, Comparison.EQ, arrays.length_of(key), arrays.length_of(values))
        builder.check(is_as_long, "a mask has another length than its array")
        positions = translator.inline(array_library.flatnonzero, key)

    def take_one(position: Value) -> Value:
        return arrays.value_of(builder, indexing.view(builder, values, position))

    return arrays.elementwise(builder, take_one, [positions])


FUNCTIONS: dict[Value, Translation] = {
    np.array: array,
    np.copy: lambda translator, value: array(translator, value),
    np.asarray: asarray,
    np.full: full,
    np.zeros: _filled(0),
    np.empty: _filled(0),
    np.ones: _filled(1),
    np.zeros_like: _filled_like(0),
    np.empty_like: _filled_like(0),
    np.ones_like: _filled_like(1),
    np.ndarray.astype: astype,
    np.ndarray.fill: _fill,
    np.ndarray.flatten: _flatten,
    np.ndarray.tolist: _tolist,
    np.ndarray.item: item,
    np.ndarray.view: _view,
}
