"""Where paths meet: after an `if`, at the top of a loop, and after a function's several returns.

A variable that differs among the paths gets a holder, which each path assigns.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpu_core.compiler import arithmetic, arrays
from gpu_core.compiler.builder import Builder
from gpu_core.compiler.ir import Block
from gpu_core.compiler.values import Array, Scalar, Unusable, bounds_of, describe, is_number

Variables = dict[str, Any]
UNSET = Unusable("has no value on some of the paths that lead here. Give it one first")


class Path(NamedTuple):
    block: Block  # which has no end yet
    variables: Variables


def is_same(left: Any, right: Any) -> bool:
    if left is right:
        return True
    if type(left) is not type(right):
        return False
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
    )


class Holder:
    """What stands for any of some values. It has a variable, an array or parts of its own only where they differ."""

    def __init__(self, builder: Builder, values: Sequence[Any], in_loop: bool = True) -> None:
        self.builder, first = builder, values[0]
        self.value, self.parts = first, list[Holder]()
        self.is_own = False
        if all(is_same(first, each) for each in values):
            return
        if unusable := [each for each in values if isinstance(each, Unusable)]:
            self.value = unusable[0]
        elif all(map(is_number, values)):
            self.value, self.is_own = _number_for(builder, values, in_loop), True
        elif all(_is_plain_tuple(each) and type(each) is type(first) and len(each) == len(first) for each in values):
            self.parts = [Holder(builder, column, in_loop) for column in zip(*values, strict=True)]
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
            return isinstance(own, Unusable) or is_same(own, value)
        if isinstance(own, Scalar):
            is_as_wide = is_number(value) and arithmetic.common_type(self.builder, own, value) == own.type
            return is_as_wide and (not own.is_state or arithmetic.is_state(value))
        if not arrays.is_array(value):
            return False
        array = arrays.as_array(self.builder, value)
        is_known = array.buffer.space in ("local", "constant") or array.buffer in self.builder.originals[own.buffer]
        return is_known and (own.shape, own.buffer.type) == (array.shape, array.buffer.type)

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
    kind, are_states = arithmetic.common_type(builder, *values), all(map(arithmetic.is_state, values))
    if kind.kind == "f" or (in_loop and not are_states):
        return Scalar(builder.variable(kind))
    lows, highs = zip(*map(bounds_of, values), strict=True)
    return Scalar(builder.variable(kind), min(lows), max(highs), are_states)


def _copy_for(builder: Builder, values: list[Array]) -> Array | Unusable:
    if len({(each.shape, each.buffer.type) for each in values}) > 1:
        return Unusable("is an array whose shape or type depends on the path taken. Keep both the same")
    copy = arrays.new_array(builder, values[0].shape, values[0].buffer.type)
    buffers = {each.buffer for each in values}
    builder.originals[copy.buffer] = buffers.union(*(builder.originals.get(each, ()) for each in buffers))
    return copy


def join(builder: Builder, paths: Sequence[Path]) -> Variables | None:
    """Go on from where these paths meet. None where there are none."""
    if not paths:
        return None
    if len(paths) == 1:
        builder.block = paths[0].block
        return paths[0].variables
    names = dict.fromkeys(name for path in paths for name in path.variables)
    holders = {
        name: Holder(builder, [path.variables.get(name, UNSET) for path in paths], in_loop=False) for name in names
    }
    meeting = builder.new_block()
    for builder.block, variables in paths:
        for name, holder in holders.items():
            holder.put(variables.get(name))
        builder.jump(meeting)
    builder.block = meeting
    return {name: holder.take(copied=False) for name, holder in holders.items()}
