"""A simulator's lists and dicts, which can change, and which several names may share.

The translator holds each as a value that cannot change, with a `Cell` for its identity. A change is a new value under
that cell among the path's variables, and `current` brings any older value up to date.
"""

import gc
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from types import FunctionType, ModuleType
from typing import TypeGuard, TypeVar, cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays, purity
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.joins import Variables
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.memory import wishes
from gpu_core.compiler.frontend.objects.memory.instances import Alias, Made, Numbered, Revisited, Varying
from gpu_core.compiler.frontend.objects.memory.owners import is_plain_class
from gpu_core.compiler.frontend.objects.memory.wishes import GROWTH, Grants, Wishes, Wishful
from gpu_core.compiler.frontend.objects.room import MOST_FORESEEN, USUAL_CAPACITY
from gpu_core.compiler.frontend.operators import Comparison
from gpu_core.compiler.frontend.values import (
    RUN_TIME_VALUES,
    Array,
    Cell,
    Entries,
    Instance,
    Items,
    OneOf,
    Opaque,
    Scalar,
    Truth,
    Undroppable,
    Value,
    View,
    is_constant,
    is_named_tuple,
    is_number,
    tuple_like,
)
from gpu_core.compiler.ir import BOOL, INT, Buffer, Operand, Space
from gpu_core.compiler.library.faults import Problem

MOST_PARTS = 256  # of a list or a dict that changes
GAP = "<other keys>"  # a key of a dict whose keys depend on the path taken
TOO_MANY_PARTS = f"a list or a dict that changes may have {MOST_PARTS} items. Use an array."
CHANGING_LENGTH = "a list's length changes as the episode goes on. Keep it one length, or use an array and a count."
PLAIN_COLLECTIONS = (tuple, list, dict, Items, Entries)  # and not their subclasses, which may have code of their own
PLAIN_FACTORIES = (None, bool, int, float)  # of a defaultdict
NEVER_CHANGING = frozenset({Scalar, Array, *purity.PLAIN_TYPES})  # as values, though the numbers of an array may

Kind = object  # what `kind_of` and `Heap.room_of` give, which serves only as a key
Wanted = TypeVar("Wanted")
Growing = TypeVar("Growing", bound=Varying)


class Missing:
    """Stands for an attribute that has not been assigned yet, or for the value at a key that a dict lacks."""


MISSING = Missing()


@dataclass(eq=False)
class Content(Cell):
    """The cell for what a list or a dict holds."""

    serial: int = 0  # how many the function had made before it
    sites: Wishes = frozenset()  # that would put it in a pool, by the places in the code where it may have been made


@dataclass(eq=False)
class RunTimeLoop:
    rounds: float  # the most that it may take
    began: int  # in the builder's count of names


def family_of(value: Value) -> Kind:
    """Return what two collections share if one can grow into the other. Anything else has None."""
    grows = isinstance(value, Varying) or (isinstance(value, Numbered) and value.grows)
    kind = cast(Instance, value).kind if grows else type(value)
    if kind is deque:
        return deque, cast(Varying, value).maxlen
    if kind in (set, frozenset):
        return set
    return list if kind in (list, Items) else None


def must_grow(values: Sequence[Value]) -> bool:
    """Tell whether collections of one family can share their room only as one whose items are in memory."""
    if any(isinstance(value, Varying) or type(value) in (set, deque) for value in values):
        return True
    lengths = {len(parts_of(value)) for value in values if isinstance(value, Items | list)}
    return len(lengths) > 1 or max(lengths, default=0) > MOST_PARTS


def is_tuple(value: Value) -> TypeGuard[tuple[Value, ...]]:
    """Tell whether this is a plain tuple or a named one, and not our stand-in for a list."""
    return type(value) is tuple or is_named_tuple(value)


def is_fixed_record(value: Value) -> bool:
    """Tell whether this is a named tuple that Python has whole. It is kept as any other constant is, with no parts."""
    return is_named_tuple(value) and is_constant(value) and not holds((Items, Entries), value)


def _exactly(constant: Value) -> Kind:
    """Return a key that two constants share only if one can stand for the other."""
    if is_tuple(constant):
        return type(constant), *map(_exactly, constant)
    return (type(constant), repr(constant)) if is_number(constant) or type(constant) is str else id(constant)


