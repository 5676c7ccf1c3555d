"""The methods of a simulator's lists and dicts. One that cannot be compiled makes the content opaque."""

import ast
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from gpu_core.compiler.frontend import arithmetic, indexing, purity
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.objects import heap
from gpu_core.compiler.frontend.objects.unions import UnionTranslator
from gpu_core.compiler.frontend.operators import Comparison
from gpu_core.compiler.frontend.values import (
    Entries,
    Items,
    OneShot,
    Opaque,
    Scalar,
    Unsupported,
    Value,
    View,
    is_constant,
    is_float,
)
from gpu_core.compiler.ir import INT
from gpu_core.compiler.library import stand_ins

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
    return isinstance(value, COLLECTIONS) or (isinstance(value, Opaque) and value.cell is not None)


def call(translator: UnionTranslator, owner: Value, name: str, /, *arguments: Value, **keywords: Value) -> Value:
    """Translate owner.name(...)."""
    if name in READING:
        read = partial(translator.unless_needed, partial(_read, translator, name), owner, makes_new=False)
        # Only the key is taken one kind at a time. A default is passed on as it is.
        return translator.each_option(lambda *key: read(*key, *arguments[1:]), *arguments[:1], takes_none=True)
    if name not in METHODS:
        raise Unsupported(f"{name}() cannot be compiled. Write it out as a loop.")
    # Going through an iterator may change something, so it is done even where the content is not needed.
    if name in ("extend", "update"):
        arguments = tuple(gone_through(translator, argument) for argument in arguments)
        owner = translator.current(owner)
    if any(isinstance(argument, OneShot) for argument in arguments):
        raise Unsupported("an iterator is worked out as it is used, and so cannot be kept. Use list().")
    return _change(translator, owner, partial(_apply, translator, name, arguments, keywords))


def gone_through(translator: UnionTranslator, value: Value) -> Value:
    """List the items of an iterator or a view. Any other value stays as it is."""
    if isinstance(value, View):
        return translator.snapshot(value)
    if isinstance(value, OneShot):
        return Items(translator.unpack(value))
    return value


def _change(translator: UnionTranslator, owner: Value, edit: Edit) -> Value:
    """Give the owner the content that an edit leaves, and return what the edit returns."""
    outcome = translator.unless_needed(partial(_edited, edit), owner, makes_new=False)
    if isinstance(outcome, Opaque):
        translator.heap.change(owner, outcome, translator.frame.variables)
        return outcome
    content, result = cast(tuple[Value, Value], outcome)
    translator.heap.change(owner, content, translator.frame.variables)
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

    _change(translator, owner, edit)


def _read(translator: UnionTranslator, name: str, owner: Value, *arguments: Value) -> Value:
    if name == "copy" and type(owner) in COMPILED:
        return heap.shallow_copy(owner)
    if name == "get" and isinstance(owner, dict):
        key, default = (*arguments, None)[:2]
        has_key = translator.condition(translator.compare(ast.In(), key, owner))
        return translator.choose(has_key, lambda: translator.item(owner, key), lambda: default)
    if name in ("items", "keys", "values") and isinstance(owner, dict):
        return View(owner, name)
    if name in ("index", "count") and isinstance(owner, Items | list):
        return translator.inline(stand_ins.index if name == "index" else stand_ins.count, owner, *arguments)
    raise Unsupported(f"{name}() cannot be compiled on a {type(owner).__name__}. Use an array or a list.")
