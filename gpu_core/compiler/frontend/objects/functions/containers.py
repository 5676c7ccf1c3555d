"""The methods of a simulator's lists and dicts. One that cannot be compiled makes the content opaque."""

import ast
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

from gpu_core.compiler.frontend import arithmetic, indexing, purity
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.objects.functions import growing
from gpu_core.compiler.frontend.objects.layers.unions import UnionTranslator
from gpu_core.compiler.frontend.objects.memory import heap, storage
from gpu_core.compiler.frontend.objects.memory.pools import Pooled, Shelved
from gpu_core.compiler.frontend.objects.memory.storage import Growing
from gpu_core.compiler.frontend.objects.memory.wishes import GROWTH, Wishful, to_shelve
from gpu_core.compiler.frontend.operators import Comparison
from gpu_core.compiler.frontend.values import (
    Array,
    Entries,
    Items,
    Iteration,
    OneOf,
    OneShot,
    Opaque,
    Scalar,
    Undroppable,
    Unsupported,
    Value,
    View,
    describe,
    is_constant,
    is_float,
)
from gpu_core.compiler.ir import INT
from gpu_core.compiler.library import growing_stand_ins, stand_ins

COLLECTIONS = (Items, list, dict, set, deque)
COMPILED = (list, dict, Items, Entries)
READING = ("get", "items", "keys", "values", "copy", "index", "count")
CHANGING = ("append", "extend", "insert", "pop", "clear", "reverse", "update", "setdefault", "remove", "sort")
METHODS = (*READING, *CHANGING, "add", "discard", "appendleft", "popleft", "rotate", "popitem")

# An edit is given a copy of the content, as Python's own list or dict, and may use it just as the user's code does.
# What Python raises on that, such as a list having no `update`, is the refusal.
Edit = Callable[[Any], Value]


def is_container(value: Value) -> bool:
    """Tell whether this is a collection that the code can change, though its content may be unknown."""
    return isinstance(value, (*COLLECTIONS, Growing, Pooled)) or (isinstance(value, Opaque) and value.cell is not None)


def call(translator: UnionTranslator, owner: Value, name: str, /, *arguments: Value, **keywords: Value) -> Value:
    """Translate owner.name(...)."""
    if name in READING:
        read = partial(translator.unless_needed, partial(_read, translator, name), owner, makes_new=False)
        # Only the key is taken one kind at a time. A default is passed on as it is.
        return translator.each_option(lambda *key: read(*key, *arguments[1:]), *arguments[:1], takes_none=True)
    if name not in METHODS:
        raise Unsupported(f"{name}() cannot be compiled. Write it out as a loop.")
    # Going through an iterator may change something, so it is done even where the content is not needed.
    if name == "update" and heap.family_of(owner) is set and translator.heap.grants.may_grow:
        _add_all(translator, owner, arguments)
        return None
    if name in ("extend", "update"):
        arguments = tuple(gone_through(translator, argument) for argument in arguments)
        owner = translator.current(owner)
    if any(isinstance(argument, OneShot) for argument in arguments):
        raise Unsupported("an iterator is worked out as it is used, and so cannot be kept. Use list().")
    arguments = tuple(map(translator.current, arguments))  # which working out a later one may have changed
    if _must_grow(translator, owner, name, arguments) and not keywords:
        return _change_growing(translator, owner, partial(growing.apply, name, arguments))
    return _change(translator, owner, partial(_apply, translator, name, arguments, keywords))


def _add_all(translator: UnionTranslator, members: Value, arguments: Arguments) -> None:
    for values in arguments:
        values = translator.current(values)
        if heap.family_of(values) is set:  # which may be the very set that grows
            given = values.copy(translator.heap) if isinstance(values, Shelved) else values
            values = growing.in_any_order(storage.copied(translator.heap, given))
        if isinstance(values, Opaque):
            _change_growing(translator, members, partial(growing.apply, "add", (values,)))
        else:
            translator.inline(growing_stand_ins.add_all, members, values)


def _varies_in_length(value: Value) -> bool:
    if isinstance(value, OneShot):
        value = value.items
    if isinstance(value, Iteration):
        return not isinstance(value.length, int)
    if isinstance(value, Array):
        return not is_constant(value.shape[:1])
    if isinstance(value, OneOf):
        return any(map(_varies_in_length, value.options))
    return isinstance(value, Shelved) or (isinstance(value, Growing) and not isinstance(value.count, int))


def gone_through(translator: UnionTranslator, value: Value) -> Value:
    """List the items of an iterator or a view. Any other value stays as it is."""
    if isinstance(value, View):
        return translator.snapshot(value)
    if not isinstance(value, OneShot):
        return value
    if _varies_in_length(value):
        return translator.inline(growing_stand_ins.listed, value)
    return Items(translator.unpack(value))


