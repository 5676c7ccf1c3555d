"""The methods and operators of a list, a deque or a set that grows."""

import ast
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

from gpu_core.compiler.frontend import arithmetic, arrays, indexing, purity
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.layers.unions import UnionTranslator
from gpu_core.compiler.frontend.objects.memory import storage
from gpu_core.compiler.frontend.objects.memory.heap import is_tuple, options_of, parts_of
from gpu_core.compiler.frontend.objects.memory.instances import Made, Numbered
from gpu_core.compiler.frontend.objects.memory.storage import Growing, length_of, new_length
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import (
    Array,
    Integer,
    Items,
    Scalar,
    Shape,
    Truth,
    Unsupported,
    Value,
    bounds_of,
    describe,
    is_float,
    is_number,
)
from gpu_core.compiler.ir import BOOL, INT, Op
from gpu_core.compiler.library import growing_stand_ins
from gpu_core.compiler.library.faults import Problem

NOTHING_TO_POP = Problem("pop() was given an empty list", IndexError)
NOTHING_TO_REMOVE = Problem("remove() was given a value that the list lacks", ValueError)
NOT_A_MEMBER = Problem("remove() was given a value that the set lacks", KeyError)
NO_ROOM_TO_INSERT = Problem("insert() was given a deque that is full", IndexError)
NO_ORDER = "a set's order changes from run to run. Use a list, or sorted()."
METHODS: dict[type, tuple[str, ...]] = {
    list: ("append", "extend", "insert", "pop", "remove", "clear", "reverse"),
    deque: ("append", "appendleft", "extend", "insert", "pop", "popleft", "remove", "clear", "reverse", "rotate"),
    set: ("add", "discard", "remove", "clear"),
}


def in_any_order(members: Growing) -> Growing:
    """Return a set as a list, for a use whose result does not depend on the order."""
    return replace(members, kind=list, cell=None)


def _is_hashable(value: Value) -> bool:
    """Tell whether a set finds the value just where == would, whatever is done to it meanwhile."""
    if isinstance(value, Made):
        is_frozen = getattr(getattr(value.kind, "__dataclass_params__", None), "frozen", False)
        if not purity.is_trusted(value.kind.__hash__):
            return value.kind.__eq__ is object.__eq__
        return is_frozen or (value.kind.__eq__ is object.__eq__ and value.kind.__hash__ is not None)
    if is_tuple(value):
        return all(_is_hashable(option) for part in value for option in options_of(part))
    is_collection = isinstance(value, Items | Numbered | Growing) or arrays.is_array(value)
    return not is_collection and type(value).__hash__ is not None


