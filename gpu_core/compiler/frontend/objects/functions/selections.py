"""Reading and writing a simulator's arrays through masks and arrays of indices, by NumPy's rules."""

from typing import cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays, indexing
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import Array, Integer, Scalar, Shape, Unsupported, Value, is_constant
from gpu_core.compiler.ir import BOOL, INT
from gpu_core.compiler.library import arrays as array_library
from gpu_core.compiler.library.faults import Problem

MISFIT = Problem("a mask has another length than its array", IndexError)


def _picks_out(part: Value) -> bool:
    return any(arrays.is_array(option) or isinstance(option, tuple | list) for option in heap.options_of(part))


def picks_out(key: Value) -> bool:
    """Tell whether a subscript has a mask or indices, so that an array gives a copy for it."""
    parts: list[Value] = []
    for option in heap.options_of(key):
        parts += option if heap.is_tuple(option) else [option]
    return any(map(_picks_out, parts))


def flat_positions(translator: Evaluator, values: Array) -> Array:
    """Return the positions, in one row, of the elements that are not 0."""
    row = arrays.in_one_row(translator.builder, values)
    positions = cast(Array, translator.inline(array_library.flatnonzero, row))
    positions.buffer.python_types = frozenset({np.int64})
    return positions


def unravelled(builder: Builder, flat: Value, shape: Shape, axis: int) -> Scalar:
    """Return the position along one axis of the element that has this position in one row."""
    if not is_constant(shape[1:]):
        raise Unsupported("this is compiled for an array whose rows have one length. Go through it with a loop.")
    position = Scalar(arithmetic.operand(builder, flat, INT), 0, arrays.most_elements(shape))
    position = arithmetic.binary(builder, Operator.FLOORDIV, position, arrays.most_elements(shape[axis + 1 :]))
    return arithmetic.binary(builder, Operator.MOD, position, shape[axis]) if axis else position


def nonzero(translator: Evaluator, values: Array) -> tuple[Array, ...]:
    """Return, for each axis, the positions of the elements that are not 0."""
    builder = translator.builder
    flat = flat_positions(translator, values)
    if len(values.axes) == 1:
        return (flat,)

    def along(axis: int) -> Array:
        return cast(Array, arrays.elementwise(builder, lambda at: unravelled(builder, at, values.shape, axis), [flat]))

    return tuple(map(along, range(len(values.axes))))


def _is_mask(part: Value) -> bool:
    if not isinstance(part, Array):
        return False
    if len(python_types.types_of(part)) > 1 and np.bool_ in python_types.in_numpy(python_types.types_of(part)):
        raise python_types.ambiguity(part)
    return part.buffer.type == BOOL


def _check_fit(builder: Builder, mask: Array, shape: Shape) -> None:
    if len(mask.axes) > len(shape):
        raise Unsupported("this mask has more dimensions than its array.")
    for own, wanted in zip(mask.shape, shape, strict=False):
        if own is not wanted:
            builder.check(arithmetic.compare(builder, Comparison.EQ, own, wanted), MISFIT)


