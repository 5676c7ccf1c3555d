"""Another copy of the subject, in Python, beside the memory of the compiled code."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np

from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.objects.memory.columns import Column, Form
from gpu_core.compiler.frontend.objects.memory.heap import MISSING
from gpu_core.compiler.frontend.objects.memory.instances import Alias, Made
from gpu_core.compiler.frontend.objects.memory.owners import Owners, follow, is_plain_class
from gpu_core.compiler.frontend.objects.memory.pools import Pooled, Shelves
from gpu_core.compiler.frontend.objects.memory.state import Option, Slot
from gpu_core.compiler.frontend.objects.memory.storage import Growing
from gpu_core.compiler.frontend.values import describe, is_number, tuple_like
from gpu_core.compiler.identity.description import attributes_of, module_of
from gpu_core.compiler.ir import Buffer

NUMPY_NUMBERS = frozenset(python_types.NUMPY_TYPES)

Memory = Mapping[Buffer, np.ndarray]
Match = tuple[str, Any, Any]  # a name, Python's value, and the compiled code's array or constant


def _type_for(numbers: np.ndarray, buffer: Buffer, present: type) -> type:
    """Return the type that Python would hold these numbers in. The `present` one is preferred, and then a float.

    Compiled code lets types share a buffer only where they mean the same, so any that holds the numbers will do.
    """
    kinds = python_types.in_order(buffer.python_types - python_types.MARKS)
    if not kinds:
        return python_types.IN_PYTHON[numbers.dtype.kind]
    kinds.sort(key=lambda kind: (kind is not present, python_types.is_integer(kind)))
    with np.errstate(all="ignore"):
        for kind in kinds:
            if np.array_equal(numbers.astype(kind), numbers, equal_nan=True):
                return kind
    return kinds[0]


def _numbers_of(model: Any, buffer: Buffer, numbers: np.ndarray, present: object) -> Any:
    """Return a buffer's numbers as the number, the array or the list that Python would have."""
    if heap.kind_of(model) is not np.ndarray:
        kind = _type_for(numbers, buffer, type(present))
        return kind(numbers[0])
    present_kind = present.dtype.type if isinstance(present, np.ndarray) else type(None)
    kind = _type_for(numbers, buffer, present_kind)
    array: np.ndarray = numbers[: np.prod(model.shape, dtype=int)].reshape(model.shape).astype(kind)
    return array.tolist() if python_types.LIST in buffer.python_types else array


def _parts_by_key(model: Any, real: Any) -> dict[Any, Any]:
    """Return the parts of Python's value, under the keys that a slot for the model has. It may be of another kind."""
    if isinstance(model, Made):
        return {0: attributes_of(real)} if type(real) is model.kind else {}
    if isinstance(real, list | tuple):
        return dict(enumerate(real))
    return real if isinstance(real, dict) else {}


def _option_in(slot: Slot, memory: Memory) -> Option:
    position = memory[slot.position][0] if len(slot.options) > 1 else 0
    return list(slot.options.values())[position]


def _form_at(column: Column, position: int, memory: Memory) -> Form:
    which = memory[column.position].item(position) if column.position else 0
    return list(column.forms.values())[which]


def _plain_number(value: Any) -> float | None:
    """Return a number as Python's own, which `==` does not round as it may NumPy's. Any other value gives None."""
    if type(value) in python_types.IN_NUMPY:
        return value
    return value.item() if type(value) in NUMPY_NUMBERS else None


def _is_that_number(column: Column, position: int, real: Any, memory: Memory) -> bool:
    """Tell quickly whether Python's value is a plain number that the column has too, as nearly all are."""
    number = _plain_number(real)
    if number is None:
        return False
    form = _form_at(column, position, memory)
    return is_number(form.model) and form.buffer is not None and memory[form.buffer].item(position) == number


def _needs_no_match(slot: Slot, real: Any, memory: Memory) -> bool:
    """Tell quickly whether a slot is opaque, or has the very number that Python has."""
    if slot.opaque:
        return True
    number = _plain_number(real)
    if number is None:
        return False
    option = _option_in(slot, memory)
    if option.buffer is None:
        return _plain_number(option.first) == number
    return is_number(option.first) and memory[option.buffer].item() == number


def _numbers_at(form: Form, position: int, memory: Memory) -> np.ndarray:
    assert form.buffer
    return memory[form.buffer][position * form.width : (position + 1) * form.width]


class Stretch(NamedTuple):
    """Where the items of a collection that grows lie."""

    model: Growing
    column: Column
    positions: range


def _items_in(option: Option, memory: Memory) -> Stretch:
    length = int(memory[option.buffer][0]) if option.buffer else option.count
    return Stretch(option.first, option.first.storage.column, range(length))


def _items_on(shelves: Shelves, index: int, memory: Memory) -> Stretch:
    first = index * shelves.room
    return Stretch(shelves.model, shelves.items, range(first, first + memory[shelves.lengths][index]))


def _attribute_of(owner: object, name: str) -> Any:
    """Return an attribute that the object or its class holds, without asking any `__getattr__`."""
    try:
        return object.__getattribute__(owner, name)
    except AttributeError:
        return MISSING


