"""Ranges, and the iterators zip, enumerate, reversed and map, which work out each item as it is asked for."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.values import Iteration, OneShot, Scalar, Undroppable, Unsupported, bounds_of, is_float
from gpu_core.compiler.ir import INT

if TYPE_CHECKING:
    from gpu_core.compiler.frontend.expressions import Expressions


def _as_int(translator: "Expressions", number: Any) -> Any:
    """Python counts in its own integers, whatever the type of the first."""
    arithmetic.common_type(translator.builder, number)  # which refuses what is no number
    if is_float(number):
        raise Unsupported("range() and enumerate() count in integers. Convert with int(), or use while.")
    return arithmetic.convert(translator.builder, number, INT) if isinstance(number, Scalar) else int(number)


def _steps_between(translator: "Expressions", near: Any, far: Any, stride: int) -> Scalar:
    builder = translator.builder
    span = arithmetic.binary(builder, "sub", far, near)
    span = arithmetic.select(builder, arithmetic.compare(builder, "gt", span, 0), span, 0)
    span = Scalar(arithmetic.operand(builder, span, INT), 0, max(0, bounds_of(span)[1]))
    if stride == 1:
        return span
    return arithmetic.binary(builder, "floordiv", arithmetic.binary(builder, "add", span, stride - 1), stride)


def range_of(translator: "Expressions", first: Any, stop: Any = None, step: Any = 1, /) -> Iteration:
    builder = translator.builder
    start = _as_int(translator, 0 if stop is None else first)
    stop = _as_int(translator, first if stop is None else stop)
    if not isinstance(step, int) or step == 0:
        raise Unsupported("range() takes a constant step. Use while.")
    length: Any
    if not isinstance(start, Scalar) and not isinstance(stop, Scalar):
        length = len(range(start, stop, step))
        arithmetic.operand(builder, length, INT)  # which refuses one that is too long
    elif step > 0:
        length = _steps_between(translator, start, stop, step)
    else:
        length = _steps_between(translator, stop, start, -step)

    def item(position: Any) -> Any:
        value = arithmetic.offset(builder, start, position, step)
        if not isinstance(value, Scalar):
            return value
        if step > 0:
            return Scalar(arithmetic.operand(builder, value, INT), bounds_of(start)[0], bounds_of(stop)[1] - 1)
        return Scalar(arithmetic.operand(builder, value, INT), bounds_of(stop)[0] + 1, bounds_of(start)[1])

    return Iteration(length, item)


def _calls_code(*iterables: Any) -> bool:
    return any(isinstance(iterable, OneShot) and iterable.calls_code for iterable in iterables)


def zipped(translator: "Expressions", *iterables: Any, strict: bool = False) -> OneShot:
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
            builder.check(arithmetic.compare(builder, "eq", length, lengths[0]), "zip() was given different lengths")

    def at_end() -> None:
        for part in parts:
            part.at_end()

    def item(position: Any) -> tuple[Any, ...]:
        return tuple(part.item(position) for part in parts)

    return OneShot(
        Iteration(translator.call(min, lengths), item, is_mixed, at_end), translator.loop, _calls_code(*iterables)
    )


def enumerated(translator: "Expressions", iterable: Any, start: Any = 0) -> OneShot:
    items = translator.iteration(iterable)
    start = _as_int(translator, start)

    def item(position: Any) -> tuple[Any, Any]:
        return arithmetic.offset(translator.builder, start, position, 1), items.item(position)

    return OneShot(items._replace(item=item), translator.loop, _calls_code(iterable))


def backwards(translator: "Expressions", iterable: Any) -> OneShot:
    if isinstance(iterable, OneShot):
        raise Undroppable("an iterator cannot be reversed. Use list().")
    builder = translator.builder
    items = translator.iteration(iterable)

    def item(position: Any) -> Any:
        last = arithmetic.offset(builder, items.length, -1, 1)
        at = arithmetic.offset(builder, last, position, -1)
        return items.item(replace(at, low=0, high=bounds_of(items.length)[1] - 1) if isinstance(at, Scalar) else at)

    return OneShot(items._replace(item=item), translator.loop)


def mapped(translator: "Expressions", function: Any, *iterables: Any) -> OneShot:
    arguments = translator.iteration(zipped(translator, *iterables))

    def item(position: Any) -> Any:
        return translator.call(function, *arguments.item(position))

    return OneShot(arguments._replace(item=item), translator.loop, calls_code=True)
