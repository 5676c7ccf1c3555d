"""Where paths meet: after an `if`, at the top of a loop, and after a function's several returns.

A variable that differs among the paths gets a holder, which each path assigns.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Builder, constant
from gpu_core.compiler.frontend.objects import heap, python_types
from gpu_core.compiler.frontend.values import (
    Array,
    Cell,
    Entries,
    Items,
    OneOf,
    Opaque,
    Scalar,
    Unusable,
    describe,
    is_number,
)
from gpu_core.compiler.ir import FLOAT32, FLOAT64, INT, Block

Variables = dict[str | Cell, Any]
UNSET = Unusable("has no value on some of the paths that lead here. Give it one first")


class Path(NamedTuple):
    block: Block  # which has no end yet
    variables: Variables


def is_same(left: Any, right: Any) -> bool:
    if left is right:
        return True
    if type(left) is not type(right):
        return False
    if cell := getattr(left, "cell", None) if isinstance(left, Items | Entries | Opaque) else None:
        return cell is right.cell
    if isinstance(left, tuple):
        return len(left) == len(right) and all(map(is_same, left, right))
    return isinstance(left, int | float | str | np.generic) and repr(left) == repr(right)


def _is_plain_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and not hasattr(value, "_fields")


def _same_axes(left: Any, right: Any) -> bool:
    return (
        isinstance(left, Array)
        and isinstance(right, Array)
        and left.buffer is right.buffer
        and is_same(left.axes, right.axes)
        and left.visit is right.visit
    )


class Holder:
    """What stands for any of some values. It has a variable, an array or parts of its own only where they differ."""

    def __init__(self, builder: Builder, values: Sequence[Any], in_loop: bool = True) -> None:
        self.builder, first = builder, values[0]
        self.value, self.parts = first, list[Any]()
        self.is_own = False
        self.born = builder.names
        if all(is_same(first, each) for each in values):
            return
        if unusable := [each for each in values if isinstance(each, Unusable)]:
            self.value = unusable[0]
        elif all(map(is_number, values)):
            self.value, self.is_own = _number_for(builder, values, in_loop), True
        elif all(_is_plain_tuple(each) and type(each) is type(first) and len(each) == len(first) for each in values):
            self.parts = [hold(builder, column, in_loop) for column in zip(*values, strict=True)]
        elif not all(map(arrays.is_array, values)):
            kinds = " or ".join(dict.fromkeys(map(describe, values)))
            self.value = Unusable(f"is {kinds}, by the path taken. Keep it a number, or a tuple or array of one shape")
        elif all(_same_axes(first, each) for each in values):
            self.parts = [Holder(builder, column, in_loop) for column in zip(*map(_parts_of, values), strict=True)]
        else:
            self.value = _copy_for(builder, [arrays.as_array(builder, each) for each in values])
            self.is_own = isinstance(self.value, Array)

    def fits(self, value: Any) -> bool:
        own = self.value
        if self.parts:
            is_alike = (
                _same_axes(own, value)
                if isinstance(own, Array)
                else type(value) is type(own) and len(value) == len(own)
            )
            return is_alike and all(part.fits(each) for part, each in zip(self.parts, _parts_of(value), strict=True))
        if not self.is_own:
            return isinstance(own, Unusable | Opaque) or is_same(own, value)
        if isinstance(own, Scalar):
            if not is_number(value):
                return False
            is_as_wide = python_types.room_for(self.builder, (own, value)) == (own.type, own.python_types)
            return is_as_wide and (not own.is_state or arithmetic.is_state(value))
        if not arrays.is_array(value):
            return False
        array = arrays.as_array(self.builder, value)
        originals = self.builder.originals
        may_be = {array.buffer, *originals.get(array.buffer, ())}
        older = {buffer for buffer in may_be if buffer.born <= self.born and buffer not in originals}
        is_known = older <= originals[own.buffer]
        has_its_types = array.buffer.python_types <= own.buffer.python_types
        has_room = _types_held(self.builder, [own, array]) == {own.buffer.type}
        return is_known and has_its_types and has_room and own.shape == array.shape

    def stands_for(self) -> Iterator[set[Any]]:
        """For each copy that it keeps, give the arrays or the lists which that may be."""
        if self.is_own and isinstance(self.value, Array):
            yield self.builder.originals[self.value.buffer]
        for part in self.parts:
            yield from part.stands_for()

    def put(self, value: Any) -> None:
        builder, own = self.builder, self.value
        for part, each in zip(self.parts, _parts_of(value) if self.parts else (), strict=True):
            part.put(each)
        if self.is_own and isinstance(own, Array):
            arrays.fill(builder, own, arrays.as_array(builder, value))
        elif self.is_own:
            builder.assign(
                own.operand,
                arithmetic.operand(builder, arithmetic.untagged(value) if own.is_state else value, own.type),
            )

    def take(self, copied: bool = True) -> Any:
        """In a loop it is copied, so that the next round's `put` cannot change a value that is still to be put."""
        builder, own = self.builder, self.value
        if self.parts:
            parts = [part.take(copied) for part in self.parts]
            if unusable := [each for each in parts if isinstance(each, Unusable)]:
                return unusable[0]
            return replace(own, row=parts[0], column=parts[1]) if isinstance(own, Array) else type(own)(parts)
        if not (self.is_own and copied):
            return own
        if isinstance(own, Scalar):
            return replace(own, operand=builder.emit("copy", own.type, own.operand))
        taken = arrays.copy(builder, own)
        builder.originals[taken.buffer] = builder.originals[own.buffer]
        return taken


