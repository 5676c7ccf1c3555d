"""NumPy's functions that only move a simulator's numbers about, such as hstack, reshape, transpose and tile.

None is written here. The real function is called on arrays that hold each element's own number, and its result says
where each element goes.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Builder, Translation
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.functions import array_making
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.objects.python_types import NO_AXES
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import (
    Array,
    Axis,
    Integer,
    Number,
    Shape,
    Unsupported,
    Value,
    as_number,
    is_constant,
    is_float,
    is_number,
)
from gpu_core.compiler.ir import INT

Function = Callable[..., Value]
Source = Array | Number

JOINING = (np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack)  # which take a list of arrays
COPYING = (np.tile, np.repeat, np.delete, np.pad, np.triu, np.tril, np.ndarray.repeat)
VIEWING: tuple[Function, ...] = (
    np.squeeze,
    np.expand_dims,
    np.transpose,
    np.swapaxes,
    np.moveaxis,
    np.flip,
    np.fliplr,
    np.flipud,
    np.rot90,
)
VIEWING += (np.atleast_1d, np.atleast_2d, np.ndarray.squeeze, np.ndarray.transpose, np.ndarray.swapaxes)
# These give a view or a copy, by how the real array lies in memory.
VIEWING_AT_TIMES = (np.reshape, np.ravel, np.ndarray.reshape, np.ndarray.ravel, np.diag, np.diagonal)
MOVING_PADS = ("constant", "edge", "wrap", "reflect", "symmetric")  # the other modes compute
BLANK = 0  # among the elements' numbers, which therefore begin at 1


def _as_source(builder: Builder, value: Value) -> Source:
    if is_number(value):
        return value
    array = arrays.as_array(builder, value)
    if not is_constant(array.shape):
        raise Unsupported("an array whose length varies cannot be joined or reshaped. Go through it with a loop.")
    return cast(Array, array_making.asarray_of(builder, array))


def _shape_of(source: Source) -> tuple[int, ...]:
    return cast(tuple[int, ...], source.shape) if isinstance(source, Array) else ()


def _numbered(sources: Sequence[Source]) -> Iterator[np.ndarray]:
    """Give an array like each source, which holds the number of each of its elements."""
    first = BLANK + 1
    for shape in map(_shape_of, sources):
        size = arrays.most_elements(shape)
        yield np.arange(first, first + size).reshape(shape)
        first += size


def _traced(
    builder: Builder, function: Function, data: Sequence[Value], /, *options: Value, **more: Value
) -> np.ndarray:
    """Call the real function on the elements' numbers."""
    name = function.__name__
    given = (*options, *more.values())
    if not is_constant(given) or any(isinstance(option, str) and option.upper() in "AK" for option in given):
        raise Unsupported(f"{name}() is compiled where all but its arrays are constants. Use a loop.")
    try:
        result = function(*data, *map(heap.thawed, options), **{key: heap.thawed(more[key]) for key in more})
    except Exception as error:  # as the user's call would
        raise Unsupported(f"{type(error).__name__}: {error}.") from None
    if not isinstance(result, np.ndarray) or result.size == 0:
        raise Unsupported(f"{name}() cannot be compiled for arguments of this shape. Use a loop.")
    strides = [abs(stride) for stride, length in zip(result.strides, result.shape, strict=True) if length > 1]
    if strides != sorted(strides, reverse=True):
        builder.module.has_column_major_floats = True
    return result


def _pooled(builder: Builder, sources: Sequence[Source], blank: Value = None) -> Array:
    """Copy the sources into one row, in the type that they have together. Any blank comes before them."""
    types = python_types.promoted(sources)
    sizes = [arrays.most_elements(_shape_of(source)) for source in sources]
    first = 0 if blank is None else 1
    pool = arrays.new_array(builder, (first + sum(sizes),), python_types.storage_for(builder, types))
    pool.buffer.python_types = types
    if blank is not None:
        arrays.write(
            builder, arrays.at(builder, pool, 0), python_types.converted(builder, blank, python_types.only_type(pool))
        )
    for source, size in zip(sources, sizes, strict=True):
        place = arrays.over(pool.buffer, _shape_of(source))
        arrays.fill(builder, place.moved(place.axes, 0, first), source)
        first += size
    return pool


def _gathered(builder: Builder, sources: Sequence[Source], numbers: np.ndarray, blank: Value = 0) -> Array:
    """Make the array that has, in each place, the element of that number."""
    has_blanks = bool((numbers == BLANK).any())
    pool = _pooled(builder, sources, blank if has_blanks else None)
    positions = numbers if has_blanks else numbers - 1
    if np.array_equal(positions.ravel(), np.arange(pool.buffer.size)):
        return arrays.over(pool.buffer, positions.shape)
    table = arrays.as_array(builder, np.ascontiguousarray(positions))

    def element_at(position: Shape) -> Value:
        if is_constant(position):
            return arrays.item(builder, pool, int(positions[cast(tuple[int, ...], position)]))
        return arrays.item(builder, pool, cast(Integer, arrays.read_broadcast(builder, table, position)))

    return arrays.tabulated(builder, positions.shape, element_at)


def _as_number(builder: Builder, source: Source) -> Number:
    """Return the one element of a source as an array with no dimensions, which is held as a number."""
    number = source
    if isinstance(source, Array):
        builder.seen_as_numbers.add(source.buffer)
        number = arrays.read(builder, source.moved((), source.row, source.column))
    types = python_types.in_numpy(python_types.types_of(number)) | {NO_AXES}
    return python_types.typed(builder, as_number(number), types)


