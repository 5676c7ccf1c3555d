"""NumPy's functions that make an array, or change its type or its form."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.python_types import (
    IN_PYTHON,
    LIST,
    NO_AXES,
    Types,
    in_numpy,
    numpy_type,
    types_of,
)
from gpu_core.compiler.frontend.values import Array, Axis, Items, Iteration, Scalar, Unsupported, bounds_of, is_number
from gpu_core.compiler.ir import BOOL, FLOAT64
from gpu_core.compiler.library import arrays as array_library

if TYPE_CHECKING:
    from gpu_core.compiler.frontend.expressions import Expressions


def constant_shape(size: Any) -> tuple[int, ...]:
    shape = tuple(size) if isinstance(size, tuple | list) else (size,)
    if not all(isinstance(length, int | np.integer) and length >= 0 for length in shape):
        raise Unsupported(
            "an array's size must be a constant, such as self.n_actions. Make the largest, and slice it with [:n]."
        )
    return tuple(map(int, shape))


def _is_learners_float64(builder: Builder, dtype: Any) -> bool:
    """Tell whether a user's learner asks for float64 by name, or by a table's type. Its plain `float` is float32."""
    is_in_learner = builder.heap is None and builder.users_place is not None
    return is_in_learner and dtype is not float and numpy_type(dtype) is np.float64


def astype(translator: "Expressions", value: Any, dtype: Any) -> Any:
    builder = translator.builder
    if _is_learners_float64(builder, dtype):
        return arrays.elementwise(builder, lambda number: arithmetic.convert(builder, number, FLOAT64), [value])
    kind = numpy_type(dtype)
    wraps = python_types.is_cast(value)
    return arrays.elementwise(builder, lambda number: python_types.converted(builder, number, kind, wraps), [value])


def array(translator: "Expressions", value: Any, dtype: Any = None, *, copy: Any = True) -> Any:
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
        arithmetic.common_type(builder, made)  # which refuses what is no number
        return python_types.typed(builder, made, in_numpy(types_of(made)) | {NO_AXES})
    return made


def asarray(translator: "Expressions", value: Any, dtype: Any = None) -> Any:
    """An array of the right type is given back as it is, so that writing to the result changes it."""
    builder = translator.builder
    if is_number(value):
        return array(translator, value, dtype)
    given = arrays.as_array(builder, value)
    if LIST in given.buffer.python_types:
        return array(translator, given, dtype)
    if dtype is None:
        return given
    if builder.follows_python:
        is_as_wanted = python_types.only_type(given) is numpy_type(dtype)
    elif _is_learners_float64(builder, dtype):
        is_as_wanted = given.buffer.type == FLOAT64
    else:
        is_as_wanted = given.buffer.type == arithmetic.element_type(builder, np.dtype(numpy_type(dtype)))
    return given if is_as_wanted else astype(translator, given, dtype)


def _filled_with(builder: Builder, shape: Any, value: Any, types: Types, is_float64: bool = False) -> Array:
    storage = FLOAT64 if is_float64 else python_types.storage_for(builder, types)
    made = arrays.new_array(builder, constant_shape(shape), storage)
    if not made.axes:
        raise Unsupported("an array with no dimensions cannot be made so. Use a number.")
    if builder.follows_python:
        made.buffer.python_types = types
    arrays.fill(builder, made, value)
    return made


def full(translator: "Expressions", shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    builder = translator.builder
    held = arithmetic.common_type(builder, fill_value)
    if _is_learners_float64(builder, held if dtype is None else dtype):
        return _filled_with(builder, shape, fill_value, frozenset(), is_float64=True)
    if dtype is not None:
        kind = numpy_type(dtype)
        return _filled_with(builder, shape, python_types.converted(builder, fill_value, kind), frozenset({kind}))
    types = in_numpy(types_of(fill_value)) if builder.follows_python else frozenset({held.type})
    return _filled_with(builder, shape, fill_value, types)


def filled(value: int) -> Callable[..., Array]:
    return lambda translator, shape, dtype=None: full(translator, shape, value, dtype or float)


def filled_like(value: int) -> Callable[..., Array]:
    def translation(translator: "Expressions", like: Any, dtype: Any = None) -> Array:
        builder = translator.builder
        model = arrays.as_array(builder, like)
        shape = translator.attribute(model, "shape")
        if dtype is not None:
            return full(translator, shape, value, dtype)
        types = in_numpy(types_of(model)) if builder.follows_python else frozenset({model.buffer.type.type})
        return _filled_with(builder, shape, value, types, _is_learners_float64(builder, model.buffer.type))

    return translation


def fill(translator: "Expressions", target: Any, value: Any) -> None:
    arithmetic.common_type(translator.builder, value)  # which refuses what is no number
    arrays.assign(translator.builder, arrays.as_array(translator.builder, target), value)


def flatten(translator: "Expressions", value: Any) -> Array:
    """Copy an array into one row."""
    builder = translator.builder
    copied = arrays.copy(builder, arrays.as_array(builder, (value,) if is_number(value) else value))
    first, *others = copied.axes
    if not all(isinstance(axis.length, int) for axis in others):
        raise Unsupported("an array whose rows vary in length cannot be flattened. Go through it with a loop.")
    length = arithmetic.offset(builder, 0, first.length, first.columns)
    if isinstance(length, Scalar):
        length = replace(length, low=0, high=bounds_of(first.length)[1] * first.columns)
    return Array(copied.buffer, (Axis(length, 0, 1),))


def tolist(translator: "Expressions", value: Any) -> Any:
    if not is_number(value):
        return Items(tolist(translator, part) for part in translator.unpack(value))
    if isinstance(value, Scalar) and _is_learners_float64(translator.builder, value.type):
        return value
    types = frozenset(IN_PYTHON[np.dtype(kind).kind] for kind in types_of(value))
    return python_types.typed(translator.builder, value, types)


def item(translator: "Expressions", value: Any) -> Any:
    numbers = translator.unpack(flatten(translator, value))
    if len(numbers) != 1:
        raise Unsupported(f"item() takes an array of one number, and this has {len(numbers)}.")
    return tolist(translator, numbers[0])


def take(translator: "Expressions", values: Array, key: Array) -> Array:
    """Translate values[key], for a mask or an array of positions."""
    builder = translator.builder
    if len(values.axes) > 1 or len(key.axes) > 1:
        raise Unsupported("a mask or a list of indices is compiled for one row, and not a whole table. Index it first.")
    if key.buffer.type == BOOL:
        lengths = arrays.length_of(builder, key), arrays.length_of(builder, values)
        builder.check(arithmetic.compare(builder, "eq", *lengths), "a mask has another length than its array")
        key = translator.inline(array_library.flatnonzero, key)
    return arrays.elementwise(builder, lambda at: arrays.read(builder, arrays.view(builder, values, at)), [key])