def _parts_of(value: Any) -> tuple[Any, ...]:
    return (value.row, value.column) if isinstance(value, Array) else value


def _number_for(builder: Builder, values: Sequence[Any], in_loop: bool) -> Scalar:
    kind, types = python_types.room_for(builder, values)
    are_states = all(map(arithmetic.is_state, values))
    integers = [value for value in values if any(map(python_types.is_integer, python_types.types_of(value)))]
    is_plain_float = kind.kind == "f" and not (types and integers)
    if is_plain_float or (in_loop and not are_states):
        return Scalar(builder.variable(kind), python_types=types)
    lows, highs = zip(*map(python_types.integer_bounds, integers), strict=True)
    return Scalar(builder.variable(kind), min(lows), max(highs), are_states, python_types=types)


def _types_held(builder: Builder, values: list[Array]) -> set[np.dtype]:
    """Return the types of some arrays. In a learner, whose tables mix them, float32 goes on as float64."""
    types = {array.buffer.type for array in values}
    return {FLOAT64} if builder.heap is None and types == {FLOAT32, FLOAT64} else types


def _copy_for(builder: Builder, values: list[Array]) -> Array | Unusable:
    types = _types_held(builder, values)
    if len(types) > 1 or len({array.shape for array in values}) > 1:
        return Unusable("is an array whose shape or type depends on the path taken. Keep both the same")
    copy = arrays.new_array(builder, values[0].shape, types.pop())
    buffers = {each.buffer for each in values}
    copy.buffer.python_types = frozenset().union(*(buffer.python_types for buffer in buffers))
    builder.originals[copy.buffer] = buffers.union(*(builder.originals.get(each, ()) for each in buffers))
    return copy


class CollectionHolder:
    """For lists of one length, or dicts. They go on as a new one, which stands for any of them."""

    def __init__(self, builder: Builder, values: Sequence[Any], in_loop: bool) -> None:
        assert builder.heap
        self.heap, self.first, self.keys = builder.heap, values[0], heap.common_keys(values)
        self.gap = builder.opaque("a dict has other keys on some paths than on others. Give it the same on all.")
        self.born = builder.names
        self.origins = set().union(*map(self.heap.identities, values))
        self.parts = [hold(builder, column, in_loop) for column in zip(*map(self._parts_of, values), strict=True)]

    def _parts_of(self, value: Any) -> list[Any]:
        return heap.parts_at(value, self.keys, self.gap)

    def fits(self, value: Any) -> bool:
        if heap.kind_of(value) != heap.kind_of(self.first) or not heap.has_room(self.keys, value):
            return False
        older = {cell for cell in self.heap.identities(value) if cell.born <= self.born and not cell.origins}
        if not older <= self.origins:
            return False
        return all(part.fits(each) for part, each in zip(self.parts, self._parts_of(value), strict=True))

    def stands_for(self) -> Iterator[set[Any]]:
        yield self.origins
        for part in self.parts:
            yield from part.stands_for()

    def put(self, value: Any) -> None:
        for part, each in zip(self.parts, self._parts_of(value), strict=True):
            part.put(each)

    def take(self, copied: bool = True) -> Any:
        parts = [part.take(copied) for part in self.parts]
        return self.heap.track(heap.collection(self.first, self.keys, parts), frozenset(self.origins))


