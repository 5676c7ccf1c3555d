"""Having Python work out a call whose arguments are all constants."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from gpu_core.compiler.frontend import arrays, purity
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.values import Items, Raised, Value, as_number


def work_out(
    builder: Builder, function: Callable[..., Value], arguments: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    """Call the function. It cannot write to an array that it is given, and whatever it raises is a refusal."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            result = function(*map(_read_only, arguments), **keywords)
    except Exception as error:  # the user's constants may fail in any way at all
        raise Raised(error) from None
    if builder.follows_python:
        builder.module.reads.note_answer(function, (*arguments, *keywords.values()), result)
    return result


def _read_only(value: Value) -> Value:
    if not isinstance(value, np.ndarray):
        return value
    view = value.view()
    view.flags.writeable = False
    return view


def _with_parts(values: Sequence[Value]) -> Iterator[Value]:
    for value in values:
        yield value
        yield from purity.parts_within(value)


def as_own(builder: Builder, result: Value, function: Callable[..., Value], arguments: Sequence[Value]) -> Value:
    """Make a new list or array into one that the code can change. A part or a view of an argument stays a constant."""
    if isinstance(result, list):
        is_a_part = any(result is part for part in _with_parts(arguments))
        return result if is_a_part else Items(result)
    if not isinstance(result, np.ndarray):
        return result
    given = _with_parts((*arguments, getattr(function, "__self__", None)))
    viewed = [part for part in given if isinstance(part, np.ndarray) and np.may_share_memory(part, result)]
    if result.ndim == 0 and builder.follows_python:
        builder.seen_as_numbers.update(arrays.as_array(builder, part).buffer for part in viewed)
        number = as_number(result[()])
        return python_types.typed(builder, number, python_types.types_of(number) | {python_types.NO_AXES})
    if result.ndim == 0 or result.size > arrays.MOST_LOCAL or viewed:
        return result[()]
    return arrays.copy(builder, result)
