"""Where paths meet: after an `if`, at the top of a loop, and after a function's several returns.

The instructions have no phi. A variable that differs among the paths gets a holder: each path puts its value there
before it jumps, and the code after the meeting takes it out.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeGuard, cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.memory.instances import Made, Numbered, Varying
from gpu_core.compiler.frontend.values import (
    Array,
    Cell,
    Entries,
    Integer,
    Items,
    Number,
    OneOf,
    Opaque,
    Scalar,
    Unusable,
    Value,
    describe,
    is_label,
    is_named_tuple,
    is_number,
    tuple_like,
)
from gpu_core.compiler.ir import FLOAT32, FLOAT64, Block, Buffer

Name = str | Cell
Variables = dict[Name, Value]
Aliases = set[Any]  # the buffers that a copy of an array may be, or the cells that a copy of a list may be
UNSET = Unusable("has no value on some of the paths that lead here. Give it one first")


class Path(NamedTuple):
    block: Block  # which has no end yet
    variables: Variables
    stale: frozenset[Buffer] | None = None  # the arrays that were stale as it ended, if no later write can reach it


def cells_of(variables: Variables) -> Variables:
    """Return what goes into a call and comes out of it, unlike the caller's own variables."""
    return {name: value for name, value in variables.items() if isinstance(name, Cell)}


def is_same(left: Value, right: Value) -> bool:
    """Tell whether one value can stand for the other. 1 and 1.0 cannot, and nor can 0.0 and -0.0."""
    if left is right:
        return True
    if type(left) is not type(right):
        return False
    if isinstance(left, (Items, Entries, Opaque)) and left.cell:
        return left.cell is cast(Items | Entries | Opaque, right).cell
    if isinstance(left, Varying) and isinstance(right, Varying):
        return left.cell is right.cell and (left.cell is not None or left.is_same_content(right))
    if isinstance(left, Numbered) and isinstance(right, Numbered):
        return left.index is right.index
    if isinstance(left, OneOf) and isinstance(right, OneOf):
        return left.position is right.position and is_same(left.options, right.options)
    if isinstance(left, Made):  # or one that is met again within itself
        return is_same(left.attributes, cast(Made, right).attributes)
    if isinstance(left, tuple) and isinstance(right, tuple):
        return len(left) == len(right) and all(map(is_same, left, right))
    return isinstance(left, (int, float, str, np.generic)) and repr(left) == repr(right)


def are_all_same(values: Sequence[Value]) -> bool:
    return all(is_same(values[0], value) for value in values)


def _is_tuple_like(value: Value, model: Value) -> TypeGuard[tuple[Value, ...]]:
    """Tell whether both are tuples of one class, or both lists, of one length."""
    if not isinstance(model, tuple) or not isinstance(value, tuple):
        return False
    if hasattr(model, "_fields") and not is_named_tuple(model):  # it is one of the translator's own values
        return False
    return type(value) is type(model) and len(value) == len(model)


def _is_view_like(value: Value, model: Value) -> TypeGuard[Array]:
    """Tell whether both are views of one buffer that differ only in where they begin."""
    if not isinstance(model, Array) or not isinstance(value, Array):
        return False
    return model.buffer is value.buffer and is_same(model.axes, value.axes) and model.has_same_access(value)


class Holder(ABC):
    """Stands for whichever of several values the path that was taken has put in it."""

    @abstractmethod
    def fits(self, value: Value) -> bool:
        """Tell whether it could hold this value too. A loop asks that of what its body leaves."""

    @abstractmethod
    def put(self, value: Value) -> None:
        """Add the instructions that leave the value here, to the block in hand."""

    @abstractmethod
    def take(self, copied: bool) -> Value:
        """Return the value that was put.

        A loop takes a copy. At the end of `a, b = b, a`, the put of `a` would otherwise change what `b` is to be given.
        """

    def aliases(self) -> Iterator[Aliases]:
        """For each copy that it keeps, give the arrays or the lists which that may be."""
        return iter(())


class FixedHolder(Holder):
    """Holds a value that is the same on every path, or that cannot be read on any. It takes no instructions."""

    def __init__(self, value: Value) -> None:
        self.value = value

    def fits(self, value: Value) -> bool:
        return isinstance(self.value, Unusable | Opaque) or is_same(self.value, value)

    def put(self, value: Value) -> None:
        pass

    def take(self, copied: bool) -> Value:
        return self.value


