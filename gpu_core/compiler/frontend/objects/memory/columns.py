"""Memory for many values, each at a position that may be known only at run time.

A column holds only what cannot change: numbers, constants, tuples, the numbers of pooled lists and objects, and arrays
that nothing writes to. So to copy a value in or out keeps Python's meaning.
"""

import copy
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.memory.heap import (
    Heap,
    Kind,
    collection,
    for_each_option,
    is_tuple,
    kind_of,
    options_of,
    parts_of,
)
from gpu_core.compiler.frontend.objects.memory.instances import Alias, Made, Numbered
from gpu_core.compiler.frontend.objects.memory.wishes import Wishful, wishes_of
from gpu_core.compiler.frontend.operators import Comparison
from gpu_core.compiler.frontend.values import (
    Array,
    Entries,
    Instance,
    Integer,
    Items,
    OneOf,
    Opaque,
    Scalar,
    Types,
    Value,
    describe,
    is_constant,
)
from gpu_core.compiler.ir import INT, ZERO, Buffer, Operand, Space, constant

ITEMS = "items"  # the name of each buffer of the state that is read only through a length or a pooled one's number
DESCRIPTIONS: dict[type, str] = {Scalar: "an array with no dimensions", Alias: "what an attribute holds too"}


def _has_parts(value: Value) -> bool:
    return is_tuple(value) or type(value) is Made


def _is_array_of_numbers(value: Value) -> bool:
    return isinstance(value, Array) or (arrays.is_array(value) and cast(np.ndarray, value).dtype.kind in "biuf")


def _kind_in_column(heap: Heap, value: Value) -> Kind:
    if type(value) in (list, dict, set, deque):  # one that was made before training, which is a constant
        return id(value)
    if is_tuple(value):
        return type(value), len(value)
    if _is_array_of_numbers(value):
        return cast(Array, value).shape, heap.room_of(value)
    return heap.room_of(value)


def _misfits(value: Value) -> Iterator[Value]:
    """Find the parts of a value that no column can hold."""
    if isinstance(value, OneOf) or _has_parts(value):
        for part in parts_of(value):
            yield from _misfits(part)
    elif isinstance(value, Scalar):
        if python_types.NO_AXES in value.python_types:
            yield value
    elif isinstance(value, Array):
        if arrays.stands_for_list(value) or not is_constant(value.shape):
            yield value
    elif not _cannot_change(value):
        yield value


def _cannot_change(value: Value) -> bool:
    """Tell whether a value is always the same one: a constant, the subject, or a number in a pool."""
    if isinstance(value, Items | Entries | Alias):  # an alias holds only until the call after the one that left it
        return False
    return is_constant(value) or isinstance(value, Numbered) or type(value) is Instance


def obstacle(heap: Heap, values: Iterable[Value]) -> Opaque | None:
    """Return why a column cannot hold these values, or None if it can."""
    misfits = list(_misfits(tuple(values)))
    if not misfits:
        return None
    heap.grants.likely |= heap.sites_within(misfit for misfit in misfits if isinstance(misfit, Items))
    unknown = [misfit for misfit in misfits if isinstance(misfit, Opaque)]
    wishes = heap.sites_within(misfits).union(*(wishes_of(opaque.reason) for opaque in unknown))
    if unknown:
        return Opaque(Wishful(unknown[0].reason, wishes), unknown[0].where)
    what = DESCRIPTIONS.get(type(misfits[0])) or describe(misfits[0])
    reason = (
        f"a list that grows, or an item of one, cannot hold {what} here. Keep numbers, tuples, lists and plain objects."
    )
    return heap.builder.opaque(Wishful(reason, wishes))


@dataclass
class Extent:
    """Where some columns lie, and how many values each has room for."""

    space: Space
    capacity: int

    def new_buffer(self, builder: Builder, kind: np.dtype, width: int = 1) -> Buffer:
        name = ITEMS if self.space == Space.OUTER else builder.name("g")
        return Buffer(name, kind, self.space, size=max(1, self.capacity * width), born=builder.names)


@dataclass
class Form:
    """One kind of value in a column: a constant, numbers in a buffer, or a tuple or an object of further columns."""

    model: Any  # the first value of this kind
    buffer: Buffer | None = None
    width: int = 1  # the numbers that each value takes
    parts: list["Column"] = field(default_factory=list)


