"""What can be called: the user's functions, ours, and a part of `math`, NumPy and the builtins."""

import builtins
import difflib
import inspect
import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from enum import EnumMeta
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from gpu_core.compiler import arithmetic, arrays, source
from gpu_core.compiler.builder import Builder, Place
from gpu_core.compiler.ir import BOOL, FLOAT32, FLOAT64, INT, UINT32, UINT64, Instruction
from gpu_core.compiler.library import arrays as array_library
from gpu_core.compiler.library import math as math_library
from gpu_core.compiler.library import numbers as number_library
from gpu_core.compiler.library import primitives
from gpu_core.compiler.splice import InBuffer, Routine, splice
from gpu_core.compiler.teams import TEAMS
from gpu_core.compiler.values import (
    Array,
    Axis,
    Instance,
    Items,
    Iteration,
    Method,
    Opaque,
    Scalar,
    Unsupported,
    Visit,
    bounds_of,
    describe,
    is_constant,
    is_float,
)

if TYPE_CHECKING:
    from gpu_core.compiler.expressions import Expressions

Translation = Callable[..., Any]  # takes the translator, and then the call's arguments
DRAWS = "random numbers from elsewhere would not repeat. Draw them from self.np_random."
PURE_BUILTINS = [
    "abs",
    "all",
    "any",
    "bool",
    "divmod",
    "float",
    "int",
    "isinstance",
    "len",
    "max",
    "min",
    "pow",
    "range",
    "round",
    "sorted",
    "sum",
    "tuple",
]
PURE_METHODS = ("get", "items", "keys", "values", "index", "count", "startswith", "endswith", "bit_length")
READ_FILES = ("load", "loadtxt", "genfromtxt", "fromfile", "memmap", "save", "savez", "savetxt", "seterr")


def fold(
    builder: Builder, function: Callable[..., Any], *arguments: Any, keep_array: bool = False, **keywords: Any
) -> Any:
    """Have Python work it out. An array that results is the code's own, and may be written."""
    try:
        with np.errstate(all="ignore"):
            result = function(*map(_read_only, arguments), **keywords)
    except Exception as error:  # the user's constants may fail in any way at all
        raise Unsupported(f"{type(error).__name__}: {error}.") from None
    if keep_array or not isinstance(result, np.ndarray | list):
        return result
    if isinstance(result, list):
        is_a_part = any(
            result is part for each in arguments if isinstance(each, list | tuple) for part in (each, *each)
        )
        return result if is_a_part else Items(result)
    given = (*arguments, getattr(function, "__self__", None))
    is_view = any(isinstance(each, np.ndarray) and np.may_share_memory(each, result) for each in given)
    if result.ndim == 0 or result.size > arrays.MOST_LOCAL or is_view:
        return result[()]
    return arrays.copy(builder, arrays.as_array(builder, result))


def _read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _module_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(function, np.ufunc):
        return "numpy"
    return getattr(function, "__module__", None) or type(owner).__module__


def is_pure(function: Any) -> bool:
    name, module = getattr(function, "__name__", ""), _module_of(function)
    if isinstance(getattr(function, "__self__", None), dict | tuple | list | str | int):
        return name in PURE_METHODS
    if module == "builtins":
        return name in PURE_BUILTINS
    is_numeric = module.partition(".")[0] in ("math", "numpy") and name not in READ_FILES
    return is_numeric or isinstance(function, EnumMeta) or function is primitives.fma


