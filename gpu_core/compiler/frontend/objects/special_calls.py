"""The calls that only a simulator may make: copies, questions about an object, and new collections."""

import ast
import copy
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gpu_core.compiler.frontend import arrays, calls, purity
from gpu_core.compiler.frontend.objects import containers, heap, python_types
from gpu_core.compiler.frontend.objects.heap import MISSING
from gpu_core.compiler.frontend.objects.unions import UnionTranslator
from gpu_core.compiler.frontend.values import (
    Entries,
    Items,
    OneShot,
    Opaque,
    Scalar,
    Unsupported,
    describe,
    is_constant,
    is_number,
)
from gpu_core.compiler.library import primitives, stand_ins

if TYPE_CHECKING:
    from gpu_core.compiler.frontend.objects.statements import ObjectTranslator


def is_in_space(translator: UnionTranslator, space: Any, value: Any) -> Any:
    kind = type(space).__name__
    if kind == "Discrete" and is_number(value):
        are_whole = {issubclass(each, int | np.integer) for each in python_types.types_of(value)}
        if len(are_whole) > 1:
            raise python_types.ambiguity(value)
        low, high = int(space.start), int(space.start + space.n - 1)
        translator.builder.note_read("space", space, low, high)
        return are_whole.pop() and translator.inline(stand_ins.is_between, value, low, high)
    if kind == "Box" and arrays.is_array(value) and is_constant(value.shape):
        translator.builder.note_read("space", space, space.low, space.high)
        fits = value.shape == space.shape and bool(np.can_cast(python_types.only_type(value), space.dtype))
        return fits and translator.inline(stand_ins.is_between, value, space.low, space.high)
    raise Unsupported(f"contains() cannot be compiled for a {kind}. Test the numbers themselves.")


def _copy(translator: "ObjectTranslator", value: Any, is_deep: bool) -> Any:
    if is_deep and heap.has_repeats(translator.heap, value, set()):
        return translator.builder.opaque("deepcopy() is not compiled for a value that holds one list or array twice.")

    def copied(each: Any) -> Any:
        if arrays.is_array(each):
            return arrays.copy(translator.builder, arrays.as_array(translator.builder, each))
        if type(each) in (tuple, list, dict, Items, Entries):
            parts = (_copy(translator, part, True) if is_deep else part for part in heap.parts_of(each))
            return translator.heap.track(heap.collection(each, each, parts))
        if isinstance(each, Scalar | int | float | str | np.generic | None):
            return each
        raise Unsupported(f"{describe(each)} cannot be copied while training. Keep its numbers in the class.")

    return translator.each_option(partial(translator.unless_needed, copied), value, takes_none=True)


def _getattr(translator: "ObjectTranslator", owner: Any, name: Any, *default: Any) -> Any:
    if not isinstance(name, str):
        raise Unsupported(f"an attribute's name must be a constant, and this is {describe(name)}.")
    has_it = _hasattr(translator, owner, name) if default else True
    return translator.choose(has_it, lambda: translator.attribute(owner, name), lambda: default[0])


def _hasattr(translator: "ObjectTranslator", owner: Any, name: Any) -> Any:
    if not isinstance(name, str) or not (owner is translator.itself or is_constant(owner)):
        raise Unsupported("hasattr() is compiled for self, and for constants.")
    if owner is not translator.itself or hasattr(owner.kind, name):
        purity.refuse_computed_attribute(owner, name)
        found = owner is translator.itself or calls.fold(translator.builder, hasattr, heap.thawed(owner), name)
        translator.builder.note_read("hasattr", name, found)
        return found
    translator.note_attribute(name)
    return translator.condition(translator.compare(ast.IsNot(), translator.value_of(name), MISSING))


def _isinstance(translator: "ObjectTranslator", value: Any, kinds: Any) -> Any:
    builder = translator.builder

    def test(option: Any) -> Any:
        if not (isinstance(option, Scalar) and builder.in_users_code):
            answer = calls.call(translator, isinstance, (option, kinds), {})
            builder.note_read("isinstance", option, kinds, answer)
            return answer
        if python_types.NO_AXES in option.python_types:
            raise Unsupported("isinstance() cannot tell a number from an array with no dimensions. Convert it first.")
        answers = {issubclass(kind, kinds) for kind in python_types.types_of(option)}
        if len(answers) > 1:
            raise python_types.ambiguity(option)
        return answers.pop()

    return translator.each_option(test, value, takes_none=True)


def _has_type(translator: "ObjectTranslator", value: Any, types: tuple[type, ...]) -> Any:
    return translator.each_option(
        lambda option: calls.call(translator, primitives.has_type, (option, types), {}), value
    )


def _dict(translator: "ObjectTranslator", pairs: Any = (), /, **more: Any) -> Any:
    containers.call(translator, made := translator.heap.track(Entries()), "update", pairs, **more)
    return made


def _set(translator: "ObjectTranslator", members: Any = (), /) -> Opaque:
    if isinstance(members, OneShot):  # going through it may change something
        translator.unpack(members)
    else:
        purity.refuse_own_code([members], looks_within=False)
    return translator.new_set()


def _deque(translator: "ObjectTranslator", *arguments: Any, **keywords: Any) -> Opaque:
    purity.refuse_own_code(arguments, looks_within=False)
    return translator.heap.own(
        translator.builder.opaque("a deque cannot be compiled. Use a list, with pop and append.")
    )


SPECIAL: list[tuple[Any, Callable[..., Any]]] = [
    (copy.copy, partial(_copy, is_deep=False)),
    (copy.deepcopy, partial(_copy, is_deep=True)),
    (getattr, _getattr),
    (hasattr, _hasattr),
    (isinstance, _isinstance),
    (primitives.has_type, _has_type),
    (dict, _dict),
    (set, _set),
    (deque, _deque),
]