def _numbers_for(builder: Builder, form: Form, value: Value) -> tuple[np.dtype, Types] | None:
    """Return our type and Python's, for a buffer that holds the form's numbers and these. A constant needs none."""
    if isinstance(value, Numbered):
        return INT, frozenset()
    held = form.buffer.python_types if form.buffer else frozenset()
    if _is_array_of_numbers(value):
        buffer = arrays.as_array(builder, value).buffer
        return buffer.type, buffer.python_types | held
    if kind_of(value) is not float:
        return None
    numbers = [value]
    if form.buffer:
        numbers.append(Scalar(builder.variable(form.buffer.type), python_types=held))
    return python_types.room_for(builder, numbers)


def _has_numbers(form: Form, wanted: tuple[np.dtype, Types] | None) -> bool:
    return wanted is None or (form.buffer is not None and (form.buffer.type, form.buffer.python_types) == wanted)


class Column:
    """Room for values of the kinds that it has been widened for. Give it none for which there is an `obstacle`."""

    def __init__(self, extent: Extent) -> None:
        self.extent = extent
        self.forms: dict[Kind, Form] = {}
        self.position: Buffer | None = None  # says which form each value has, where there are several
        self.first: Integer = 0  # the position in the buffers of its own first value

    def from_position(self, first: Integer) -> "Column":
        """Return the part of the column that begins there. It must not be widened."""
        part = copy.copy(self)
        part.first = first
        return part

    def in_buffers(self, builder: Builder, position: Integer) -> Integer:
        return arithmetic.offset(builder, self.first, position, 1)

    def columns(self) -> Iterator["Column"]:
        """Give this column, and all within it."""
        yield self
        for form in self.forms.values():
            for part in form.parts:
                yield from part.columns()

    def buffers(self) -> list[tuple[Buffer, int]]:
        """Return each buffer, with the numbers that a value takes in it."""
        found = [(column.position, 1) for column in self.columns() if column.position]
        forms = [form for column in self.columns() for form in column.forms.values()]
        return found + [(form.buffer, form.width) for form in forms if form.buffer]

    def models(self) -> list[Value]:
        """Return a value of each kind that it or a column within it holds."""
        return [form.model for column in self.columns() for form in column.forms.values()]

    def holds(self, kind: type | tuple[type, ...]) -> bool:
        return any(isinstance(model, kind) for model in self.models())

    def fit_extent(self) -> None:
        """Give the buffers the capacity that the extent now has."""
        for buffer, width in self.buffers():
            buffer.size = max(1, self.extent.capacity * width)

    def fits(self, heap: Heap, value: Value) -> bool:
        for option in options_of(value):
            form = self.forms.get(_kind_in_column(heap, option))
            if form is None or not _has_numbers(form, _numbers_for(heap.builder, form, option)):
                return False
            if not all(column.fits(heap, part) for column, part in zip(form.parts, parts_of(option), strict=False)):
                return False
        return True

    def widen(self, heap: Heap, value: Value) -> None:
        """Make room for this value too. Instructions that have used the column may not suit it any longer."""
        builder = heap.builder
        for option in options_of(value):
            form = self.forms.setdefault(_kind_in_column(heap, option), Form(option))
            if _has_parts(option):
                form.parts = form.parts or [Column(self.extent) for _ in parts_of(option)]
                for column, part in zip(form.parts, parts_of(option), strict=True):
                    column.widen(heap, part)
            wanted = _numbers_for(builder, form, option)
            if wanted and not _has_numbers(form, wanted):
                kind, types = wanted
                form.width = math.prod(form.model.shape) if arrays.is_array(option) else 1
                form.buffer = self.extent.new_buffer(builder, kind, form.width)
                form.buffer.python_types = types
        if len(self.forms) > 1 and self.position is None:
            self.position = self.extent.new_buffer(builder, INT)

    def sample(self, builder: Builder) -> Value:
        """Return a value that may be anything that the column holds. It takes no instructions, and is never used."""
        options = []
        for form in self.forms.values():
            if _has_parts(form.model):
                options.append(collection(form.model, [column.sample(builder) for column in form.parts]))
            elif form.buffer is None or isinstance(form.model, Numbered):
                options.append(form.model)
            elif arrays.is_array(form.model):
                options.append(arrays.over(form.buffer, form.model.shape))
            else:
                options.append(Scalar(builder.variable(form.buffer.type), python_types=form.buffer.python_types))
        return OneOf(Scalar(ZERO), tuple(options))

    def load(self, heap: Heap, position: Integer) -> Value:
        builder = heap.builder
        position = self.in_buffers(builder, position)
        options = tuple(_load_form(heap, form, position) for form in self.forms.values())
        if not options:  # nothing is ever put here, so a check has failed, and a number is the likeliest to suit
            return 0
        if self.position is None:
            return options[0]
        which = builder.load(self.position, ZERO, _column_at(builder, position))
        return OneOf(Scalar(which, 0, len(options) - 1), options)

    def store(self, heap: Heap, position: Integer, value: Value) -> None:
        for_each_option(heap.builder, value, partial(self._store_option, heap, self.in_buffers(heap.builder, position)))

    def _store_option(self, heap: Heap, position: Integer, value: Value) -> None:
        builder = heap.builder
        kind = _kind_in_column(heap, value)
        form = self.forms[kind]
        if self.position:
            which = constant(list(self.forms).index(kind), INT)
            builder.store(self.position, which, ZERO, _column_at(builder, position))
        for column, part in zip(form.parts, parts_of(value), strict=False):
            column.store(heap, position, part)
        if form.buffer is None:
            return
        if arrays.is_array(value):
            array = arrays.as_array(builder, value)
            heap.freeze(array)
            arrays.fill(builder, _array_at(builder, form, position), array)
        else:
            number = value.index if isinstance(value, Numbered) else value
            arrays.store(builder, Array(form.buffer, (), 0, position), number)

    def copy_from(self, builder: Builder, other: "Column", source: Integer, target: Integer) -> None:
        """Copy a value from another column, or from this one. The numbers of every form go, so it takes no branch."""
        source = other.in_buffers(builder, source)
        target = self.in_buffers(builder, target)
        kinds = list(self.forms)
        if self.position and other.forms:
            positions = [kinds.index(kind) for kind in other.forms]
            which = _renumbered(builder, other.position, source, positions)
            builder.store(self.position, arithmetic.operand(builder, which, INT), ZERO, _column_at(builder, target))
        for kind, old in other.forms.items():
            new = self.forms[kind]
            for column, part in zip(new.parts, old.parts, strict=True):
                column.copy_from(builder, part, source, target)
            if old.buffer:
                builder.for_each(old.width, partial(_copy_number, builder, old, new, source, target))

    def move(self, builder: Builder, source: Integer, target: Integer) -> None:
        self.copy_from(builder, self, source, target)


