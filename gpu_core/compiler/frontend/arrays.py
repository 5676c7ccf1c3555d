"""Arrays: making them, reading and writing their elements, and operations on every element."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.access import CustomArray
from gpu_core.compiler.frontend.arithmetic import compare, offset, operand, select
from gpu_core.compiler.frontend.builder import MOST_UNROLLED, Builder, LargeConstant
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.memory.wishes import WIDE_INTEGERS, Wishful
from gpu_core.compiler.frontend.objects.python_types import LIST, in_numpy, types_of
from gpu_core.compiler.frontend.operators import Comparison
from gpu_core.compiler.frontend.values import (
    Array,
    Axis,
    Integer,
    Iteration,
    Number,
    Scalar,
    Shape,
    Types,
    Unsupported,
    Value,
    WritesConstant,
    as_number,
    bounds_of,
    describe,
    is_constant,
    is_float,
    is_number,
)
from gpu_core.compiler.ir import INT, INT64, ZERO, Buffer, Space, large_constants

MOST_LOCAL = 4096  # elements of an array that the code makes
MOST_CONSTANT = 10_000_000  # elements of one that Python has made for a simulator
LONGEST_AXIS = 2**31
# A simulator goes through a larger array with loops, however short its axes are, and writes out only its small parts.
MOST_WRITTEN_OUT = 64
SMALL_PART = 8
RAGGED = "the rows of this array have different lengths."
ONLY_READ = (
    "a slice of a list whose length varies, or a row of a long list of lists, can only be indexed and gone through. "
    "Make the whole an array."
)


def is_array(value: Value) -> TypeGuard[Array | np.ndarray]:
    return isinstance(value, Array) or (isinstance(value, np.ndarray) and value.ndim > 0)


def stands_for_list(value: Value) -> bool:
    """Tell whether this is an array that holds a list, which has none of an array's operators and methods."""
    return isinstance(value, Array) and LIST in value.buffer.python_types


def _axes_of(shape: Sequence[Integer]) -> tuple[tuple[Axis, ...], int]:
    """Return the axes of an array that lies in NumPy's order, and the most elements that it may have."""
    axes: list[Axis] = []
    size = 1
    for length in reversed(shape):
        axes.insert(0, Axis(length, 0, size))
        size *= int(min(bounds_of(length)[1], LONGEST_AXIS))
    return tuple(axes), size


def new_array(builder: Builder, shape: Sequence[Integer], kind: np.dtype) -> Array:
    """Make an array that lasts for one call."""
    axes, size = _axes_of(shape)
    if size > MOST_LOCAL:
        advice = builder.module.advice.for_large_array
        raise Unsupported(f"this makes an array of {size:,} numbers, and the limit is {MOST_LOCAL:,}. {advice}")
    return Array(Buffer(builder.name("a"), kind, Space.LOCAL, size=max(1, size), born=builder.names), axes)


def over(buffer: Buffer, shape: Sequence[Integer]) -> Array:
    """Return a view of the buffer with this shape."""
    axes, _ = _axes_of(shape)
    return Array(buffer, axes)


def _converted(data: np.ndarray, kind: np.dtype) -> np.ndarray:
    """Return a constant array's numbers in one row, in one of our types."""
    is_rounded = kind == INT64 and data.dtype.kind == "f" and (np.abs(data) >= arithmetic.LARGEST_EXACT).any()
    if is_rounded or (kind == INT and (data != data.astype(INT)).any()):
        raise Unsupported(Wishful("this constant array has integers that are too large. Use floats.", [WIDE_INTEGERS]))
    with np.errstate(over="ignore"):
        return data.astype(kind).ravel()


def _large_constant(builder: Builder, data: np.ndarray, kind: np.dtype) -> LargeConstant:
    """Convert and name a large array once, however many times it is read, and through however many views."""
    known = builder.module.large_constants
    key = data.ctypes.data, data.shape, data.strides, data.dtype, kind
    if key not in known:
        numbers = _converted(data, kind)
        symbol = large_constants.name_for(numbers)
        known[key] = LargeConstant(data, symbol, large_constants.keep(symbol, numbers))
    return known[key]


