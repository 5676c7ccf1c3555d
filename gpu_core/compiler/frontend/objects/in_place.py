"""A simulator's +=, and the like. They change a list or an array itself, and give any other name a new value."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gpu_core.compiler.frontend import arrays, purity
from gpu_core.compiler.frontend.objects import containers, heap, python_types
from gpu_core.compiler.frontend.objects.unions import UnionTranslator
from gpu_core.compiler.frontend.values import Items, Opaque, Scalar, Unsupported, describe

if TYPE_CHECKING:
    from gpu_core.compiler.frontend.objects.statements import ObjectTranslator


def augment(
    translator: "ObjectTranslator", operator: type, old: Any, change: Any, write: Callable[[Any], None]
) -> None:
    def augment_one(held: Any, by: Any) -> None:
        is_number_without_axes = isinstance(held, Scalar) and python_types.NO_AXES in held.python_types
        if isinstance(held, containers.COLLECTIONS) or (isinstance(held, Opaque) and held.cell):
            _augment_collection(translator, operator, held, by)
        elif is_number_without_axes and _count_without_axes(translator) == 1:  # so no other name can share it
            translator.each_option(partial(_augment_number, translator, operator, held, write), by)
        elif is_number_without_axes or (isinstance(held, np.ndarray) and held.ndim == 0):
            raise Unsupported("an array with no dimensions cannot be changed in place. Hold it as a float.")
        elif isinstance(held, Opaque) and held.is_view:
            raise held.refusal()
        elif arrays.is_array(held):
            translator.each_option(partial(_augment_array, translator, operator, held), by, within=True)
        else:
            purity.refuse_own_code([held], looks_within=False)
            write(translator.binary(operator, held, by))

    translator.each_option(lambda held: augment_one(held, change), translator.current(old))


def _count_without_axes(translator: "ObjectTranslator") -> int:
    """Count the variables and attributes that may hold an array with no dimensions."""
    values = [translator.value_of(name) for name in translator.cells]
    for frame in translator.frames:
        values += [translator.current(value) for name, value in frame.variables.items() if isinstance(name, str)]
    numbers = [number for value in values for number in heap.find_all(Scalar, value)]
    return sum(python_types.NO_AXES in number.python_types for number in numbers)


def _augment_number(
    translator: UnionTranslator, operator: type, held: Scalar, write: Callable[[Any], None], change: Any
) -> None:
    """It may be an array or NumPy's number, which mean the same here so long as its type stays."""
    new = translator.binary(operator, held, change)
    if not isinstance(new, Scalar) or python_types.types_of(new) != python_types.types_of(held):
        raise Unsupported("an array with no dimensions keeps its type as it changes. Hold it as a float.")
    write(replace(new, python_types=held.python_types))


def _augment_collection(translator: UnionTranslator, operator: type, held: Any, change: Any) -> None:
    # A list plus an array is a new array, and leaves the list as it was.
    is_numpys = any(map(arrays.is_array, heap.options_of(change))) or isinstance(change, Opaque)
    if operator is ast.Add and is_numpys and not isinstance(held, Opaque):
        raise Unsupported(f"+= cannot be compiled for a list and {describe(change)}. Use extend(), or an array.")
    if operator is not ast.Add and isinstance(held, Items | list):
        raise Unsupported("a list is compiled with no operator in place but +=. Assign a new one.")
    containers.call(translator, held, "extend" if operator is ast.Add else "update", change)


def _augment_array(translator: UnionTranslator, operator: type, held: Any, change: Any) -> None:
    """The array changes in place, so that every view of it does, and keeps its type."""
    builder = translator.builder
    target = arrays.as_array(builder, held)
    new = arrays.as_array(builder, translator.binary(operator, held, change))
    if builder.follows_python:
        kind = python_types.only_type(target)
        if not all(np.can_cast(result, kind, "same_kind") for result in python_types.types_of(new)):
            raise Unsupported(f"NumPy cannot put this result into an array of {np.dtype(kind)}. Assign a new one.")
    arrays.assign(builder, target, new)
