"""The values that stand for the objects and collections which a simulator makes as it runs."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpu_core.compiler.frontend.values import Cell, Instance, Scalar, Value


@dataclass(eq=False)
class Made(Instance):
    """An object that the code has made, as it stands at one moment.

    It is only a class and a dict of attributes. So it changes, is shared and is kept just as that dict is.
    """


@dataclass(eq=False)
class Revisited(Made):
    """An object, where it is met again within itself. It counts as having no parts, so that a search of them ends."""


class Step(NamedTuple):
    """A step from a list, a dict or an object to one of its parts. The first is from the subject, and has no kind."""

    kind: Hashable
    key: Hashable


@dataclass(eq=False)
class Alias:
    """Stands in a slot for the value of this kind that another slot holds: see `aliases`."""

    way: tuple[Step, ...]
    kind: Hashable
    sites: frozenset[Any] = frozenset()  # the wishes that would put what it stands for in a pool


@dataclass(eq=False)
class Inherited(Instance):
    """What super() gives for an object other than the subject."""

    owner: Value = None


@dataclass(eq=False, kw_only=True)
class Varying(Instance):
    """A list, a deque or a set whose length may vary, as the heap knows it. `storage.Growing` adds its items."""

    length: Scalar  # a new one after each change of its length or its order, even where the number stays
    maxlen: int | None = None
    cell: Cell | None = None  # None where this is only what a cell holds

    def is_same_content(self, other: "Varying") -> bool:
        raise NotImplementedError


@dataclass(eq=False, kw_only=True)
class Numbered(Instance):
    """A collection that is known by its number, and so is copied as one. `pools.Pooled` adds where it lies."""

    index: Scalar
    family: Hashable  # which all that are numbered together share
    grows: bool = False  # it is a list, a deque or a set whose length may vary
    maxlen: int | None = None
