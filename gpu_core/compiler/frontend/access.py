"""The extension point for an array that is indexed, read and written in its own way."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.values import Array, Axis, Integer, Number, Value


@dataclass(frozen=True, eq=False)
class CustomArray(Array, ABC):
    """An array whose access a client translates. To compiled code it is an array like any other.

    A subclass adds fields, and every view that the code takes of it keeps them. So does each axis keep its class, until
    it is sliced. A copy is a plain array, and so is `Array(custom.buffer, ...)`, which goes straight to the memory.
    """

    @abstractmethod
    def indexed(self, builder: Builder, axis: int, key: Value) -> Array:
        """Return the view for one index along an axis. The plain way is `indexing.indexed`."""

    @abstractmethod
    def read(self, builder: Builder) -> Number:
        """Read this element. The plain way is `arrays.load`."""

    @abstractmethod
    def write(self, builder: Builder, value: Value) -> None:
        """Write this element, and do whatever follows a write. The plain way is `arrays.store`."""

    @abstractmethod
    def has_same_access(self, other: Array) -> bool:
        """Tell whether this can stand for the other view where paths meet. If not, they go on with a copy."""

    @abstractmethod
    def note_extent(self, axis: int) -> None:
        """Learn that the code asks for the length of an axis, or takes a slice of it."""

    @abstractmethod
    def note_traversal(self) -> None:
        """Learn that the code is about to go along the first axis. Raise `Unsupported` to refuse that."""

    def moved(self, axes: tuple[Axis, ...], row: Integer, column: Integer) -> Self:
        return replace(self, axes=axes, row=row, column=column)