def _constant_array(builder: Builder, source: Value, data: np.ndarray, types: Types) -> Array:
    kind = python_types.storage_for(builder, types)
    most = MOST_CONSTANT if builder.has_objects else large_constants.MOST_PRINTED
    if data.size > most:
        raise Unsupported(
            f"this constant array has {data.size:,} numbers, and the limit is {most:,}. Keep only what is read."
        )
    buffer = Buffer(builder.name("c"), kind, Space.CONSTANT, size=max(1, data.size))
    if data.size > large_constants.MOST_PRINTED:
        _, buffer.symbol, buffer.data = _large_constant(builder, data, kind)
    else:
        buffer.data = _converted(data, kind)
    buffer.born = builder.names
    if builder.has_objects:
        buffer.python_types = types
    strides = [abs(stride) for stride, length in zip(data.strides, data.shape, strict=True) if length > 1]
    if kind.kind == "f" and strides != sorted(strides, reverse=True):
        builder.module.has_column_major_floats = True
    builder.sources[buffer] = source
    return over(buffer, data.shape)


def _numpy_array(value: Value) -> np.ndarray:
    if isinstance(value, np.ndarray) and type(value) not in (np.ndarray, np.memmap):
        raise Unsupported(f"a {type(value).__name__} has operators of its own. Convert it with np.array in __init__.")
    try:
        return np.asarray(value)
    except ValueError:
        raise Unsupported(RAGGED) from None


def as_array(builder: Builder, value: Value) -> Array:
    """Return an array as it is, a constant as one that cannot be written, or a new one from a tuple or a list."""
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


def _stacked(builder: Builder, parts: Sequence[Value], kind: np.dtype, types: Types) -> Array:
    shapes = {part.shape if isinstance(part, Array) else () for part in parts}
    if len(shapes) > 1:
        raise Unsupported(RAGGED)
    array = new_array(builder, (len(parts), *shapes.pop()), kind)
    array.buffer.python_types = types
    for position, part in enumerate(parts):
        fill(builder, at(builder, array, position), part)
    return array


def as_list(builder: Builder, items: Sequence[Value]) -> Array:
    """Hold a list of numbers, or of rows of them, so that it can be indexed at run time. Each keeps its own type."""
    if not builder.follows_python or not items:
        return as_array(builder, items)
    numbers: list[Value] = []
    for part in items:
        if isinstance(part, tuple | list):
            numbers.extend(part)
        else:
            numbers.append(part)
    types: Types = frozenset({LIST}).union(*map(python_types.marked_types_of, numbers))
    if len({types_of(number) & builder.module.types_apart for number in numbers}) > 1:
        raise Unsupported("this list holds numbers of several types, which matters here. Make it an array.")
    if is_constant(tuple(numbers)):
        return _constant_array(builder, items, np.array(items, object).astype(float), types)
    return _stacked(builder, items, python_types.storage_for(builder, types), types)


def length_of(array: Array) -> Integer:
    """Return the length of the first axis, in order to go along it."""
    if isinstance(array, CustomArray):
        array.note_traversal()
    return array.axes[0].length


def at(builder: Builder, array: Array, position: Integer, axis: int = 0) -> Array:
    """Return the view without that axis, at a position that is known to be in it."""
    row = offset(builder, array.row, position, array.axes[axis].rows)
    column = offset(builder, array.column, position, array.axes[axis].columns)
    return array.moved(array.axes[:axis] + array.axes[axis + 1 :], row, column)


def item(builder: Builder, array: Array, position: Integer) -> Number | Array:
    """Return array[position], for a position that is known to be in it."""
    return value_of(builder, at(builder, array, position))


def value_of(builder: Builder, view: Array) -> Number | Array:
    """Return what a view means in an expression: its element if it has no axes, and otherwise itself."""
    return view if view.axes else read(builder, view)