def call(translator: "Expressions", function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    builder = translator.builder
    if isinstance(function, Method):
        function, arguments = function.function, (function.owner, *arguments)
    elif (
        inspect.ismethod(function)
        and source.is_users(function.__func__)
        and not _is_library(translator, function.__func__)
    ):
        function, arguments = function.__func__, (function.__self__, *arguments)
    if isinstance(function, Routine):
        return splice(builder, function, arguments)
    if not callable(function) or not is_constant(function):
        raise Unsupported(f"{describe(function)} cannot be called.")
    if _module_of(function).startswith(("numpy.random", "random", "_random", "secrets")):
        raise Unsupported(DRAWS)
    if is_pure(function) and function not in ALWAYS_TRANSLATED and is_constant((arguments, keywords)):
        return fold(builder, function, *arguments, **keywords)
    name = getattr(function, "__name__", describe(function))
    if isinstance(function, Hashable) and (translation := FUNCTIONS.get(function)):
        try:
            inspect.signature(translation).bind(translator, *arguments, **keywords)
        except TypeError as error:
            raise Unsupported(f"{name}() is compiled only in its plain form: {error}.") from None
        return translation(translator, *arguments, **keywords)
    if getattr(function, "takes_size", False):
        return _draw(translator, function, arguments, keywords)
    if isinstance(function, FunctionType) and not _is_library(translator, function):
        return translator.inline(function, *arguments, **keywords)
    if function is print:
        raise Unsupported("nothing can be printed while training. Use assert to check a value.")
    raise Unsupported(
        f"{name}() cannot be compiled. Write it out with arithmetic, loops and the functions that the manual lists."
    )


def _is_library(translator: "Expressions", function: Callable[..., Any]) -> bool:
    """Another package's. The user's own may be installed too."""
    package = function.__globals__.get("__name__", "").partition(".")[0]
    callers = {frame.function.__globals__.get("__name__", "").partition(".")[0] for frame in translator.frames}
    is_theirs = source.is_users(function) and source.is_installed(package, function.__code__.co_filename)
    return is_theirs and package not in callers and translator.builder.users_place is not None


def _draw(translator: "Expressions", method: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """A distribution, with NumPy's `size` and arrays of parameters."""
    names = [name for name, each in inspect.signature(method).parameters.items() if each.kind is not each.KEYWORD_ONLY]
    given = dict(zip([*names, "size"], arguments, strict=False)) | keywords
    size = given.pop("size", None)
    if len(arguments) > len(names) + 1:
        raise Unsupported(f"{method.__name__}() takes {', '.join([*names[1:], 'size'])}.")
    shape = None if size is None else _shape(size)
    draw_one = lambda *values: translator.inline(method, **dict(zip(given, values, strict=True)))  # noqa: E731
    return arrays.elementwise(translator.builder, draw_one, list(given.values()), shape)


def _shape(size: Any) -> tuple[int, ...]:
    shape = tuple(size) if isinstance(size, tuple) else (size,)
    if not all(isinstance(each, int | np.integer) and each >= 0 for each in shape):
        raise Unsupported(
            "an array's size must be a constant, such as self.n_actions. Make the largest, and slice it with [:n]."
        )
    return tuple(map(int, shape))


def suggest_attribute(owner: Instance, name: str) -> str:
    known = [each for each in (*owner.attributes, *dir(owner.kind)) if not each.startswith("_")]
    if close := difflib.get_close_matches(name, known, 1):
        return f"Did you mean {close[0]}?"
    return f"It has {', '.join(sorted(set(known)))}."


def attribute_of_array(builder: Builder, owner: Any, name: str) -> Any:
    if name in METHODS:
        return Method(METHODS[name], owner)
    if not isinstance(owner, Array) or name not in ("shape", "size", "ndim"):
        raise Unsupported(f"{describe(owner)} has no {name} here. It has shape, size, ndim, {', '.join(METHODS)}.")
    builder.module.uses_state_numbers |= name != "ndim" and any(axis.by_state for axis in owner.axes)
    if name == "size":
        return owner.shape[0] if len(owner.axes) == 1 else fold(builder, math.prod, owner.shape)
    return owner.shape if name == "shape" else len(owner.axes)


def range_of(translator: "Expressions", first: Any, stop: Any = None, step: Any = 1, /) -> Iteration:
    builder, (start, stop) = translator.builder, (0, first) if stop is None else (first, stop)
    if any(map(is_float, (start, stop))) or not isinstance(step, int) or step == 0:
        raise Unsupported("range() takes integers, and a constant step. Convert with int(), or use while.")
    arithmetic.common_type(builder, start, stop)
    if is_constant((start, stop)):
        length: Any = len(range(start, stop, step))
        arithmetic.operand(builder, length, INT)  # which refuses one that is too long
    else:
        near, far = (start, stop) if step > 0 else (stop, start)
        span = arithmetic.binary(builder, "sub", far, near)
        span = arithmetic.select(builder, arithmetic.compare(builder, "gt", span, 0), span, 0)
        span = Scalar(arithmetic.operand(builder, span, INT), 0, max(0, bounds_of(span)[1]))
        length = (
            span
            if abs(step) == 1
            else arithmetic.binary(
                builder, "floordiv", arithmetic.binary(builder, "add", span, abs(step) - 1), abs(step)
            )
        )

    def item(position: Any) -> Any:
        value = arithmetic.offset(builder, start, position, step)
        if not isinstance(value, Scalar):
            return value
        (start_low, start_high), (stop_low, stop_high) = bounds_of(start), bounds_of(stop)
        return Scalar(
            arithmetic.operand(builder, value, INT),
            *((start_low, stop_high - 1) if step > 0 else (stop_low + 1, start_high)),
        )

    return Iteration(length, item)


def _zip(translator: "Expressions", *iterables: Any, strict: bool = False) -> Iteration:
    parts = [translator.iteration(each) for each in iterables]
    is_mixed = any(part.is_mixed for part in parts)
    if is_mixed and not all(isinstance(part.length, int) for part in parts):
        raise Unsupported("zip() cannot pair a tuple with something whose length varies. Make the tuple an array.")
    for part in parts[1:] if strict else ():
        translator.builder.check(
            arithmetic.compare(translator.builder, "eq", part.length, parts[0].length),
            "zip() was given different lengths",
        )
    length = translator.call(min, tuple(part.length for part in parts))
    return Iteration(length, lambda position: tuple(part.item(position) for part in parts), is_mixed)


def _enumerate(translator: "Expressions", iterable: Any, start: Any = 0) -> Iteration:
    length, item, is_mixed = translator.iteration(iterable)
    return Iteration(
        length, lambda position: (arithmetic.offset(translator.builder, start, position, 1), item(position)), is_mixed
    )


def _reversed(translator: "Expressions", iterable: Any) -> Iteration:
    builder, (length, item, is_mixed) = translator.builder, translator.iteration(iterable)

    def from_end(position: Any) -> Any:
        at = arithmetic.offset(builder, arithmetic.offset(builder, length, -1, 1), position, -1)
        return item(replace(at, low=0, high=bounds_of(length)[1] - 1) if isinstance(at, Scalar) else at)

    return Iteration(length, from_end, is_mixed)


def _conversion(kind: np.dtype | None) -> Translation:
    """None is the module's float."""
    return lambda translator, value: arithmetic.convert(
        translator.builder, value, kind or translator.builder.module.real
    )


def _dtype(builder: Builder, given: Any) -> np.dtype:
    return arithmetic.element_type(builder, fold(builder, np.dtype, given))


def _astype(translator: "Expressions", value: Any, dtype: Any) -> Any:
    kind = _dtype(translator.builder, dtype)
    is_narrow = arithmetic.is_narrow(translator.builder, np.dtype(dtype))

    def convert(number: Any) -> Scalar:
        converted = arithmetic.convert(translator.builder, number, kind)
        if is_narrow:
            limits = np.iinfo(dtype)
            ends = (max(limits.min, arithmetic.LEAST), converted), (converted, min(limits.max, arithmetic.MOST))
            for pair in ends:
                translator.builder.check(
                    arithmetic.compare(translator.builder, "le", *pair), f"a number does not fit in {limits.dtype}"
                )
        return replace(converted, is_narrow=is_narrow)

    return arrays.elementwise(translator.builder, convert, [value])


def _array(translator: "Expressions", value: Any, dtype: Any = None) -> Any:
    value = Items(translator.unpack(value)) if isinstance(value, Iteration) else value
    return (
        arrays.elementwise(translator.builder, lambda each: each, [value])
        if dtype is None
        else _astype(translator, value, dtype)
    )


def _as_array(translator: "Expressions", value: Any, dtype: Any = None) -> Array:
    array = arrays.as_array(translator.builder, value)
    is_as_wanted = dtype is None or _dtype(translator.builder, dtype) == array.buffer.type
    if not is_as_wanted:
        return _astype(translator, array, dtype)
    if dtype is None or array.buffer.type != INT or not translator.builder.heap:
        return array
    # Whether NumPy copies depends on a width of integer that compiled code does not keep.
    either = arrays.copy(translator.builder, array)
    translator.builder.originals[either.buffer] = {array.buffer, *translator.builder.originals.get(array.buffer, ())}
    return either


def _full(translator: "Expressions", shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    builder = translator.builder
    kind = arithmetic.common_type(builder, fill_value) if dtype is None else _dtype(builder, dtype)
    arrays.fill(
        builder, array := arrays.new_array(builder, _shape(shape), kind), arithmetic.convert(builder, fill_value, kind)
    )
    array.buffer.is_narrow = dtype is not None and arithmetic.is_narrow(builder, np.dtype(dtype))
    return array


def _filled(value: int) -> Translation:
    return lambda translator, shape, dtype=float: _full(translator, shape, value, dtype)


def _filled_like(value: int) -> Translation:
    def translation(translator: "Expressions", like: Any, dtype: Any = None) -> Array:
        array = arrays.as_array(translator.builder, like)
        return _full(
            translator, attribute_of_array(translator.builder, array, "shape"), value, dtype or array.buffer.type
        )

    return translation


def _on_elements(function: Any) -> Translation:
    """One of our functions of numbers, broadcast over arrays."""
    return lambda translator, /, *values, **options: arrays.elementwise(
        translator.builder, partial(translator.call, function, **options), values
    )


def _instruction(name: str, operands: int = 1) -> Translation:
    def translation(translator: "Expressions", /, *values: Any) -> Any:
        if len(values) != operands:
            raise Unsupported(f"this function is compiled with {operands} argument{'s' * (operands > 1)}, and no more.")
        return arrays.elementwise(translator.builder, partial(arithmetic.apply, translator.builder, name), values)

    return translation


def _inlined(function: Any) -> Translation:
    return lambda translator, /, *values, **keywords: translator.call(function, *values, **keywords)


def _on_array(function: Any) -> Translation:
    """One of our functions whose first argument is an array. It does not take NumPy's `axis` and the like."""
    return lambda translator, first, /, *rest, **keywords: translator.inline(
        function, arrays.as_array(translator.builder, first), *rest, **keywords
    )


def _where(translator: "Expressions", condition: Any, *choices: Any) -> Any:
    if not choices:
        return (translator.call(np.flatnonzero, condition),)
    if len(choices) != 2:
        raise Unsupported("np.where() takes a condition, and then two choices or none.")
    return arrays.elementwise(translator.builder, partial(arithmetic.select, translator.builder), [condition, *choices])


def _view(translator: "Expressions", value: Scalar, kind: Any) -> Scalar:
    if not isinstance(value, Scalar) or translator.builder.in_users_code:
        raise Unsupported("view() cannot be compiled. Convert with astype(), int() or float().")
    return Scalar(translator.builder.emit("bitcast", np.dtype(kind), value.operand))


def _isinstance(translator: "Expressions", value: Any, kinds: Any) -> bool:
    if isinstance(value, Opaque):
        raise value.refusal()
    if isinstance(value, Scalar):
        plain = {"b": bool, "f": float, "i": int, "u": int}[value.type.kind]
        return issubclass(plain, kinds) or issubclass(value.type.type, kinds)
    return issubclass(
        value.kind if isinstance(value, Instance) else {Array: np.ndarray, Items: list}.get(type(value), type(value)),
        kinds,
    )


def _below(translator: "Expressions", bits: Scalar, count: Any) -> Scalar:
    builder = translator.builder
    wide = [arithmetic.convert(builder, arithmetic.convert(builder, each, UINT32), UINT64) for each in (bits, count)]
    share = arithmetic.binary(builder, "shr", arithmetic.binary(builder, "mul", *wide), 32)
    return Scalar(arithmetic.operand(builder, share, INT), 0, max(0, bounds_of(count)[1] - 1))


def _pick_of_few(translator: "Expressions", values: Array, floor: Any, bits: Scalar) -> Scalar:
    builder = translator.builder
    floor, *numbers = (arithmetic.operand(builder, each, FLOAT32) for each in (floor, *translator.unpack(values)))
    return Scalar(
        builder.emit("pick", INT, floor, arithmetic.operand(builder, bits, UINT32), *numbers), 0, len(numbers) - 1
    )


def _within(translator: "Expressions", value: Any, count: int, is_state: bool = False) -> Scalar:
    return Scalar(arithmetic.operand(translator.builder, value, INT), 0, count - 1, is_state)


def _visited(translator: "Expressions", state: Scalar, tiles: Any, legal: Any) -> Scalar:
    return replace(state, visit=Visit(tuple(tiles), legal and tuple(legal)))


def _tiles_of(translator: "Expressions", state: Any) -> tuple[Any, ...]:
    if isinstance(state, Scalar) and state.visit:
        return state.visit.tiles
    return tuple(translator.call(translator.builder.module.tiles_of, state))


def _call_python(translator: "Expressions", request: Any, numbers: Array) -> None:
    asked = arithmetic.operand(translator.builder, request, INT)
    translator.builder.add(Instruction("call_python", None, (asked,), numbers.buffer))


def _require(translator: "Expressions", holds: Any, problem: str, method: Method) -> None:
    code = method.function.__code__
    translator.builder.places.append(Place(code.co_filename, code.co_firstlineno, source.is_users(method.function)))
    if holds is None:
        raise Unsupported(problem)
    translator.builder.check(holds, problem)
    translator.builder.places.pop()


def _summary_of(translator: "Expressions", values: Any) -> Any:
    summaries = translator.builder.module.summaries.get(values.buffer) if isinstance(values, Array) else None
    if summaries is None or summaries.attributes["tables"] > 1:
        return None
    is_row = values.axes == (Axis(summaries.attributes["n_actions"], 0, 1),) and values.column == 0
    return (summaries, values.row) if is_row else None


def _has_no_nan(translator: "Expressions", values: Array) -> bool:
    return values.buffer in translator.builder.module.never_nan


MATH = {
    name: getattr(math_library, name) for name in ("exp", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "tanh")
}
MATH |= {name: getattr(number_library, name) for name in ("isnan", "isinf", "isfinite")}
REDUCTIONS = {
    name: getattr(array_library, f"{name}_")
    for name in ("max", "min", "sum", "prod", "mean", "var", "std", "argmax", "argmin", "any", "all", "cumsum", "dot")
}
FUNCTIONS: dict[Any, Translation] = {
    **{getattr(np, name): _on_elements(function) for name, function in MATH.items()},
    **{getattr(math, name): _inlined(function) for name, function in MATH.items()},
    **{
        getattr(math, name): _inlined(getattr(math_library, f"checked_{name}"))
        for name in ("sqrt", "log", "log2", "log10")
    },
    **{getattr(np, name): _on_array(function) for name, function in REDUCTIONS.items()},
    **{
        getattr(builtins, name): _inlined(getattr(array_library, f"builtin_{name}"))
        for name in ("max", "min", "sum", "any", "all")
    },
    **{
        getattr(np, name): _on_elements(getattr(number_library, name))
        for name in ("maximum", "minimum", "clip", "sign", "square", "ceil")
    },
    np.power: _on_elements(math_library.power),
    **{
        getattr(np, f"logical_{name}"): _on_elements(getattr(number_library, f"logical_{name}"))
        for name in ("and", "or", "not")
    },
    np.isclose: _on_elements(number_library.isclose),
    np.sort: _on_array(array_library.sort),
    np.roll: _on_array(array_library.roll),
    np.linalg.norm: _on_array(array_library.norm),
    **{getattr(np, name): _inlined(getattr(array_library, name)) for name in ("array_equal", "append", "concatenate")},
    np.hypot: _on_elements(math_library.hypot),
    math.hypot: _inlined(math_library.hypot),
    **dict.fromkeys((np.radians, np.deg2rad, math.radians), _on_elements(number_library.radians)),
    **dict.fromkeys((np.degrees, np.rad2deg, math.degrees), _on_elements(number_library.degrees)),
    **{getattr(np, name): _instruction(name) for name in ("sqrt", "floor", "rint")},
    **dict.fromkeys((np.round, np.around), _on_elements(number_library.round_)),
    np.fmod: _instruction("rem", 2),
    **dict.fromkeys((np.fabs, math.fabs), _instruction("abs")),
    **dict.fromkeys((abs, np.abs), _on_elements(number_library.absolute)),
    pow: _inlined(math_library.power),
    math.pow: _inlined(math_library.power_of_floats),
    math.floor: _inlined(number_library.round_down),
    math.ceil: _inlined(number_library.round_up),
    round: _inlined(number_library.round_to_even),
    divmod: _inlined(number_library.quotient_and_rest),
    **dict.fromkeys((int, np.int32, np.int64), _conversion(INT)),
    float: _conversion(None),
    bool: lambda translator, value: translator.condition(value),
    **{kind.type: _conversion(kind) for kind in (BOOL, UINT32, UINT64, FLOAT32, FLOAT64)},
    len: lambda translator, value: translator.iteration(value).length,
    tuple: lambda translator, value: tuple(translator.unpack(value)),
    list: lambda translator, value: Items(translator.unpack(value)),
    range: range_of,
    zip: _zip,
    enumerate: _enumerate,
    reversed: _reversed,
    isinstance: _isinstance,
    **dict.fromkeys((np.array, np.copy), _array),
    np.asarray: _as_array,
    np.full: _full,
    **dict.fromkeys((np.zeros, np.empty), _filled(0)),
    np.ones: _filled(1),
    **dict.fromkeys((np.zeros_like, np.empty_like), _filled_like(0)),
    np.ones_like: _filled_like(1),
    np.where: _where,
    np.flatnonzero: _on_array(array_library.flatnonzero),
    np.count_nonzero: _on_array(array_library.count_nonzero),
    np.amax: _on_array(array_library.max_),
    np.amin: _on_array(array_library.min_),
    np.ndarray.astype: _astype,
    np.ndarray.view: _view,
    **TEAMS,
    primitives.fma: _instruction("fma", 3),
    primitives.larger: _instruction("max", 2),
    primitives.below: _below,
    primitives.pick_of_few: _pick_of_few,
    primitives.within: _within,
    primitives.visited: _visited,
    primitives.tiles_of: _tiles_of,
    primitives.call_python: _call_python,
    primitives.require: _require,
    primitives.routine_in: lambda translator, function, homes: Routine(
        function, {buffer: InBuffer(array.buffer, array.column) for buffer, array in homes}
    ),
    primitives.fail_unless: lambda translator, holds, problem: translator.builder.insist(holds, problem),
    primitives.summary_of: _summary_of,
    primitives.has_no_nan: _has_no_nan,
    primitives.at_run_time: lambda translator, value, kind: FUNCTIONS[kind](translator, value),
    primitives.is_known: lambda translator, value: is_constant(value),
    primitives.is_checked: lambda translator: translator.builder.users_place is not None,
}
ALWAYS_TRANSLATED = (np.empty, np.empty_like, np.zeros, np.ones, np.full, isinstance)
METHODS: dict[str, Any] = {name: getattr(np, name) for name in (*REDUCTIONS, "copy", "clip")}
METHODS |= {"astype": np.ndarray.astype, "view": np.ndarray.view, "fill": array_library.fill}
METHODS |= {name: getattr(array_library, name) for name in ("flatten", "tolist", "item")}
