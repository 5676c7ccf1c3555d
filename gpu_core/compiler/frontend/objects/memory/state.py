"""What a simulator keeps from one call to the next.

A `Slot` is the room for an attribute, or for a part of one. It starts empty, and widens to hold each value that a
call leaves there, until translating the calls once more widens nothing.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, cast

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.joins import is_same
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.memory import storage, wishes
from gpu_core.compiler.frontend.objects.memory.heap import (
    GAP,
    MISSING,
    MOST_PARTS,
    Content,
    Heap,
    Kind,
    collection,
    common_keys,
    for_each_option,
    has_room,
    is_fixed_record,
    is_tuple,
    kind_of,
    options_of,
    parts_at,
    parts_of,
)
from gpu_core.compiler.frontend.objects.memory.instances import Made, Numbered, Revisited
from gpu_core.compiler.frontend.objects.memory.storage import Growing, Storage
from gpu_core.compiler.frontend.objects.memory.wishes import ALIASES, GROWTH, Wishes, Wishful, wishes_of
from gpu_core.compiler.frontend.objects.room import MOST_FORESEEN, SPARE_ITEMS, USUAL_CAPACITY
from gpu_core.compiler.frontend.values import (
    Array,
    Cell,
    Instance,
    OneOf,
    Opaque,
    Scalar,
    Shape,
    Unsupported,
    Unusable,
    Value,
    bounds_of,
    is_constant,
)
from gpu_core.compiler.ir import INT, Buffer, Space, constant

MOST_SHAPES = 2  # of the arrays in one slot. An array that grows would go on adding them

Identity = Buffer | Cell  # of an array, or of a list or a dict


class ArrayKind(NamedTuple):
    """The kind of an array of numbers. In a slot, each shape needs a buffer of its own."""

    shape: Shape
    room: Kind


def kind_in_slot(heap: Heap, value: Value) -> Kind:
    room = heap.room_of(value)
    if arrays.is_array(value) and isinstance(room, tuple):
        return ArrayKind(value.shape, room)
    return room


def _gap(heap: Heap) -> Opaque:
    return heap.builder.opaque("a dict has other keys at some times than at others. Give it the same at all.")


def _what_is_known(opaque: Opaque) -> tuple[bool, bool, bool]:
    return opaque.cell is not None, opaque.is_view, opaque.has_plain_items


@dataclass
class Option:
    """One kind of value in a slot: a constant, numbers in a buffer, a collection of slots, or one that grows."""

    first: Any  # the first value of this kind that the slot was given
    buffer: Buffer | None = None
    keys: list[Value] = field(default_factory=list)
    parts: dict[Value, "Slot"] | None = None
    storage: Storage | None = None  # of a collection that grows. `buffer` then has its length, unless that is `count`
    count: int = 0

    def slots_with_parts(self, heap: Heap, value: Value) -> Iterator[tuple["Slot", Value]]:
        """Pair each part of a collection of this kind with the slot that takes it."""
        if self.parts:
            yield from zip(self.parts.values(), parts_at(value, self.keys, _gap(heap)), strict=True)


def _buffer_for(builder: Builder, option: Option, value: Value) -> Buffer:
    """Make room for the numbers that an option has held so far, and for these."""
    given = [option.first, value]
    if not arrays.is_array(value):
        if option.buffer:
            given.append(Scalar(builder.variable(option.buffer.type), python_types=option.buffer.python_types))
        kind, types = python_types.room_for(builder, given)
        return Buffer("state", kind, Space.OUTER, python_types=types)
    first, latest = (arrays.as_array(builder, array).buffer for array in given)
    types = first.python_types | latest.python_types
    if option.buffer:
        types |= option.buffer.python_types
    size = math.prod(cast(tuple[int, ...], value.shape))  # a shape that varies has made the slot opaque
    return Buffer("state", latest.type, Space.OUTER, size=max(1, size), python_types=types)


@dataclass(eq=False)
class Slot:
    name: str  # as the user would write it
    options: dict[Kind, Option] = field(default_factory=dict)
    opaque: Opaque | None = None
    position: Buffer = field(default_factory=lambda: Buffer("position", INT, Space.OUTER))  # says which option it holds
    # A slot holds a copy. That differs from Python if what it copied is shared, and is then changed in place.
    sources: set["Slot | int"] = field(default_factory=set)  # the slots, and the ids of constants, that it was given
    shared_with: "Slot | None" = None
    sharers: set["Slot"] = field(default_factory=set)  # every slot that may hold its list or its dict too
    is_written: bool = False
    sites: Wishes = frozenset()  # that would put its list or its dict in a pool
    holds_attributes: bool = False  # it is for the dict of an object

    def widen(self, heap: Heap, value: Value) -> bool:
        """Make room for this value too, and return whether there was none."""
        if isinstance(value, Unusable):
            value = heap.builder.opaque(f"{self.name} {value.reason}.")
        members = options_of(value)
        revisited = [member.attributes for member in members if isinstance(member, Revisited)]
        if revisited:
            reason = f"{self.name} leads back to an object that holds it. Make the objects in __init__."
            members = [Opaque(Wishful(reason, heap.sites_within(revisited) | {ALIASES}), "", is_view=True)]
        opaque = self._opaque_with(heap, members)
        if opaque is None:
            widened = [self._widen_option(heap, member) for member in members]  # every one, even after the first
            return any(widened)
        if self.opaque and _what_is_known(self.opaque) == _what_is_known(opaque):
            return False
        if not self.opaque and not any(isinstance(member, Opaque) for member in members):
            reason = Wishful(f"{self.name} is needed, and {opaque.reason}", wishes_of(opaque.reason))
            opaque = replace(opaque, reason=reason, where="")
        if opaque.cell and wishes_of(opaque.reason):  # which spares a round that would find it out
            reason = Wishful(opaque.reason, wishes_of(opaque.reason) | {wishes.to_keep(self.name)})
            opaque = replace(opaque, reason=reason)
        self.opaque = opaque
        self.options = {}
        return True

    def _opaque_with(self, heap: Heap, members: list[Value]) -> Opaque | None:
        """Return what the slot must be if no buffers can hold these values beside its own, and otherwise None."""
        held = [self.opaque] if self.opaque else [option.first for option in self.options.values()]
        by_kind = heap.by_kind([*held, *members])
        opaque = heap.opaque_for(by_kind, needs=frozenset({GROWTH, wishes.to_keep(self.name)}))
        if opaque:
            return opaque
        growing = [member for member in members if heap.must_grow(heap.room_of(member), by_kind[heap.room_of(member)])]
        opaque = storage.obstacle(heap, growing)
        if opaque:
            return heap.in_place_of([*held, *members], opaque)
        kinds = {*self.options, *(kind_in_slot(heap, member) for member in members)}
        shapes = {kind.shape for kind in kinds if isinstance(kind, ArrayKind)}
        if len(shapes) > MOST_SHAPES or not is_constant(tuple(shapes)):
            return heap.builder.opaque("an array's shape changes as the episode goes on. Keep it one shape.")
        return None

    def _widen_option(self, heap: Heap, value: Value) -> bool:
        kind = kind_in_slot(heap, value)
        is_new = kind not in self.options
        option = self.options.setdefault(kind, Option(value))
        if option.storage or heap.must_grow(kind, [option.first, value]):
            return self._widen_growing(heap, option, value)
        if isinstance(value, Numbered):
            option.buffer = option.buffer or Buffer("state", INT, Space.OUTER)
            return is_new
        if kind in (list, dict) or isinstance(value, Made) or (is_tuple(value) and not is_fixed_record(value)):
            return self._widen_collection(heap, option, value)
        if option.buffer is None and is_constant(value) and is_same(option.first, value):
            return is_new
        if kind_of(value) is not float and not arrays.is_array(value):
            is_subject = type(value) is Instance and value.after is None
            if not (is_constant(value) or is_subject):
                raise Unsupported(f"{self.name} holds something that cannot be kept. Keep numbers, tuples and arrays.")
            return is_new
        wanted = _buffer_for(heap.builder, option, value)
        if option.buffer and (option.buffer.type, option.buffer.python_types) == (wanted.type, wanted.python_types):
            return False
        option.buffer = wanted
        return True

    def _widen_growing(self, heap: Heap, option: Option, value: Value) -> bool:
        low, high = map(int, bounds_of(storage.length_of(value)))
        has_widened = option.storage is None
        if option.storage is None:
            option.storage = Storage(self.name, Space.OUTER, 0)
            option.first = storage.content_like(value, option.storage, storage.new_length(heap, 0))
            option.parts = None
            option.count = low
        if option.buffer is None and (low, high) != (option.count, option.count):
            option.buffer = Buffer("length", INT, Space.OUTER)
            has_widened = True
        if not storage.has_forms_for(heap, option.storage, value):
            storage.widen(heap, option.storage, value)
            has_widened = True

        # What a later call may leave depends on the capacity, so only the first call's bound can set it.
        longest = min(high, MOST_FORESEEN) if heap.is_first_call else 0
        usual = USUAL_CAPACITY if option.buffer else 0
        capacity = heap.grants.room.capacity_of(self.name, max(low + SPARE_ITEMS, longest, usual))
        maxlen = option.first.maxlen
        if maxlen is not None and maxlen <= max(capacity, MOST_PARTS):
            capacity = maxlen
        if capacity > option.storage.capacity:
            option.storage.enlarge(capacity)
            has_widened = True
        return has_widened

    def _widen_collection(self, heap: Heap, option: Option, value: Value) -> bool:
        has_new_keys = True
        if option.parts is None:
            option.keys = common_keys([value])
            option.parts = {key: self._part(option, key) for key in option.keys}
        elif not has_room(option.keys, value):
            self._add_keys(heap, option, option.parts, value)
        else:
            has_new_keys = False
        widened = [slot.widen(heap, part) for slot, part in option.slots_with_parts(heap, value)]
        return has_new_keys or any(widened)

    def _add_keys(self, heap: Heap, option: Option, parts: dict[Value, "Slot"], value: Value) -> None:
        """Make room for a dict's new keys, at which the dicts that the option has held so far had nothing."""
        option.keys = common_keys([parts, value])
        option.parts = {key: parts.get(key) or self._part(option, key) for key in option.keys}
        for key, slot in option.parts.items():
            if key not in parts:
                slot.widen(heap, _gap(heap) if key == GAP else MISSING)

    def _part(self, option: Option, key: Value) -> "Slot":
        if isinstance(option.first, Made):
            return Slot(self.name, holds_attributes=True)
        if self.holds_attributes:
            return Slot(f"{self.name}.{key}")
        return Slot(f"{self.name}[{key!r}]")

    def slots(self) -> Iterator["Slot"]:
        """Give this slot, and all within it."""
        yield self
        for option in self.options.values():
            for part in (option.parts or {}).values():
                yield from part.slots()

    def buffers(self) -> list[Buffer]:
        positions = [slot.position for slot in self.slots() if len(slot.options) > 1]
        options = [option for slot in self.slots() for option in slot.options.values()]
        storages = [option.storage for option in options if option.storage]
        items = [buffer for memory in storages for buffer, _ in memory.column.buffers()]
        return positions + [option.buffer for option in options if option.buffer] + items

    def holds_only_numbers(self) -> bool:
        return bool(self.options) and all(kind_of(option.first) is float for option in self.options.values())

    def may_hold_pooled(self) -> bool:
        options = [option for slot in self.slots() for option in slot.options.values()]
        in_storage = any(option.storage.column.holds(Numbered) for option in options if option.storage)
        return in_storage or any(isinstance(option.first, Numbered) for option in options)

    def load(self, heap: Heap, homes: dict[Identity, "Slot"]) -> Value:
        """Return its value as a call begins. `homes` is told which slot each list and array came from."""
        if self.opaque:
            opaque = heap.own(self.opaque) if self.opaque.cell else self.opaque
            if opaque.cell:
                homes[opaque.cell] = self
            return opaque
        values = [self._load_option(heap, option, homes) for option in self.options.values()]
        if len(values) == 1:
            return values[0]
        return OneOf(Scalar(heap.builder.load(self.position), 0, len(values) - 1), tuple(values))

    def _load_option(self, heap: Heap, option: Option, homes: dict[Identity, "Slot"]) -> Value:
        if option.storage:
            length = Scalar(heap.builder.load(option.buffer)) if option.buffer else option.count
            content = replace(option.first, length=storage.new_length(heap, length, high=option.storage.longest))
            growing: Growing = heap.track_growing(content)
            own = cast(Content, growing.cell)
            own.sites = self.sites
            homes[own] = self
            return growing
        if isinstance(option.first, Numbered):
            return replace(option.first, index=Scalar(heap.builder.load(cast(Buffer, option.buffer))))
        if option.parts is not None:
            parts = [slot.load(heap, homes) for slot in option.parts.values()]
            value = collection(option.first, parts, option.keys)
            cell = heap.cell_of(value)
            if isinstance(cell, Content):  # which a tuple has not
                cell.sites = self.sites
                homes[cell] = self
            return value
        if option.buffer is None:
            return option.first
        if arrays.is_array(option.first):
            homes[option.buffer] = self
            return arrays.over(option.buffer, option.first.shape)
        return arrays.read(heap.builder, Array(option.buffer, ()))

    def store(self, heap: Heap, value: Value) -> None:
        if not self.opaque:
            for_each_option(heap.builder, value, partial(self._store_option, heap))

    def _store_option(self, heap: Heap, value: Value) -> None:
        builder = heap.builder
        kind = kind_in_slot(heap, value)
        option = self.options[kind]
        if len(self.options) > 1:
            builder.store(self.position, constant(list(self.options).index(kind), INT))
        if option.storage:
            length = storage.fill(heap, option.storage, value)
            if option.buffer:
                builder.store(option.buffer, arithmetic.operand(builder, length, INT))
        elif option.buffer and isinstance(value, Numbered):
            builder.store(option.buffer, value.index.operand)
        elif option.parts is not None:
            for slot, part in option.slots_with_parts(heap, value):
                slot.store(heap, part)
        elif option.buffer and arrays.is_array(value):
            arrays.fill(builder, arrays.over(option.buffer, value.shape), arrays.as_array(builder, value))
        elif option.buffer:
            arrays.write(builder, Array(option.buffer, ()), value)

    def held(self, heap: Heap, value: Value) -> Iterator[tuple["Slot", Value]]:
        """Give each list, dict and array within the value, with the slot that takes it."""
        for member in options_of(value):
            if isinstance(member, Array | Opaque) or heap.cell_of(member):
                yield self, member
            option = self.options.get(kind_in_slot(heap, member))
            if option:
                for slot, part in option.slots_with_parts(heap, member):
                    yield from slot.held(heap, part)


def staying_storages(held: Collection[tuple[Slot, Value]]) -> set[Storage]:
    """Return those that their own slots, and no others, are to keep. Their items are where they must be already."""
    growing = [(slot, value) for slot, value in held if isinstance(value, Growing)]
    counts = Counter(value.storage for _, value in growing)
    own = {value.storage for slot, value in growing if value.storage.name == slot.name}
    return {memory for memory in own if counts[memory] == 1}


def detached(heap: Heap, value: Value, staying: Collection[Storage]) -> Value:
    """Return the value with copies of any of the state's own memory, which storing another attribute may overwrite."""
    if isinstance(value, Array):
        return arrays.copy(heap.builder, value) if value.buffer.space == Space.OUTER else value
    if isinstance(value, Growing):
        is_safe = value.storage in staying or value.storage.extent.space != Space.OUTER
        return value if is_safe else storage.copied(heap, value)
    if isinstance(value, OneOf):
        return replace(value, options=tuple(detached(heap, option, staying) for option in value.options))
    if is_constant(value) or not parts_of(value) or (hasattr(value, "_fields") and not is_tuple(value)):
        return value
    return collection(value, [detached(heap, part, staying) for part in parts_of(value)])