class UnionHolder:
    """For values of several kinds: which it is, and a holder for each."""

    def __init__(self, builder: Builder, kinds: dict[Any, list[Any]], in_loop: bool) -> None:
        assert builder.heap
        self.builder = builder
        self.heap = builder.heap
        self.position = Scalar(builder.variable(INT), 0, len(kinds) - 1)
        self.options = {kind: hold(builder, values, in_loop) for kind, values in kinds.items()}

    def fits(self, value: Any) -> bool:
        kinds = self.heap.by_kind([value])
        return all(kind in self.options and self.options[kind].fits(each) for kind in kinds for each in kinds[kind])

    def stands_for(self) -> Iterator[set[Any]]:
        for option in self.options.values():
            yield from option.stands_for()

    def put(self, value: Any) -> None:
        def put_option(option: Any) -> None:
            kind = self.heap.room_of(option)
            self.builder.assign(self.position.operand, constant(list(self.options).index(kind), INT))  # type: ignore[arg-type]
            self.options[kind].put(option)

        heap.for_each_option(self.builder, value, put_option)

    def take(self, copied: bool = True) -> Any:
        options = tuple(each.take(copied) for each in self.options.values())
        position = replace(self.position, operand=self.builder.emit("copy", INT, self.position.operand))
        return OneOf(position, options) if len(options) > 1 else options[0]


def hold(builder: Builder, values: Sequence[Any], in_loop: bool = True) -> Holder | CollectionHolder | UnionHolder:
    """Only a simulator's values may differ in kind, or be lists and dicts that can change."""
    if (
        not builder.heap
        or all(is_same(values[0], each) for each in values)
        or any(isinstance(each, Unusable) for each in values)
        or (all(map(is_number, values)) and not builder.follows_python)
    ):
        return Holder(builder, values, in_loop)
    kinds = builder.heap.by_kind(values)
    if opaque := builder.heap.opaque_for(kinds):
        return Holder(builder, [opaque])
    if len(kinds) > 1 or any(isinstance(each, OneOf) for each in values):
        return UnionHolder(builder, kinds, in_loop)
    return (
        CollectionHolder(builder, values, in_loop) if kinds.keys() & {list, dict} else Holder(builder, values, in_loop)
    )


def link_aliases(holders: Iterable[Holder | CollectionHolder | UnionHolder]) -> None:
    """Round a loop, an array passes from one variable to the next. So two that may share one may share them all."""
    groups = [group for holder in holders for group in holder.stands_for()]
    is_settled = False
    while not is_settled:
        is_settled = True
        for group, other in permutations(groups, 2):
            if not group.isdisjoint(other) and not other <= group:
                group |= other
                is_settled = False


def value_of(builder: Builder, name: str | Cell, variables: Variables) -> Any:
    """With what its lists and dicts hold on this path."""
    value = variables.get(name, name.first if isinstance(name, Cell) else UNSET)
    return builder.heap.current(value, variables) if builder.heap else value


def join(builder: Builder, paths: Sequence[Path]) -> Variables | None:
    """Go on from where these paths meet. None where there are none."""
    if not paths:
        return None
    if len(paths) == 1:
        builder.block = paths[0].block
        return paths[0].variables
    joined, columns = dict(paths[0].variables), dict[str | Cell, list[Any]]()
    for name in dict.fromkeys(name for path in paths for name in path.variables):
        if any(path.variables.get(name, UNSET) is not joined.get(name, UNSET) for path in paths):
            columns[name] = [value_of(builder, name, path.variables) for path in paths]
    holders = {name: hold(builder, values, in_loop=False) for name, values in columns.items()}
    meeting = builder.new_block()
    for at, path in enumerate(paths):
        builder.block = path.block
        for name, holder in holders.items():
            holder.put(columns[name][at])
        builder.jump(meeting)
    builder.block = meeting
    return joined | {name: holder.take(copied=False) for name, holder in holders.items()}


def cells_of(variables: Variables) -> Variables:
    """What goes into a call and comes out of it, unlike the caller's own variables."""
    return {name: value for name, value in variables.items() if isinstance(name, Cell)}