class NumberHolder(Holder):
    """Holds numbers in a variable that is wide enough for them all."""

    def __init__(self, builder: Builder, numbers: Sequence[Number], in_loop: bool) -> None:
        self.builder = builder
        kind, types = python_types.room_for(builder, numbers)
        self.variable = builder.variable(kind)
        self.number = Scalar(self.variable, python_types=types)

        are_labels = all(map(is_label, numbers))
        integers = [number for number in numbers if python_types.may_be_integer(number)]
        # In a simulator, a float variable may hold what is an integer on some paths.
        has_bounds = kind.kind != "f" or bool(types and integers)
        # A loop's later rounds may take a number beyond all that have been seen, but a label stays a label.
        if has_bounds and (are_labels or not in_loop):
            lows, highs = zip(*map(python_types.integer_bounds, integers), strict=True)
            self.number = Scalar(self.variable, min(lows), max(highs), are_labels, python_types=types)

    def fits(self, value: Value) -> bool:
        if not is_number(value):
            return False
        own = self.number
        is_as_wide = python_types.room_for(self.builder, (own, value)) == (own.type, own.python_types)
        return is_as_wide and (is_label(value) or not own.is_label)

    def put(self, value: Value) -> None:
        if self.number.is_label:
            value = arithmetic.unlabelled(value)
        self.builder.assign(self.variable, arithmetic.operand(self.builder, value, self.variable.type))

    def take(self, copied: bool) -> Value:
        if not copied:
            return self.number
        copy = self.builder.variable(self.variable.type)
        self.builder.assign(copy, self.variable)
        return replace(self.number, operand=copy)


class TupleHolder(Holder):
    """Holds tuples of one length, part by part."""

    def __init__(self, model: tuple[Value, ...], parts: list[Holder]) -> None:
        self.model = model
        self.parts = parts

    def fits(self, value: Value) -> bool:
        if not _is_tuple_like(value, self.model):
            return False
        return all(holder.fits(part) for holder, part in zip(self.parts, value, strict=True))

    def put(self, value: Value) -> None:
        assert isinstance(value, tuple)
        for holder, part in zip(self.parts, value, strict=True):
            holder.put(part)

    def take(self, copied: bool) -> Value:
        parts = [holder.take(copied) for holder in self.parts]
        for part in parts:
            if isinstance(part, Unusable):
                return part
        return tuple_like(self.model, parts)

    def aliases(self) -> Iterator[Aliases]:
        for holder in self.parts:
            yield from holder.aliases()


class ViewHolder(Holder):
    """Holds like views of one buffer by where they begin. Nothing is copied, so a write reaches the buffer."""

    def __init__(self, model: Array, row: Holder, column: Holder) -> None:
        self.model = model
        self.row = row
        self.column = column

    def fits(self, value: Value) -> bool:
        return _is_view_like(value, self.model) and self.row.fits(value.row) and self.column.fits(value.column)

    def put(self, value: Value) -> None:
        assert isinstance(value, Array)
        self.row.put(value.row)
        self.column.put(value.column)

    def take(self, copied: bool) -> Value:
        row = cast(Integer, self.row.take(copied))
        column = cast(Integer, self.column.take(copied))
        return self.model.moved(self.model.axes, row, column)


class CopyHolder(Holder):
    """Holds different arrays of one shape, by copying whichever it is.

    Python would go on with the array itself. So the builder is told which originals the copy may be, and
    `arrays.assign` refuses whatever would show the difference.
    """

    def __init__(self, builder: Builder, originals: list[Array], kind: np.dtype, born: int) -> None:
        self.builder = builder
        self.born = born
        self.copy = arrays.new_array(builder, originals[0].shape, kind)
        buffers = {array.buffer for array in originals}
        self.copy.buffer.python_types = frozenset().union(*(buffer.python_types for buffer in buffers))
        builder.originals[self.copy.buffer] = buffers.union(*(builder.originals.get(buffer, ()) for buffer in buffers))

    def fits(self, value: Value) -> bool:
        if not arrays.is_array(value):
            return False
        own = self.copy
        array = arrays.as_array(self.builder, value)
        originals = self.builder.originals
        may_be = {array.buffer, *originals.get(array.buffer, ())}
        # An array that the loop makes is a new one at each trial, so only those from before it must be known.
        older = {buffer for buffer in may_be if buffer.born <= self.born and buffer not in originals}
        is_known = older <= originals[own.buffer]
        has_its_types = array.buffer.python_types <= own.buffer.python_types
        has_room = _types_held(self.builder, [own, array]) == {own.buffer.type}
        return is_known and has_its_types and has_room and own.shape == array.shape

    def put(self, value: Value) -> None:
        arrays.fill(self.builder, self.copy, arrays.as_array(self.builder, value))

    def take(self, copied: bool) -> Value:
        if not copied:
            return self.copy
        taken = arrays.copy(self.builder, self.copy)
        self.builder.originals[taken.buffer] = self.builder.originals[self.copy.buffer]
        return taken

    def aliases(self) -> Iterator[Aliases]:
        yield self.builder.originals[self.copy.buffer]


