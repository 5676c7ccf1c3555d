"""Translating the way from an observation, as a class returns it, to the buffers in which an agent finds it."""

import math
from functools import partial
from typing import Any, cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.layers.sequences import SequenceTranslator
from gpu_core.compiler.frontend.objects.layers.statements import ObjectTranslator
from gpu_core.compiler.frontend.objects.memory.heap import options_of
from gpu_core.compiler.frontend.objects.memory.storage import Growing
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import (
    Array,
    Axis,
    Integer,
    OneOf,
    Opaque,
    Scalar,
    Unsupported,
    describe,
    is_constant,
    is_float,
    is_number,
)
from gpu_core.compiler.ir import BOOL, INT, INT64, Buffer
from gpu_core.environments.simulators.observations import Dimension, Layout, Observations


class ObservationWriter:
    """Writes the observation of one reset or step.

    Attributes:
        buffers: One for each number, or one for them all where the observation is wide.
        has_widened: Whether a buffer needed a wider type. What has been translated so far must then be done again.
    """

    def __init__(self, translator: ObjectTranslator, observations: Observations, buffers: list[Buffer]) -> None:
        self.translator = translator
        self.builder = translator.builder
        self.observations = observations
        self.buffers = buffers
        self.has_widened = False

    def write(self, observation: Any) -> None:
        if self.observations.layout is None and any(map(_may_vary_in_length, options_of(observation))):
            observation = self.translator.each_option(self._of_known_length, observation)
        if self.observations.is_wide:
            self.translator.each_option(self._write_wide, observation)
            return
        flat = leaves_of(self.translator, observation, self.observations.layout)
        self._require_count(len(flat))
        for value, dimension, buffer in zip(flat, self.observations.dimensions, self.buffers, strict=True):
            write_leaf = partial(self._write_leaf, dimension, Array(buffer, ()))
            self.translator.attempt(partial(self.translator.each_option, write_leaf, value))

    def write_zeros(self) -> None:
        """Write what stands for the observation of a step that gave none."""
        for buffer in self.buffers:
            arrays.fill(self.builder, arrays.over(buffer, (buffer.size,)), 0)

    def _of_known_length(self, observation: Any) -> Any:
        """Give a list or an array whose length could vary the one that all observations have, which is checked."""
        if not _may_vary_in_length(observation):
            return observation
        count = len(self.observations.dimensions)
        if isinstance(observation, Growing):
            return cast(SequenceTranslator, self.translator).exactly(observation, count)
        [axis] = observation.axes
        has_count = arithmetic.compare(self.builder, Comparison.EQ, axis.length, count)
        self.builder.check(has_count, f"the observation did not have {count} numbers")
        return observation.moved((Axis(count, axis.rows, axis.columns),), observation.row, observation.column)

    def _require_count(self, count: int) -> None:
        expected = len(self.observations.dimensions)
        if count != expected:
            raise Unsupported(f"the observation has {count} numbers here, and {expected} elsewhere.")

    def _write_wide(self, observation: Any) -> None:
        """Write each array in a loop, since thousands of numbers would take too long to translate one by one."""
        [buffer] = self.buffers
        pieces = leaves_of(self.translator, observation, self.observations.layout, keeps_arrays=True)
        sizes = [math.prod(piece.shape) if _is_whole_array(piece) else 1 for piece in pieces]
        self._require_count(sum(sizes))
        first = 0
        for piece, size in zip(pieces, sizes, strict=True):
            if _is_whole_array(piece):
                self._write_array(piece, first)
            else:
                element = Array(buffer, (), column=first)
                dimension = self.observations.dimensions[first]
                self.translator.each_option(partial(self._write_leaf, dimension, element), piece)
            first += size

    def _write_array(self, value: Any, first: int) -> None:
        builder = self.builder
        [buffer] = self.buffers
        array = arrays.as_array(builder, value)
        if array.axes != arrays.over(array.buffer, array.shape).axes:  # it does not lie in NumPy's order
            array = arrays.copy(builder, array)
        size = math.prod(value.shape)
        flat = array.moved(arrays.over(array.buffer, (size,)).axes, array.row, array.column)

        def write_one(position: Integer) -> None:
            element = Array(buffer, (), column=arithmetic.binary(builder, Operator.ADD, position, first))
            self._write_number("a number of the observation", element, arrays.item(builder, flat, position))

        builder.for_each(size, write_one)

    def _write_leaf(self, dimension: Dimension, element: Array, value: Any) -> None:
        self._write_number(dimension.name, element, self._numbered(dimension, value))

    def _write_number(self, name: str, element: Array, number: Any) -> None:
        builder = self.builder
        buffer = element.buffer
        kind = self._wide_enough(buffer, number)
        if kind != buffer.type:
            self.has_widened = True
        buffer.type = kind
        if is_float(number):
            builder.check(arithmetic.compare(builder, Comparison.EQ, number, number), f"{name} was NaN")
        arrays.write(builder, element, number)

    def _wide_enough(self, buffer: Buffer, number: Any) -> np.dtype:
        """Return a type that holds this number exactly, and any that the buffer has been given on other paths."""
        builder = self.builder
        if not builder.follows_python:
            return arithmetic.common_type(builder, number, Scalar(builder.variable(buffer.type)))
        buffer.python_types |= python_types.types_of(number)
        kind = python_types.storage_for(builder, buffer.python_types)
        if kind == INT64:  # an agent is told the same, however wide the simulator's integers are
            return INT
        # A picture of flags stays one, in a quarter of the room.
        return INT if kind == BOOL and not self.observations.is_wide else kind

    def _numbered(self, dimension: Dimension, value: Any) -> Any:
        """Return one leaf of the observation as a number. A text is always a constant here."""
        if isinstance(value, Opaque):
            raise value.refusal()
        is_of_its_kind = isinstance(value, str) if dimension.labels else is_number(value)
        if not is_of_its_kind:
            raise Unsupported(f"{dimension.name} is {describe(value)} here, unlike elsewhere.")
        if not dimension.labels:
            return value
        is_known = value in dimension.labels
        problem = f"{dimension.name} was {value!r}, which random play never gave. Observe a number instead"
        self.builder.check(is_known, problem)
        return dimension.labels.index(value) if is_known else 0