class Selection:
    """The elements that a subscript picks out. Every index is checked and copied before any element is touched.

    Attributes:
        view: What the subscript's slices leave of the array.
        indices: For each axis of the view that is picked along, an index or an array of them.
        picked_shape: What those arrays are broadcast to.
        first: The axis of the result at which that shape begins.
    """

    def __init__(self, translator: Evaluator, array: Array, key: Value) -> None:
        builder = translator.builder
        self.builder = builder
        written = cast(tuple[Value, ...], key) if type(key) is tuple else (key,)
        given = [arrays.as_array(builder, part) if _picks_out(part) else part for part in written]
        parts = self._with_a_part_for_each_axis(given, len(array.axes))
        is_picking = [part is not None and not isinstance(part, slice) for part in parts]
        slices = [slice(None) if picks else part for part, picks in zip(parts, is_picking, strict=True)]
        self.view = indexing.view(builder, array, tuple(slices))

        self.indices: dict[int, Value] = {}
        for axis, part in enumerate(parts):
            if not is_picking[axis] or axis in self.indices:
                continue
            if _is_mask(part):
                _check_fit(builder, cast(Array, part), self.view.shape[axis:])
                self.indices.update(enumerate(nonzero(translator, cast(Array, part)), axis))
            else:
                self.indices[axis] = self._checked(part, self.view.shape[axis])
        shapes = [index.shape for index in self.indices.values() if isinstance(index, Array)]
        self.picked_shape = arrays.broadcast(builder, shapes)

        # The picked axes stay in their place if they stand together in the subscript, and otherwise come first.
        places = [
            place for place, part in enumerate(given) if not (part is None or part is ... or isinstance(part, slice))
        ]
        self.first = min(self.indices) if places[-1] - places[0] == len(places) - 1 else 0
        others = [length for axis, length in enumerate(self.view.shape) if axis not in self.indices]
        self.shape = (*others[: self.first], *self.picked_shape, *others[self.first :])

    @staticmethod
    def _with_a_part_for_each_axis(given: list[Value], dimensions: int) -> list[Value]:
        parts: list[Value] = []
        for part in given:
            parts += [part] * (len(cast(Array, part).axes) if _is_mask(part) else 1)
        return indexing.without_ellipsis(parts, dimensions)

    def _checked(self, index: Value, length: Integer) -> Value:
        return arrays.elementwise(self.builder, lambda at: indexing.checked_position(self.builder, at, length), [index])

    def element(self, position: Shape) -> Array:
        """Return the view of the element that has this position in the result."""
        stop = self.first + len(self.picked_shape)
        picked = position[self.first : stop]
        others = iter((*position[: self.first], *position[stop:]))
        indices = []
        for axis in range(len(self.view.axes)):
            if axis in self.indices:
                indices.append(cast(Integer, arrays.read_broadcast(self.builder, self.indices[axis], picked)))
            else:
                indices.append(next(others))
        return arrays.at_position(self.builder, self.view, indices)

    def read(self) -> Array:
        builder = self.builder
        if self.first:  # NumPy then lays the result out with the picked axes outermost
            builder.module.has_column_major_floats = True
        return arrays.tabulated(builder, self.shape, lambda position: arrays.read(builder, self.element(position)))

    def put(self, value: Value) -> None:
        builder = self.builder
        if isinstance(value, Array):
            spread = arrays.new_array(builder, self.shape, value.buffer.type)
            arrays.fill(builder, spread, value)
            value = spread

        def write_one(position: Shape) -> None:
            arrays.write(builder, self.element(position), arrays.read_broadcast(builder, value, position))

        arrays.each_position(builder, self.shape, write_one)


def write(translator: Evaluator, array: Array, key: Value, value: Value) -> None:
    """Translate array[key] = value."""
    builder = translator.builder

    def put(converted: Value) -> None:
        is_one_mask = isinstance(key, Array) and _is_mask(key) and len(key.axes) == len(array.axes)
        if is_one_mask and not isinstance(converted, Array):
            _put_where(builder, array, cast(Array, key), converted)
        else:
            Selection(translator, array, key).put(converted)

    arrays.assign(builder, array, value, put)


def _put_where(builder: Builder, array: Array, mask: Array, number: Value) -> None:
    """Write one number through a mask, which is the usual case, and needs no list of positions."""
    _check_fit(builder, mask, array.shape)
    if mask.buffer is array.buffer:
        mask = arrays.copy(builder, mask)
    new = arithmetic.convert(builder, number, array.buffer.type)

    def write_one(position: Shape) -> None:
        element = arrays.at_position(builder, array, position)
        is_picked = arrays.read_broadcast(builder, mask, position)
        arrays.write(builder, element, arithmetic.select(builder, is_picked, new, arrays.read(builder, element)))

    arrays.each_position(builder, array.shape, write_one)
