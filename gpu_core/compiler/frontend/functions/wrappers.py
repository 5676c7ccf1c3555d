"""Ways to make a translation from an instruction, or from a function of `library`."""

from collections.abc import Callable
from functools import partial

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Translation
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.values import Unsupported, Value
from gpu_core.compiler.ir import Op


def instruction(operation: Op, operands: int = 1) -> Translation:
    """Translate a call as one instruction on floats, broadcast over arrays."""

    def translation(translator: Evaluator, /, *values: Value) -> Value:
        if len(values) != operands:
            count = "1 argument" if operands == 1 else f"{operands} arguments"
            raise Unsupported(f"this function is compiled with {count}, and no more.")
        builder = translator.builder
        return arrays.elementwise(builder, partial(arithmetic.apply, builder, operation), values)

    return translation


def inlined(function: Callable[..., Value]) -> Translation:
    """Translate a call as a call of our function."""

    def translation(translator: Evaluator, /, *values: Value, **keywords: Value) -> Value:
        return translator.call(function, *values, **keywords)

    return translation


def on_elements(function: Callable[..., Value]) -> Translation:
    """Translate a call as our function of numbers, broadcast over arrays."""

    def translation(translator: Evaluator, /, *values: Value, **options: Value) -> Value:
        return arrays.elementwise(translator.builder, partial(translator.call, function, **options), values)

    return translation


def on_array(function: Callable[..., Value]) -> Translation:
    """Translate a call as our function whose first argument is an array. It takes no `axis` or the like."""

    def translation(translator: Evaluator, first: Value, /, *rest: Value, **keywords: Value) -> Value:
        return translator.inline(function, arrays.as_array(translator.builder, first), *rest, **keywords)

    return translation
