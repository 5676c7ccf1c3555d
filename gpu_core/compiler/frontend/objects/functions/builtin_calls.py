"""What a simulator may call of Python's own library beyond other code: keys, decimals, getters and reduce()."""

import collections
import dataclasses
import functools
import math
import operator
import sys
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from typing import Any, cast

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays, purity, remedies
from gpu_core.compiler.frontend.builder import Translation
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.functions import containers
from gpu_core.compiler.frontend.objects.functions.growing import NO_ORDER
from gpu_core.compiler.frontend.objects.layers.unions import UnionTranslator, as_plain_tuple
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.objects.memory.storage import Growing
from gpu_core.compiler.frontend.values import (
    Array,
    Items,
    Iteration,
    OneShot,
    Opaque,
    Unsupported,
    Value,
    View,
    as_number,
    describe,
    is_constant,
    is_number,
)
from gpu_core.compiler.library import numbers as number_library
from gpu_core.compiler.library import ordering, stand_ins

MOST_DECIMALS = 22  # 10 to a higher power is no exact float
NO_DEFAULT = object()
WRITTEN_OUT = ((math.prod, stand_ins.prod), (math.trunc, stand_ins.trunc), (math.copysign, stand_ins.copysign))


def _listed(translator: UnionTranslator, values: Value) -> Value:
    """Return something that can be indexed, with the items that the values have now."""
    if isinstance(values, OneShot | View):
        return containers.gone_through(translator, values)
    if arrays.is_array(values) or isinstance(values, Opaque):
        return values
    if isinstance(values, Growing) and values.kind is set:  # where keys tie, its order decides
        return translator.builder.opaque(NO_ORDER)
    return translator.call(list, values)


def _ranks(translator: UnionTranslator, values: Value, key: Value) -> Value:
    """Call the key on each value. That may change something, so it is done even where the result is not needed."""
    if key is None:
        return values
    return translator.current(translator.inline(ordering.ranks_of, values, key))


def _droppable(
    translator: UnionTranslator, work: Callable[[Value, Value], Value], values: Value, ranks: Value
) -> Value:
    purity.refuse_own_code([ranks], looks_within=True)  # since they are compared
    attempt = partial(translator.unless_needed, work, values, ranks, makes_new=False)
    return translator.unless_ambiguous(attempt, is_view=True)


def _extreme(
    wants_largest: bool, translator: UnionTranslator, *given: Value, key: Value = None, default: Value = NO_DEFAULT
) -> Value:
    values = _listed(translator, given[0] if len(given) == 1 else given)
    ranks = _ranks(translator, values, key)

    def work(values: Value, ranks: Value) -> Value:
        pick = partial(translator.inline, ordering.extreme, values, ranks, wants_largest)
        if default is NO_DEFAULT:
            return pick()
        has_any = translator.condition(translator.iteration(values).length)
        return translator.choose(has_any, pick, lambda: default)

    return _droppable(translator, work, values, ranks)


def _columns_of(translator: UnionTranslator, ranks: Value) -> tuple[Value, ...]:
    """Hold ranks that are numbers in one array, and those that are tuples in an array for each of their parts."""
    if not isinstance(ranks, Items):
        column = ranks if arrays.is_array(ranks) else translator.call(np.asarray, ranks)
        axes = arrays.as_array(translator.builder, column).axes
        if isinstance(ranks, Growing) and len(axes) == 2 and not ranks.storage.column.holds((Array, np.ndarray)):
            return tuple(translator.item(column, (slice(None), part)) for part in range(cast(int, axes[1].length)))
        if len(axes) > 1:
            raise Unsupported("sorted() cannot compare rows whose number varies. Give it a key that is one number.")
        return (column,)
    plain = [as_plain_tuple(rank) for rank in ranks]
    rows = [rank if isinstance(rank, tuple | list) else (rank,) for rank in plain]
    if len({heap.kind_of(rank) for rank in plain}) > 1 or len(set(map(len, rows))) > 1:
        raise Unsupported(
            "sorted() is compiled for numbers of one type, or tuples of them. Give it a key, such as float."
        )
    columns = list(zip(*rows, strict=True))
    for column in columns:
        for part in column:
            if not is_number(part):
                raise Unsupported(f"sorted() cannot compare {describe(part)}. Give it a key that is one number.")
    return tuple(arrays.as_list(translator.builder, column) for column in columns)


def sorted_(translator: UnionTranslator, given: Value, /, *, key: Value = None, reverse: Value = False) -> Value:
    values = _listed(translator, given)
    ranks = _ranks(translator, values, key)

    def work(values: Value, ranks: Value) -> Value:
        if isinstance(ranks, Items) and is_constant((ranks, reverse)):
            known = cast(Sequence[Value], translator.work_out(_constant_order, (heap.thawed(ranks), reverse)))
            return Items(translator.item(values, position) for position in known)
        order = translator.inline(ordering.stable_order, _columns_of(translator, ranks), reverse)
        return reordered(translator, values, order)

    result = _droppable(translator, work, values, ranks)
    return translator.heap.own(result) if isinstance(result, Opaque) else result


def _constant_order(ranks: list[int], is_reversed: bool) -> list[int]:
    return sorted(range(len(ranks)), key=ranks.__getitem__, reverse=is_reversed)


