"""The calls that only a simulator may make: copies, questions about an object, and new collections."""

import ast
import copy
import inspect
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from gpu_core.compiler.frontend import arrays, calls, purity
from gpu_core.compiler.frontend.builder import Translation
from gpu_core.compiler.frontend.functions.builtin import Classes
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.functions import containers
from gpu_core.compiler.frontend.objects.layers.attributes import AttributeTranslator
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.objects.memory.heap import MISSING
from gpu_core.compiler.frontend.objects.memory.instances import Made, Numbered, Varying
from gpu_core.compiler.frontend.objects.memory.owners import BUILT_TO_CHANGE
from gpu_core.compiler.frontend.objects.memory.wishes import GROWTH, Wishful
from gpu_core.compiler.frontend.values import (
    Entries,
    OneShot,
    Opaque,
    Scalar,
    Unsupported,
    Value,
    describe,
    is_constant,
    is_number,
)
from gpu_core.compiler.library import primitives, stand_ins

COPYING_METHODS = ("__copy__", "__deepcopy__", "__getstate__", "__setstate__", "__reduce__", "__reduce_ex__")


def is_in_space(translator: AttributeTranslator, space: Any, value: Value) -> Value:
    """Translate space.contains(value), for one of Gymnasium's spaces."""
    kind = type(space).__name__
    if kind == "Discrete" and is_number(value):
        is_whole = python_types.answer_for(value, lambda number_type: issubclass(number_type, int | np.integer))
        low = int(space.start)
        high = int(space.start + space.n - 1)
        translator.builder.note_read("space", space, low, high)
        if not is_whole:
            return False
        return translator.inline(stand_ins.is_between, value, low, high)
    if kind == "Box" and arrays.is_array(value) and is_constant(value.shape):
        translator.builder.note_read("space", space, space.low, space.high)
        if value.shape != space.shape or not np.can_cast(python_types.only_type(value), space.dtype):
            return False
        return translator.inline(stand_ins.is_between, value, space.low, space.high)
    raise Unsupported(f"contains() cannot be compiled for a {kind}. Test the numbers themselves.")


def _as_made(translator: AttributeTranslator, inner: Value, is_deep: bool) -> Made:
    """Return an object like an inner one, as that stands now."""
    if is_deep and translator.owners.leads_to_changes(inner):
        raise Unsupported("deepcopy() is not compiled for an object that changes. Make a new one.")
    translator.builder.note_read("type", inner, type(inner))
    attributes = {name: translator.inner_value(inner, name) for name in translator.owners.names_in(inner)}
    present = Entries((name, value) for name, value in attributes.items() if value is not MISSING)
    return Made(type(inner), cast(dict[str, Value], translator.heap.track(present)))


def _built_parts(translator: AttributeTranslator, value: Value) -> Iterator[Value]:
    """Find the objects and collections within a value that Python made before training."""
    if translator.owners.is_inner(value) or type(value) in BUILT_TO_CHANGE:
        yield value
        return
    for part in heap.parts_of(value):
        yield from _built_parts(translator, part)


def _holds_anything_twice(translator: AttributeTranslator, value: Value) -> bool:
    whole = translator.in_full(value)
    return translator.heap.has_repeats(whole) or translator.owners.has_repeats(tuple(_built_parts(translator, whole)))


def _copy(translator: AttributeTranslator, value: Value, is_deep: bool) -> Value:
    if is_deep and _holds_anything_twice(translator, value):  # the copy would have to hold one copy twice
        return translator.builder.opaque("deepcopy() is not compiled for a value that holds one list or object twice.")

    def copied(option: Value) -> Value:
        if arrays.is_array(option):
            return arrays.copy(translator.builder, option)
        if translator.owners.is_inner(option):
            return copied(_as_made(translator, option, is_deep))
        if isinstance(option, Made) and not any(
            inspect.isfunction(getattr(option.kind, name, None)) for name in COPYING_METHODS
        ):
            copier = copy.deepcopy if is_deep else copy.copy
            return heap.collection(option, [translator.call(copier, translator.current(option.attributes))])
        if isinstance(option, Varying | Numbered):
            return translator.call(copy.deepcopy if is_deep else copy.copy, option)
        if type(option) in heap.PLAIN_COLLECTIONS:
            parts = heap.parts_of(option)
            if is_deep:
                parts = [_copy(translator, part, is_deep=True) for part in parts]
            return translator.heap.track(heap.collection(option, parts))
        if isinstance(option, Scalar | int | float | str | np.generic | None):
            return option
        raise Unsupported(f"{describe(option)} cannot be copied while training. Keep its numbers in the class.")

    work = partial(translator.unless_needed, copied, makes_new=is_deep)  # a shallow copy holds the very same items
    return translator.each_option(work, value, takes_none=True)