def _must_grow(translator: UnionTranslator, owner: Value, name: str, arguments: Arguments) -> bool:
    """Tell whether a method needs the collection's items to be in memory, and not each in a variable."""
    if isinstance(owner, Growing | Shelved) or type(owner) in (set, deque):
        return True
    if type(owner) not in (list, Items):
        return False
    items = heap.parts_of(owner)
    if len(items) > heap.MOST_PARTS or any(isinstance(argument, slice) for argument in arguments):
        return True
    if name == "extend":
        return any(map(_varies_in_length, arguments))
    if name == "remove":
        is_known = is_constant((tuple(items), arguments)) and not translator.heap.is_stale((*items, *arguments))
        return not (is_known and items) or any(isinstance(item, Items | list | dict) for item in items)
    # A list that is empty so far may be found to grow, in a later round.
    return name in ("insert", "pop") and not (is_constant(arguments[:1]) and (items or name == "insert"))


def _change_growing(translator: UnionTranslator, owner: Value, edit: Callable[[growing.Editor], Value]) -> Value:
    if isinstance(owner, Shelved):
        return _change_shelved(translator, owner, edit)

    def work(held: Value) -> Value:
        if not translator.heap.grants.may_grow:
            reason = f"this changes the length of {describe(held)} in a way that cannot be compiled. Use an array."
            raise Unsupported(Wishful(reason, translator.heap.sites_within(heap.parts_of(held)) | {GROWTH}))
        return growing.edited(translator, edit, held)

    return _leave_with(translator, owner, work)


def _change_shelved(translator: UnionTranslator, owner: Shelved, edit: Callable[[growing.Editor], Value]) -> Value:
    before = owner.copy(translator.heap)
    try:
        after, result = growing.edited(translator, edit, before)
    except Unsupported as error:
        raise _as_undroppable(error) from None
    owner.pool.put(translator.heap, owner.index, after, before.storage)
    owner.pool.reshapings += after.length is not before.length
    return result


def _as_undroppable(error: Unsupported) -> Unsupported:
    """Return the refusal of a change in a pool, whose content cannot be made opaque."""
    if error.starts_again:
        return error
    undroppable = Undroppable(str(error))
    undroppable.where = error.where
    return undroppable


def _change(translator: UnionTranslator, owner: Value, edit: Edit, stays_plain: bool = False) -> Value:
    """Give the owner the content that an edit leaves, and return what the edit returns."""
    if isinstance(owner, Pooled):
        return _change_pooled(translator, owner, edit)
    return _leave_with(translator, owner, partial(_edited, edit), stays_plain)


def _leave_with(
    translator: UnionTranslator, owner: Value, work: Callable[[Value], Value], stays_plain: bool = False
) -> Value:
    """Change the owner. The work is given it, and gives its new content and a result.

    Args:
        stays_plain: The owner is a dict that will hold no array or list, even if its content becomes opaque.
    """
    outcome = translator.unless_needed(work, owner, makes_new=False)
    if isinstance(outcome, Opaque):
        translator.heap.change(owner, replace(outcome, has_plain_items=stays_plain), translator.frame.variables)
        return outcome
    content, result = cast(tuple[Value, Value], outcome)
    translator.heap.change(owner, content, translator.frame.variables)
    return result


def _change_pooled(translator: UnionTranslator, owner: Pooled, edit: Edit) -> Value:
    before = owner.copy(translator.heap)
    growth = [to_shelve(site) for site in owner.pool.sites] if owner.kind is list else []
    try:
        after, result = _edited(edit, before)
    except Unsupported as error:
        if growth and not error.starts_again:
            raise Undroppable(Wishful(str(error), growth)) from None
        raise _as_undroppable(error) from None
    keys = list(owner.pool.fields)
    if not heap.has_room(keys, after):
        reason = f"{describe(owner)} that a growing list holds, or that several names share, must keep its size."
        raise Undroppable(Wishful(f"{reason} Assign a new one.", growth))
    for key, old, new in zip(keys, heap.parts_of(before), heap.parts_of(after), strict=True):
        if new is not old:
            owner.store(translator.heap, key, translator.current(new))
    return result


def _edited(edit: Edit, owner: Value) -> tuple[Value, Value]:
    """Return the new content, and what the edit returns."""
    if type(owner) not in COMPILED:
        raise Unsupported(f"a {type(owner).__name__} that changes cannot be compiled. Use an array or a list.")
    if len(heap.parts_of(owner)) > heap.MOST_PARTS:
        raise Unsupported(heap.TOO_MANY_PARTS)
    content = dict(owner) if isinstance(owner, dict) else list(heap.parts_of(owner))
    try:
        result = edit(content)
    except (TypeError, LookupError, AttributeError, ValueError) as error:
        raise Unsupported(f"{type(error).__name__}: {error}.") from None
    return heap.shallow_copy(content), result


