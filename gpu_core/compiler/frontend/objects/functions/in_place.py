"""A simulator's +=, and the like. They change a list or an array itself, and give any other name a new value."""

from dataclasses import replace
from functools import partial

import numpy as np

from gpu_core.compiler.frontend import arrays, purity
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.functions import containers
from gpu_core.compiler.frontend.objects.layers.attributes import AttributeTranslator
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.operators import Operator
from gpu_core.compiler.frontend.translator import Reference
from gpu_core.compiler.frontend.values import Items, Opaque, Scalar, Unsupported, Value, describe

CHANGES_NO_AXES = "an array with no dimensions cannot be changed in place. Hold it as a float."


def augment(translator: AttributeTranslator, operator: Operator, old: Value, change: Value, target: Reference) -> None:
    def augment_one(held: Value) -> None:
        if containers.is_container(held):
            _augment_collection(translator, operator, held, change)
        elif isinstance(held, Scalar) and python_types.NO_AXES in held.python_types:
            # It may be a view of an array, or another name may share it. That would have to change too.
            if translator.builder.module.has_views_without_axes or _count_without_axes(translator) != 1:
                raise Unsupported(CHANGES_NO_AXES)
            translator.each_option(partial(_augment_number, translator, operator, held, target), change)
        elif isinstance(held, np.ndarray) and held.ndim == 0:
            raise Unsupported(CHANGES_NO_AXES)
        elif isinstance(held, Opaque) and held.is_view:
            raise held.refusal()
        elif arrays.is_array(held):
            translator.each_option(partial(_augment_array, translator, operator, held), change, within=True)
        else:
            purity.refuse_own_code([held], looks_within=False)
            if heap.changes_in_place(held):
                raise Unsupported(f"a {type(held).__name__} cannot be changed in place. Use a NumPy array.")
            target.write(translator.binary(operator, held, change))

    translator.each_option(augment_one, translator.current(old))


def _count_without_axes(translator: AttributeTranslator) -> int:
    """Count the variables and attributes that may hold an array with no dimensions."""
    values = [translator.value_of(name) for name in translator.cells]
    for frame in translator.frames:
        values += [translator.current(value) for name, value in frame.variables.items() if isinstance(name, str)]
    return sum(_count_within(translator.in_full(value)) for value in values)


def _count_within(value: Value) -> int:
    if isinstance(value, Scalar):
        return int(python_types.NO_AXES in value.python_types)
    return 0 if type(value) is list else sum(map(_count_within, heap.parts_of(value)))


def _augment_number(
    translator: AttributeTranslator, operator: Operator, held: Scalar, target: Reference, change: Value
) -> None:
    """Change what may be an array or NumPy's number. The two mean the same here, so long as the type stays."""
    new = translator.binary(operator, held, change)
    if not isinstance(new, Scalar) or python_types.types_of(new) != python_types.types_of(held):
        raise Unsupported("an array with no dimensions keeps its type as it changes. Hold it as a float.")
    target.write(replace(new, python_types=held.python_types))


def _augment_collection(translator: AttributeTranslator, operator: Operator, held: Value, change: Value) -> None:
    if operator != Operator.ADD:
        if heap.family_of(held) is set and operator != Operator.OR:
            raise Unsupported("a set is compiled with no operator in place but |=. Assign a new one.")
        if isinstance(held, Items | list):
            raise Unsupported("a list is compiled with no operator in place but +=. Assign a new one.")
        containers.call(translator, held, "update", change)
        return
    # A list plus an array is a new array, and leaves the list as it was.
    may_be_array = any(map(arrays.is_array, heap.options_of(change))) or isinstance(change, Opaque)
    if may_be_array and not isinstance(held, Opaque):
        raise Unsupported(f"+= cannot be compiled for a list and {describe(change)}. Use extend(), or an array.")
    containers.call(translator, held, "extend", change)


def _augment_array(translator: AttributeTranslator, operator: Operator, held: Value, change: Value) -> None:
    """Change an array in place, so that every view of it changes. It keeps its type."""
    builder = translator.builder
    target = arrays.as_array(builder, held)
    new = arrays.as_array(builder, translator.binary(operator, held, change))
    if builder.follows_python:
        kind = python_types.only_type(target)
        if not all(np.can_cast(result, kind, "same_kind") for result in python_types.types_of(new)):
            raise Unsupported(f"NumPy cannot put this result into an array of {np.dtype(kind)}. Assign a new one.")
    arrays.assign(builder, target, new)
