"""Deciding how a call is translated: worked out by Python, translated directly, inlined, or refused."""

import inspect
from collections.abc import Callable, Hashable
from functools import cache
from types import FunctionType

import numpy as np

from gpu_core.compiler.frontend import arrays, purity, remedies, source
from gpu_core.compiler.frontend.builder import Translation
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.functions import array_making, builtin, numeric, primitives, teams
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.splice import Routine, splice
from gpu_core.compiler.frontend.values import Entries, Items, Method, Unsupported, Value, describe, is_constant

Arguments = tuple[Value, ...]
Keywords = dict[str, Value]

# The functions that are translated directly. A module's `intrinsics` are more of them.
FUNCTIONS: dict[Value, Translation] = {
    **numeric.FUNCTIONS,
    **numeric.COMPARISONS,
    **builtin.FUNCTIONS,
    **array_making.FUNCTIONS,
    **primitives.FUNCTIONS,
    **teams.FUNCTIONS,
}
# Even on constants, these give what the code may change or use up, or would see our stand-ins for its values.
ALWAYS_TRANSLATED: set[Value] = {np.empty, np.empty_like, np.zeros, np.ones, np.full, np.ndarray.tolist}
ALWAYS_TRANSLATED |= {isinstance, list, zip, enumerate, reversed}
RANDOM_MODULES = ("numpy.random", "random", "_random", "secrets")


@cache
def signature_of_ours(function: Callable[..., Value]) -> inspect.Signature:
    """Look at one of our own functions once. `inspect` takes longer over a short one than translating it does."""
    return inspect.signature(function)


def call(translator: Evaluator, function: Value, arguments: Arguments, keywords: Keywords) -> Value:
    module = translator.builder.module
    function, arguments = _unbound(translator, function, arguments)
    if isinstance(function, Routine):
        splice(translator.builder, function, arguments)
        return None
    if not callable(function) or not is_constant(function):
        raise Unsupported(f"{describe(function)} cannot be called.")
    if _module_of(function).startswith(RANDOM_MODULES):
        raise Unsupported(f"random numbers from elsewhere would not repeat. {module.advice.for_foreign_draw}")
    if can_be_folded(function, arguments, keywords):
        return translator.fold(function, *arguments, **keywords)
    if isinstance(function, Hashable):
        if function in FUNCTIONS:
            return translate_call(translator, function, arguments, keywords)
        if function in module.intrinsics:
            return module.intrinsics[function](translator, *arguments, **keywords)
    if getattr(function, "takes_size", False):
        return _draw(translator, function, arguments, keywords)
    if isinstance(function, FunctionType) and not _is_another_packages(translator, function):
        return translator.inline(function, *arguments, **keywords)
    if function in (print, breakpoint):
        raise Unsupported(f"nothing can be printed by compiled code. {module.advice.for_printing}")
    raise Unsupported(remedies.for_call(function))


def _unbound(translator: Evaluator, function: Value, arguments: Arguments) -> tuple[Value, Arguments]:
    """Make a call of a method that can be inlined into a call of its function. Any other call stays as it is."""
    if isinstance(function, Method):
        return function.function, (function.owner, *arguments)
    if inspect.ismethod(function):
        plain = function.__func__
        if isinstance(plain, FunctionType) and source.is_users(plain) and not _is_another_packages(translator, plain):
            return plain, (function.__self__, *arguments)
    return function, arguments


def _module_of(function: Value) -> str:
    owner = getattr(function, "__self__", None)
    return getattr(function, "__module__", None) or type(owner).__module__


def can_be_folded(function: Value, arguments: Arguments, keywords: Keywords) -> bool:
    """Tell whether Python can work out the call now, and would give what it gives at run time."""
    if not purity.is_pure(function, arguments, keywords) or function in ALWAYS_TRANSLATED:
        return False
    if function is tuple and any(isinstance(argument, set | frozenset) for argument in arguments):
        return False  # since a set's order changes from run to run
    if function in (type, str, repr, format) and heap.holds((Items, Entries), arguments):
        return False  # which would show our stand-ins for a list and a dict
    return is_constant((arguments, keywords))


def translate_call(
    translator: Evaluator, function: Callable[..., Value], arguments: Arguments, keywords: Keywords
) -> Value:
    """Translate a call of one of `FUNCTIONS`."""
    translation = FUNCTIONS[function]
    try:
        signature_of_ours(translation).bind(translator, *arguments, **keywords)
    except TypeError as error:
        raise Unsupported(f"{function.__name__}() is compiled only in its plain form: {error}.") from None
    return translation(translator, *arguments, **keywords)


def _is_another_packages(translator: Evaluator, function: Callable[..., Value]) -> bool:
    """Tell whether the user's code calls into a library. Their own may be installed too, and is among the callers."""
    if not source.is_users(function) or translator.builder.users_place is None:
        return False
    package = source.package_of(function)
    callers = {source.package_of(frame.function) for frame in translator.frames}
    return package not in callers and source.is_installed(package, function.__code__.co_filename)


def _draw(translator: Evaluator, method: Callable[..., Value], arguments: Arguments, keywords: Keywords) -> Value:
    """Translate a call of one of our distributions, with NumPy's `size` and arrays of parameters."""
    parameters = signature_of_ours(method).parameters.values()
    names = [parameter.name for parameter in parameters if parameter.kind is not parameter.KEYWORD_ONLY]
    if len(arguments) > len(names) + 1:
        raise Unsupported(f"{method.__name__}() takes {', '.join([*names[1:], 'size'])}.")
    given = dict(zip([*names, "size"], arguments, strict=False)) | keywords
    size = given.pop("size", None)
    shape = None if size is None else array_making.constant_shape(translator.builder, size)
    if shape == ():
        raise Unsupported("a draw of size () cannot be compiled. Leave the size out.")

    def draw_one(*values: Value) -> Value:
        return translator.inline(method, **dict(zip(given, values, strict=True)))

    return arrays.elementwise(translator.builder, draw_one, list(given.values()), shape)
