"""What a simulator keeps from one call to the next.

A `Slot` is the room for an attribute, or for a part of one. It starts empty, and widens to hold each value that a
call leaves there, until translating the calls once more widens nothing.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arrays
from gpu_core.compiler.frontend.builder import ZERO, Builder, constant
from gpu_core.compiler.frontend.joins import is_same
from gpu_core.compiler.frontend.objects import heap, python_types
from gpu_core.compiler.frontend.values import Array, OneOf, Opaque, Scalar, Unsupported, Unusable, is_constant
from gpu_core.compiler.ir import INT, Buffer, Space

MOST_SHAPES = 2  # of the arrays in one slot. An array that grows would go on adding them


def _kind_of(builder: Builder, value: Any) -> Any:
    assert builder.heap
    room = builder.heap.room_of(value)
    is_of_numbers = arrays.is_array(value) and isinstance(room, tuple)
    return (np.ndarray, value.shape, room) if is_of_numbers else room


@dataclass
class Option:
    """One kind of value in a slot: a constant, some numbers in a buffer, or a collection of further slots."""

    first: Any
    buffer: Buffer | None = None
    keys: list[Any] = field(default_factory=list)
    parts: dict[Any, "Slot"] | None = None


def _buffer_for(builder: Builder, option: Option, value: Any) -> Buffer:
    """Make room for the numbers that an option has held so far, and for these."""
    given = [option.first, value]
    if not arrays.is_array(value):
        if option.buffer:
            given.append(Scalar(builder.variable(option.buffer.type), python_types=option.buffer.python_types))
        kind, types = python_types.room_for(builder, given)
        return Buffer("state", kind, Space.OUTER, python_types=types)
    buffers = [arrays.as_array(builder, array).buffer for array in given]
    if option.buffer:
        buffers.append(option.buffer)
    types = frozenset().union(*(buffer.python_types for buffer in buffers))
    return Buffer("state", buffers[1].type, Space.OUTER, size=max(1, math.prod(value.shape)), python_types=types)


@dataclass(eq=False)
class Slot:
    name: str  # as the user would write it
    options: dict[Any, Option] = field(default_factory=dict)
    opaque: Opaque | None = None
    position: Buffer = field(default_factory=lambda: Buffer("position", INT, Space.OUTER))
    # A slot holds a copy. That differs from Python if what it copied is shared, and is then changed in place.
    sources: set[Any] = field(default_factory=set)  # the slots, and the ids of the constants, that it has been given
    shared_with: "Slot | None" = None
    is_written: bool = False

    def widen(self, builder: Builder, value: Any) -> bool:
        """To hold this value too. Returns whether it had to."""
        assert builder.heap
        if isinstance(value, Unusable):
            value = builder.opaque(f"{self.name} {value.reason}.")
        members = heap.options_of(value)
        held = [self.opaque] if self.opaque else [each.first for each in self.options.values()]
        opaque = builder.heap.opaque_for(builder.heap.by_kind([*held, *members]))
        kinds = {*self.options, *(_kind_of(builder, each) for each in members if not isinstance(each, Opaque))}
        shapes = {kind[1] for kind in kinds if isinstance(kind, tuple) and kind[0] is np.ndarray}
        if not opaque and (len(shapes) > MOST_SHAPES or not is_constant(tuple(shapes))):
            opaque = builder.opaque("an array's shape changes as the episode goes on. Keep it one shape.")
        if opaque is None:
            return sum(self._widen_option(builder, each) for each in members) > 0
        if self.opaque and (bool(self.opaque.cell), self.opaque.is_view) == (bool(opaque.cell), opaque.is_view):
            return False
        if not self.opaque and not any(isinstance(each, Opaque) for each in members):
            opaque = replace(opaque, reason=f"{self.name} is needed, and {opaque.reason}", where="")
        self.opaque, self.options = opaque, {}
        return True

    def _widen_option(self, builder: Builder, value: Any) -> bool:
        kind = _kind_of(builder, value)
        is_wider = kind not in self.options
        option = self.options.setdefault(kind, Option(value))
        if kind in (list, dict) or type(value) is tuple:
            if option.parts is None or not heap.has_room(option.keys, value):
                like = dict.fromkeys(option.keys) if option.parts is not None else value
                option.keys, is_wider = heap.common_keys([like, value]), True
                option.parts = {
                    key: (option.parts or {}).get(key) or Slot(f"{self.name}[{key!r}]") for key in option.keys
                }
                for key in option.keys if like is not value else ():
                    if key not in like:
                        option.parts[key].widen(builder, _gap(builder) if key == heap.GAP else heap.MISSING)
            parts = heap.parts_at(value, option.keys, _gap(builder))
            widened = [slot.widen(builder, part) for slot, part in zip(option.parts.values(), parts, strict=True)]
            return is_wider or any(widened)
        if option.buffer is None and is_constant(value) and is_same(option.first, value):
            return is_wider
        if heap.kind_of(value) is not float and not arrays.is_array(value):
            if not is_constant(value):
                raise Unsupported(f"{self.name} holds something that cannot be kept. Keep numbers, tuples and arrays.")
            return is_wider
        wanted = _buffer_for(builder, option, value)
        if option.buffer and (option.buffer.type, option.buffer.python_types) == (wanted.type, wanted.python_types):
            return False
        option.buffer = wanted
        return True

    def slots(self) -> Iterator["Slot"]:
        """Itself, and all within it."""
        yield self
        for option in self.options.values():
            for part in (option.parts or {}).values():
                yield from part.slots()

    def buffers(self) -> list[Buffer]:
        positions = [slot.position for slot in self.slots() if len(slot.options) > 1]
        return positions + [each.buffer for slot in self.slots() for each in slot.options.values() if each.buffer]

    def load(self, builder: Builder, identities: dict[Any, "Slot"]) -> Any:
        """Its value as a call begins. `identities` is told which slot each list and array came from."""
        assert builder.heap
        if self.opaque:
            opaque = builder.heap.own(self.opaque) if self.opaque.cell else self.opaque
            identities[opaque.cell] = self
            return opaque
        values = []
        for option in self.options.values():
            value = option.first
            if option.parts is not None:
                parts = [slot.load(builder, identities) for slot in option.parts.values()]
                value = builder.heap.track(heap.collection(value, option.keys, parts))
                identities[builder.heap.cell_of(value)] = self
            elif option.buffer and arrays.is_array(value):
                value, identities[option.buffer] = arrays.over(option.buffer, value.shape), self
            elif option.buffer:
                value = arrays.read(builder, Array(option.buffer, ()))
            values.append(value)
        if len(values) == 1:
            return values[0]
        return OneOf(
            Scalar(builder.emit("load", INT, ZERO, ZERO, buffer=self.position), 0, len(values) - 1), tuple(values)
        )

    def store(self, builder: Builder, value: Any) -> None:
        def store_option(each: Any) -> None:
            kind = _kind_of(builder, each)
            option = self.options[kind]
            if len(self.options) > 1:
                builder.store(self.position, constant(list(self.options).index(kind), INT))
            if option.parts is not None:
                for slot, part in zip(
                    option.parts.values(), heap.parts_at(each, option.keys, _gap(builder)), strict=True
                ):
                    slot.store(builder, part)
            elif option.buffer and arrays.is_array(each):
                arrays.fill(builder, arrays.over(option.buffer, each.shape), arrays.as_array(builder, each))
            elif option.buffer:
                arrays.write(builder, Array(option.buffer, ()), each)

        if not self.opaque:
            heap.for_each_option(builder, value, store_option)

    def held(self, builder: Builder, value: Any) -> Iterator[tuple["Slot", Any]]:
        """Each list, dict and array within the value, with the slot that takes it."""
        for each in heap.options_of(value):
            if isinstance(each, Array | Opaque) or (builder.heap and builder.heap.cell_of(each)):
                yield self, each
            if (option := self.options.get(_kind_of(builder, each))) and option.parts:
                for slot, part in zip(
                    option.parts.values(), heap.parts_at(each, option.keys, _gap(builder)), strict=True
                ):
                    yield from slot.held(builder, part)

    def matched(self, real: Any, memory: Mapping[Buffer, np.ndarray]) -> Iterator[tuple[str, Any, Any]]:
        """For each part: its name, the real class's value, and the array or the constant that the compiled code has."""
        if self.opaque:
            return
        option = list(self.options.values())[memory[self.position][0] if len(self.options) > 1 else 0]
        if option.parts is None:
            yield self.name, real, memory[option.buffer] if option.buffer else option.first
        elif not isinstance(real, tuple | list | dict) or not heap.has_room(option.keys, real):
            yield self.name, real, f"a {type(option.first).__name__} of {len(option.keys)}"
        else:
            for key, slot in option.parts.items():
                yield from (
                    () if slot.opaque else slot.matched(real.get(key) if isinstance(real, dict) else real[key], memory)
                )


def _gap(builder: Builder) -> Opaque:
    return builder.opaque("a dict has other keys at some times than at others. Give it the same at all.")


def detached(builder: Builder, value: Any) -> Any:
    """With copies of any of the state's own arrays, which storing another attribute may overwrite."""
    if isinstance(value, Array):
        return arrays.copy(builder, value) if value.buffer.space == Space.OUTER else value
    if isinstance(value, OneOf):
        return replace(value, options=tuple(detached(builder, each) for each in value.options))
    if is_constant(value) or not heap.parts_of(value) or hasattr(value, "_fields"):
        return value
    return heap.collection(value, value, [detached(builder, each) for each in heap.parts_of(value)])
