"""Translating the way back from a compiled simulator's outputs to the observation and the mask that a rule takes.

The outputs hold only numbers. The collections that they lay in, and their types, are taken from real samples.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.layers.statements import ObjectTranslator
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import (
    Array,
    Entries,
    Integer,
    Items,
    Number,
    Scalar,
    Types,
    Value,
    is_named_tuple,
    tuple_like,
)
from gpu_core.compiler.ir import INT, Buffer
from gpu_core.environments.simulators.masks import MaskForm
from gpu_core.environments.simulators.observations import Layout, Observations
from gpu_core.environments.simulators.rules.player import NotCompiled

VARYING_FORM = "its observations are not all of one form."


def _typed_array(translator: ObjectTranslator, shape: tuple[int, ...], types: Types) -> Array:
    builder = translator.builder
    array = arrays.new_array(builder, shape, python_types.storage_for(builder, types))
    array.buffer.python_types = types
    return array


class ObservationReader:
    """Reads one observation. `position` is that of the next number."""

    def __init__(self, translator: ObjectTranslator, observations: Observations, buffers: Sequence[Buffer]) -> None:
        self.translator = translator
        self.builder = translator.builder
        self.observations = observations
        self.buffers = buffers
        self.position = 0

    def read(self, samples: Sequence[Any], layout: Layout) -> Value:
        """Return the next part of the observation, which is like these."""
        kinds = frozenset(map(type, samples))
        first = samples[0]
        if kinds <= python_types.EVERY_TYPE:
            return self._number(kinds)
        if len(kinds) > 1:
            raise NotCompiled(VARYING_FORM)
        if type(first) is np.ndarray and first.dtype.type in python_types.EVERY_TYPE and first.ndim:
            return self._array(samples)
        if type(first) is str:
            return self._text()
        if isinstance(first, dict) and isinstance(layout, dict):
            return self._dict(samples, layout)
        if type(first) in (tuple, list) or is_named_tuple(first):
            return self._sequence(samples, layout)
        raise NotCompiled(f"its observation holds a {type(first).__name__}.")

    def _next_element(self) -> Array:
        position = self.position
        self.position += 1
        if self.observations.is_wide:
            return Array(self.buffers[0], (), column=position)
        return Array(self.buffers[position], ())

    def _load(self, element: Array, types: Types) -> Number:
        builder = self.builder
        held = arrays.load(builder, element)
        number = python_types.typed(builder, held, types)
        if all(map(python_types.is_integer, types)):
            # The samples may have missed a fraction, which an integer would cut short, or a count in place of a flag.
            is_kept = arithmetic.compare(builder, Comparison.EQ, arithmetic.convert(builder, number, held.type), held)
            builder.insist(is_kept, "a number of the observation was no longer of the type that it had been")
        return number

    def _number(self, types: Types) -> Number:
        return self._load(self._next_element(), types)

    def _text(self) -> Value:
        labels = self.observations.dimensions[self.position].labels
        number = arithmetic.convert(self.builder, arrays.load(self.builder, self._next_element()), INT)
        return self.translator.item(labels, Scalar(number.operand, 0, len(labels) - 1))

    def _array(self, samples: Sequence[np.ndarray]) -> Array:
        builder = self.builder
        if len({(sample.shape, sample.dtype) for sample in samples}) > 1:
            raise NotCompiled(VARYING_FORM)
        types = python_types.types_of(samples[0])
        array = _typed_array(self.translator, samples[0].shape, types)
        size = math.prod(samples[0].shape)
        first = self.position

        def copy_wide(position: Integer) -> None:
            column = arithmetic.binary(builder, Operator.ADD, position, first)
            number = self._load(Array(self.buffers[0], (), column=column), types)
            arrays.write(builder, Array(array.buffer, (), column=position), number)

        if self.observations.is_wide:
            builder.for_each(size, copy_wide)
            self.position += size
        else:
            for position in range(size):
                arrays.write(builder, Array(array.buffer, (), column=position), self._number(types))
        return array

    def _dict(self, samples: Sequence[dict[Any, Any]], layout: dict[Any, Layout]) -> Value:
        if any(list(sample) != list(samples[0]) or sample.keys() != layout.keys() for sample in samples):
            raise NotCompiled(VARYING_FORM)
        # The numbers lie in the layout's order, which may not be that of the dict itself.
        parts = {key: self.read([sample[key] for sample in samples], inner) for key, inner in layout.items()}
        return self.translator.heap.track(Entries({key: parts[key] for key in samples[0]}))

    def _sequence(self, samples: Sequence[Sequence[Any]], layout: Layout) -> Value:
        first = samples[0]
        if len(set(map(len, samples))) > 1 or isinstance(layout, dict):
            raise NotCompiled(VARYING_FORM)
        layouts = layout or [None] * len(first)
        parts = [self.read(column, inner) for column, inner in zip(zip(*samples, strict=True), layouts, strict=True)]
        if isinstance(first, tuple):
            return tuple_like(first, parts)
        return self.translator.heap.track(Items(parts))


def read_mask(translator: ObjectTranslator, form: MaskForm, legal: Buffer, samples: Sequence[Any]) -> Array:
    """Return the mask. Compiled code has a flag for each of the agent's actions, so the class must give just those."""
    is_plain = form.positions == tuple((position,) for position in range(form.size))
    shapes = {sample.shape if isinstance(sample, np.ndarray) else None for sample in samples}
    shape = shapes.pop()
    if shapes or shape is None or not is_plain:
        raise NotCompiled("it takes a mask that is not always one array, with a flag for each of the agents' actions.")
    mask = _typed_array(translator, shape, frozenset({np.bool_}))
    arrays.fill(translator.builder, arrays.over(mask.buffer, (form.size,)), arrays.over(legal, (form.size,)))
    return mask
