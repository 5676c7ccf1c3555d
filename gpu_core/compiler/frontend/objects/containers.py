"""The methods of a simulator's lists and dicts. One that cannot be compiled makes the content opaque."""

import ast
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from gpu_core.compiler.frontend import arithmetic, arrays, purity
from gpu_core.compiler.frontend.objects import heap
from gpu_core.compiler.frontend.objects.unions import UnionTranslator
from gpu_core.compiler.frontend.values import (
    Axis,
    Entries,
    Items,
    OneShot,
    Opaque,
    Scalar,
    Unsupported,
    View,
    is_constant,
    is_float,
)
from gpu_core.compiler.ir import INT
from gpu_core.compiler.library import stand_ins

COLLECTIONS = (Items, list, dict, set, deque)
READING = ("get", "items", "keys", "values", "copy", "index", "count")
CHANGING = ("append", "extend", "insert", "pop", "clear", "reverse", "update", "setdefault", "remove", "sort")
METHODS = (*READING, *CHANGING, "add", "discard", "appendleft", "popleft", "rotate", "popitem")


def call(translator: UnionTranslator, owner: Any, name: str, /, *arguments: Any, **keywords: Any) -> Any:
    if name in READING:
        read = partial(translator.unless_needed, partial(_read, translator, name), makes_new=False)
        return translator.each_option(lambda *key: read(owner, *key, *arguments[1:]), *arguments[:1], takes_none=True)
    if name not in METHODS:
        raise Unsupported(f"{name}() cannot be compiled. Write it out as a loop.")
    if "key" in keywords and name == "sort":
        raise Unsupported("sort() cannot be compiled with a key. Use np.argmax, or a loop.")
    # Going through an iterator may change something, so it is done even where the content is not needed.
    if name in ("extend", "update"):
        arguments = tuple(gone_through(translator, argument) for argument in arguments)
        owner = translator.current(owner)
    if any(isinstance(argument, OneShot) for argument in arguments):
        raise Unsupported("an iterator is worked out as it is used, and so cannot be kept. Use list().")
    return _change(translator, owner, lambda content: _apply(translator, content, name, arguments, keywords))


def gone_through(translator: UnionTranslator, value: Any) -> Any:
    """List the items of an iterator or a view. Any other value stays as it is."""
    if isinstance(value, View):
        return translator.snapshot(value)
    return Items(translator.unpack(value)) if isinstance(value, OneShot) else value


def _change(translator: UnionTranslator, owner: Any, edit: Callable[[Any], Any]) -> Any:
    """`edit` works on a copy of the content, as a list or a dict of Python's."""

    def edited(_: Any) -> tuple[Any, Any]:
        if type(owner) not in (list, dict, Items, Entries):
            raise Unsupported(f"a {type(owner).__name__} that changes cannot be compiled. Use an array or a list.")
        if len(owner) > heap.MOST_PARTS:
            raise Unsupported(f"a list or a dict that changes may have {heap.MOST_PARTS} items. Use an array.")
        content = dict(owner) if isinstance(owner, dict) else list(owner)
        try:
            result = edit(content)
        except (TypeError, LookupError, AttributeError, ValueError) as error:
            raise Unsupported(f"{type(error).__name__}: {error}.") from None
        return heap.collection(content, content, heap.parts_of(content)), result

    outcome = translator.unless_needed(edited, owner, makes_new=False)
    content, result = (outcome, outcome) if isinstance(outcome, Opaque) else outcome
    translator.heap.change(owner, content, translator.frame.variables)
    return replace(result, cell=None) if result is content else result


def _apply(
    translator: UnionTranslator, content: Any, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    if any(isinstance(each, dict) and heap.GAP in each for each in (arguments if name == "update" else [content])):
        raise Unsupported(f"{name}() needs a dict whose keys are the same on every path.")
    if name == "extend":
        return content.extend(translator.unpack(*arguments))
    if name == "update":
        for other in arguments:
            pairs = other.items() if isinstance(other, dict) else map(translator.unpack, translator.unpack(other))
            for key, value in pairs:
                content[_constant(key)] = value
        return content.update(keywords)
    if name in ("remove", "sort") and not is_constant((tuple(content), arguments)):
        raise Unsupported(f"{name}() cannot be compiled. Use an array.")
    if name in ("remove", "sort"):
        purity.refuse_own_code((*content, *arguments), looks_within=True)
        if any(isinstance(part, tuple | list | dict) for part in content if type(part) is not tuple):
            raise Unsupported(f"{name}() cannot be compiled for a list of lists. Use an array.")
    if name in ("insert", "pop", "setdefault") and arguments:
        _constant(arguments[0])
    return getattr(content, name)(*arguments, **keywords)


def _constant(key: Any) -> Any:
    if not is_constant(key):
        raise Unsupported("a list or a dict gains or loses an item at a place that is not constant. Use an array.")
    return key


def set_item(translator: UnionTranslator, owner: Any, key: Any, value: Any) -> None:
    builder = translator.builder

    def edit(content: Any) -> None:
        if isinstance(content, dict) or not isinstance(key, Scalar):
            content[_constant(key)] = translator.unpack(value) if isinstance(key, slice) else value
            return
        index = key if is_float(key) else arithmetic.convert(builder, key, INT)
        position = arrays.checked_position(builder, index, Axis(len(content), 0, 1))
        for at, old in enumerate(content):
            content[at] = translator.either(arithmetic.compare(builder, "eq", position, at), value, old)

    if isinstance(key, slice):
        value = gone_through(translator, value)
    _change(translator, owner, edit)


def _read(translator: UnionTranslator, name: str, owner: Any, *arguments: Any) -> Any:
    if name == "copy" and type(owner) in (list, dict, Items, Entries):
        return heap.collection(owner, owner, heap.parts_of(owner))
    if name == "get" and isinstance(owner, dict):
        key, default = (*arguments, None)[:2]
        has_key = translator.condition(translator.compare(ast.In(), key, owner))
        return translator.choose(has_key, lambda: translator.item(owner, key), lambda: default)
    if name in ("items", "keys", "values") and isinstance(owner, dict):
        return View(owner, name)
    if name in ("index", "count") and isinstance(owner, Items | list):
        return translator.inline(stand_ins.index if name == "index" else stand_ins.count, owner, *arguments)
    raise Unsupported(f"{name}() cannot be compiled on a {type(owner).__name__}. Use an array or a list.")