class Editor:
    """Changes one collection. `content` is what it holds after the changes so far."""

    def __init__(self, translator: UnionTranslator, owner: Value) -> None:
        self.translator = translator
        self.builder = translator.builder
        self.heap = translator.heap
        self.content = storage.content_of(self.heap, owner)

    # Positions

    def _sum(self, operator: Operator, left: Integer, right: Integer) -> Integer:
        """Add or subtract, keeping a constant one."""
        if isinstance(left, int) and isinstance(right, int):
            return left + right if operator == Operator.ADD else left - right
        return arithmetic.binary(self.builder, operator, left, right)

    def _least(self, left: Integer, right: Integer) -> Integer:
        least = arithmetic.select(self.builder, self._is_below(left, right), left, right)
        if isinstance(least, Scalar):
            return replace(least, high=min(bounds_of(left)[1], bounds_of(right)[1]))
        return least

    def _greatest(self, left: Integer, right: Integer) -> Integer:
        greatest = arithmetic.select(self.builder, self._is_below(left, right), right, left)
        if isinstance(greatest, Scalar):
            return replace(greatest, low=max(bounds_of(left)[0], bounds_of(right)[0]))
        return greatest

    def _is_below(self, left: Integer, right: Integer) -> Truth:
        return arithmetic.compare(self.builder, Comparison.LT, left, right)

    def integer(self, key: Value) -> Integer:
        """Return an index or a count as one integer. A list takes a truth value for 0 or 1."""

        def convert(option: Value) -> Value:
            if not is_number(option) or is_float(option):
                raise Unsupported(f"an integer is needed here, and this is {describe(option)}. Convert it with int().")
            return arithmetic.convert(self.builder, option, INT) if isinstance(option, Scalar) else int(option)

        return cast(Integer, self.translator.each_option(convert, key))

    def position(self, key: Value) -> Integer:
        """Return the position of an item, which is checked."""
        return indexing.checked_position(self.builder, self.integer(key), self.content.count)

    def _clamped(self, key: Value) -> Integer:
        """Return a position between items, as an end of a slice gives it."""
        count = self.content.count
        given = self.integer(key)
        is_negative = self._is_below(given, 0)
        if is_negative is not False:
            from_end = self._greatest(self._sum(Operator.ADD, self._least(given, 0), count), 0)
            given = arithmetic.select(self.builder, is_negative, from_end, self._greatest(given, 0))
        return self._least(given, count)

    def _span(self, part: slice) -> tuple[Integer, Integer]:
        """Return where a slice starts, and how many items it has."""
        if self.content.kind is not list or part.step is not None:
            raise Unsupported("a slice is compiled for a list that grows only with no step, or as [::-1].")
        start = 0 if part.start is None else self._clamped(part.start)
        stop = self.content.count if part.stop is None else self._clamped(part.stop)
        size = self._greatest(self._sum(Operator.SUB, stop, start), 0)
        if part.stop is None and isinstance(part.start, int) and part.start < 0:  # such as the last three
            size = self._least(self.content.count, -part.start)
        return start, size

    # Moving items

    def _set_length(self, length: Integer) -> None:
        self.content = replace(self.content, length=new_length(self.heap, length, high=self.content.storage.capacity))

    def _when(self, holds: Truth, act: Callable[[], None]) -> None:
        """Act only where something holds. No variables are joined, so the action must not change `content`."""
        if isinstance(holds, Scalar):
            with self.builder.only_if(arithmetic.operand(self.builder, holds, BOOL)):
                act()
        elif holds:
            act()

    def _repeat(self, times: Integer, body: Callable[[Integer], None]) -> None:
        length = new_length(self.heap, times, high=self.content.storage.capacity)
        self.builder.for_each(int(length.low) if length.low == length.high else length, body)

    def _shift_down(self, start: Integer, size: Integer) -> None:
        """Move the items after a span onto it."""
        builder = self.builder
        stop = self._sum(Operator.ADD, start, size)

        def move(number: Integer) -> None:
            source = arithmetic.offset(builder, stop, number, 1)
            self.content.storage.column.move(builder, source, arithmetic.offset(builder, start, number, 1))

        self._repeat(self._sum(Operator.SUB, self.content.count, stop), move)

    def _close(self, start: Integer, size: Integer) -> None:
        self._shift_down(start, size)
        self._set_length(self._sum(Operator.SUB, self.content.count, size))

    def _put(self, start: Integer | None, items: Value) -> None:
        """Put a collection's items at a position, or else at the end."""
        builder = self.builder
        if isinstance(items, Growing) and items.storage is self.content.storage:
            items = storage.copied(self.heap, items)
        self.content = storage.content_of(self.heap, self.content, [items])
        memory = self.content.storage
        count = self.content.count
        size = length_of(items)
        needed = self._sum(Operator.ADD, count, size)
        length = storage.make_room(self.heap, memory, needed)

        def move(number: Integer) -> None:
            source = arithmetic.offset(builder, arithmetic.offset(builder, count, -1, 1), number, -1)
            memory.column.move(builder, source, arithmetic.offset(builder, source, size, 1))

        if start is not None and bounds_of(needed)[0] <= memory.capacity:
            self._repeat(self._sum(Operator.SUB, count, start), move)
        storage.copy_items(self.heap, memory, items, count if start is None else start)
        self._set_length(length)

    def _leave_one_place(self, drops_first: bool) -> None:
        """Drop an item from a deque that is full."""
        maxlen = self.content.maxlen
        if maxlen is None:
            return
        count = self.content.count
        if drops_first:
            self._when(arithmetic.compare(self.builder, Comparison.GE, count, maxlen), partial(self._shift_down, 0, 1))
        self._set_length(self._least(count, maxlen - 1))

    # The methods, under Python's names

    def append(self, value: Value, /) -> None:
        self._leave_one_place(drops_first=True)
        self._put(None, (value,))

    def appendleft(self, value: Value, /) -> None:
        self._leave_one_place(drops_first=False)
        self._put(0, (value,))

    def insert(self, key: Value, value: Value, /) -> None:
        if self.content.maxlen is not None:
            self.builder.check(self._is_below(self.content.count, self.content.maxlen), NO_ROOM_TO_INSERT)
            self._set_length(self._least(self.content.count, self.content.maxlen - 1))
        self._put(self._clamped(key), (value,))

    def extend(self, values: Value, /) -> None:
        items = listed(self.translator, values)
        maxlen = self.content.maxlen
        if maxlen is None:
            self._put(None, items)
            return
        if length_of(items) != 0:
            kept = Editor(self.translator, items).sliced(slice(-maxlen, None))
            total = self._sum(Operator.ADD, self.content.count, kept.count)
            left = self._least(self.content.count, self._sum(Operator.SUB, maxlen, kept.count))
            self._shift_down(0, self._sum(Operator.SUB, self.content.count, left))
            self._set_length(left)
            self._put(None, kept)
            self._set_length(self._least(total, maxlen))

    def pop(self, key: Value = None, /) -> Value:
        if isinstance(key, slice):  # which only `del` gives
            self._close(*self._span(key))
            return None
        if key is not None:
            position = self.position(key)
            popped = self.content.storage.column.load(self.heap, position)
            self._close(position, 1)
            return popped
        self.builder.check(self._is_below(0, self.content.count), NOTHING_TO_POP)
        self._set_length(self._sum(Operator.SUB, self.content.count, 1))
        return self.content.storage.column.load(self.heap, self.content.count)

    def popleft(self) -> Value:
        return self.pop(0)

    def find(self, value: Value) -> Integer:
        """Return the position of the first item that equals the value, or else -1."""
        if self.content.kind is set:
            if not all(map(_is_hashable, options_of(value))):
                raise Unsupported(f"a set cannot hold {describe(value)}. Use a tuple.")
            value = self.translator.as_hashed(value)
        found = self.translator.inline(growing_stand_ins.position_of, in_any_order(self.content), value)
        return cast(Integer, found)

    def remove(self, value: Value, /) -> None:
        position = self.find(value)
        self.builder.check(
            self._is_below(-1, position), NOT_A_MEMBER if self.content.kind is set else NOTHING_TO_REMOVE
        )
        self._close(self._greatest(position, 0), 1)

    def discard(self, value: Value, /) -> None:
        position = self.find(value)
        is_member = self._is_below(-1, position)
        self._when(is_member, partial(self._shift_down, position, 1))
        self._set_length(self._sum(Operator.SUB, self.content.count, arithmetic.select(self.builder, is_member, 1, 0)))

    def add(self, value: Value, /) -> None:
        is_new = self._is_below(self.find(value), 0)
        self.content = storage.content_of(self.heap, self.content, [(value,)])
        memory = self.content.storage
        count = self.content.count
        needed = self._sum(Operator.ADD, count, arithmetic.select(self.builder, is_new, 1, 0))
        length = storage.make_room(self.heap, memory, needed)
        self._when(is_new, partial(storage.copy_items, self.heap, memory, (value,), count))
        self._set_length(length)

    def clear(self) -> None:
        self._set_length(0)

    def reverse(self) -> None:
        reversed_copy = self._gathered(self.content.count, self._mirrored)
        storage.copy_items(self.heap, self.content.storage, reversed_copy)
        self._set_length(self.content.count)

    def _mirrored(self, position: Integer) -> Integer:
        return arithmetic.offset(self.builder, arithmetic.offset(self.builder, self.content.count, -1, 1), position, -1)

    def rotate(self, steps: Value = 1, /) -> None:
        count = self.content.count
        shift = self.integer(steps)

        def source(position: Integer) -> Integer:
            unwrapped = self._sum(Operator.SUB, position, shift)
            if isinstance(unwrapped, int) and isinstance(count, int):
                return unwrapped % count
            return arithmetic.binary(self.builder, Operator.MOD, unwrapped, count)

        storage.copy_items(self.heap, self.content.storage, self._gathered(count, source))
        self._set_length(count)

    # Subscripts

    def _gathered(self, size: Integer, source: Callable[[Integer], Integer]) -> Growing:
        """Return new content, whose item at each position is taken from where `source` says."""
        length = new_length(self.heap, size, high=bounds_of(self.content.length)[1])
        memory = storage.new_storage(self.heap, [replace(self.content, length=length)])
        gathered = replace(self.content, storage=memory, length=length)

        def copy(position: Integer) -> None:
            memory.column.copy_from(self.builder, self.content.storage.column, source(position), position)

        self.builder.for_each(gathered.count, copy)
        return gathered

    def sliced(self, part: slice) -> Growing:
        if self.content.kind is list and (part.start, part.stop) == (None, None) and part.step == -1:
            return self._gathered(self.content.count, self._mirrored)
        start, size = self._span(part)
        return self._gathered(size, lambda position: arithmetic.offset(self.builder, start, position, 1))

    def repeated(self, times: Value) -> Growing:
        """Translate list * times."""
        count = self.content.count
        if not isinstance(count, int):
            raise Unsupported("a list whose length varies cannot be repeated. Use a loop.")
        needed = self._greatest(self.integer(times), 0)
        if isinstance(needed, Scalar):
            needed = arithmetic.binary(self.builder, Operator.MUL, needed, count)
        else:
            needed *= count
        memory = storage.new_storage(self.heap, [self.content])
        is_bounded = bounds_of(needed)[1] <= storage.MOST_ITEMS
        memory.enlarge(int(bounds_of(needed)[1]) if is_bounded else self.heap.grants.room.capacity_of(memory.name))
        has_room = arithmetic.compare(self.builder, Comparison.LE, needed, memory.capacity)
        self.heap.check_room(has_room, memory.name, memory.capacity)
        repeated = replace(self.content, storage=memory, length=new_length(self.heap, needed, high=memory.capacity))

        def copy(position: Integer) -> None:
            operands = [arithmetic.operand(self.builder, number, INT) for number in (position, count)]
            source = Scalar(self.builder.emit(Op.REM, INT, *operands))
            memory.column.copy_from(self.builder, self.content.storage.column, source, position)

        if count:
            self.builder.for_each(repeated.count, copy)
        return repeated

    def set_item(self, key: Value, value: Value) -> None:
        if self.content.kind is set:
            raise Unsupported("a set has no positions. Use add().")
        if isinstance(key, slice):
            items = storage.copied(self.heap, listed(self.translator, value))
            start, size = self._span(key)
            self._close(start, size)
            self._put(start, items)
            return
        self.content = storage.content_of(self.heap, self.content, [(value,)])
        self.content.storage.column.store(self.heap, self.position(key), value)


