"""What can be called: the user's functions, ours, and a part of `math`, NumPy and the builtins."""

import difflib
import inspect
import math
import operator
import warnings
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache, partial
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from gpu_core.compiler.frontend import arithmetic, array_making, arrays, iterators, purity, source
from gpu_core.compiler.frontend.builder import Builder, Place
from gpu_core.compiler.frontend.objects import heap, python_types
from gpu_core.compiler.frontend.splice import InBuffer, Routine, splice
from gpu_core.compiler.frontend.teams import TEAMS
from gpu_core.compiler.frontend.values import (
    Array,
    Axis,
    Entries,
    Instance,
    Items,
    Iteration,
    Method,
    OneShot,
    Opaque,
    Scalar,
    Unsupported,
    View,
    Visit,
    bounds_of,
    describe,
    is_constant,
    is_number,
)
from gpu_core.compiler.ir import FLOAT32, FLOAT64, INT, UINT32, UINT64, Instruction
from gpu_core.compiler.library import arrays as array_library
from gpu_core.compiler.library import math as math_library
from gpu_core.compiler.library import numbers as number_library
from gpu_core.compiler.library import primitives, stand_ins, sums

if TYPE_CHECKING:
    from gpu_core.compiler.frontend.expressions import Expressions

Translation = Callable[..., Any]  # takes the translator, and then the call's arguments
LOOK_NO_DEEPER = (operator.getitem, len, tuple, bool, hasattr, type)  # than the collection that they are given
PLAIN_COLLECTIONS = (tuple, list, dict, Items, Entries)
DRAWS = "random numbers from elsewhere would not repeat. Draw them from self.np_random."


@cache
def signature_of_ours(function: Callable[..., Any]) -> inspect.Signature:
    """Look at one of our own functions once. `inspect` takes longer over a short one than translating it does."""
    return inspect.signature(function)


def fold(
    builder: Builder, function: Callable[..., Any], *arguments: Any, keep_array: bool = False, **keywords: Any
) -> Any:
    """Have Python work it out. An array that results is the code's own, and may be written."""
    if builder.follows_python and function is not getattr:
        _refuse_what_is_not_constant(builder, function, (*arguments, *keywords.values()))
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            result = function(*map(_read_only, arguments), **keywords)
    except Exception as error:  # the user's constants may fail in any way at all
        raise Unsupported(f"{type(error).__name__}: {error}.") from None
    if builder.follows_python:
        builder.module.reads.note_answer(function, (*arguments, *keywords.values()), result)
    if keep_array or not isinstance(result, np.ndarray | list):
        return result
    if isinstance(result, list):
        is_a_part = any(result is part for each in arguments for part in (each, *purity.parts_within(each)))
        return result if is_a_part else Items(result)
    if result.ndim == 0 and builder.follows_python:
        number = result[()]
        arithmetic.common_type(builder, number)  # which refuses what is no number
        return python_types.typed(builder, number, python_types.types_of(number) | {python_types.NO_AXES})
    given = (*arguments, getattr(function, "__self__", None))
    parts = (part for each in given for part in (each, *purity.parts_within(each)))
    is_view = any(isinstance(part, np.ndarray) and np.may_share_memory(part, result) for part in parts)
    if result.ndim == 0 or result.size > arrays.MOST_LOCAL or is_view:
        return result[()]
    return arrays.copy(builder, arrays.as_array(builder, result))


def _refuse_what_is_not_constant(builder: Builder, function: Any, arguments: tuple[Any, ...]) -> None:
    assert builder.heap
    owner = getattr(function, "__self__", None)
    operands = arguments if isinstance(owner, ModuleType) else (owner, *arguments)
    looks_within = function not in LOOK_NO_DEEPER
    purity.refuse_own_code(operands, looks_within)
    if not looks_within:  # a list or a dict is up to date itself, and an object with no length is only asked if it is
        operands = tuple(each for each in operands if hasattr(each, "__len__") and type(each) not in PLAIN_COLLECTIONS)
    if (owner is not None and builder.heap.may_have_changed(owner)) or any(map(builder.heap.is_stale, operands)):
        raise Unsupported(
            "this reads a list, a dict or an array that changes, through another object. Read it directly."
        )


