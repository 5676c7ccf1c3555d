"""Arrays: indexing, reading and writing, and operations on every element."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arithmetic, tiles
from gpu_core.compiler.frontend.arithmetic import both, compare, offset, operand, select
from gpu_core.compiler.frontend.builder import MOST_UNROLLED, ZERO, Builder
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.python_types import LIST, Types, in_numpy, types_of
from gpu_core.compiler.frontend.values import (
    Array,
    Axis,
    Iteration,
    Scalar,
    Unsupported,
    WritesConstant,
    bounds_of,
    describe,
    is_boolean,
    is_constant,
    is_float,
    is_number,
)
from gpu_core.compiler.ir import BOOL, INT, Buffer, Space

MOST_LOCAL, MOST_CONSTANT = 4096, 2**16  # elements
ONLY_READ = (
    "a slice of a list whose length varies, or a row of a long list of lists, can only be indexed and gone through. "
    "Make the whole an array."
)


def _axes_of(shape: Sequence[Any]) -> tuple[tuple[Axis, ...], int]:
    """In NumPy's order, and the room that they take."""
    axes, size = list[Axis](), 1
    for length in reversed(shape):
        axes.insert(0, Axis(length, 0, size))
        size *= int(min(bounds_of(length)[1], 2**31))
    return tuple(axes), size


def new_array(builder: Builder, shape: Sequence[Any], kind: np.dtype) -> Array:
    axes, size = _axes_of(shape)
    if size > MOST_LOCAL:
        raise Unsupported(
            f"this makes an array of {size:,} numbers, and the limit is {MOST_LOCAL:,}. Work on one row at a time, or "
            "declare a table. For eligibility traces, use gpu_core.Traces."
        )
    return Array(Buffer(builder.name("a"), kind, Space.LOCAL, size=max(1, size), born=builder.names), axes)


def over(buffer: Buffer, shape: Sequence[int]) -> Array:
    return Array(buffer, _axes_of(shape)[0])


def _constant_array(builder: Builder, source: Any, data: np.ndarray, types: Types) -> Array:
    kind = python_types.storage_for(builder, types)
    is_too_wide = kind == INT and (data != data.astype(INT)).any()
    if data.size > MOST_CONSTANT or is_too_wide:
        raise Unsupported(f"a constant array may hold {MOST_CONSTANT:,} numbers, and integers of 32 bits.")
    with np.errstate(over="ignore"):
        buffer = Buffer(builder.name("c"), kind, Space.CONSTANT, size=max(1, data.size), data=data.astype(kind).ravel())
    buffer.born = builder.names
    if builder.heap:
        buffer.python_types = types
    strides = [abs(stride) for stride, length in zip(data.strides, data.shape, strict=True) if length > 1]
    if kind.kind == "f" and strides != sorted(strides, reverse=True):
        builder.module.has_column_major_floats = True
    builder.sources[buffer] = source
    return Array(buffer, _axes_of(data.shape)[0])


def _numpy_array(value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray) and type(value) not in (np.ndarray, np.memmap):
        raise Unsupported(f"a {type(value).__name__} has operators of its own. Convert it with np.array in __init__.")
    try:
        return np.asarray(value)
    except ValueError:
        raise Unsupported("the rows of this array have different lengths.") from None


def as_array(builder: Builder, value: Any) -> Array:
    """An array as it is; a constant one that cannot be written; or a new one from a tuple or a list."""
    if isinstance(value, Array):
        return value
    if isinstance(value, np.ndarray | list | range):
        data = _numpy_array(value)
        arithmetic.element_type(builder, data.dtype)  # which refuses anything but numbers
        return _constant_array(builder, value, data, types_of(data))
    if not isinstance(value, tuple) or not value or isinstance(value, Iteration):
        raise Unsupported(f"an array is needed here, and this is {describe(value)}.")
    parts = [part if is_number(part) else as_array(builder, part) for part in value]
    if builder.follows_python:
        types = python_types.promoted(parts)
        return _stacked(builder, parts, python_types.storage_for(builder, types), types)
    samples = [Scalar(builder.variable(part.buffer.type)) if isinstance(part, Array) else part for part in parts]
    return _stacked(builder, parts, arithmetic.common_type(builder, *samples), frozenset())


def _stacked(builder: Builder, parts: Sequence[Any], kind: np.dtype, types: Types) -> Array:
    shapes = {part.shape if isinstance(part, Array) else () for part in parts}
    if len(shapes) > 1:
        raise Unsupported("the rows of this array have different lengths.")
    array = new_array(builder, (len(parts), *shapes.pop()), kind)
    array.buffer.python_types = types
    for position, part in enumerate(parts):
        fill(builder, _at(builder, array, position), part)
    return array