def _are_like_numbers(translator: UnionTranslator, values: Sequence[Value]) -> bool:
    are_numbers = all(is_number(value) and not isinstance(value, Enum) for value in values)
    return are_numbers and len(translator.heap.by_kind(values)) == 1


def reordered(translator: UnionTranslator, values: Value, order: Value) -> Value:
    """Return the list of the values at these positions.

    Like numbers, and like tuples of them, are first put in arrays. Each item would else be a choice among them all.
    """
    builder = translator.builder
    if not isinstance(values, tuple | list) or isinstance(values, Iteration) or not values:
        return translator.inline(ordering.in_order, values, order)
    if _are_like_numbers(translator, values):
        return translator.inline(ordering.in_order, arrays.as_list(builder, tuple(values)), order)
    are_like_tuples = all(type(value) is tuple and value and len(value) == len(values[0]) for value in values)
    columns = list(zip(*values, strict=True)) if are_like_tuples else []
    if columns and all(_are_like_numbers(translator, column) for column in columns):
        held = tuple(arrays.as_list(builder, column) for column in columns)
        return translator.inline(ordering.rows_in_order, held, order)
    return translator.inline(ordering.in_order, values, order)


def _round(translator: UnionTranslator, number: Value, ndigits: Value) -> Value:
    builder = translator.builder

    def work(option: Value, decimals: Value) -> Value:
        if type(decimals) is not int or not 0 <= decimals <= MOST_DECIMALS:
            raise Unsupported(f"round() is compiled for a constant count of decimals, from 0 to {MOST_DECIMALS}.")
        given = as_number(option)
        # Python's own numbers are rounded by their exact values, and NumPy's are scaled first.
        if not python_types.answer_for(given, python_types.IN_NUMPY.__contains__):
            return translator.call(np.round, given, decimals)
        types = frozenset(int if kind is bool else kind for kind in python_types.types_of(given))
        if float not in types:
            return python_types.typed(builder, given, types)
        wide = arithmetic.convert(builder, given, builder.module.real)
        rounded = as_number(translator.inline(number_library.round_exactly, wide, decimals))
        return python_types.typed(builder, rounded, types)

    attempt = partial(translator.each_option, partial(translator.unless_needed, work), number, ndigits)
    return translator.unless_ambiguous(attempt)


def _get(getter: Any, translator: UnionTranslator, owner: Value) -> Value:
    _, keys, *_ = getter.__reduce__()
    translator.builder.note_read("getter", getter, keys)
    found = []
    for key in keys:
        if isinstance(getter, operator.itemgetter):
            found.append(translator.item(owner, key))
        else:
            found.append(functools.reduce(translator.attribute, key.split("."), owner))
    return found[0] if len(found) == 1 else tuple(found)


def _make_getter(kind: type, translator: UnionTranslator, *keys: Value) -> Value:
    if not is_constant(keys):
        raise Unsupported(f"{kind.__name__}() is compiled for constants. Use a lambda.")
    return translator.work_out(kind, keys)


def _written_out(stand_in: Callable[..., Value], translator: UnionTranslator, /, *given: Value, **more: Value) -> Value:
    listed = [containers.gone_through(translator, value) for value in given]
    work = partial(translator.unless_needed, lambda *values: translator.inline(stand_in, *values, **more), *listed)
    return translator.unless_ambiguous(work)


def _only_describes(function: Value) -> bool:
    """Tell whether this makes, from its arguments, something new that is never compiled."""
    pandas = sys.modules.get("pandas")
    if pandas and (function is pandas.DataFrame or function is pandas.Series):
        return True
    return any(function is known for known in (collections.Counter, dataclasses.asdict, dataclasses.astuple))


def _description(function: Value, translator: UnionTranslator, /, *given: Value, **more: Value) -> Opaque:
    listed = [containers.gone_through(translator, value) for value in (*given, *more.values())]
    purity.refuse_own_code(listed, looks_within=True)
    if any(map(purity.is_function, listed)):
        raise Unsupported(remedies.for_call(function))
    return dataclasses.replace(translator.builder.opaque(remedies.for_call(function)), is_view=True)


def translation_of(function: Value, arguments: Arguments, keywords: Keywords) -> Translation | None:
    """Return the translation of a call that is in one of these forms. Other forms are translated as any code's are."""
    names = keywords.keys()
    if (function is min or function is max) and arguments and names and names <= {"key", "default"}:
        return partial(_extreme, function is max)
    if isinstance(function, operator.itemgetter | operator.attrgetter) and len(arguments) == 1 and not names:
        return partial(_get, function)
    if (function is operator.itemgetter or function is operator.attrgetter) and not names:
        return partial(_make_getter, function)
    if function is functools.reduce and len(arguments) in (2, 3) and not names:
        return lambda translator, *given: translator.inline(stand_ins.reduce, *given)
    if _only_describes(function):
        return partial(_description, function)
    if is_constant((arguments, keywords)) and "key" not in names:
        return None
    for known, stand_in in WRITTEN_OUT:
        if function is known:
            return partial(_written_out, stand_in)
    if function is sorted and len(arguments) == 1 and names <= {"key", "reverse"}:
        return sorted_
    given = dict(zip(("number", "ndigits"), arguments, strict=False)) | keywords
    if function is round and given.keys() == {"number", "ndigits"} and given["ndigits"] is not None:
        return _round
    return None