def kind_of(value: Value) -> Kind:
    """Return a value's kind. Those of one kind can share their variables, and any other constant is its own kind."""
    if isinstance(value, Opaque):
        return Opaque
    if value is None or isinstance(value, (Enum, str, bytes)):
        return type(value), value
    if is_number(value):
        return float
    if arrays.is_array(value):
        return np.ndarray
    if isinstance(value, (Items, list)):
        return list
    if type(value) in (dict, Entries):
        return dict
    if is_fixed_record(value):
        return _exactly(value)
    if is_tuple(value):
        return type(value), len(value)
    if isinstance(value, Revisited):
        return Revisited, cast(Entries, value.attributes).cell
    if isinstance(value, Made):
        return Made, value.kind
    if isinstance(value, Varying):
        return family_of(value)
    if isinstance(value, Numbered):
        return Numbered, value.family
    return id(value)


def options_of(value: Value) -> list[Value]:
    """List what a value may be."""
    if not isinstance(value, OneOf):
        return [value]
    return [option for inner in value.options for option in options_of(inner)]


def for_each_option(builder: Builder, value: Value, act: Callable[[Value], None]) -> None:
    """Act on whichever option the value is. No variables are joined, so the action must store its results."""
    if not isinstance(value, OneOf):
        act(value)
        return
    for position, option in enumerate(value.options):
        is_this = arithmetic.compare(builder, Comparison.EQ, value.position, position)
        with builder.only_if(arithmetic.operand(builder, is_this, BOOL)):
            for_each_option(builder, option, act)


def parts_of(value: Value) -> Collection[Value]:
    """Return the items of a tuple or a list, the values of a dict, an object's dict, or the options of a `OneOf`."""
    if isinstance(value, (tuple, list)):
        return value
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, OneOf):
        return value.options
    if type(value) is Made:
        return (value.attributes,)
    return ()


def common_keys(values: Sequence[Value]) -> list[Value]:
    """Return the keys of some dicts, with GAP where they differ; or the positions of sequences of one length."""
    dicts = [value for value in values if isinstance(value, dict)]
    if not dicts:
        return list(range(len(parts_of(values[0]))))
    keys = list(dict.fromkeys(key for entries in dicts for key in entries))
    if GAP in keys or all(list(entries) == keys for entries in dicts):
        return keys
    return [*keys, GAP]


def has_room(keys: list[Value], value: Value) -> bool:
    """Tell whether a place for each of these keys or positions can hold the collection."""
    if not isinstance(value, dict):
        return len(parts_of(value)) == len(keys)
    return list(value) == keys or (GAP in keys and all(key in keys for key in value))


def parts_at(value: Value, keys: list[Value], gap: Opaque) -> list[Value]:
    """Return what a collection has at each key. A dict has `gap` at GAP, and MISSING at any other that it lacks."""
    if not isinstance(value, dict):
        return list(parts_of(value))
    return [value.get(key, gap if key == GAP else MISSING) for key in keys]


def collection(like: Value, parts: Iterable[Value], keys: Iterable[Value] | None = None) -> Value:
    """Make a new tuple, list, dict or object of these parts. A dict has the keys of its like, unless given."""
    if isinstance(like, dict):
        return Entries(zip(like if keys is None else keys, parts, strict=True))
    if isinstance(like, Made):
        [attributes] = parts
        return Made(like.kind, cast(dict[str, Value], attributes))
    return tuple_like(like, parts) if is_tuple(like) else Items(parts)


def shallow_copy(value: Value) -> Value:
    return collection(value, parts_of(value))


def find_all(kind: type[Wanted] | tuple[type[Wanted], ...], value: Value) -> Iterator[Wanted]:
    """Find those of that kind in a value or its parts. Objects are not searched, and nor are constant lists."""
    if isinstance(value, kind):
        yield value
    elif type(value) not in (list, Made):
        for part in parts_of(value):
            yield from find_all(kind, part)


def holds(kind: type | tuple[type, ...], value: Value) -> bool:
    """Tell whether a value or one of its parts is of that kind."""
    return next(find_all(kind, value), None) is not None


