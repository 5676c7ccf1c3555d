"""Keeping one list, array or object that several attributes share, or that leads back to itself.

A slot holds a copy. So where a call leaves the very same one in several places, the nearest of them gets it, and each
other gets an `Alias`: a constant that says where the nearest is. The next call finds one value under all those names.
"""

from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

from gpu_core.compiler.frontend.objects.memory.heap import GAP, Heap, Kind, collection, options_of, parts_of
from gpu_core.compiler.frontend.objects.memory.instances import Alias, Made, Revisited, Step, Varying
from gpu_core.compiler.frontend.objects.memory.state import kind_in_slot
from gpu_core.compiler.frontend.values import Array, Entries, Items, OneOf, Opaque, Value, is_constant

Way = tuple[Step, ...]


def _alias_for(heap: Heap, way: Way, value: Value) -> Alias:
    """Return the one alias for a place, which a slot can then tell from others as it does any constant."""
    kind = _kind(heap, value)
    alias = heap.grants.aliases.setdefault((way, kind), Alias(way, kind))
    alias.sites |= heap.sites_of(value.attributes if isinstance(value, Made) else value)
    return alias


def _identity(value: Value) -> Hashable | None:
    if isinstance(value, Made):
        value = value.attributes
    if isinstance(value, Items | Entries | Varying):
        return value.cell
    if isinstance(value, Array):
        view = value.axes, value.row, value.column
        return (value.buffer, *view) if is_constant(view) else None
    return None


def _kind(heap: Heap, value: Value) -> Kind:
    return (Made, value.kind) if isinstance(value, Made) else kind_in_slot(heap, value)


def _parts_by_key(value: Value) -> Iterator[tuple[Hashable, Value]]:
    """Give what a list, a dict or an object holds. A tuple's parts are left as they are."""
    if isinstance(value, Made) and not isinstance(value, Revisited):
        value = value.attributes
    if isinstance(value, Entries):
        yield from ((key, part) for key, part in value.items() if key != GAP)
    elif isinstance(value, Items):
        yield from enumerate(value)


def _nearest_places(heap: Heap, values: Mapping[str, Value]) -> dict[Hashable, Alias]:
    """Find the nearest place at which each list, array and object is, whatever path the call has taken."""
    places: dict[Hashable, Alias] = {}
    pending: deque[tuple[Way, Value]] = deque(((Step(None, key),), value) for key, value in sorted(values.items()))
    while pending:
        way, value = pending.popleft()
        identity = _identity(value)
        if identity is None or identity in places or isinstance(value, Revisited):
            continue
        kind = _kind(heap, value)
        places[identity] = _alias_for(heap, way, value)
        pending += [((*way, Step(kind, key)), part) for key, part in _parts_by_key(value)]
    return places


def with_aliases(heap: Heap, values: Mapping[str, Value]) -> dict[str, Value]:
    """Return the attributes' values, with an alias for each part that is at a nearer place too."""
    places = _nearest_places(heap, values)

    def at(way: Way | None, value: Value) -> Value:
        """Return what to keep at a place. It has no way to it, if it is there on only some paths."""
        if isinstance(value, OneOf):
            options = tuple(at(None, option) for option in value.options)
            return replace(value, options=options) if _differ(options, value) else value
        identity = _identity(value)
        if identity in places and places[identity].way != way:
            return places[identity]
        if identity is None or isinstance(value, Array | Varying | Revisited):
            return value
        kind = _kind(heap, value)
        held = value.attributes if isinstance(value, Made) else value
        parts = {key: at(way and (*way, Step(kind, key)), part) for key, part in _parts_by_key(value)}
        kept = tuple((held | parts).values() if isinstance(held, dict) else parts.values())
        if not _differ(kept, held):
            return value
        fresh = collection(held, kept)
        assert isinstance(fresh, Items | Entries) and isinstance(held, Items | Entries)
        fresh.cell = held.cell
        return collection(value, [fresh]) if isinstance(value, Made) else fresh

    return {key: at((Step(None, key),), value) for key, value in values.items()}


def _differ(parts: tuple[Value, ...], whole: Value) -> bool:
    return any(new is not old for new, old in zip(parts, parts_of(whole), strict=True))


def resolve(heap: Heap, loaded: Mapping[Hashable, Value], alias: Alias) -> Value:
    """Return what an alias stands for, among the attributes' values as a call begins."""
    first, *steps = alias.way
    value = loaded[first.key]
    for step in steps:
        holder = _option_of(heap, value, step.kind)
        value = holder if isinstance(holder, Opaque) else dict(_parts_by_key(holder)).get(step.key)
    return _option_of(heap, value, alias.kind)


def _option_of(heap: Heap, value: Value, kind: Kind) -> Value:
    for option in options_of(value):
        if isinstance(option, Opaque):
            return option.derived(is_view=True)
        if _kind(heap, option) == kind and _identity(option) is not None:
            return option
    return Opaque(
        "this shares a list or an array with another attribute, which changes its form. Copy it.", "", is_view=True
    )
