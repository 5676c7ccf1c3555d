"""A simulator's lists and dicts, which can change, and which several names may share.

The translator holds each as a value that cannot change, with a `Cell` for its identity. A change is a new value under
that cell among the path's variables, and `current` brings any older value up to date.
"""

import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays, purity
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.values import (
    RUN_TIME_VALUES,
    Array,
    Cell,
    Entries,
    Items,
    OneOf,
    Opaque,
    View,
    is_number,
)
from gpu_core.compiler.ir import BOOL, Buffer

MOST_PARTS = 256  # of a list or a dict that changes
GAP = "<other keys>"  # a key of a dict whose keys depend on the path taken
CHANGING_LENGTH = "a list's length changes as the episode goes on. Keep it one length, or use an array and a count."


class Missing:
    """In place of an attribute that has not been assigned yet, or of the value at a key that a dict lacks."""


MISSING = Missing()


def kind_of(value: Any) -> Any:
    """Values of one kind can share their variables. A text, None or any other constant is a kind of its own."""
    if isinstance(value, Opaque):
        return Opaque
    if value is None or isinstance(value, Enum | str | bytes):
        return type(value), value
    if is_number(value):
        return float
    if arrays.is_array(value):
        return np.ndarray
    if isinstance(value, Items | list):
        return list
    if type(value) in (dict, Entries):
        return dict
    return (tuple, len(value)) if type(value) is tuple else id(value)


def options_of(value: Any) -> list[Any]:
    """List what a value may be."""
    if not isinstance(value, OneOf):
        return [value]
    return [option for inner in value.options for option in options_of(inner)]


def for_each_option(builder: Builder, value: Any, act: Callable[[Any], None]) -> None:
    """For an action that leaves its results in variables or memory."""
    if not isinstance(value, OneOf):
        act(value)
        return
    for at, option in enumerate(value.options):
        with builder.only_if(arithmetic.operand(builder, arithmetic.compare(builder, "eq", value.position, at), BOOL)):
            for_each_option(builder, option, act)


def common_keys(values: Sequence[Any]) -> list[Any]:
    """Of dicts, or the positions of sequences of one length."""
    if not isinstance(values[0], dict):
        return list(range(len(values[0])))
    keys = list(dict.fromkeys(key for each in values for key in each))
    return keys if GAP in keys or all(list(each) == keys for each in values) else [*keys, GAP]


def has_room(keys: list[Any], value: Any) -> bool:
    if not isinstance(value, dict):
        return len(value) == len(keys)
    return list(value) == keys or (GAP in keys and all(key in keys for key in value))


def parts_at(value: Any, keys: list[Any], gap: Opaque) -> list[Any]:
    return [value.get(key, gap if key == GAP else MISSING) for key in keys] if isinstance(value, dict) else list(value)


def collection(like: Any, keys: Iterable[Any], parts: Iterable[Any]) -> Any:
    if isinstance(like, dict):
        return Entries(zip(keys, parts, strict=True))
    return tuple(parts) if type(like) is tuple else Items(parts)