def changes_in_place(value: Value) -> bool:
    """Tell whether `+=` changes the object itself, as it does a bytearray or a Series."""
    return hasattr(type(value), "__iadd__")


def has_views(value: Value) -> bool:
    """Tell whether something taken from the value may be a part of it, and not a copy."""
    if isinstance(value, Opaque):
        return value.is_view or value.cell is not None
    if isinstance(value, Scalar):  # an array with no dimensions is held as a number
        return python_types.NO_AXES in value.python_types
    if isinstance(value, (View, Items, list, dict, set, deque, Instance)) or arrays.is_array(value):
        return True
    if is_plain_class(type(value)):  # as an inner object's is
        return True
    if changes_in_place(value):
        return True
    return any(map(has_views, parts_of(value)))


def has_plain_items(value: Value) -> bool:
    """Tell whether this is a dict, known or not, from which nothing can be taken that may be changed in place."""
    if isinstance(value, Opaque):
        return value.has_plain_items
    if value is None or value is MISSING:  # as an attribute is before it is given its dict
        return True
    if isinstance(value, defaultdict) and value.default_factory not in PLAIN_FACTORIES:
        return False
    if not purity.is_trusted(getattr(type(value), "__missing__", None)):
        return False
    return isinstance(value, dict) and not any(map(has_views, parts_of(value)))


def thawed(value: Value) -> Value:
    """Return a constant as Python has it, where a list never equals a tuple."""
    if isinstance(value, Items):
        return [thawed(part) for part in value]
    if is_tuple(value) and not is_fixed_record(value):
        return tuple_like(value, map(thawed, value))
    return value


def _reached_from(value: Value, seen: set[int]) -> Iterator[Value]:
    """Find the objects that another holds, however it holds them: a view of a dict, a named tuple, a ChainMap."""
    for part in gc.get_referents(value):
        is_code = isinstance(part, type | ModuleType | FunctionType)
        if not (is_code or type(part) in purity.PLAIN_TYPES or id(part) in seen):
            seen.add(id(part))
            yield part
            yield from _reached_from(part, seen)


def _next_capacity(capacity: int) -> int:
    """Return the capacity to try next. Each try is a translation, so a small one grows faster."""
    return 4 * USUAL_CAPACITY if capacity < 4 * USUAL_CAPACITY else 2 * capacity


