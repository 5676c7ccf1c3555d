"""Where a simulator's paths meet. Its values may differ in kind, and may be lists and dicts that can change."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from gpu_core.compiler.frontend import arrays
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.joins import Aliases, FixedHolder, Holder, Joins, Name, Variables, are_all_same, is_same
from gpu_core.compiler.frontend.objects.memory import storage
from gpu_core.compiler.frontend.objects.memory.growing_holder import GrowingHolder
from gpu_core.compiler.frontend.objects.memory.heap import (
    Content,
    Heap,
    Kind,
    collection,
    common_keys,
    family_of,
    find_all,
    for_each_option,
    has_plain_items,
    has_room,
    has_views,
    kind_of,
    must_grow,
    options_of,
    parts_at,
)
from gpu_core.compiler.frontend.objects.memory.instances import Made, Numbered, Revisited, Varying
from gpu_core.compiler.frontend.objects.memory.wishes import Wishful
from gpu_core.compiler.frontend.values import Cell, OneOf, Opaque, Scalar, Unusable, Value, is_number
from gpu_core.compiler.ir import INT, Op, constant


def _made_before(heap: Heap, value: Value, time: int) -> set[Cell]:
    """Return the older collections that a value may be. One that a loop makes is a new one at each trial."""
    return {cell for cell in heap.identities(value) if cell.born <= time and not cell.origins}


class ObjectJoins(Joins):
    def __init__(self, heap: Heap) -> None:
        super().__init__(heap.builder)
        self.heap = heap

    def value_of(self, name: Name, variables: Variables) -> Value:
        """Return the value that a variable has on a path, with what its lists and dicts hold there."""
        return self.heap.current(super().value_of(name, variables), variables, is_deep=True)

    def hold_variable(self, name: Name, values: Sequence[Value], in_loop: bool) -> Holder:
        if not isinstance(name, Content) or are_all_same(values):
            return self.hold(values, in_loop)
        # A list that is made on only some paths is joined on all.
        for value in find_all((OneOf, Varying), tuple(values)):
            decider = value.position if isinstance(value, OneOf) else cast(Varying, value).length
            self.heap.may_be_unset[decider.operand] = None
        families = set(map(family_of, values))
        has_others = None in families or any(isinstance(value, Numbered) for value in values)
        if self.heap.grants.may_grow and len(families) == 1 and not has_others and must_grow(values):
            return self._hold_growing(values, in_loop, is_content=True)
        return self.hold(values, in_loop)

    def _hold_growing(self, values: Sequence[Value], in_loop: bool, is_content: bool) -> Holder:
        refused = storage.obstacle(self.heap, values)
        if refused:
            return self._hold_opaque(self.heap.in_place_of(values, refused))
        return GrowingHolder(self.heap, values, in_loop, is_content)

    def _hold_opaque(self, opaque: Opaque) -> Holder:
        """Hold what stands for several values."""
        return OpaqueCollectionHolder(self.heap, opaque) if opaque.cell else OpaqueHolder(opaque)

    def hold(self, values: Sequence[Value], in_loop: bool) -> Holder:
        if are_all_same(values):
            return OpaqueHolder(values[0]) if isinstance(values[0], Opaque) else FixedHolder(values[0])
        same = SameHolder(self.heap, values[0])
        if all(map(same.fits, values)):
            return same
        is_unusable = any(isinstance(value, Unusable) for value in values)
        if is_unusable or (all(map(is_number, values)) and not self.builder.follows_python):
            return self.hold_one_kind(values, in_loop)
        revisited = [option for value in values for option in options_of(value) if isinstance(option, Revisited)]
        if revisited:
            sites = self.heap.sites_within(option.attributes for option in revisited)
            reason = Wishful("this is one of several objects that hold each other. Make them in __init__.", sites)
            return FixedHolder(replace(self.builder.opaque(reason), is_view=True))
        kinds = self.heap.by_kind(values)
        opaque = self.heap.opaque_for(kinds)
        if opaque:
            return self._hold_opaque(opaque)
        if len(kinds) > 1 or any(isinstance(value, OneOf) for value in values):
            return UnionHolder(self, kinds, in_loop)
        [kind] = kinds
        if self.heap.must_grow(kind, values):
            return self._hold_growing(values, in_loop, is_content=False)
        numbered = [value for value in values if isinstance(value, Numbered)]
        if numbered:
            return NumberedHolder(self.builder, numbered[0])
        if list in kinds or dict in kinds:
            return CollectionHolder(self, values, in_loop)
        objects = [value for value in values if type(value) is Made]
        if objects:
            return ObjectHolder(objects[0], self.hold([made.attributes for made in objects], in_loop))
        return self.hold_one_kind(values, in_loop)


class OpaqueHolder(FixedHolder):
    """Holds an opaque value, which stands for any other that is as safe to change in place."""

    def __init__(self, opaque: Opaque) -> None:
        super().__init__(opaque)
        self.opaque = opaque

    def fits(self, value: Value) -> bool:
        if isinstance(value, Unusable | None):
            return True
        if not all(map(self._may_stand_for, options_of(value))):
            return False
        if self.opaque.has_plain_items:
            return all(map(has_plain_items, options_of(value)))
        return has_views(self.opaque) or not has_views(value)

    def _may_stand_for(self, option: Value) -> bool:
        """Tell whether a change to what is held would be known to reach this value."""
        return self.opaque.cell is None or option is None or is_same(self.opaque, option)


class OpaqueCollectionHolder(OpaqueHolder):
    """Holds lists or dicts as a new one whose content is unknown, and whose origins say which it may be."""

    def __init__(self, heap: Heap, opaque: Opaque) -> None:
        super().__init__(opaque)
        self.heap = heap
        self.born = heap.builder.names
        self.origins = set(cast(Cell, opaque.cell).origins)

    def _may_stand_for(self, option: Value) -> bool:
        return self.heap.is_collection_or_none(option) and _made_before(self.heap, option, self.born) <= self.origins

    def take(self, copied: bool) -> Value:
        return self.heap.own(replace(self.opaque, cell=None), frozenset(self.origins))

    def aliases(self) -> Iterator[Aliases]:
        yield self.origins


class SameHolder(FixedHolder):
    """Holds one list or dict, which stands in different forms on the paths. What it holds is joined under its cell."""

    def __init__(self, heap: Heap, value: Value) -> None:
        super().__init__(value)
        self.heap = heap

    def fits(self, value: Value) -> bool:
        if isinstance(value, Opaque) or arrays.is_array(value):
            return False
        cell = self.heap.cell_of(value)
        return cell is not None and cell is self.heap.cell_of(self.value)


class NumberedHolder(Holder):
    """Holds lists or dicts of one pool, by their numbers."""

    def __init__(self, builder: Builder, model: Numbered) -> None:
        self.builder = builder
        self.model = model
        self.index = builder.variable(INT)

    def fits(self, value: Value) -> bool:
        return isinstance(value, Numbered) and value.family == self.model.family

    def put(self, value: Value) -> None:
        assert isinstance(value, Numbered)
        self.builder.assign(self.index, value.index.operand)

    def take(self, copied: bool) -> Value:
        return replace(self.model, index=Scalar(self.builder.emit(Op.COPY, INT, self.index)))


class ObjectHolder(Holder):
    """Holds objects of one class that the code has made, by their dicts."""

    def __init__(self, model: Made, attributes: Holder) -> None:
        self.model = model
        self.attributes = attributes

    def fits(self, value: Value) -> bool:
        return type(value) is Made and value.kind is self.model.kind and self.attributes.fits(value.attributes)

    def put(self, value: Value) -> None:
        assert isinstance(value, Made)
        self.attributes.put(value.attributes)

    def take(self, copied: bool) -> Value:
        return collection(self.model, [self.attributes.take(copied)])

    def aliases(self) -> Iterator[Aliases]:
        return self.attributes.aliases()


class CollectionHolder(Holder):
    """Holds lists of one length, or dicts. They go on as a new one, whose origins say which it may be."""

    def __init__(self, joins: ObjectJoins, values: Sequence[Value], in_loop: bool) -> None:
        self.heap = joins.heap
        self.model = values[0]
        self.keys = common_keys(values)
        self.gap = joins.builder.opaque("a dict has other keys on some paths than on others. Give it the same on all.")
        self.born = joins.builder.names
        self.origins = set(self.heap.identities_of_all(values))
        self.parts = [joins.hold(parts, in_loop) for parts in zip(*map(self._parts_of, values), strict=True)]

    def _parts_of(self, value: Value) -> list[Value]:
        return parts_at(value, self.keys, self.gap)

    def fits(self, value: Value) -> bool:
        if isinstance(value, Varying) or kind_of(value) != kind_of(self.model) or not has_room(self.keys, value):
            return False
        if not _made_before(self.heap, value, self.born) <= self.origins:
            return False
        return all(holder.fits(part) for holder, part in zip(self.parts, self._parts_of(value), strict=True))

    def put(self, value: Value) -> None:
        for holder, part in zip(self.parts, self._parts_of(value), strict=True):
            holder.put(part)

    def take(self, copied: bool) -> Value:
        parts = [holder.take(copied) for holder in self.parts]
        return self.heap.track(collection(self.model, parts, self.keys), frozenset(self.origins))

    def aliases(self) -> Iterator[Aliases]:
        yield self.origins
        for holder in self.parts:
            yield from holder.aliases()


class UnionHolder(Holder):
    """Holds values of several kinds, with a variable for which kind it is, and a holder for each kind."""

    def __init__(self, joins: ObjectJoins, kinds: dict[Kind, list[Value]], in_loop: bool) -> None:
        self.builder = joins.builder
        self.heap = joins.heap
        self.position = self.builder.variable(INT)
        self.options = {kind: joins.hold(values, in_loop) for kind, values in kinds.items()}

    def fits(self, value: Value) -> bool:
        for kind, options in self.heap.by_kind([value]).items():
            if kind not in self.options or not all(map(self.options[kind].fits, options)):
                return False
        return True

    def put(self, value: Value) -> None:
        for_each_option(self.builder, value, self._put_option)

    def _put_option(self, option: Value) -> None:
        kind = self.heap.room_of(option)
        self.builder.assign(self.position, constant(list(self.options).index(kind), INT))
        self.options[kind].put(option)

    def take(self, copied: bool) -> Value:
        options = tuple(holder.take(copied) for holder in self.options.values())
        position = Scalar(self.builder.emit(Op.COPY, INT, self.position), 0, len(options) - 1)
        return OneOf(position, options) if len(options) > 1 else options[0]

    def aliases(self) -> Iterator[Aliases]:
        for holder in self.options.values():
            yield from holder.aliases()
