"""Small lists, dicts and objects that lie in memory, and are known by their numbers there.

A list that grows holds its lists and objects so. Any number of names may then share one, in ways that are known only at
run time, and a change through one shows through all. When a call ends with a pool over half full, those that no
attribute leads to are freed.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.objects import columns
from gpu_core.compiler.frontend.objects.columns import Column, Extent
from gpu_core.compiler.frontend.objects.heap import MISSING, Heap, for_each_option, parts_of
from gpu_core.compiler.frontend.objects.instances import Numbered
from gpu_core.compiler.frontend.objects.room import USUAL_CAPACITY
from gpu_core.compiler.frontend.objects.storage import Growing
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import Entries, Integer, Items, Opaque, Scalar, Truth, Value
from gpu_core.compiler.ir import BOOL, INT, ZERO, Buffer, Op, Space, constant

ONE = constant(1, INT)
TRUE = constant(True, BOOL)
FALSE = constant(False, BOOL)


class Pool:
    """The memory for lists of one length, for dicts with the same keys, or for the dicts of one class's objects.

    Attributes:
        fields: A column for each position or key.
        unknown: The fields that are opaque instead, since no column can hold all that they are given.
        in_use: Whether each number is taken.
        taken: How many are.
        has_widened: Whether the round under way has changed it, so that what was translated before is void.
    """

    def __init__(self, heap: Heap, name: str, kind: type, is_for_objects: bool) -> None:
        self.name = name
        self.kind = kind
        self.is_for_objects = is_for_objects
        self.extent = Extent(Space.OUTER, heap.grants.room.capacity_of(name, 2 * USUAL_CAPACITY))
        self.fields: dict[Value, Column] = {}
        self.unknown: dict[Value, Opaque] = {}
        self.in_use = self.extent.new_buffer(heap.builder, BOOL)
        self.taken = Buffer(columns.ITEMS, INT, Space.OUTER)
        self.has_widened = True

    def buffers(self) -> list[Buffer]:
        held = [buffer for column in self.fields.values() for buffer, _ in column.buffers()]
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
            self.unknown[key] = replace(refused, is_view=True)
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

    def copy(self, heap: Heap) -> Items | Entries:
        """Return a new list or dict with what this one holds now."""
        parts = {key: self.load(heap, key) for key in self.pool.fields}
        return Entries(parts) if self.kind is dict else Items(parts.values())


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

    def add(self, heap: Heap, content: Value, owner: type | None = None) -> Pooled:
        """Put a list or a dict in its pool. `owner` is the class of the object whose dict it is, if it is one."""
        parts = dict(content) if isinstance(content, dict) else dict(enumerate(parts_of(content)))
        kind = dict if isinstance(content, dict) else list
        family: Hashable = owner or (kind, tuple(parts))
        if family not in self.by_family:
            name = f"objects of {owner.__name__}" if owner else f"{kind.__name__}s of {len(parts)} items"
            self.by_family[family] = Pool(heap, f"the pool for {name}", kind, is_for_objects=owner is not None)
        pool = self.by_family[family]
        pooled = Pooled(kind, index=pool.take(heap), family=family, pool=pool)
        for key, part in (dict.fromkeys(pool.fields, MISSING) | parts).items():
            pooled.store(heap, key, part)
        return pooled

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
        links = [(pool, column) for pool in pools for column in pool.fields.values() if column.holds(Numbered)]
        if not links:
            return

        def follow(pool: Pool, column: Column, index: Integer) -> None:
            with builder.only_if(builder.load(pool.in_use, ZERO, arithmetic.operand(builder, index, INT))):
                _mark(heap, column.load(heap, index))

        header = builder.begin_loop()
        before = self._total_taken(heap)
        for pool, column in links:
            builder.for_each(pool.extent.capacity, partial(follow, pool, column))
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
