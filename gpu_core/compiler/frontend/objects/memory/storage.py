"""A list, a deque or a set that grows: its items are in memory, and its length is a number like any other.

Each has a `Storage` of its own, which is written in place. A change also puts a new `Growing` under its cell, as for
any list, so that paths which leave it different lengths are joined. No path reads what another has written.
"""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.objects.memory import columns
from gpu_core.compiler.frontend.objects.memory.columns import Column, Extent
from gpu_core.compiler.frontend.objects.memory.heap import Heap, family_of, options_of
from gpu_core.compiler.frontend.objects.memory.instances import Varying
from gpu_core.compiler.frontend.operators import Comparison
from gpu_core.compiler.frontend.values import Integer, Opaque, Scalar, Unsupported, Value, bounds_of
from gpu_core.compiler.ir import INT, Space, constant

MOST_ITEMS = 4096


class Storage:
    """The memory for one collection's items."""

    def __init__(self, name: str, space: Space, capacity: int) -> None:
        self.name = name  # by which a `Room` knows it
        self.extent = Extent(space, 0)
        self.column = Column(self.extent)
        self.loop: object = None  # the run-time loop that carries it from round to round, and relies on its capacity
        self.enlarge(capacity)

    @property
    def capacity(self) -> int:
        return self.extent.capacity

    @property
    def longest(self) -> int:
        """The most items that it may hold. That is none, until the code has been found to put any in."""
        return self.capacity if self.column.forms else 0

    def enlarge(self, capacity: int) -> None:
        if capacity > MOST_ITEMS:
            raise Unsupported(f"{self.name} may reach {capacity:,} items, and the limit is {MOST_ITEMS:,}.")
        if capacity > self.capacity:
            self.extent.capacity = capacity
            self.column.fit_extent()

    def can_be_enlarged(self, heap: Heap) -> bool:
        return self.extent.space == Space.LOCAL and self.loop not in heap.loops


@dataclass(eq=False, kw_only=True)
class Growing(Varying):
    storage: Storage

    def is_same_content(self, other: Varying) -> bool:
        return isinstance(other, Growing) and self.storage is other.storage and self.length is other.length

    @property
    def count(self) -> Integer:
        """The length, as a constant where it is one."""
        low, high = bounds_of(self.length)
        return int(low) if low == high else self.length


def new_length(heap: Heap, length: Integer, low: float = 0, high: float = MOST_ITEMS) -> Scalar:
    """Return a length that is known to be within these bounds, as well as its own."""
    own_low, own_high = bounds_of(length)
    high = max(0, min(high, own_high))
    low = min(max(low, own_low), high)
    if low == high:
        return Scalar(constant(low, INT), low, high)
    return Scalar(arithmetic.operand(heap.builder, length, INT), low, high, python_types=frozenset({int}))


def length_of(source: Value) -> Integer:
    return source.count if isinstance(source, Growing) else len(cast(Collection[Value], source))


def _items_of(source: Value) -> Sequence[Value]:
    """Return the items of a collection that is not in memory."""
    if isinstance(source, set | frozenset):
        return sorted(source, key=repr)
    return list(cast(Iterable[Value], source))


def samples_of(heap: Heap, source: Value) -> Sequence[Value]:
    """Return values that a column must have room for, if it is to hold the collection's items."""
    if isinstance(source, Growing):
        return options_of(source.storage.column.sample(heap.builder))
    return _items_of(source)


def obstacle(heap: Heap, sources: Iterable[Value]) -> Opaque | None:
    """Return why no storage can hold the items of these collections, or None if one can."""
    return columns.obstacle(heap, [sample for source in sources for sample in samples_of(heap, source)])


def has_forms_for(heap: Heap, storage: Storage, source: Value) -> bool:
    if isinstance(source, Growing) and source.storage is storage:
        return True
    return all(storage.column.fits(heap, sample) for sample in samples_of(heap, source))


def widen(heap: Heap, storage: Storage, source: Value) -> None:
    for sample in samples_of(heap, source):
        storage.column.widen(heap, sample)


def new_storage(heap: Heap, sources: Sequence[Value], capacity: int = 0) -> Storage:
    """Make memory for one call, which can hold the items of any of these collections."""
    refused = obstacle(heap, sources)
    if refused:
        raise refused.refusal()
    place = heap.builder.users_place
    name = f"a list of line {place.line if place else 0}"
    longest = max([capacity, *(int(bounds_of(length_of(source))[1]) for source in sources)])
    storage = Storage(name, Space.LOCAL, longest)
    for source in sources:
        widen(heap, storage, source)
    return storage


def make_room(heap: Heap, storage: Storage, length: Integer) -> Scalar:
    """See that the storage has room for so many items, and return that length."""
    if storage.can_be_enlarged(heap):
        storage.enlarge(int(min(bounds_of(length)[1], MOST_ITEMS)))
    has_room = arithmetic.compare(heap.builder, Comparison.LE, length, storage.capacity)
    heap.check_room(has_room, storage.name, storage.capacity, bounds_of(length)[1])
    return new_length(heap, length, high=storage.capacity)


def copy_items(heap: Heap, storage: Storage, source: Value, first: Integer = 0) -> None:
    """Write a collection's items from a position on. The room for them has been seen to."""
    builder = heap.builder
    if bounds_of(first)[0] + bounds_of(length_of(source))[0] > storage.capacity:  # so that check always fails
        return
    if not isinstance(source, Growing):
        for position, item in enumerate(_items_of(source)):
            storage.column.store(heap, arithmetic.offset(builder, first, position, 1), item)
        return

    def copy(position: Integer) -> None:
        target = arithmetic.offset(builder, first, position, 1)
        storage.column.copy_from(builder, source.storage.column, position, target)

    builder.for_each(source.count, copy)


def fill(heap: Heap, storage: Storage, source: Value) -> Scalar:
    """Have the storage hold a collection's items, and return their count."""
    if isinstance(source, Growing) and source.storage is storage:
        return source.length
    length = make_room(heap, storage, length_of(source))
    copy_items(heap, storage, source)
    return length


def content_like(model: Value, storage: Storage, length: Scalar) -> Growing:
    """Return the content of a collection of the model's class, and with its `maxlen`."""
    family = family_of(model)
    kind: type = set if family is set else list
    if isinstance(family, tuple):
        kind = deque
    return Growing(kind, length=length, maxlen=getattr(model, "maxlen", None), storage=storage)


def copied(heap: Heap, source: Value, also: Sequence[Value] = ()) -> Growing:
    """Return the content of a collection in new memory, which has forms for the items of those in `also` too."""
    storage = new_storage(heap, [source, *also])
    return content_like(source, storage, fill(heap, storage, source))


def content_of(heap: Heap, source: Value, also: Sequence[Value] = ()) -> Growing:
    """Return the content of a collection that is about to change, in memory with forms for the items to come."""
    refused = obstacle(heap, also)
    if refused:
        raise refused.refusal()
    if isinstance(source, Growing) and all(has_forms_for(heap, source.storage, other) for other in also):
        return replace(source, cell=None)
    return copied(heap, source, also)