def _may_vary_in_length(value: Any) -> bool:
    if isinstance(value, Array):
        return len(value.axes) == 1 and not is_constant(value.shape)
    return isinstance(value, Growing)


def _is_leaf(value: Any) -> bool:
    return isinstance(value, str | None) or is_number(value)


def _is_whole_array(value: Any) -> bool:
    """Say whether it is an array of numbers whose shape is known."""
    if isinstance(value, np.ndarray) and value.dtype.kind not in "biuf":
        return False
    return arrays.is_array(value) and is_constant(value.shape)


def leaves_of(translator: ObjectTranslator, observation: Any, layout: Layout, keeps_arrays: bool = False) -> list[Any]:
    """Return the numbers and texts in an observation, as `observations.leaves` does in Python.

    With `keeps_arrays`, an array of numbers is returned whole, unless it is one of several that the value may be.
    """
    if isinstance(observation, OneOf) and not all(_is_leaf(option) for option in observation.options):

        def leaves_of_option(option: Any) -> tuple[Any, ...]:
            return tuple(leaves_of(translator, option, layout))

        return translator.unpack(translator.each_option(leaves_of_option, observation))
    if isinstance(observation, Opaque):
        raise observation.refusal()
    found = []
    if isinstance(layout, dict):
        for key, part_layout in layout.items():
            found += leaves_of(translator, translator.item(observation, key), part_layout, keeps_arrays)
        return found
    if layout is None and not (arrays.is_array(observation) or isinstance(observation, tuple | list)):
        return [observation]
    if layout is None and keeps_arrays and _is_whole_array(observation):
        return [observation]
    parts = translator.unpack(observation)
    layouts = layout or [None] * len(parts)
    for part, part_layout in zip(parts, layouts, strict=False):
        found += leaves_of(translator, part, part_layout, keeps_arrays)
    return found