def _types_held(builder: Builder, values: list[Array]) -> set[np.dtype]:
    """Return the types of some arrays. Where Python's types are not followed, float32 may go on as float64."""
    types = {array.buffer.type for array in values}
    if types == {FLOAT32, FLOAT64} and not builder.has_objects:
        return {FLOAT64}
    return types


class Joins:
    """Chooses the holders, and joins paths with them. `objects.memory.joins` adds lists, dicts and mixed kinds."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def value_of(self, name: Name, variables: Variables) -> Value:
        """Return the value that a variable has on a path."""
        return variables.get(name, name.first if isinstance(name, Cell) else UNSET)

    def hold(self, values: Sequence[Value], in_loop: bool) -> Holder:
        """Make a holder for any of these values. Where none can be, the variable is refused only if it is read."""
        return self.hold_one_kind(values, in_loop)

    def hold_variable(self, name: Name, values: Sequence[Value], in_loop: bool) -> Holder:
        """Make a holder for the values of a variable itself, and not of a part of one."""
        return self.hold(values, in_loop)

    def hold_one_kind(self, values: Sequence[Value], in_loop: bool) -> Holder:
        first = values[0]
        if are_all_same(values):
            return FixedHolder(first)
        for value in values:
            if isinstance(value, Unusable):
                return FixedHolder(value)
        numbers = [value for value in values if is_number(value)]
        if len(numbers) == len(values):
            return NumberHolder(self.builder, numbers, in_loop)
        tuples = [value for value in values if _is_tuple_like(value, first)]
        if len(tuples) == len(values):
            return TupleHolder(tuples[0], [self.hold(parts, in_loop) for parts in zip(*tuples, strict=True)])
        if all(map(arrays.is_array, values)):
            return self._hold_arrays(values, in_loop)
        kinds = " or ".join(dict.fromkeys(map(describe, values)))
        reason = f"is {kinds}, by the path taken. Keep it a number, or a tuple or array of one shape"
        return FixedHolder(Unusable(reason))

    def _hold_arrays(self, values: Sequence[Value], in_loop: bool) -> Holder:
        builder = self.builder
        views = [value for value in values if _is_view_like(value, values[0])]
        if len(views) == len(values):
            row = self.hold_one_kind([view.row for view in views], in_loop)
            column = self.hold_one_kind([view.column for view in views], in_loop)
            return ViewHolder(views[0], row, column)
        born = builder.names
        originals = [arrays.as_array(builder, value) for value in values]
        types = _types_held(builder, originals)
        if len(types) > 1 or len({array.shape for array in originals}) > 1:
            reason = "is an array whose shape or type depends on the path taken. Keep both the same"
            return FixedHolder(Unusable(reason))
        return CopyHolder(builder, originals, types.pop(), born)

    def join(self, paths: Sequence[Path]) -> Variables:
        """Go on from where one or more paths meet, and return the variables there."""
        builder = self.builder
        if len(paths) == 1:
            builder.block = paths[0].block
            return paths[0].variables
        first = paths[0].variables
        differing: dict[Name, list[Value]] = {}
        for name in dict.fromkeys(name for path in paths for name in path.variables):
            if any(path.variables.get(name, UNSET) is not first.get(name, UNSET) for path in paths):
                differing[name] = [self.value_of(name, path.variables) for path in paths]
        holders = {name: self.hold_variable(name, values, in_loop=False) for name, values in differing.items()}
        meeting = builder.new_block()
        for number, path in enumerate(paths):
            builder.block = path.block
            with builder.as_stale_as(path.stale):
                for name, holder in holders.items():
                    holder.put(differing[name][number])
            builder.jump(meeting)
        builder.block = meeting
        # These holders are new, so no value that was put can have been in one, and none need be copied.
        return first | {name: holder.take(copied=False) for name, holder in holders.items()}