def as_list(builder: Builder, items: Sequence[Any]) -> Array:
    """Hold a list of numbers, or of rows of them, so that it can be indexed at run time. Each keeps its own type."""
    if not builder.follows_python or not items:
        return as_array(builder, items)
    numbers = items if is_number(items[0]) else [number for row in items for number in row]
    types = frozenset().union(*map(python_types.marked_types_of, numbers)) | {LIST}
    if len({types_of(number) & builder.module.types_apart for number in numbers}) > 1:
        raise Unsupported("this list holds numbers of several types, which matters here. Make it an array.")
    if is_constant(tuple(numbers)):
        return _constant_array(builder, items, np.array(items, object).astype(float), types)
    return _stacked(builder, items, python_types.storage_for(builder, types), types)


def is_array(value: Any) -> bool:
    return isinstance(value, Array) or (isinstance(value, np.ndarray) and value.ndim > 0)


def length_of(builder: Builder, array: Array) -> Any:
    builder.module.uses_state_numbers |= array.axes[0].by_state
    tiles.check_whole(array)
    return array.axes[0].length


def _at(builder: Builder, array: Array, position: Any, axis: int = 0) -> Array:
    """The view without that axis, at a position that is known to be in it."""
    _, rows, columns, _ = array.axes[axis]
    row, column = offset(builder, array.row, position, rows), offset(builder, array.column, position, columns)
    return Array(array.buffer, array.axes[:axis] + array.axes[axis + 1 :], row, column, array.visit)


def item(builder: Builder, array: Array, position: Any) -> Any:
    """At a position that is known to be in it."""
    return read(builder, _at(builder, array, position))


def checked_position(builder: Builder, position: Any, axis: Axis) -> Any:
    if not is_number(position) or is_float(position) or is_boolean(position):
        raise Unsupported(f"an index must be an integer, and this is {describe(position)}. Convert it with int().")
    if builder.follows_python and types_of(position) & {bool, np.bool_}:  # which NumPy would take for a mask
        raise python_types.ambiguity(position)
    if axis.by_state:
        builder.module.uses_state_numbers |= not arithmetic.is_state(position)
        position = arithmetic.untagged(position)
    position = arithmetic.convert(builder, position, INT) if isinstance(position, Scalar) else int(position)
    if builder.users_place is None:
        return position
    # A negative index counts from the end. The last row of a table is no state's, so there it is a mistake.
    if not axis.by_state:
        is_negative = compare(builder, "lt", position, 0)
        if is_negative is not False:
            position = select(builder, is_negative, offset(builder, position, axis.length, 1), position)
    is_inside = both(builder, compare(builder, "ge", position, 0), compare(builder, "lt", position, axis.length))
    what = (
        "a state"
        if axis.by_state
        else f"an index into {axis.length} values"
        if isinstance(axis.length, int)
        else "an index"
    )
    builder.check(is_inside, f"{what} is out of range")
    return position if is_inside is not False else 0


def _sliced(builder: Builder, array: Array, part: slice, at: int) -> Array:
    axis = array.axes[at]
    if part == slice(None):
        return array
    for end in (part.start, part.stop, part.step):
        if end is not None and (not is_number(end) or is_float(end)):
            raise Unsupported(f"a slice's ends must be integers, and this is {describe(end)}. Convert it with int().")
    builder.module.uses_state_numbers |= axis.by_state
    if isinstance(axis.length, int) and not any(
        isinstance(each, Scalar) for each in (part.start, part.stop, part.step)
    ):
        kept = range(axis.length)[part]
        start, new = kept.start if kept else 0, Axis(len(kept), axis.rows * kept.step, axis.columns * kept.step)
    elif part.start is None and part.step is None:
        builder.check(compare(builder, "ge", part.stop, 0), "a slice's end is negative")
        stop = select(builder, compare(builder, "lt", part.stop, axis.length), part.stop, axis.length)
        start, new = (
            0,
            axis._replace(length=Scalar(operand(builder, stop, INT), 0, bounds_of(axis.length)[1]), by_state=False),
        )
    else:
        raise Unsupported("a slice needs constant bounds, or the form [:n]. Use a loop over range().")
    return replace(_at(builder, array, start, at), axes=(*array.axes[:at], new, *array.axes[at + 1 :]))