def read(builder: Builder, element: Array) -> Number:
    if element.buffer in builder.stale:
        raise Unsupported(
            "this is one of several arrays, depending on the path taken, or shares its numbers through reshape() or "
            "ravel(), and one of them has been written since. Write to the array itself, or take a .copy() first."
        )
    if isinstance(element, CustomArray):
        return element.read(builder)
    return load(builder, element)


def load(builder: Builder, element: Array) -> Scalar:
    """Read an element straight from its buffer."""
    buffer = element.buffer
    types = buffer.python_types - {LIST}
    if (
        buffer.space in (Space.LOCAL, Space.OUTER)
        and isinstance(element.column, Scalar)
        and buffer.size <= MOST_UNROLLED
    ):
        # A GPU keeps an array in registers only while every index into it is constant.
        chosen = choose_column(builder, element, buffer.size)
        assert isinstance(chosen, Scalar)
        return replace(chosen, python_types=types)
    row = operand(builder, element.row, INT)
    column = operand(builder, element.column, INT)
    return Scalar(builder.load(buffer, row, column), python_types=types)


def choose_column(builder: Builder, element: Array, columns: int) -> Number:
    """Read an element whose column varies, by reading each column and choosing among them."""
    value = read(builder, element.moved((), element.row, 0))
    for column in range(1, columns):
        is_wanted = compare(builder, Comparison.EQ, element.column, column)
        value = select(builder, is_wanted, read(builder, element.moved((), element.row, column)), value)
    return value


def write(builder: Builder, element: Array, value: Value) -> None:
    if isinstance(element, CustomArray):
        element.write(builder, value)
    else:
        store(builder, element, value)


def store(builder: Builder, element: Array, value: Value) -> None:
    """Write an element straight to its buffer."""
    stored = operand(builder, value, element.buffer.type)
    row = operand(builder, element.row, INT)
    column = operand(builder, element.column, INT)
    builder.store(element.buffer, stored, row, column)


def assign(builder: Builder, target: Array, value: Value, put: Callable[[Value], None] | None = None) -> None:
    """Translate the code's own `target[...] = value`.

    Args:
        put: Writes the value, once that has been converted, to only some of the target's elements.
    """
    # A copy that was made where paths met stands for its originals, so in Python this would change one of them.
    changed = {target.buffer, *builder.originals.get(target.buffer, ())}
    for buffer in changed:
        if buffer.space in (Space.CONSTANT, Space.INPUTS):
            raise WritesConstant(builder.sources.get(buffer), builder.module.advice.for_writing_constant)
    if changed & builder.seen_as_numbers:
        raise Unsupported("this array has a view with no dimensions, which would change too. Take that with .item().")
    if len(changed) > 1 and not builder.has_objects:
        raise Unsupported("this is one of several arrays, depending on the path taken. Write to it where it is chosen.")

    wraps = is_array(value) and python_types.is_cast(value)
    if isinstance(value, tuple | list | np.ndarray):
        value = as_array(builder, value)
    if builder.follows_python:
        value = _as_elements_of(builder, target, value, wraps)
    is_fractional = value.buffer.type.kind == "f" if isinstance(value, Array) else is_float(value)
    if is_fractional and target.buffer.type.kind != "f":
        raise Unsupported("this stores a float where integers are held. Give a first value such as 0.0, or use int().")
    if isinstance(value, Array) and value.buffer in changed:  # the two may overlap
        value = copy(builder, value)
    if put:
        put(value)
    else:
        fill(builder, target, value)

    # Whatever may be the same array under another name has missed this write, and must not be read again.
    builder.written |= changed
    copies = {buffer for buffer, originals in builder.originals.items() if changed & originals}
    builder.stale |= (changed | copies) - {target.buffer}


def _as_elements_of(builder: Builder, target: Array, value: Value, wraps: bool) -> Value:
    """Convert what is stored in one of a simulator's arrays, as NumPy does."""
    if stands_for_list(target):
        raise Unsupported(ONLY_READ)
    if not isinstance(value, Array):
        value = as_number(value)
    kind = python_types.only_type(target)
    if types_of(value) == {kind}:
        return value
    return elementwise(builder, lambda number: python_types.converted(builder, number, kind, wraps), [value])