def _apply(translator: UnionTranslator, name: str, arguments: Arguments, keywords: Keywords, content: Any) -> Value:
    needs_keys_of = arguments if name == "update" else (content,)
    if any(isinstance(value, dict) and heap.GAP in value for value in needs_keys_of):
        raise Unsupported(f"{name}() needs a dict whose keys are the same on every path.")
    if name == "extend":
        return content.extend(translator.unpack(*arguments))
    if name == "update":
        for other in arguments:
            pairs = other.items() if isinstance(other, dict) else map(translator.unpack, translator.unpack(other))
            for key, value in pairs:
                content[_constant(key)] = value
        return content.update(keywords)
    if name in ("remove", "sort"):  # which compare the items, so Python must know them
        if not is_constant((tuple(content), arguments)) or translator.heap.is_stale((*content, *arguments)):
            raise Unsupported(f"{name}() cannot be compiled. Use an array.")
        purity.refuse_own_code((*content, *arguments), looks_within=True)
        if any(isinstance(part, tuple | list | dict) for part in content if type(part) is not tuple):
            raise Unsupported(f"{name}() cannot be compiled for a list of lists. Use an array.")
    if name in ("insert", "pop", "setdefault") and arguments:
        _constant(arguments[0])
    return getattr(content, name)(*arguments, **keywords)


def _constant(key: Value) -> Value:
    if not is_constant(key):
        raise Unsupported("a list or a dict gains or loses an item at a place that is not constant. Use an array.")
    return key


def set_item(translator: UnionTranslator, owner: Value, key: Value, value: Value) -> None:
    """Translate owner[key] = value."""
    builder = translator.builder
    if isinstance(key, slice):
        value = gone_through(translator, value)
        owner = translator.current(owner)
    value = translator.current(value)
    if isinstance(owner, Pooled) and type(key) in (int, str) and key in owner.pool.fields:
        owner.store(translator.heap, key, value)
        return
    is_moving_slice = isinstance(key, slice) and (not is_constant(key) or _varies_in_length(value))
    is_list = type(owner) in (list, Items)
    is_empty = not heap.parts_of(owner) and not isinstance(key, slice)  # so far. It may be found to grow
    is_long = len(heap.parts_of(owner)) > heap.MOST_PARTS
    if (
        isinstance(owner, Growing | Shelved)
        or type(owner) is deque
        or (is_list and (is_moving_slice or is_empty or is_long))
    ):
        _change_growing(translator, owner, lambda editor: editor.set_item(key, value))
        return

    def edit(content: Any) -> None:
        if isinstance(content, dict) or not isinstance(key, Scalar):
            content[_constant(key)] = translator.unpack(value) if isinstance(key, slice) else value
            return
        # Each item of a list is a value of its own, so every one becomes a choice between the old and the new.
        index = key if is_float(key) else arithmetic.convert(builder, key, INT)
        wanted = indexing.checked_position(builder, index, len(content))
        for position, old in enumerate(content):
            is_wanted = arithmetic.compare(builder, Comparison.EQ, wanted, position)
            content[position] = translator.either(is_wanted, value, old)

    _change(translator, owner, edit, stays_plain=heap.has_plain_items(owner) and not heap.has_views(value))


def _read(translator: UnionTranslator, name: str, owner: Value, *arguments: Value) -> Value:
    if isinstance(owner, Pooled) and name not in ("items", "keys", "values"):
        return _read(translator, name, owner.copy(translator.heap), *arguments)
    if name == "copy" and (isinstance(owner, Growing) or type(owner) in (set, deque)):
        if not translator.heap.grants.may_grow:
            raise Unsupported(Wishful(f"{describe(owner)} cannot be copied. Use a list.", [GROWTH]))
        return translator.heap.track_growing(storage.copied(translator.heap, owner))
    if name == "copy" and type(owner) in COMPILED:
        return heap.shallow_copy(owner)
    if name == "get" and isinstance(owner, dict):
        key, default = (*arguments, None)[:2]
        has_key = translator.condition(translator.compare(ast.In(), key, owner))
        return translator.choose(has_key, lambda: translator.item(owner, key), lambda: default)
    if name in ("items", "keys", "values") and (isinstance(owner, dict) or getattr(owner, "kind", None) is dict):
        return View(owner, name)
    if name in ("index", "count") and isinstance(owner, Items | list | Growing):
        return translator.inline(stand_ins.index if name == "index" else stand_ins.count, owner, *arguments)
    raise Unsupported(f"{name}() cannot be compiled on a {type(owner).__name__}. Use an array or a list.")
