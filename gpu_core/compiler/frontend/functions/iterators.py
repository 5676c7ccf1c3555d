"""Ranges, and the iterators zip, enumerate, reversed and map, which work out each item as it is asked for."""

from dataclasses import replace
from typing import cast

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.operators import Comparison, Operator
from gpu_core.compiler.frontend.values import (
    Integer,
    Iteration,
    OneShot,
    Scalar,
    Undroppable,
    Unsupported,
    Value,
    as_number,
    bounds_of,
    is_float,
)
from gpu_core.compiler.ir import INT


def _as_int(builder: Builder, value: Value) -> Integer:
    """Convert an end of a count. Python counts in its own integers, whatever the type of the first."""
    number = as_number(value)
    if is_float(number):
        raise Unsupported("range() and enumerate() count in integers. Convert with int(), or use while.")
    return arithmetic.convert(builder, number, INT) if isinstance(number, Scalar) else int(number)


def _steps_between(builder: Builder, near: Integer, far: Integer, stride: int) -> Scalar:
    difference = arithmetic.binary(builder, Operator.SUB, far, near)
    is_ahead = arithmetic.compare(builder, Comparison.GT, difference, 0)
    ahead = arithmetic.select(builder, is_ahead, difference, 0)
    span = Scalar(arithmetic.operand(builder, ahead, INT), 0, max(0, bounds_of(ahead)[1]))
    if stride == 1:
        return span
    rounded_up = arithmetic.binary(builder, Operator.ADD, span, stride - 1)
    return arithmetic.binary(builder, Operator.FLOORDIV, rounded_up, stride)


def range_of(translator: Evaluator, first: Value, second: Value = None, step: Value = 1, /) -> Iteration:
    builder = translator.builder
    start = _as_int(builder, 0 if second is None else first)
    stop = _as_int(builder, first if second is None else second)
    if not isinstance(step, int) or step == 0:
        raise Unsupported("range() takes a constant step. Use while.")
    length: Integer
    if not isinstance(start, Scalar) and not isinstance(stop, Scalar):
        length = len(range(start, stop, step))
        arithmetic.operand(builder, length, INT)  # which refuses one that is too long
    elif step > 0:
        length = _steps_between(builder, start, stop, step)
    else:
        length = _steps_between(builder, stop, start, -step)

    def item(position: Integer) -> Integer:
        value = arithmetic.offset(builder, start, position, step)
        if not isinstance(value, Scalar):
            return value
        if step > 0:
            return Scalar(arithmetic.operand(builder, value, INT), bounds_of(start)[0], bounds_of(stop)[1] - 1)
        return Scalar(arithmetic.operand(builder, value, INT), bounds_of(stop)[0] + 1, bounds_of(start)[1])

    return Iteration(length, item)


def _calls_code(*iterables: Value) -> bool:
    return any(isinstance(iterable, OneShot) and iterable.calls_code for iterable in iterables)


def zipped(translator: Evaluator, *iterables: Value, strict: bool = False) -> OneShot:
    builder = translator.builder
    parts = [translator.iteration(iterable) for iterable in iterables]
    lengths = tuple(part.length for part in parts)
    is_mixed = any(part.is_mixed for part in parts)
    if is_mixed and not all(isinstance(length, int) for length in lengths):
        raise Unsupported("zip() cannot pair a tuple with something whose length varies. Make the tuple an array.")
    # Python would take an item too many from an iterator that is longer than the rest.
    if _calls_code(*iterables) and len(set(lengths)) > 1:
        raise Undroppable("zip() is compiled for a map() only beside others of its length. Use list().")
    if strict:
        for length in lengths[1:]:
            is_as_long = arithmetic.compare(builder, Comparison.EQ, length, lengths[0])
            builder.check(is_as_long, "zip() was given different lengths")

    def at_end() -> None:
        for part in parts:
            part.at_end()

    def item(position: Integer) -> tuple[Value, ...]:
        return tuple(part.item(position) for part in parts)

    shortest = cast(Integer, translator.call(min, lengths))
    return OneShot(Iteration(shortest, item, is_mixed, at_end), translator.loop, _calls_code(*iterables))


def enumerated(translator: Evaluator, iterable: Value, start: Value = 0) -> OneShot:
    items = translator.iteration(iterable)
    first = _as_int(translator.builder, start)

    def item(position: Integer) -> tuple[Integer, Value]:
        return arithmetic.offset(translator.builder, first, position, 1), items.item(position)

    return OneShot(items._replace(item=item), translator.loop, _calls_code(iterable))


def backwards(translator: Evaluator, iterable: Value) -> OneShot:
    if isinstance(iterable, OneShot):
        raise Undroppable("an iterator cannot be reversed. Use list().")
    builder = translator.builder
    items = translator.iteration(iterable)

    def item(position: Integer) -> Value:
        last = arithmetic.offset(builder, items.length, -1, 1)
        mirrored = arithmetic.offset(builder, last, position, -1)
        if isinstance(mirrored, Scalar):
            mirrored = replace(mirrored, low=0, high=bounds_of(items.length)[1] - 1)
        return items.item(mirrored)

    return OneShot(items._replace(item=item), translator.loop)


def mapped(translator: Evaluator, function: Value, *iterables: Value) -> OneShot:
    arguments = translator.iteration(zipped(translator, *iterables))

    def item(position: Integer) -> Value:
        return translator.call(function, *cast(tuple[Value, ...], arguments.item(position)))

    return OneShot(arguments._replace(item=item), translator.loop, calls_code=True)