def _getattr(translator: AttributeTranslator, owner: Value, name: Value, *default: Value) -> Value:
    if not isinstance(name, str):
        raise Unsupported(f"an attribute's name must be a constant, and this is {describe(name)}.")
    if not default:
        return translator.attribute(owner, name)
    has_it = translator.call(hasattr, owner, name)
    return translator.choose(has_it, partial(translator.attribute, owner, name), lambda: default[0])


def _hasattr(translator: AttributeTranslator, owner: Value, name: Value) -> Value:
    is_itself = owner is translator.itself
    if not isinstance(name, str) or not (is_itself or is_constant(owner)):
        raise Unsupported("hasattr() is compiled for self, and for constants.")
    if is_itself and not hasattr(translator.itself.kind, name):  # it may have been assigned on only some paths
        translator.note_attribute(name)
        has_it = translator.condition(translator.compare(ast.IsNot(), translator.value_of(name), MISSING))
        if has_it is not True and hasattr(translator.itself.kind, "__getattr__"):
            raise Unsupported("hasattr() cannot be compiled here, since the class has __getattr__.")
        return has_it
    purity.refuse_computed_attribute(owner, name)
    found = True if is_itself else translator.fold(hasattr, heap.thawed(owner), name)
    translator.builder.note_read("hasattr", owner, name, found)
    return found


def _isinstance(translator: AttributeTranslator, value: Value, kinds: Classes) -> Value:
    builder = translator.builder

    def test(option: Value) -> Value:
        if not (isinstance(option, Scalar) and builder.in_users_code):
            answer = calls.call(translator, isinstance, (option, kinds), {})
            builder.note_read("isinstance", option, kinds, answer)
            return answer
        if python_types.NO_AXES in option.python_types:
            raise Unsupported("isinstance() cannot tell a number from an array with no dimensions. Convert it first.")
        return python_types.answer_for(option, lambda kind: issubclass(kind, kinds))

    return translator.each_option(test, value, takes_none=True)


def _has_type(translator: AttributeTranslator, value: Value, types: tuple[type, ...]) -> Value:
    return translator.each_option(
        lambda option: calls.call(translator, primitives.has_type, (option, types), {}), value
    )


def _dict(translator: AttributeTranslator, pairs: Value = (), /, **more: Value) -> Entries:
    made = translator.heap.track(Entries())
    containers.call(translator, made, "update", pairs, **more)
    return made


def _set(translator: AttributeTranslator, members: Value = (), /) -> Opaque:
    if isinstance(members, OneShot):  # going through it may change something
        containers.gone_through(translator, members)
    else:
        purity.refuse_own_code([members], looks_within=False)
    return translator.new_set()


def _deque(translator: AttributeTranslator, *arguments: Value, **keywords: Value) -> Opaque:
    given = [containers.gone_through(translator, argument) for argument in arguments]
    purity.refuse_own_code(given, looks_within=False)
    reason = Wishful("a deque cannot be compiled. Use a list, with pop and append.", [GROWTH])
    return translator.heap.own(translator.builder.opaque(reason))


def _counts(kind: type, translator: AttributeTranslator) -> Opaque:
    """Translate an empty Counter or defaultdict of numbers, which may be written to, but not read."""
    reason = f"a {kind.__name__} that changes cannot be compiled. Count in an array, or in a dict that has every key."
    return translator.heap.own(replace(translator.builder.opaque(reason), has_plain_items=True))


# By id, since what is called may have no hash, or an == of its own.
TRANSLATIONS: dict[int, Translation] = {
    id(copy.copy): partial(_copy, is_deep=False),
    id(copy.deepcopy): partial(_copy, is_deep=True),
    id(getattr): _getattr,
    id(hasattr): _hasattr,
    id(isinstance): _isinstance,
    id(primitives.has_type): _has_type,
    id(dict): _dict,
    id(set): _set,
    id(deque): _deque,
}


def translation_of(function: Value, arguments: calls.Arguments, keywords: calls.Keywords) -> Translation | None:
    if function is Counter and not arguments and not keywords:
        return partial(_counts, Counter)
    is_given_only_a_type = len(arguments) == 1 and isinstance(arguments[0], type) and not keywords
    if function is defaultdict and is_given_only_a_type and arguments[0] in heap.PLAIN_FACTORIES:
        return lambda translator, _: _counts(defaultdict, translator)
    return TRANSLATIONS.get(id(function))