class Heap:
    """The identities of the lists, dicts and arrays that one function meets, and which of them have changed."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.constants: dict[int, tuple[Value, Cell]] = {}  # by id: what Python made before training, and its cell
        self.copies: list[Cell] = []  # those that have origins
        self.serials = 0  # of the cells that have been made
        self.grants = Grants()
        self.resolve: Callable[[Alias], Value] | None = None  # finds what an alias stands for, once slots have any
        self.is_first_call = False  # which begins with the subject as it was built
        self.loops: list[RunTimeLoop] = []  # those that are being translated
        self.may_be_unset: dict[Operand, None] = {}  # variables that a join may branch on, on paths that never set them
        self.frozen = Buffer("frozen", INT, Space.LOCAL)  # counts as a copy of each array that a column holds
        self.frozen_in_loops: set[Buffer] = set()  # those of them that a loop may put there again and again
        self.changed: set[Cell] = set()
        self.changed_by_code: set[Cell] = set()  # those of them that have been changed since the call began
        self.given_views: set[Cell] = set()  # those that the code has left as anything but a dict of plain items
        self.snapshots: dict[Buffer, frozenset[Cell]] = {}  # lists of lists that are held as arrays, with their rows
        self.hidden: dict[int, tuple[Value, list[Value]]] = {}  # by id: an object, and what `is_stale` has found in it
        self.subject: object = None  # the simulator, whose attributes change
        self.changing_objects: dict[int, object] = {}  # by id: its inner objects whose attributes change
        self.changing_arrays: list[np.ndarray] = []  # constants no longer, and nor is any view of them

    def room_of(self, value: Value) -> Kind:
        """Refine `kind_of`, for numbers and arrays that cannot share their variables."""
        if type(value) in (set, deque) and self.grants.may_grow:
            return family_of(value)
        kind = kind_of(value)
        if kind not in (float, np.ndarray):
            return kind
        if isinstance(value, np.ndarray) and value.dtype.kind not in "biuf":
            return id(value)
        types = python_types.types_of(value)
        apart = types & self.builder.module.types_apart
        if kind is float:
            return kind, apart
        return kind, apart, python_types.storage_for(self.builder, types)

    def by_kind(self, values: Iterable[Value]) -> dict[Kind, list[Value]]:
        """Group all that the values may be by `room_of`."""
        kinds: dict[Kind, list[Value]] = {}
        for value in values:
            for option in options_of(value):
                kinds.setdefault(self.room_of(option), []).append(option)
        return kinds

    def track(self, value: Wanted, origins: frozenset[Cell] = frozenset()) -> Wanted:
        """Give a new list or dict its identity, and return it."""
        if isinstance(value, (Items, Entries)) and value.cell is None:
            value.cell = self._new_cell(shallow_copy(value), origins)
        return value

    def track_growing(self, content: Growing, origins: frozenset[Cell] = frozenset()) -> Growing:
        """Return a new collection with this content."""
        return replace(content, cell=self._new_cell(content, origins))

    def _new_cell(self, first: Value, origins: frozenset[Cell]) -> Content:
        cell = Content(first, self.builder.names, origins, self.serials)
        self.serials += 1
        if origins:
            self.copies.append(cell)
        return cell

    def cell_of(self, value: Value) -> Cell | None:
        """Return the identity of what can change, and None for anything else."""
        if isinstance(value, (Items, Entries, Opaque, Varying)):
            return self.track(value).cell
        if not isinstance(value, (list, dict, set, deque, np.ndarray)):
            return None
        if id(value) not in self.constants:
            is_plain = type(value) in (list, dict)
            sites = frozenset({wishes.to_pool_built(value)} if type(value) in (list, dict, set, deque) else ())
            self.constants[id(value)] = value, Content(shallow_copy(value) if is_plain else value, sites=sites)
        _, cell = self.constants[id(value)]
        return cell

    def sites_of(self, value: Value) -> Wishes:
        """Return the wishes that would put a list or a dict in a pool, whichever it may be."""
        if isinstance(value, Opaque):
            return frozenset()
        if isinstance(value, Alias):
            return value.sites
        return frozenset().union(*(cell.sites for cell in self.identities(value) if isinstance(cell, Content)))

    def sites_within(self, values: Iterable[Value]) -> Wishes:
        """Return the wishes that would put in pools the lists, dicts and objects among these values and their parts."""
        sites: Wishes = frozenset()
        for value in values:
            if type(value) not in (list, dict, set, deque):  # which are constants, and need no pool until they change
                sites |= self.sites_of(value) | self.sites_within(parts_of(value))
        return sites

    def identities(self, value: Value) -> frozenset[Cell]:
        """Return the cells of all that the value may be."""
        cell = self.cell_of(value)
        return cell.origins | {cell} if cell else frozenset()

    def identities_of_all(self, values: Iterable[Value]) -> frozenset[Cell]:
        return frozenset().union(*map(self.identities, values))

    def has_repeats(self, value: Value) -> bool:
        """Tell whether a value holds one list, dict or array in two places."""
        seen: set[Buffer | Cell] = set()

        def is_repeated(part: Value) -> bool:
            identity = part.buffer if isinstance(part, Array) else self.cell_of(part)
            if identity in seen or isinstance(part, Revisited):
                return True
            if identity is not None:
                seen.add(identity)
            return not isinstance(part, OneOf) and any(map(is_repeated, parts_of(part)))

        return is_repeated(value)

    def outermost(self, attributes: Value, variables: Variables) -> Value:
        """Return the dict of an object as it stands on a path, without looking into it."""
        if not isinstance(attributes, Entries):
            return self.current(attributes, variables)
        now = variables.get(cast(Cell, self.cell_of(attributes)), attributes)
        return now if isinstance(now, Entries) else self.current(attributes, variables)

    def current(
        self, value: Value, variables: Variables, is_deep: bool = False, within: tuple[Cell, ...] = ()
    ) -> Value:
        """Return the value as it stands on a path. That is the value itself, unless it or a part of it has changed.

        Args:
            is_deep: Look into objects too. Otherwise each of their attributes is brought up to date as it is read.
            within: The cells of the collections that this one has been found in.
        """
        if not (self.changed or self.resolve) or type(value) in NEVER_CHANGING:
            return value
        if isinstance(value, Alias) and self.resolve:
            return self.current(self.resolve(value), variables, is_deep, within)
        if isinstance(value, Made):
            is_again = isinstance(value.attributes, Entries) and value.attributes.cell in within
            if is_again and is_deep:
                return value if isinstance(value, Revisited) else Revisited(value.kind, value.attributes)
            if isinstance(value, Revisited):
                value = Made(value.kind, value.attributes)
            if not is_deep and isinstance(self.outermost(value.attributes, variables), Entries):
                return value
        has_cell = isinstance(value, (Items, Entries, Varying)) or id(value) in self.constants
        if isinstance(value, Opaque):  # of which nothing else is known that may have ceased to hold
            has_cell = value.has_plain_items
        cell = self.cell_of(value) if has_cell else None
        if cell in within and within.count(cell) > 1:  # once more may be on the way back to an object, where it ends
            sites = frozenset().union(*(held.sites for held in within if isinstance(held, Content)))
            raise Undroppable(Wishful("this makes a list or an object that holds itself. Make it in __init__.", sites))
        now = variables.get(cell, value) if cell else value
        if isinstance(now, Opaque):
            if now is value or isinstance(value, np.ndarray):
                return now
            return replace(now, cell=cell)  # so that it can still be changed, unseen
        if isinstance(now, Varying):
            return value if now is value else replace(now, cell=cell)
        if isinstance(now, np.ndarray) and self._overlaps_changing_array(now):
            return self.builder.opaque("this array is a view of another, which changes. Take a copy of it.")
        if type(now) not in (*PLAIN_COLLECTIONS, OneOf, Made) and not is_named_tuple(now):
            return now
        inside = (*within, cell) if cell else within
        parts = [self.current(part, variables, is_deep, inside) for part in parts_of(now)]
        if now is value and all(new is old for new, old in zip(parts, parts_of(now), strict=True)):
            return value
        if isinstance(now, OneOf):
            return replace(now, options=tuple(parts))
        fresh = collection(now, parts)
        if isinstance(fresh, (Items, Entries)):
            fresh.cell = self.cell_of(value)
        return fresh

    def change(self, value: Value, content: Value, variables: Variables) -> None:
        """Give a list or a dict new content on a path. Whatever may or may not be the same one is unknown from here."""
        changed = self.identities(value)
        reason = "this changes a list or a dict that another name shares on some paths. Copy it."
        doubtful = self.builder.opaque(Wishful(reason, self.sites_of(value)))
        for cell in (*changed, *(copy for copy in self.copies if copy.origins & changed)):
            variables[cell] = doubtful
        variables[cast(Cell, self.cell_of(value))] = content
        self.changed |= changed
        self.changed_by_code |= changed
        if not has_plain_items(content):
            self.given_views |= changed
        stale = {buffer for buffer, rows in self.snapshots.items() if rows & changed}
        self.builder.stale |= stale | {copy for copy, originals in self.builder.originals.items() if originals & stale}

    def freeze(self, array: Array) -> None:
        """Note that a column has a copy of this array, which keeps Python's meaning only while nothing writes to it."""
        builder = self.builder
        buffers = {array.buffer, *builder.originals.get(array.buffer, ())}
        builder.originals.setdefault(self.frozen, set()).update(buffers)
        if self.loops:
            self.frozen_in_loops |= {buffer for buffer in buffers if buffer.born <= self.loops[-1].began}

    @property
    def has_written_frozen(self) -> bool:
        return self.frozen in self.builder.stale or not self.frozen_in_loops.isdisjoint(self.builder.written)

    def check_room(self, has_room: Truth, name: str, capacity: int, longest: float = 0) -> None:
        """Stop unless a list or a pool has room, with a fault that is met by compiling again with more.

        Args:
            longest: A bound on the items that need room here. If it is modest, the next room is for that many.
        """
        if has_room is True:
            return
        problem = Problem(f"{name} passed its room for {capacity:,} items")
        wanted = max(_next_capacity(capacity), int(longest) if longest <= MOST_FORESEEN else 0)
        room = self.grants.more_room.get(problem, self.grants.room)
        self.grants.more_room[problem] = room.with_capacity(name, wanted)
        self.builder.insist(has_room, problem)

    def is_stale(self, constant: Value) -> bool:
        """Tell whether Python would find an old value in a constant, in a place where `current` does not look."""
        if type(constant) in PLAIN_COLLECTIONS:
            return any(map(self.is_stale, parts_of(constant)))
        if type(constant) in purity.PLAIN_TYPES or isinstance(constant, RUN_TIME_VALUES):
            return False
        if id(constant) in self.changing_objects:
            return True
        if id(constant) not in self.hidden:
            self.hidden[id(constant)] = constant, list(_reached_from(constant, set()))
        _, reached = self.hidden[id(constant)]
        return any(map(self.may_have_changed, reached))

    def may_have_changed(self, value: Value) -> bool:
        if isinstance(value, np.ndarray) and self._overlaps_changing_array(value):
            return True
        if id(value) in self.constants and self.cell_of(value) in self.changed:
            return True
        return value is self.subject or id(value) in self.changing_objects or self.holds_changing_attributes(value)

    def holds_changing_attributes(self, value: Value) -> bool:
        """Tell whether this is the `__dict__` of an object whose attributes change."""
        if type(value) is not dict:
            return False
        return any(
            value is getattr(owner, "__dict__", None) for owner in (self.subject, *self.changing_objects.values())
        )

    def _overlaps_changing_array(self, array: np.ndarray) -> bool:
        return any(np.may_share_memory(array, changing) for changing in self.changing_arrays)

    def own(self, opaque: Opaque, origins: frozenset[Cell] = frozenset()) -> Opaque:
        """Return a new collection whose content is unknown."""
        cell = Content(opaque, self.builder.names, origins)
        if origins and opaque.has_plain_items:  # which a change to any of them may end
            self.copies.append(cell)
        return replace(opaque, cell=cell)

    def is_collection_or_none(self, value: Value) -> bool:
        """Tell whether an opaque collection can stand for this value, so that changes to it are followed."""
        return value is None or (self.cell_of(value) is not None and not arrays.is_array(value))

    def opaque_for(self, kinds: dict[Kind, list[Value]], needs: Wishes = frozenset({GROWTH})) -> Opaque | None:
        """Return what stands for these values if nothing can hold them, and otherwise None.

        Args:
            needs: What must have been granted, for collections among them to be held as one that grows.
        """
        values = [value for members in kinds.values() for value in members]
        growing = [value for kind in kinds if self.must_grow(kind, kinds[kind]) for value in kinds[kind]]
        items = [part for value in growing for part in parts_of(value)]
        self.grants.likely |= self.sites_within(item for item in items if isinstance(item, Items))
        if Opaque in kinds:
            opaque = replace(cast(Opaque, kinds[Opaque][0]), cell=None)
        elif growing and not needs <= self.grants.granted:
            is_long = any(len(parts_of(value)) > MOST_PARTS for value in growing)
            opaque = self.builder.opaque(
                Wishful(TOO_MANY_PARTS if is_long else CHANGING_LENGTH, needs | self.sites_within(items))
            )
        elif any(len(parts_of(value)) > MOST_PARTS for value in kinds.get(dict, ())):
            opaque = self.builder.opaque(TOO_MANY_PARTS)
        else:
            return None
        return self.in_place_of(values, opaque)

    def must_grow(self, kind: Kind, values: Sequence[Value]) -> bool:
        """Tell whether values of one kind are collections that must be held as one that grows."""
        return kind == family_of(values[0]) and must_grow(values)

    def in_place_of(self, values: Sequence[Value], opaque: Opaque) -> Opaque:
        """Return an opaque value that may be any of these."""
        opaque = replace(opaque, has_plain_items=all(map(has_plain_items, values)))
        if all(map(self.is_collection_or_none, values)):
            return self.own(opaque, self.identities_of_all(values))
        return replace(opaque, is_view=any(map(has_views, values)))