def _join(function: Function, translator: Evaluator, parts: Value, /, *options: Value, **more: Value) -> Value:
    builder = translator.builder
    dtype = more.pop("dtype", None)
    sources = [_as_source(builder, part) for part in translator.unpack(parts)]
    joined = _gathered(builder, sources, _traced(builder, function, [list(_numbered(sources))], *options, **more))
    return joined if dtype is None else _cast_each(translator, joined, sources, dtype)


def _cast_each(translator: Evaluator, joined: Array, sources: Sequence[Source], dtype: Value) -> Value:
    kinds = [kind for source in sources for kind in python_types.types_of(source)]
    if not all(np.can_cast(kind, python_types.numpy_type(dtype), "same_kind") for kind in kinds):
        raise Unsupported("NumPy cannot cast these arrays to that dtype. Use astype().")
    return translator.call(np.ndarray.astype, joined, dtype)


def _append(translator: Evaluator, arr: Value, values: Value, axis: Value = None) -> Array:
    builder = translator.builder
    sources = [_as_source(builder, arr), _as_source(builder, values)]
    return _gathered(builder, sources, _traced(builder, np.append, list(_numbered(sources)), axis))


def _copy(function: Function, translator: Evaluator, value: Value, /, *options: Value, **more: Value) -> Array:
    builder = translator.builder
    blank = as_number(more.pop("constant_values", 0))
    if function is np.pad and more.get("mode", (*options[1:], "constant")[0]) not in MOVING_PADS:
        raise Unsupported(f"pad() is compiled for the modes {', '.join(MOVING_PADS)}.")
    sources = [_as_source(builder, value)]
    return _gathered(builder, sources, _traced(builder, function, list(_numbered(sources)), *options, **more), blank)


def _view(function: Function, translator: Evaluator, value: Value, /, *options: Value, **more: Value) -> Value:
    builder = translator.builder
    source = _as_source(builder, value)
    if is_number(source) and NO_AXES in python_types.marked_types_of(source):
        raise Unsupported(f"{function.__name__}() cannot be compiled for an array with no dimensions. Use float().")
    numbers = _traced(builder, function, list(_numbered([source])), *options, **more)
    if numbers.ndim == 0:
        return _as_number(builder, source)
    if not isinstance(source, Array):
        return _gathered(builder, [source], numbers)

    # The view begins at its first element, and each axis moves as far as it is from there to the second.
    first = np.array(np.unravel_index(numbers.flat[0] - 1, _shape_of(source)))
    axes = []
    for axis, length in enumerate(numbers.shape):
        second = np.unravel_index(numbers.take(min(1, length - 1), axis).flat[0] - 1, _shape_of(source))
        moves = (second - first).tolist()
        rows = sum(move * along.rows for move, along in zip(moves, source.axes, strict=True))
        columns = sum(move * along.columns for move, along in zip(moves, source.axes, strict=True))
        axes.append(Axis(length, rows, columns))
    origin = arrays.at_position(builder, source, first.tolist())
    return source.moved(tuple(axes), origin.row, origin.column)


def _view_or_copy(function: Function, translator: Evaluator, value: Value, /, *options: Value, **more: Value) -> Value:
    """Make a copy that stands for its original, so that whatever would show the difference is refused."""
    builder = translator.builder
    is_flattened = function in (np.ravel, np.ndarray.ravel) or options in ((-1,), ((-1,),))
    if isinstance(value, Array) and not is_constant(value.shape) and is_flattened and not more:
        source: Source = value
        result = arrays.in_one_row(builder, arrays.copy(builder, array_making.asarray_of(builder, value)))
    else:
        source = _as_source(builder, value)
        numbers = _traced(builder, function, list(_numbered([source])), *options, **more)
        if numbers.ndim == 0:
            return _as_number(builder, source)
        result = _gathered(builder, [source], numbers)
    if isinstance(source, Array):
        builder.originals[result.buffer] = {source.buffer, *builder.originals.get(source.buffer, ())}
    return result


def _roll(translator: Evaluator, a: Value, shift: Value, axis: Value = None) -> Array:
    builder = translator.builder
    source = _as_source(builder, a)
    if not isinstance(source, Array) or not is_number(shift):
        return _copy(np.roll, translator, a, shift, axis)
    if is_float(shift) or not (
        axis is None or (isinstance(axis, int) and -len(source.axes) <= axis < len(source.axes))
    ):
        raise Unsupported("roll() is compiled for a whole shift, along a constant axis that the array has.")
    rolled = arrays.in_one_row(builder, source) if axis is None else source
    along = axis or 0
    length = cast(int, rolled.shape[along])
    ahead: Integer
    if is_constant(shift):
        ahead = int(cast(int, shift)) % max(1, length)
    else:
        ahead = arithmetic.binary(builder, Operator.MOD, arithmetic.convert(builder, shift, INT), max(1, length))

    def element_at(position: Shape) -> Value:
        indices = list(position)
        behind = arithmetic.offset(builder, indices[along], ahead, -1)
        has_come_round = arithmetic.compare(builder, Comparison.LT, behind, 0)
        indices[along] = arithmetic.select(
            builder, has_come_round, arithmetic.offset(builder, behind, length, 1), behind
        )
        return arrays.read(builder, arrays.at_position(builder, rolled, indices))

    return arrays.over(arrays.tabulated(builder, rolled.shape, element_at).buffer, source.shape)


FUNCTIONS: dict[Value, Translation] = {
    **{function: partial(_join, function) for function in JOINING},
    **{function: partial(_copy, function) for function in COPYING},
    **{function: partial(_view, function) for function in VIEWING},
    **{function: partial(_view_or_copy, function) for function in VIEWING_AT_TIMES},
    np.append: _append,
    np.roll: _roll,
}