def window(builder: Builder, value: Any, start: Any, length: int) -> Array:
    """value[start : start + length]. Python would cut it short at either end, and here that is a fault."""
    array = as_array(builder, value)
    if is_float(start) or not isinstance(array.shape[0], int) or not 0 < length <= array.shape[0]:
        raise Unsupported("a slice that moves must lie within its array, and start at an integer.")
    is_inside = both(builder, compare(builder, "ge", start, 0), compare(builder, "le", start, array.shape[0] - length))
    builder.check(is_inside, "a slice passed an end of its array")
    start = arithmetic.convert(builder, start, INT)
    return replace(_at(builder, array, start), axes=(array.axes[0]._replace(length=length), *array.axes[1:]))


def _at_state(builder: Builder, array: Array, state: Any, axis: int) -> Array:
    visit = tiles.visit_of(builder, array.buffer, state)
    row = 0 if visit.tiles else checked_position(builder, state, array.axes[axis])
    return replace(_at(builder, array, row, axis), visit=visit)


def view(builder: Builder, array: Array, key: Any) -> Array:
    """array[key], with no axes where it is one element."""
    keys, axis = key if type(key) is tuple else (key,), 0
    if len(keys) > len(array.axes):
        raise Unsupported(f"this has {len(keys)} indices, and the array takes {len(array.axes)}.")
    for each in keys:
        if isinstance(each, slice):
            array, axis = _sliced(builder, array, each, axis), axis + 1
        elif array.axes[axis].by_state and (array.buffer.tilings > 1 or array.buffer.is_masked):
            array = _at_state(builder, array, each, axis)
        else:
            array = _at(builder, array, checked_position(builder, each, array.axes[axis]), axis)
    return array


def read(builder: Builder, array: Array) -> Any:
    """The element of a view with no axes. Any other view is its own value."""
    buffer = array.buffer
    if array.axes:
        return array
    if buffer in builder.stale:
        raise Unsupported(
            "this is one of several arrays, depending on the path taken, and one of them has been written since. "
            "Take a .copy() where it is chosen."
        )
    if array.visit:
        return tiles.read(builder, array)
    types = buffer.python_types - {LIST}
    if buffer.space in (Space.LOCAL, Space.OUTER) and isinstance(array.column, Scalar) and buffer.size <= MOST_UNROLLED:
        # A GPU keeps an array in registers only while every index into it is constant.
        value = read(builder, replace(array, column=0))
        for column in range(1, buffer.size):
            is_wanted = compare(builder, "eq", array.column, column)
            value = select(builder, is_wanted, read(builder, replace(array, column=column)), value)
        return replace(value, python_types=types)
    place = [operand(builder, each, INT) for each in (array.row, array.column)]
    return Scalar(builder.emit("load", buffer.type, *place, buffer=buffer), python_types=types)


def write(builder: Builder, element: Array, value: Any) -> None:
    """One element, or a field. A float that is too large for a guarded table is noted, and not stored."""
    buffer, guard = element.buffer, builder.module.guards.get(element.buffer)
    stored, place = (
        operand(builder, value, buffer.type),
        [operand(builder, each, INT) for each in (element.row, element.column)],
    )

    def store() -> None:
        if element.visit and element.visit.tiles:
            tiles.share_change(builder, element, Scalar(stored))
        else:
            builder.store(buffer, stored, *place)
        if summaries := builder.module.summaries.get(buffer):
            builder.call(summaries.kind.note_write, summaries, *map(Scalar, (*place, stored)))

    if guard is None:
        store()
        return
    is_finite = compare(builder, "le", arithmetic.apply(builder, "abs", Scalar(stored)), guard.largest)
    is_legal = compare(builder, "gt", read(builder, element), -math.inf) if guard.keeps_illegal else True
    with builder.only_if(operand(builder, both(builder, is_legal, is_finite), BOOL)):
        store()
    with builder.only_if(operand(builder, both(builder, is_legal, arithmetic.negation(builder, is_finite)), BOOL)):
        assert builder.module.overflow
        # The first is the cause of the rest.
        first = Scalar(builder.emit("load", INT, ZERO, ZERO, buffer=builder.module.overflow))
        site = Scalar(builder.site("a value overflowed, or was NaN"))
        builder.store(builder.module.overflow, select(builder, first, first, site).operand)


