"""A learner's tables as NumPy arrays, which store only what compiled code would store."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_core.agents.values.guards import Guard
from gpu_core.compiler.frontend.arithmetic import LEAST, MOST, OVERFLOW
from gpu_core.compiler.ir import INT
from gpu_core.validation import Array


class Keeper:
    """Says what a write leaves in a table: an illegal action stays at -inf, and an overflow or NaN is not stored."""

    def __init__(self, numbers: Array, guard: Guard | None, note_overflow: Callable[[], None]) -> None:
        self.numbers = numbers
        self.guard = guard  # None for integers
        self.note_overflow = note_overflow
        self.written: Array | None = None  # a flag for each number, where somebody wants to know of writes

    def note_write(self, view: Array, key: Any) -> None:
        if self.written is not None:
            size = self.numbers.itemsize
            first = (view.ctypes.data - self.numbers.ctypes.data) // size
            strides = [stride // size * self.written.strides[0] for stride in view.strides]
            np.lib.stride_tricks.as_strided(self.written[first:], view.shape, strides)[key] = True

    def kept(self, old: Any, new: Any) -> Any:
        if self.guard is None:
            if self.numbers.dtype == INT and (np.less(new, LEAST).any() or np.greater(new, MOST).any()):
                raise OverflowError(f"{OVERFLOW}.")
            return new
        new = self.numbers.dtype.type(new)
        is_finite = abs(new) <= self.guard.largest
        if isinstance(old, np.floating) and is_finite.ndim == 0 and is_finite and old != -np.inf:
            return new  # the usual write, which needs none of the slower calls below
        is_legal = old > -np.inf if self.guard.keeps_illegal else np.True_
        if (is_legal & ~is_finite).any():
            self.note_overflow()
        return np.where(is_legal & is_finite, new, old)


def _in_place(operation: Callable[[Any, Any], Any]) -> Any:
    def method(self: "GuardedTable", other: Any) -> "GuardedTable":
        self[...] = operation(self, other)
        return self

    return method


class GuardedTable(np.ndarray):
    """A table, or a view of one, whose writes go through a `Keeper`. What is computed from it is a plain array."""

    keeper: Keeper | None

    def __array_finalize__(self, source: Any) -> None:
        self.keeper = getattr(source, "keeper", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = array.view(np.ndarray)
        return plain[()] if return_scalar else plain

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))

    def __setitem__(self, key: Any, value: Any) -> None:
        # A copy has this class too, and may hold anything.
        if self.keeper and np.may_share_memory(self, self.keeper.numbers):
            self.keeper.note_write(self, key)
            value = self.keeper.kept(self[key], value)
        super().__setitem__(key, value)

    def fill(self, value: Any) -> None:
        self[...] = value

    __iadd__ = _in_place(operator.add)
    __isub__ = _in_place(operator.sub)
    __imul__ = _in_place(operator.mul)
    __itruediv__ = _in_place(operator.truediv)
    __ifloordiv__ = _in_place(operator.floordiv)
    __imod__ = _in_place(operator.mod)
    __ipow__ = _in_place(operator.pow)


class IntegerTable(GuardedTable):
    """A table whose integers are read in 64 bits. A count that passes 32 is then refused, and does not wrap round."""

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return np.int64(found) if isinstance(found, np.int32) else found

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            options["out"] = tuple(np.asarray(target) for target in options["out"])
        if method == "at":  # which writes to its first input
            return ufunc.at(np.asarray(inputs[0]), *inputs[1:])
        return getattr(ufunc, method)(*map(_widened, inputs), **options)


def _widened(value: Any) -> Any:
    if not isinstance(value, IntegerTable):
        return value
    return np.asarray(value, np.int64 if value.dtype == INT else value.dtype)


def guarded(table: Array, keeper: Keeper) -> GuardedTable:
    view = table.view(IntegerTable if table.dtype == INT else GuardedTable)
    view.keeper = keeper
    return view