def edited(translator: UnionTranslator, edit: Callable[[Editor], Value], owner: Value) -> tuple[Growing, Value]:
    """Return the content that an edit leaves, and what it returns."""
    editor = Editor(translator, owner)
    result = edit(editor)
    return editor.content, result


def apply(name: str, arguments: tuple[Value, ...], editor: Editor) -> Value:
    """Translate a method that changes the collection."""
    kind = editor.content.kind
    if name not in METHODS[kind]:
        raise Unsupported(f"{name}() cannot be compiled for a {kind.__name__} that changes. Write it out as a loop.")
    method = getattr(editor, name)
    most = method.__code__.co_argcount - 1
    if not most - len(method.__defaults__ or ()) <= len(arguments) <= most:
        raise Unsupported(f"{name}() cannot be given {len(arguments)} arguments.")
    return method(*arguments)


def listed(translator: UnionTranslator, values: Value) -> Value:
    """Return the items of anything that can be gone through: in a tuple if their count is constant, or else a list."""
    values = translator.current(values)
    if isinstance(values, Growing) and values.kind is not set:
        return replace(values, kind=list, maxlen=None)
    items = translator.iteration(values)
    if isinstance(items.length, int):
        return tuple(translator.unpack(items))
    return translator.inline(growing_stand_ins.listed, items)