def broadcast(builder: Builder, shapes: Sequence[Shape]) -> Shape:
    """Return the shape that NumPy would broadcast these to. Lengths that vary are checked at run time."""
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        lengths = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1]
        for other in lengths[1:]:
            if other is lengths[0]:
                continue
            is_same = compare(builder, Comparison.EQ, other, lengths[0])
            if is_same is False:
                raise Unsupported(f"arrays of {lengths[0]} and {other} values cannot be combined.")
            builder.check(is_same, "arrays of different lengths were combined")
        result.append(lengths[0] if lengths else 1)
    return tuple(result)


def most_elements(shape: Sequence[Integer]) -> int:
    return math.prod(int(min(bounds_of(length)[1], LONGEST_AXIS)) for length in shape)


def is_large(builder: Builder, shape: Sequence[Integer]) -> bool:
    """Tell whether an array of this shape is gone through with loops alone, and if so, tell the builder."""
    if not builder.has_objects or most_elements(shape) <= MOST_WRITTEN_OUT:
        return False
    builder.has_large_arrays = True
    return True


def _most_unrolled(rest_of_shape: Sequence[Integer], is_in_large: bool) -> int:
    """Return the longest that the first of these axes may be, and be written out."""
    return 1 if is_in_large and most_elements(rest_of_shape) > SMALL_PART else MOST_UNROLLED


def each_position(builder: Builder, shape: Shape, act: Callable[[Shape], None], work_each: int = 1) -> None:
    """Call `act` with the position of each element, in NumPy's order. It must leave its results in memory.

    Args:
        work_each: The numbers that `act` goes through each time, which count toward how much is written out.
    """
    is_in_large = is_large(builder, (*shape, work_each))

    def go_on(outer: Shape) -> None:
        rest = shape[len(outer) :]
        if rest:
            builder.for_each(
                rest[0], lambda inner: go_on((*outer, inner)), _most_unrolled((*rest, work_each), is_in_large)
            )
        else:
            act(outer)

    go_on(())


def at_position(builder: Builder, array: Array, position: Sequence[Integer]) -> Array:
    """Return the view at a position along the first few axes, which is known to be in them."""
    for index in position:
        array = at(builder, array, index)
    return array


def read_broadcast(builder: Builder, value: Value, position: Shape) -> Value:
    """Return what a number, or an array that is broadcast, has at a position of a larger shape."""
    if not isinstance(value, Array):
        return value
    own = position[len(position) - len(value.axes) :]
    indices = [0 if length == 1 else index for length, index in zip(value.shape, own, strict=True)]
    return read(builder, at_position(builder, value, indices))


def _each_element(
    builder: Builder, target: Array, sources: Sequence[Value], act: Callable[..., None], is_in_large: bool = False
) -> None:
    """Call `act` with the builder, each element of the target, and the value that each source has there."""
    if not target.axes:
        values = [value_of(builder, source) if isinstance(source, Array) else source for source in sources]
        act(builder, target, *values)
        return
    is_in_large = is_in_large or is_large(builder, target.shape)

    def along(source: Value, position: Integer) -> Value:
        if not isinstance(source, Array) or len(source.axes) < len(target.axes):
            return source
        is_broadcast = length_of(source) == 1
        return at(builder, source, 0 if is_broadcast else position)

    def body(position: Integer) -> None:
        part = at(builder, target, position)
        _each_element(builder, part, [along(source, position) for source in sources], act, is_in_large)

    builder.for_each(length_of(target), body, _most_unrolled(target.shape, is_in_large))