def parts_of(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    return value.options if isinstance(value, OneOf) else value if isinstance(value, tuple | list) else ()


def find_all(kind: Any, value: Any) -> Iterator[Any]:
    """Find those of that kind in a value or its parts. A constant list holds only constants."""
    if isinstance(value, kind):
        yield value
    elif type(value) is not list:
        for part in parts_of(value):
            yield from find_all(kind, part)


def find(kind: Any, value: Any) -> Any:
    """Find the first of them, or None."""
    return next(find_all(kind, value), None)


def has_views(value: Any) -> bool:
    """Whether something taken from it may be a part of it, and not a copy."""
    if isinstance(value, Opaque):
        return value.is_view or value.cell is not None
    if isinstance(value, View):
        return True
    return arrays.is_array(value) or isinstance(value, Items | list | dict) or any(map(has_views, parts_of(value)))


def has_repeats(known: "Heap", value: Any, seen: set[Any]) -> bool:
    identity = value.buffer if isinstance(value, Array) else known.cell_of(value)
    if identity in seen:
        return True
    seen |= {identity} - {None}
    return not isinstance(value, OneOf) and any(has_repeats(known, part, seen) for part in parts_of(value))


def thawed(value: Any) -> Any:
    """A constant as Python has it, where a list never equals a tuple."""
    if isinstance(value, Items):
        return [thawed(each) for each in value]
    return tuple(map(thawed, value)) if type(value) is tuple else value


def _reached_from(value: Any, seen: set[int]) -> Iterator[Any]:
    """Find the objects that another holds, however it holds them: a view of a dict, a named tuple, a ChainMap."""
    for part in gc.get_referents(value):
        is_code = isinstance(part, type | ModuleType | FunctionType)
        if not (is_code or type(part) in purity.PLAIN_TYPES or id(part) in seen):
            seen.add(id(part))
            yield part
            yield from _reached_from(part, seen)


class Heap:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.constants: dict[int, tuple[Any, Cell]] = {}  # by id: what Python made before training, and its cell
        self.copies: list[Cell] = []  # those that have origins
        self.changed: set[Cell] = set()
        self.snapshots: dict[Buffer, frozenset[Cell]] = {}  # lists of lists that are held as arrays, with their rows
        self.hidden: dict[int, tuple[Any, list[Any]]] = {}  # by id: an object, and what `is_stale` has found in it
        self.subject: Any = None  # the simulator, whose attributes change
        self.changing_arrays: list[np.ndarray] = []  # constants no longer, and nor is any view of them

    def room_of(self, value: Any) -> Any:
        """Refine `kind_of`, for numbers and arrays that cannot share their variables."""
        kind = kind_of(value)
        if kind is np.ndarray and isinstance(value, np.ndarray) and value.dtype.kind not in "biuf":
            return id(value)
        if kind not in (float, np.ndarray):
            return kind
        types = python_types.types_of(value)
        apart = types & self.builder.module.types_apart
        return (kind, apart) if kind is float else (kind, apart, python_types.storage_for(self.builder, types))

    def by_kind(self, values: Iterable[Any]) -> dict[Any, list[Any]]:
        kinds: dict[Any, list[Any]] = {}
        for value in values:
            for option in options_of(value):
                kinds.setdefault(self.room_of(option), []).append(option)
        return kinds

    def track(self, value: Any, origins: frozenset[Cell] = frozenset()) -> Any:
        """Give a new list or dict its identity."""
        if isinstance(value, Items | Entries) and value.cell is None:
            value.cell = Cell(collection(value, value, parts_of(value)), self.builder.names, origins)
            self.copies += [value.cell] * bool(origins)
        return value

    def cell_of(self, value: Any) -> Cell | None:
        if isinstance(value, Items | Entries | Opaque):
            return self.track(value).cell
        if not isinstance(value, list | dict | set | deque | np.ndarray):
            return None
        if id(value) not in self.constants:
            first = collection(value, value, parts_of(value)) if type(value) in (list, dict) else value
            self.constants[id(value)] = value, Cell(first)
        return self.constants[id(value)][1]

    def identities(self, value: Any) -> frozenset[Cell]:
        """All that it may be."""
        cell = self.cell_of(value)
        return cell.origins | {cell} if cell else frozenset()

    def current(self, value: Any, variables: Mapping[Any, Any]) -> Any:
        """The value itself, unless it or something within it has changed."""
        if not self.changed:
            return value
        cell = self.cell_of(value) if isinstance(value, Items | Entries) or id(value) in self.constants else None
        now = variables.get(cell, value)
        if isinstance(now, Opaque):
            return now if now is value or isinstance(value, np.ndarray) else replace(now, cell=cell)
        if isinstance(now, np.ndarray) and any(np.may_share_memory(now, each) for each in self.changing_arrays):
            return self.builder.opaque("this array is a view of another, which changes. Take a copy of it.")
        if type(now) not in (tuple, list, dict, Items, Entries, OneOf):
            return now
        parts = [self.current(part, variables) for part in parts_of(now)]
        if now is value and all(new is old for new, old in zip(parts, parts_of(now), strict=True)):
            return value
        if isinstance(now, OneOf):
            return replace(now, options=tuple(parts))
        fresh = collection(now, now, parts)
        if isinstance(fresh, Items | Entries):
            fresh.cell = self.cell_of(value)
        return fresh

    def change(self, value: Any, content: Any, variables: dict[Any, Any]) -> None:
        """Whatever may or may not be the same list is unknown from here on."""
        cell, changed = self.cell_of(value), self.identities(value)
        doubtful = self.builder.opaque("this changes a list or a dict that another name shares on some paths. Copy it.")
        variables |= dict.fromkeys([*changed, *(each for each in self.copies if each.origins & changed)], doubtful)
        variables[cell] = content
        self.changed |= changed
        stale = {buffer for buffer, rows in self.snapshots.items() if rows & changed}
        self.builder.stale |= stale | {copy for copy, originals in self.builder.originals.items() if originals & stale}

    def is_stale(self, constant: Any) -> bool:
        """Tell whether Python would find an old value in a constant, in a place where `current` does not look."""
        if type(constant) in (tuple, list, dict, Items, Entries):
            return any(map(self.is_stale, parts_of(constant)))
        if type(constant) in purity.PLAIN_TYPES or isinstance(constant, RUN_TIME_VALUES):
            return False
        if id(constant) not in self.hidden:
            self.hidden[id(constant)] = constant, list(_reached_from(constant, set()))
        return any(map(self.may_have_changed, self.hidden[id(constant)][1]))

    def may_have_changed(self, value: Any) -> bool:
        if isinstance(value, np.ndarray) and any(np.may_share_memory(value, each) for each in self.changing_arrays):
            return True
        if id(value) in self.constants and self.constants[id(value)][1] in self.changed:
            return True
        return value is self.subject or value is getattr(self.subject, "__dict__", MISSING)

    def own(self, opaque: Opaque, origins: frozenset[Cell] = frozenset()) -> Opaque:
        """A collection whose content is unknown."""
        return replace(opaque, cell=Cell(opaque, self.builder.names, origins))

    def opaque_for(self, kinds: dict[Any, list[Any]]) -> Opaque | None:
        """What stands for values that no variables can hold."""
        values = [each for members in kinds.values() for each in members]
        if Opaque in kinds:
            opaque = replace(kinds[Opaque][0], cell=None)
        elif len({len(each) for each in kinds.get(list, ())}) > 1:
            opaque = self.builder.opaque(CHANGING_LENGTH)
        elif any(len(each) > MOST_PARTS for kind in (list, dict) for each in kinds.get(kind, ())):
            opaque = self.builder.opaque(f"a list or a dict that changes may have {MOST_PARTS} items. Use an array.")
        else:
            return None
        if all(each is None or (self.cell_of(each) and not arrays.is_array(each)) for each in values):
            return self.own(opaque, frozenset().union(*map(self.identities, values)))
        return replace(opaque, is_view=any(map(has_views, values)))
