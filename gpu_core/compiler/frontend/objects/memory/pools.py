"""Lists, dicts and objects that lie in memory, and are known by their numbers there.

A list that grows holds its lists and objects so. Any number of names may then share one, in ways that are known only at
run time, and a change through one shows through all. When a call ends with a pool over half full, those that no
attribute leads to are freed.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.objects.memory import columns, storage, wishes
from gpu_core.compiler.frontend.objects.memory.columns import Column, Extent
from gpu_core.compiler.frontend.objects.memory.heap import (
    MISSING,
    MOST_PARTS,
    Heap,
    family_of,
    for_each_option,
    parts_of,
)
from gpu_core.compiler.frontend.objects.memory.instances import Numbered
from gpu_core.compiler.frontend.objects.memory.storage import Growing, Storage
from gpu_core.compiler.frontend.objects.memory.wishes import Wish
from gpu_core.compiler.frontend.objects.room import SPARE_ITEMS, USUAL_CAPACITY
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import Entries, Integer, Items, Opaque, Scalar, Truth, Value, bounds_of
from gpu_core.compiler.ir import BOOL, INT, ZERO, Buffer, Op, Space, constant

ONE = constant(1, INT)
TRUE = constant(True, BOOL)
FALSE = constant(False, BOOL)


class Pool:
    """The memory for lists of one length, for dicts with the same keys, or for the dicts of one class's objects.

    Attributes:
        fields: A column for each position or key.
        unknown: The fields that are opaque instead, since no column can hold all that they are given.
        sites: Where in the code its lists, dicts or objects are made.
        reshapings: How many changes of a length in it have been translated.
        in_use: Whether each number is taken.
        taken: How many are.
        has_widened: Whether the round under way has changed it, so that what was translated before is void.
    """

    def __init__(self, heap: Heap, name: str, kind: type, is_for_objects: bool) -> None:
        self.name = name
        self.kind = kind
        self.is_for_objects = is_for_objects
        self.extent = Extent(Space.OUTER, heap.grants.room.capacity_of(name, 2 * USUAL_CAPACITY))
        self.sites: set[Wish] = set()
        self.reshapings = 0
        self.fields: dict[Value, Column] = {}
        self.unknown: dict[Value, Opaque] = {}
        self.in_use = self.extent.new_buffer(heap.builder, BOOL)
        self.taken = Buffer(columns.ITEMS, INT, Space.OUTER)
        self.has_widened = True

    def columns(self) -> list[Column]:
        return list(self.fields.values())

    def held_at(self, heap: Heap, index: Integer) -> list[Value]:
        """Return what one list or dict holds that may be in a pool."""
        return [column.load(heap, index) for column in self.fields.values() if column.holds(Numbered)]

    def buffers(self) -> list[Buffer]:
        held = [buffer for column in self.columns() for buffer, _ in column.buffers()]
        return [self.in_use, self.taken, *held]

    def free_all(self, heap: Heap) -> None:
        builder = heap.builder
        builder.store(self.taken, ZERO)

        def free(index: Integer) -> None:
            builder.store(self.in_use, FALSE, ZERO, arithmetic.operand(builder, index, INT))

        builder.for_each(self.extent.capacity, free)

    def take(self, heap: Heap) -> Scalar:
        """Return a number that was free."""
        builder = heap.builder
        taken = Scalar(builder.load(self.taken))
        has_room = arithmetic.compare(builder, Comparison.LT, taken, self.extent.capacity)
        heap.check_room(has_room, self.name, self.extent.capacity)
        index = builder.variable(INT)
        builder.assign(index, ZERO)
        header = builder.begin_loop()
        builder.block, after = builder.branch(builder.load(self.in_use, ZERO, index))
        builder.assign(index, builder.emit(Op.ADD, INT, index, ONE))
        builder.jump(header)
        builder.block = after
        self.mark(heap, Scalar(index))
        return Scalar(index)

    def mark(self, heap: Heap, index: Scalar) -> None:
        """Take a number, unless it is taken."""
        builder = heap.builder
        is_free = builder.emit(Op.XOR, BOOL, builder.load(self.in_use, ZERO, index.operand), TRUE)
        builder.store(self.in_use, TRUE, ZERO, index.operand)
        more = builder.emit(Op.CONVERT, INT, is_free)
        builder.store(self.taken, builder.emit(Op.ADD, INT, builder.load(self.taken), more))

    def load(self, heap: Heap, index: Integer, key: Value) -> Value:
        if key in self.unknown:
            return self.unknown[key]
        return self.fields[key].load(heap, index) if key in self.fields else MISSING

    def store(self, heap: Heap, index: Scalar, key: Value, value: Value) -> None:
        if key in self.unknown:
            return
        column = self.fields.setdefault(key, Column(self.extent))
        refused = columns.obstacle(heap, [value])
        if refused:
            self.unknown[key] = replace(refused, is_view=True, has_plain_items=False)
            self.fields[key] = Column(self.extent)
            self.has_widened = True
            return
        for wanted in (MISSING, value) if self.is_for_objects else (value,):  # an object begins with no attributes
            if not column.fits(heap, wanted):
                column.widen(heap, wanted)
                self.has_widened = True
        column.store(heap, index, value)
        heap.builder.written.add(self.in_use)


@dataclass(eq=False, kw_only=True)
class Pooled(Numbered):
    pool: Pool

    def load(self, heap: Heap, key: Value) -> Value:
        return self.pool.load(heap, self.index, key)

    def store(self, heap: Heap, key: Value, value: Value) -> None:
        self.pool.store(heap, self.index, key, value)

    def copy(self, heap: Heap) -> Value:
        """Return a new list or dict with what this one holds now."""
        parts = {key: self.load(heap, key) for key in self.pool.fields}
        return Entries(parts) if self.kind is dict else Items(parts.values())


class Shelves(Pool):
    """The memory for the lists, deques or sets that are made at one place, each of which may grow on its own shelf.

    Attributes:
        model: A collection of their class, and with their `maxlen`.
        room: The items that each shelf has room for.
        items: All the shelves, end to end.
    """

    def __init__(self, heap: Heap, model: Value) -> None:
        place = heap.builder.users_place
        self.shelf_name = f"a shared list of line {place.line if place else 0}"
        self.model = storage.content_like(model, Storage("", Space.OUTER, 0), storage.new_length(heap, 0))
        super().__init__(heap, f"the pool for {self.shelf_name}", self.model.kind, is_for_objects=False)
        least = int(bounds_of(storage.length_of(model))[0]) + SPARE_ITEMS
        self.room = heap.grants.room.capacity_of(self.shelf_name, max(least, USUAL_CAPACITY))
        if self.model.maxlen is not None and self.model.maxlen <= max(self.room, MOST_PARTS):
            self.room = self.model.maxlen
        self.lengths = self.extent.new_buffer(heap.builder, INT)
        self.items = Column(Extent(Space.OUTER, self.extent.capacity * self.room))

    def columns(self) -> list[Column]:
        return [self.items]

    def held_at(self, heap: Heap, index: Integer) -> list[Value]:
        return [self.content_at(heap, index)]

    def buffers(self) -> list[Buffer]:
        return [*super().buffers(), self.lengths]

    def _shelf(self, heap: Heap, index: Integer) -> Storage:
        shelf = Storage(self.shelf_name, Space.OUTER, self.room)
        shelf.column = self.items.from_position(arithmetic.offset(heap.builder, 0, index, self.room))
        return shelf

    def content_at(self, heap: Heap, index: Integer) -> Growing:
        """Return what is on a shelf now. Its storage is the shelf itself."""
        shelf = self._shelf(heap, index)
        length = heap.builder.load(self.lengths, ZERO, arithmetic.operand(heap.builder, index, INT))
        return replace(self.model, storage=shelf, length=storage.new_length(heap, Scalar(length), high=shelf.longest))

    def put(self, heap: Heap, index: Scalar, content: Value, shelf: Storage | None = None) -> None:
        """Leave a collection on a shelf. If that is the `shelf` on which it was changed, its items are there."""
        builder = heap.builder
        refused = storage.obstacle(heap, [content])
        if refused:
            raise refused.refusal()
        if shelf is None or not (isinstance(content, Growing) and content.storage is shelf):
            for sample in storage.samples_of(heap, content):
                if not self.items.fits(heap, sample):
                    self.items.widen(heap, sample)
                    self.has_widened = True
            shelf = self._shelf(heap, index)
        length = arithmetic.operand(builder, storage.fill(heap, shelf, content), INT)
        builder.store(self.lengths, length, ZERO, index.operand)
        builder.written.add(self.in_use)


@dataclass(eq=False, kw_only=True)
class Shelved(Pooled):
    pool: Shelves

    def copy(self, heap: Heap) -> Growing:
        """Return what it holds now, which is to be read at once."""
        return self.pool.content_at(heap, self.index)


def _may_grow(heap: Heap, content: Value, site: Wish) -> bool:
    """Tell whether a collection that is to be pooled needs a shelf, and not a column for each item."""
    if type(content) in (list, Items):
        return not 0 < len(parts_of(content)) <= MOST_PARTS or wishes.to_shelve(site) in heap.grants.granted
    return family_of(content) is not None


class Pools:
    """All the pools of one object."""

    def __init__(self) -> None:
        self.by_family: dict[Hashable, Pool] = {}

    def buffers(self) -> list[Buffer]:
        return [buffer for pool in self.by_family.values() for buffer in pool.buffers()]

    def settle(self) -> bool:
        """Return whether no pool has changed since this was last asked."""
        widened = [pool for pool in self.by_family.values() if pool.has_widened]
        for pool in widened:
            pool.has_widened = False
        return not widened

    def add(self, heap: Heap, content: Value, site: Wish, owner: type | None = None) -> Pooled:
        """Put a collection in its pool. `owner` is the class of the object whose dict it is, if it is one."""
        if _may_grow(heap, content, site):
            return self._shelve(heap, content, site)
        parts = dict(content) if isinstance(content, dict) else dict(enumerate(parts_of(content)))
        kind = dict if isinstance(content, dict) else list
        family: Hashable = owner or (kind, tuple(parts))
        if family not in self.by_family:
            name = f"objects of {owner.__name__}" if owner else f"{kind.__name__}s of {len(parts)} items"
            self.by_family[family] = Pool(heap, f"the pool for {name}", kind, is_for_objects=owner is not None)
        pool = self.by_family[family]
        pool.sites.add(site)
        pooled = Pooled(kind, index=pool.take(heap), family=family, pool=pool)
        for key, part in (dict.fromkeys(pool.fields, MISSING) | parts).items():
            pooled.store(heap, key, part)
        return pooled

    def _shelve(self, heap: Heap, content: Value, site: Wish) -> Shelved:
        family = site, family_of(content)
        if family not in self.by_family:
            self.by_family[family] = Shelves(heap, content)
        pool = cast(Shelves, self.by_family[family])
        index = pool.take(heap)
        pool.put(heap, index, content)
        return Shelved(pool.kind, index=index, family=family, pool=pool, grows=True, maxlen=pool.model.maxlen)

    def free_all(self, heap: Heap) -> None:
        for pool in self.by_family.values():
            pool.free_all(heap)

    def collect(self, heap: Heap, load_roots: Callable[[], Iterable[Value]]) -> None:
        """If a pool is over half full, free all that the roots do not lead to."""
        builder = heap.builder
        if not self.by_family:
            return
        is_due: Truth = False
        for pool in self.by_family.values():
            taken = Scalar(builder.load(pool.taken))
            is_half_full = arithmetic.compare(builder, Comparison.GT, taken, pool.extent.capacity // 2)
            is_due = arithmetic.binary(builder, Operator.OR, is_due, is_half_full)
        with builder.only_if(cast(Scalar, is_due).operand):
            self.free_all(heap)
            for root in load_roots():
                _mark(heap, root)
            self._mark_onward(heap)

    def _total_taken(self, heap: Heap) -> Scalar:
        total = heap.builder.emit(Op.COPY, INT, ZERO)
        for pool in self.by_family.values():
            total = heap.builder.emit(Op.ADD, INT, total, heap.builder.load(pool.taken))
        return Scalar(total)

    def _mark_onward(self, heap: Heap) -> None:
        """Mark what the marked ones hold, again and again until that marks no more."""
        builder = heap.builder
        pools = self.by_family.values()
        linking = [pool for pool in pools if any(column.holds(Numbered) for column in pool.columns())]
        if not linking:
            return

        def follow(pool: Pool, index: Integer) -> None:
            with builder.only_if(builder.load(pool.in_use, ZERO, arithmetic.operand(builder, index, INT))):
                for value in pool.held_at(heap, index):
                    _mark(heap, value)

        header = builder.begin_loop()
        before = self._total_taken(heap)
        for pool in linking:
            builder.for_each(pool.extent.capacity, partial(follow, pool))
        has_marked = builder.emit(Op.NE, BOOL, before.operand, self._total_taken(heap).operand)
        builder.block, after = builder.branch(has_marked)
        builder.jump(header)
        builder.block = after


def _mark(heap: Heap, value: Value) -> None:
    """Mark each pooled list or dict that is the value, or a part of it."""

    def mark_option(option: Value) -> None:
        if isinstance(option, Pooled):
            option.pool.mark(heap, option.index)
        elif isinstance(option, Growing):
            column = option.storage.column
            if column.holds(Numbered):
                heap.builder.for_each(option.count, lambda position: _mark(heap, column.load(heap, position)))
        elif type(option) not in (list, dict):  # which hold only constants
            for part in parts_of(option):
                _mark(heap, part)

    for_each_option(heap.builder, value, mark_option)