def _read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _module_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    return getattr(function, "__module__", None) or type(owner).__module__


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
    if can_be_folded(function, arguments, keywords):
        return fold(builder, function, *arguments, **keywords)
    if isinstance(function, Hashable) and function in FUNCTIONS:
        return translate_call(translator, function, arguments, keywords)
    name = getattr(function, "__name__", describe(function))
    if getattr(function, "takes_size", False):
        return _draw(translator, function, arguments, keywords)
    if isinstance(function, FunctionType) and not _is_library(translator, function):
        return translator.inline(function, *arguments, **keywords)
    if function in (print, breakpoint):
        raise Unsupported(
            "nothing can be printed by compiled code. To debug the rule with print or breakpoint(), run it with "
            "gpu_core.train_in_python."
        )
    raise Unsupported(
        f"{name}() cannot be compiled. Write it out with arithmetic, loops and the functions that the manual lists."
    )


def can_be_folded(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    if not purity.is_pure(function, arguments, keywords) or function in ALWAYS_TRANSLATED:
        return False
    if function is tuple and any(isinstance(argument, set | frozenset) for argument in arguments):
        return False  # since a set's order changes from run to run
    if function in (type, str, repr, format) and heap.find(Items | Entries, arguments) is not None:
        return False  # which would show our stand-ins for a list and a dict
    return is_constant((arguments, keywords))


def translate_call(
    translator: "Expressions", function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """Translate a call of one of `FUNCTIONS`."""
    translation = FUNCTIONS[function]
    try:
        signature_of_ours(translation).bind(translator, *arguments, **keywords)
    except TypeError as error:
        raise Unsupported(f"{function.__name__}() is compiled only in its plain form: {error}.") from None
    return translation(translator, *arguments, **keywords)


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
    shape = None if size is None else array_making.constant_shape(size)
    if shape == ():
        raise Unsupported("a draw of size () cannot be compiled. Leave the size out.")
    draw_one = lambda *values: translator.inline(method, **dict(zip(given, values, strict=True)))  # noqa: E731
    return arrays.elementwise(translator.builder, draw_one, list(given.values()), shape)


def suggest_attribute(owner: Instance, name: str) -> str:
    known = [each for each in (*owner.attributes, *dir(owner.kind)) if not each.startswith("_")]
    if close := difflib.get_close_matches(name, known, 1):
        return f"Did you mean {close[0]}?"
    return f"It has {', '.join(sorted(set(known)))}."


def attribute_of_array(builder: Builder, owner: Any, name: str) -> Any:
    if isinstance(owner, Array) and python_types.LIST in owner.buffer.python_types:
        raise Unsupported(arrays.ONLY_READ)
    if name in METHODS:
        return Method(METHODS[name], owner)
    if name == "dtype" and builder.follows_python:
        return np.dtype(python_types.only_type(owner))
    if name == "dtype":
        return owner.buffer.type if isinstance(owner, Array) else owner.type
    if not isinstance(owner, Array) or name not in ("shape", "size", "ndim"):
        raise Unsupported(
            f"{describe(owner)} has no {name} here. It has shape, size, ndim, dtype, {', '.join(METHODS)}."
        )
    builder.module.uses_state_numbers |= name != "ndim" and any(axis.by_state for axis in owner.axes)
    if name == "size":
        return owner.shape[0] if len(owner.axes) == 1 else fold(builder, math.prod, owner.shape)
    return owner.shape if name == "shape" else len(owner.axes)


def _int(translator: "Expressions", value: Any) -> Any:
    return arithmetic.convert(translator.builder, value, INT)


def _float(translator: "Expressions", value: Any) -> Any:
    """Convert to the module's float. In the user's code a float64 stays one, as it does in Python."""
    builder = translator.builder
    if builder.in_users_code and isinstance(value, Scalar) and value.type == FLOAT64:
        return arithmetic.convert(builder, value, FLOAT64)
    return arithmetic.convert(builder, value, builder.module.real)


def _numpy_number(kind: type) -> Translation:
    """A call such as np.uint8(x). Our own code uses the wide unsigned types for raw bits."""

    def translation(translator: "Expressions", value: Any) -> Any:
        builder = translator.builder
        if kind in (np.uint32, np.uint64, np.float64) and not builder.follows_python:
            return arithmetic.convert(builder, value, np.dtype(kind))
        convert = array_making.astype if is_number(value) else array_making.asarray
        return convert(translator, value, kind)

    return translation


def _sum(translator: "Expressions", values: Any) -> Any:
    """The built-in learners add in order, and the user's code as NumPy does."""
    builder = translator.builder
    add_up = sums.sum_ if builder.acts_for_user else sums.sum_in_order
    return translator.inline(add_up, arrays.as_array(builder, values))


def _extreme(stand_in: Any) -> Translation:
    def translation(translator: "Expressions", first: Any, /, *others: Any) -> Any:
        if others or arrays.is_array(first):
            return translator.inline(stand_in, (first, *others) if others else first)
        return translator.inline(stand_in, tuple(translator.unpack(first)))

    return translation


def _any_or_all(stand_in: Any, wanted: bool) -> Translation:
    def translation(translator: "Expressions", values: Any) -> Any:
        if isinstance(values, OneShot):
            return translator.inline(stand_ins.settled_by_first, values, wanted)
        return translator.inline(stand_in, values)

    return translation


def _length(translator: "Expressions", value: Any) -> Any:
    if isinstance(value, OneShot):
        raise Unsupported("an iterator has no length. Use list().")
    return translator.iteration(value).length


def _has_type(translator: "Expressions", value: Any, types: tuple[type, ...]) -> bool:
    builder = translator.builder
    if not (builder.follows_python and is_number(value)):
        return False
    builder.note_read("types", types)  # which differ from one Python to the next
    answers = {kind in types for kind in python_types.types_of(value)}
    if len(answers) > 1:
        raise python_types.ambiguity(value)
    return answers.pop()


def _most_items(translator: "Expressions", values: Array) -> int:
    return math.prod(int(bounds_of(length)[1]) for length in values.shape)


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
        translator.inline(array_library.one_row, arrays.as_array(translator.builder, condition))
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
    if isinstance(value, OneShot | View):
        raise Unsupported(f"isinstance() cannot be compiled for {describe(value)}.")
    if isinstance(value, Instance):
        return issubclass(value.kind, kinds)
    if isinstance(value, Array) and python_types.LIST in value.buffer.python_types:
        raise Unsupported(arrays.ONLY_READ)
    stands_for = {Array: np.ndarray, Items: list, Entries: dict, Iteration: range}
    return issubclass(stands_for.get(type(value), type(value)), kinds)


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


SERIES = ("exp", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "tanh", "hypot")
TESTS = ("isnan", "isinf", "isfinite")
SUMS = ("prod", "mean", "var", "std", "any", "all", "cumsum", "dot")
EXTREMES = ("max", "min", "argmax", "argmin")

# Functions of numbers, and of arrays of them. In a simulator, `numpy_calls` gives their results the right types.
NUMERIC: dict[Any, Translation] = {
    **{getattr(np, name): _on_elements(getattr(math_library, name)) for name in (*SERIES, "power")},
    **{getattr(np, name): _on_elements(getattr(number_library, name)) for name in TESTS},
    **{getattr(math, name): _inlined(getattr(number_library, name)) for name in TESTS},
    **{getattr(math, name): _inlined(getattr(math_library, f"checked_{name}")) for name in (*SERIES, "sqrt", "pow")},
    **{
        getattr(np, name): _on_elements(getattr(number_library, name))
        for name in ("maximum", "minimum", "clip", "sign", "square", "ceil", "logical_and", "logical_or", "logical_not")
    },
    np.isclose: _on_elements(stand_ins.numpy_isclose),
    **dict.fromkeys((np.radians, np.deg2rad, math.radians), _on_elements(number_library.radians)),
    **dict.fromkeys((np.degrees, np.rad2deg, math.degrees), _on_elements(number_library.degrees)),
    **{getattr(np, name): _instruction(name) for name in ("sqrt", "floor", "rint")},
    **dict.fromkeys((np.round, np.around), _on_elements(number_library.round_)),
    np.fmod: _instruction("rem", 2),
    **dict.fromkeys((np.fabs, math.fabs), _instruction("abs")),
    **dict.fromkeys((abs, np.abs), _on_elements(number_library.absolute)),
    math.floor: _inlined(number_library.round_down),
    math.ceil: _inlined(number_library.round_up),
    round: _inlined(number_library.round_to_even),
    **{getattr(np, name): _on_array(getattr(sums, f"{name}_")) for name in SUMS},
    **{getattr(np, name): _on_array(getattr(array_library, f"{name}_")) for name in EXTREMES},
    primitives.fma: _instruction("fma", 3),
    np.sum: _sum,
    np.where: _where,
    np.amax: _on_array(array_library.max_),
    np.amin: _on_array(array_library.min_),
    np.count_nonzero: _on_array(sums.count_nonzero),
    np.linalg.norm: _on_array(sums.norm),
    np.flatnonzero: _on_array(array_library.flatnonzero),
    np.sort: _on_array(array_library.sort),
    np.roll: _on_array(array_library.roll),
    np.append: _inlined(array_library.append),
    np.concatenate: _inlined(array_library.concatenate),
}
BUILTINS: dict[Any, Translation] = {
    max: _extreme(stand_ins.builtin_max),
    min: _extreme(stand_ins.builtin_min),
    sum: _inlined(stand_ins.builtin_sum),
    any: _any_or_all(stand_ins.builtin_any, wanted=True),
    all: _any_or_all(stand_ins.builtin_all, wanted=False),
    pow: _inlined(stand_ins.builtin_pow),
    divmod: _inlined(stand_ins.builtin_divmod),
    int: _int,
    float: _float,
    bool: lambda translator, value: translator.condition(value),
    len: _length,
    tuple: lambda translator, value: tuple(translator.unpack(value)),
    list: lambda translator, value=(): Items(translator.unpack(value)),
    range: iterators.range_of,
    zip: iterators.zipped,
    enumerate: iterators.enumerated,
    reversed: iterators.backwards,
    map: iterators.mapped,
    isinstance: _isinstance,
}
FUNCTIONS: dict[Any, Translation] = {
    **NUMERIC,
    **BUILTINS,
    math.isclose: _inlined(stand_ins.math_isclose),
    np.array_equal: _inlined(stand_ins.array_equal),
    **{kind: _numpy_number(kind) for kind in python_types.NUMPY_TYPES},
    np.array: array_making.array,
    np.copy: lambda translator, value: array_making.array(translator, value),
    np.asarray: array_making.asarray,
    np.full: array_making.full,
    **dict.fromkeys((np.zeros, np.empty), array_making.filled(0)),
    np.ones: array_making.filled(1),
    **dict.fromkeys((np.zeros_like, np.empty_like), array_making.filled_like(0)),
    np.ones_like: array_making.filled_like(1),
    np.ndarray.astype: array_making.astype,
    np.ndarray.fill: array_making.fill,
    np.ndarray.flatten: array_making.flatten,
    np.ndarray.tolist: array_making.tolist,
    np.ndarray.item: array_making.item,
    np.ndarray.view: _view,
    **TEAMS,
    primitives.larger: _instruction("max", 2),
    primitives.below: _below,
    primitives.pick_of_few: _pick_of_few,
    primitives.within: _within,
    primitives.visited: _visited,
    primitives.tiles_of: _tiles_of,
    primitives.call_python: _call_python,
    primitives.require: _require,
    primitives.restart_loop_count: lambda translator: translator.restart_loop_count(),
    primitives.routine_in: lambda translator, function, homes: Routine(
        function, {buffer: InBuffer(array.buffer, array.column) for buffer, array in homes}
    ),
    primitives.fail_unless: lambda translator, holds, problem: translator.builder.insist(holds, problem),
    primitives.summary_of: _summary_of,
    primitives.either: lambda translator, condition, if_true, if_false: translator.either(condition, if_true, if_false),
    primitives.has_type: _has_type,
    primitives.most_items: _most_items,
    primitives.has_no_nan: _has_no_nan,
    primitives.at_run_time: lambda translator, value, kind: FUNCTIONS[kind](translator, value),
    primitives.is_known: lambda translator, value: is_constant(value),
    primitives.is_checked: lambda translator: translator.builder.users_place is not None,
}
ALWAYS_TRANSLATED: set[Any] = {np.empty, np.empty_like, np.zeros, np.ones, np.full, np.ndarray.tolist}
ALWAYS_TRANSLATED |= {isinstance, list, zip, enumerate, reversed}
METHODS: dict[str, Any] = {name: getattr(np, name) for name in ("sum", *SUMS, *EXTREMES, "copy", "clip")}
METHODS |= {name: getattr(np.ndarray, name) for name in ("astype", "view", "fill", "flatten", "tolist", "item")}