def are_equal(translator: UnionTranslator, left: Value, right: Value) -> Value:
    """Translate ==, for two lists, two deques or two sets."""
    first, second = (storage.content_of(translator.heap, side) for side in (left, right))
    if first.kind is set:
        return translator.inline(growing_stand_ins.have_same_members, first, second, in_any_order(first))
    return translator.inline(growing_stand_ins.have_same_items, first, second)


def for_numpy(translator: UnionTranslator, source: Growing) -> Value:
    """Return a list or a deque as what NumPy can be given: a list of one length, or an array that stands for one."""
    heap = translator.heap
    builder = translator.builder
    column = source.storage.column
    if source.kind is set:
        raise Unsupported("NumPy does not take a set for its members. Use sorted().")
    if isinstance(source.count, int):
        return Items(column.load(heap, position) for position in range(source.count))

    def row_at(position: Integer) -> Value:
        row = column.load(heap, position)
        return tuple(translator.unpack(row)) if isinstance(row, Numbered) else row

    checkpoint = translator.checkpoint()
    sample = row_at(0)
    translator.roll_back(checkpoint)
    parts = list(parts_of(sample)) if is_tuple(sample) else [sample]
    if not parts or not all(is_number(part) or isinstance(part, Array) for part in parts):
        raise Unsupported("NumPy is given a list that grows, whose items differ in kind. Give them all one type.")
    types = python_types.promoted(parts)
    python_types.refuse_rounding_apart(types, parts)
    shape: Shape = (len(parts),) if is_tuple(sample) else ()
    shape += parts[0].shape if isinstance(parts[0], Array) else ()
    array = arrays.new_array(builder, (source.length, *shape), python_types.storage_for(builder, types))
    array.buffer.python_types = types | {python_types.LIST}

    def copy(position: Integer) -> None:
        row = row_at(position)
        arrays.fill(builder, arrays.at(builder, array, position), arrays.as_array(builder, row) if shape else row)

    builder.for_each(source.length, copy)
    return array


def holds(translator: UnionTranslator, collection: Growing, member: Value) -> Value:
    """Translate `member in collection`."""
    position = Editor(translator, collection).find(member)
    return translator.compare(ast.GtE(), position, 0)