def _renumbered(builder: Builder, buffer: Buffer | None, source: Integer, positions: list[int]) -> Integer:
    """Read which form a value has, and return the position of that form in another column."""
    if buffer is None:
        return positions[0]
    old = Scalar(builder.load(buffer, ZERO, _column_at(builder, source)))
    new: Integer = old
    for old_position, position in enumerate(positions):
        if position != old_position:
            new = arithmetic.select(
                builder, arithmetic.compare(builder, Comparison.EQ, old, old_position), position, new
            )
    return new


def _copy_number(builder: Builder, old: Form, new: Form, source: Integer, target: Integer, within: Integer) -> None:
    assert old.buffer and new.buffer
    number = builder.load(old.buffer, ZERO, _column_at(builder, arithmetic.offset(builder, within, source, old.width)))
    element = Array(new.buffer, (), 0, arithmetic.offset(builder, within, target, new.width))
    arrays.store(builder, element, Scalar(number))


def _column_at(builder: Builder, position: Integer) -> Operand:
    return arithmetic.operand(builder, position, INT)


def _array_at(builder: Builder, form: Form, position: Integer) -> Array:
    assert form.buffer
    axes = arrays.over(form.buffer, form.model.shape).axes
    return Array(form.buffer, axes, 0, arithmetic.offset(builder, 0, position, form.width))


def _load_form(heap: Heap, form: Form, position: Integer) -> Value:
    builder = heap.builder
    if _has_parts(form.model):
        return collection(form.model, [column.load(heap, position) for column in form.parts])
    if form.buffer is None:
        return form.model
    if arrays.is_array(form.model):
        array = arrays.copy(builder, _array_at(builder, form, position))
        heap.freeze(array)
        return array
    number = builder.load(form.buffer, ZERO, _column_at(builder, position))
    if isinstance(form.model, Numbered):
        return replace(form.model, index=Scalar(number))
    return Scalar(number, python_types=form.buffer.python_types)