def fill(builder: Builder, target: Array, value: Value) -> None:
    """Write a number, or an array that is broadcast, to every element."""
    if isinstance(value, Array):
        shape = broadcast(builder, [target.shape, value.shape])
        is_stretched = any(own == 1 and needed != 1 for own, needed in zip(target.shape, shape, strict=False))
        if len(shape) > len(target.shape) or is_stretched:
            raise Unsupported(
                "this stores an array where there is room for less. Pick from it, or use np.max or np.sum."
            )
    _each_element(builder, target, [value], write)


def _as_operand(builder: Builder, value: Value) -> Value:
    if is_array(value) or isinstance(value, tuple | list):
        return as_array(builder, value)
    return value


def elementwise(
    builder: Builder, function: Callable[..., Value], values: Sequence[Value], shape: Shape | None = None
) -> Value:
    """Apply a function of numbers, broadcast over any arrays among the values, and over `shape`."""
    sources = [_as_operand(builder, value) for value in values]
    shapes = [source.shape for source in sources if isinstance(source, Array)]
    if shape is not None:
        shapes.append(shape)
    if not shapes:
        return function(*sources)
    made = _NewArray(builder, broadcast(builder, shapes))
    _each_element(builder, made.array, sources, lambda _, element, *numbers: made.put(element, function(*numbers)))
    return made.finished()


def tabulated(builder: Builder, shape: Shape, number_at: Callable[[Shape], Value], work_each: int = 1) -> Array:
    """Make an array from a function of each element's position."""
    made = _NewArray(builder, shape)

    def compute(position: Shape) -> None:
        made.put(at_position(builder, made.array, position), number_at(position))

    each_position(builder, shape, compute, work_each)
    return made.finished()


class _NewArray:
    """An array that takes the type of its first number, which is known only once that has been translated."""

    def __init__(self, builder: Builder, shape: Shape) -> None:
        self.builder = builder
        self.array = new_array(builder, shape, builder.module.real)
        self.has_type = False

    def put(self, element: Array, number: Value) -> None:
        builder = self.builder
        if not self.has_type:
            self.array.buffer.type = arithmetic.common_type(builder, number)
            if builder.follows_python:
                self.array.buffer.python_types = in_numpy(types_of(number))
            self.has_type = True
        write(builder, element, number)

    def finished(self) -> Array:
        if self.builder.follows_python and not self.has_type:
            raise Unsupported("an array with no elements cannot be computed with. Leave it out.")
        return self.array


def in_one_row(builder: Builder, array: Array) -> Array:
    """Return the elements in NumPy's order, along one axis, to be read. They are copied unless they lie so."""
    if len(array.axes) == 1:
        return array
    if not all(isinstance(length, int) for length in array.shape[1:]):
        return _packed(builder, array)
    if type(array) is not Array or array.axes != _axes_of(array.shape)[0]:
        array = copy(builder, array)
    first = array.axes[0]
    length = offset(builder, 0, first.length, first.columns)
    if isinstance(length, Scalar):
        length = replace(length, low=0, high=bounds_of(first.length)[1] * first.columns)
    return array.moved((Axis(length, 0, 1),), array.row, array.column)


def _packed(builder: Builder, array: Array) -> Array:
    """Copy into one row an array whose rows have a length that varies, and so have gaps between them."""
    most = most_elements(array.shape)
    row = new_array(builder, (most,), array.buffer.type)
    row.buffer.python_types = array.buffer.python_types
    count = builder.variable(INT)
    builder.assign(count, ZERO)

    def append(position: Shape) -> None:
        write(builder, at(builder, row, Scalar(count)), read(builder, at_position(builder, array, position)))
        builder.assign(count, operand(builder, offset(builder, Scalar(count), 1, 1), INT))

    each_position(builder, array.shape, append)
    return Array(row.buffer, (Axis(Scalar(count, 0, most), 0, 1),))


def copy(builder: Builder, value: Value) -> Array:
    """Return a new array with the elements of an array, a tuple or a list."""
    array = as_array(builder, value)
    copied = new_array(builder, array.shape, array.buffer.type)
    copied.buffer.python_types = array.buffer.python_types
    _each_element(builder, copied, [array], write)
    return copied