def assign(builder: Builder, target: Array, value: Any) -> None:
    """As the code's own `target[...] = value`."""
    buffer = target.buffer
    changed = {buffer, *builder.originals.get(buffer, ())}
    for each in changed:
        if each.space in (Space.CONSTANT, Space.INPUTS):
            raise WritesConstant(builder.sources.get(each))
    if len(changed) > 1 and not builder.heap:
        raise Unsupported("this is one of several arrays, depending on the path taken. Write to it where it is chosen.")
    wraps = is_array(value) and python_types.is_cast(value)
    if isinstance(value, tuple | list | np.ndarray):
        value = as_array(builder, value)
    if builder.follows_python:
        value = _as_elements_of(builder, target, value, wraps)
    is_fractional = value.buffer.type.kind == "f" if isinstance(value, Array) else is_float(value)
    if is_fractional and buffer.type.kind != "f":
        raise Unsupported("this stores a float where integers are held. Give a first value such as 0.0, or use int().")
    if isinstance(value, Array) and value.buffer in changed:  # the two may overlap
        value = copy(builder, value)
    fill(builder, target, value)
    builder.written |= changed
    copies = {each for each, originals in builder.originals.items() if changed & originals}
    builder.stale |= (changed | copies) - {buffer}


def _as_elements_of(builder: Builder, target: Array, value: Any, wraps: bool) -> Any:
    """Convert what is stored in one of a simulator's arrays, as NumPy does."""
    if LIST in target.buffer.python_types:
        raise Unsupported(ONLY_READ)
    if not isinstance(value, Array):
        arithmetic.common_type(builder, value)  # which refuses what is no number
    kind = python_types.only_type(target)
    if types_of(value) == {kind}:
        return value
    return elementwise(builder, lambda number: python_types.converted(builder, number, kind, wraps), [value])


def _broadcast(builder: Builder, shapes: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
    shape = []
    for back in range(max(map(len, shapes)), 0, -1):
        lengths = [each[-back] for each in shapes if len(each) >= back and each[-back] != 1]
        for other in lengths[1:]:
            if (same := other is lengths[0] or compare(builder, "eq", other, lengths[0])) is False:
                raise Unsupported(f"arrays of {lengths[0]} and {other} values cannot be combined.")
            builder.check(same, "arrays of different lengths were combined")
        shape.append(lengths[0] if lengths else 1)
    return tuple(shape)


def _each_element(builder: Builder, target: Array, sources: Sequence[Any], visit: Callable[..., None]) -> None:
    """visit(an element of the target, *the sources' values there)."""
    if not target.axes:
        visit(target, *(read(builder, each) if isinstance(each, Array) else each for each in sources))
        return

    def along(source: Any, position: Any) -> Any:
        if not isinstance(source, Array) or len(source.axes) < len(target.axes):
            return source
        return _at(builder, source, 0 if length_of(builder, source) == 1 else position)

    def body(position: Any) -> None:
        _each_element(builder, _at(builder, target, position), [along(each, position) for each in sources], visit)

    builder.for_each(length_of(builder, target), body)


def fill(builder: Builder, target: Array, value: Any) -> None:
    if isinstance(value, Array):
        shape = _broadcast(builder, [target.shape, value.shape])
        if len(shape) > len(target.shape) or any(
            each == 1 != wide for each, wide in zip(target.shape, shape, strict=True)
        ):
            raise Unsupported(
                "this stores an array where there is room for less. Pick from it, or use np.max or np.sum."
            )
    _each_element(builder, target, [value], lambda element, each: write(builder, element, each))


def elementwise(builder: Builder, function: Callable[..., Any], values: Sequence[Any], shape: Any = None) -> Any:
    """The function of numbers, broadcast over any arrays among the values, and over `shape`."""
    sources = [as_array(builder, each) if is_array(each) or isinstance(each, tuple | list) else each for each in values]
    shapes = [each.shape for each in sources if isinstance(each, Array)] + ([] if shape is None else [shape])
    if not shapes:
        return function(*sources)
    result = new_array(builder, _broadcast(builder, shapes), builder.module.real)

    def visit(element: Array, *numbers: Any) -> None:
        value = function(*numbers)
        if not is_typed:
            result.buffer.type = arithmetic.common_type(builder, value)
            if builder.follows_python:
                result.buffer.python_types = in_numpy(types_of(value))
            is_typed.append(True)
        write(builder, element, value)

    is_typed: list[bool] = []
    _each_element(builder, result, sources, visit)
    if builder.follows_python and not is_typed:
        raise Unsupported("an array with no elements cannot be computed with. Leave it out.")
    return result


def copy(builder: Builder, array: Array) -> Array:
    copied = new_array(builder, array.shape, array.buffer.type)
    copied.buffer.python_types = array.buffer.python_types
    _each_element(builder, copied, [array], lambda element, value: write(builder, element, value))
    return copied