def _held_by(value: Any) -> dict[Any, Any]:
    """Return the items of a list or a dict, or the attributes of a plain object."""
    if isinstance(value, list):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return value
    return attributes_of(value) if is_plain_class(type(value)) else {}


def _empty_like(model: Growing) -> Any:
    return deque(maxlen=model.maxlen) if model.kind is deque else model.kind()


def _new_object(kind: Any, attributes: Mapping[str, Any]) -> Any:
    made = kind.__new__(kind)
    for name, value in attributes.items():
        object.__setattr__(made, name, value)
    return made


class Twin:
    """A copy of the subject. Make this before the copy's first call, while its inner objects are where they were."""

    def __init__(self, owners: Owners, slots: Mapping[str, Slot], copy: object) -> None:
        self.owners = owners
        self.slots = slots
        self._met: dict[tuple[object, int], Any] = {}  # in one pass: Python's list or object for each in a pool
        self.objects = {id(owners.itself): copy}  # the copy's, by the ids of those that were translated
        for key, route in owners.routes.items():
            # One that the copy lacks matters only if it has a slot, and is missed then.
            with suppress(LookupError, TypeError):
                self.objects[key] = follow(copy, route.steps)

    @cached_property
    def _attributes(self) -> list[tuple[Slot, Any, str]]:
        """Each slot, with the object in the copy and the name of the attribute that it stands for."""
        attributes = []
        for key, slot in self.slots.items():
            owner, name = self.owners.attribute_at(key)
            attributes.append((slot, self.objects[id(owner)], name))
        return attributes

    def matched(self, memory: Memory) -> Iterator[Match]:
        """Pair the parts of the compiled code's state with the copy's. Some numbers that are equal are left out."""
        self._met = {}
        for slot, owner, name in self._attributes:
            real = _attribute_of(owner, name)
            if real is not MISSING and not _needs_no_match(slot, real, memory):
                yield from self._matched(slot, real, memory)

    def _matched(self, slot: Slot, real: Any, memory: Memory) -> Iterator[Match]:
        option = _option_in(slot, memory)
        if option.storage:
            yield from self._matched_items(slot.name, _items_in(option, memory), real, memory)
            return
        if option.buffer and isinstance(option.first, Pooled):
            yield from self._matched_pooled(slot.name, option.first, memory[option.buffer][0], real, memory)
            return
        if option.parts is None:
            yield slot.name, real, memory[option.buffer] if option.buffer else option.first
            return
        real_parts = _parts_by_key(option.first, real)
        if isinstance(option.first, Made):
            is_like = bool(real_parts)
        elif slot.holds_attributes:  # whose order does not count
            is_like = True
        else:
            is_like = isinstance(real, tuple | list | dict) and heap.has_room(option.keys, real)
        if not is_like:
            yield slot.name, real, f"a {type(option.first).__name__} of {len(option.keys)}"
            return
        for key, part in option.parts.items():
            real_part = real_parts.get(key)
            if not _needs_no_match(part, real_part, memory):
                yield from self._matched(part, real_part, memory)

    def _matched_items(self, name: str, items: Stretch, real: Any, memory: Memory) -> Iterator[Match]:
        model, column, positions = items
        is_of_its_class = type(real) is model.kind
        if not is_of_its_class or len(real) != len(positions):
            yield name, real, f"a {model.kind.__name__} of {len(positions)}"
        elif model.kind is not set:
            for number, (position, item) in enumerate(zip(positions, real, strict=True)):
                if not _is_that_number(column, position, item, memory):
                    yield from self._matched_at(f"{name}[{number}]", column, position, item, memory)
        elif not column.holds(Made):  # whose copies would equal none of Python's
            members = self._filled(set(), items, memory)
            if members != real:
                yield name, repr(real), repr(members)

    def _matched_at(self, name: str, column: Column, position: int, real: Any, memory: Memory) -> Iterator[Match]:
        form = _form_at(column, position, memory)
        if isinstance(form.model, Pooled):
            yield from self._matched_pooled(name, form.model, _numbers_at(form, position, memory)[0], real, memory)
        elif not form.parts:
            yield name, real, _numbers_at(form, position, memory) if form.buffer else form.model
        elif len(real_parts := _parts_by_key(form.model, real)) != len(form.parts):
            yield name, real, f"{describe(form.model)} of {len(form.parts)}"
        else:
            for key, part in enumerate(form.parts):
                if _is_that_number(part, position, real_parts[key], memory):
                    continue
                part_name = name if isinstance(form.model, Made) else f"{name}[{key}]"
                yield from self._matched_at(part_name, part, position, real_parts[key], memory)

    def _matched_pooled(self, name: str, model: Pooled, index: int, real: Any, memory: Memory) -> Iterator[Match]:
        pool = model.pool
        if (pool, index) in self._met:  # and so it ends, where objects hold each other
            return
        self._met[pool, index] = real
        if isinstance(pool, Shelves):
            yield from self._matched_items(name, _items_on(pool, index, memory), real, memory)
            return
        real_parts = _parts_by_key(model, real)
        if not pool.is_for_objects and list(real_parts) != list(pool.fields):
            yield name, real, f"{describe(model)} of {len(pool.fields)}"
            return
        for key, column in pool.fields.items():
            if key not in pool.unknown and not _is_that_number(column, index, real_parts.get(key), memory):
                part_name = f"{name}.{key}" if pool.is_for_objects else f"{name}[{key!r}]"
                yield from self._matched_at(part_name, column, index, real_parts.get(key), memory)

    def restore(self, memory: Memory) -> None:
        """Give the copy the state of the compiled code."""
        self._met = {}
        for slot, owner, name in self._attributes:
            held = attributes_of(owner)
            value = self._value_of(slot, memory, held.get(name, MISSING))
            if value is not MISSING:
                object.__setattr__(owner, name, value)
            elif name in held:
                object.__delattr__(owner, name)
        for _, owner, name in self._attributes:
            self._link(owner, name, _attribute_of(owner, name), set())

    def _link(self, holder: Any, key: Any, value: Any, seen: set[int]) -> None:
        """Put in place of each alias, in a value that has been restored, what it stands for."""
        if isinstance(value, Alias):
            put = holder.__setitem__ if isinstance(holder, list | dict) else partial(object.__setattr__, holder)
            put(key, self._at(value))
        elif id(value) not in seen and not any(value is inner for inner in self.objects.values()):
            seen.add(id(value))
            for part_key, part in list(_held_by(value).items()):
                self._link(value, part_key, part, seen)

    def _at(self, alias: Alias) -> Any:
        first, *steps = alias.way
        owner, name = self.owners.attribute_at(cast(str, first.key))
        value = _attribute_of(self.objects[id(owner)], name)
        for step in steps:
            value = _held_by(value)[step.key]
        return value

    def _constant(self, constant: Any, present: object) -> Any:
        if id(constant) in self.objects:
            return self.objects[id(constant)]
        is_ours = module_of(type(constant)).startswith("gpu_core.compiler")  # such as its name for a generator
        is_placeholder = constant is MISSING or isinstance(constant, Alias)  # which the caller replaces
        return present if is_ours and not is_placeholder else constant

    def _filled(self, empty: Any, items: Stretch, memory: Memory) -> Any:
        add = empty.update if isinstance(empty, set) else empty.extend
        add([self._value_at(items.column, position, memory) for position in items.positions])
        return empty

    def _value_at(self, column: Column, position: int, memory: Memory) -> Any:
        form = _form_at(column, position, memory)
        if isinstance(form.model, Pooled):
            return self._pooled(form.model, _numbers_at(form, position, memory)[0], memory)
        if form.buffer:
            return _numbers_of(form.model, form.buffer, _numbers_at(form, position, memory), None)
        parts = [self._value_at(part, position, memory) for part in form.parts]
        if isinstance(form.model, Made):
            return parts[0]
        return tuple_like(form.model, parts) if parts else self._constant(form.model, None)

    def _pooled(self, model: Pooled, index: int, memory: Memory) -> Any:
        """Return Python's list, dict or object for one in a pool, which is the same each time that it is met."""
        pool = model.pool
        if (pool, index) in self._met:
            return self._met[pool, index]
        if isinstance(pool, Shelves):
            self._met[pool, index] = _empty_like(pool.model)
            return self._filled(self._met[pool, index], _items_on(pool, index, memory), memory)
        made: Any = _new_object(model.family, {}) if pool.is_for_objects else pool.kind()
        self._met[pool, index] = made
        for key, column in pool.fields.items():
            part = None if key in pool.unknown else self._value_at(column, index, memory)
            if pool.kind is list:
                made.append(part)
            elif not pool.is_for_objects:
                made[key] = part
            elif part is not MISSING:
                object.__setattr__(made, cast(str, key), part)
        return made

    def _value_of(self, slot: Slot, memory: Memory, present: object) -> Any:
        """Return what the slot holds as Python would. `present` stays wherever compiled code has no need of it."""
        if slot.opaque or not slot.options:
            return present
        option = _option_in(slot, memory)
        model = option.first
        if option.storage:
            return self._filled(_empty_like(model), _items_in(option, memory), memory)
        if option.buffer and isinstance(model, Pooled):
            return self._pooled(model, memory[option.buffer][0], memory)
        if option.buffer:
            return _numbers_of(model, option.buffer, memory[option.buffer], present)
        if option.parts is None:
            return self._constant(model, present)

        present_parts = _parts_by_key(model, present)
        parts = {}
        for key, part_slot in option.parts.items():
            if key != heap.GAP:
                parts[key] = self._value_of(part_slot, memory, present_parts.get(key))
        if isinstance(model, Made):
            is_pooled = type(parts[0]) is model.kind
            return parts[0] if is_pooled else _new_object(model.kind, parts[0] or {})
        if isinstance(model, dict):
            return {key: part for key, part in (present_parts | parts).items() if part is not MISSING}
        return tuple_like(model, parts.values()) if heap.is_tuple(model) else list(parts.values())
