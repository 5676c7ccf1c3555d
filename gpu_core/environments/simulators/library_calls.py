"""How a simulator's calls into Gymnasium, old gym and dm_env are translated.

The compiler follows no call into another package by itself. Most of these functions are plain Python, and are inlined
as they are installed.
"""

from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arrays
from gpu_core.compiler.frontend.builder import Translation
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.functions.special_calls import is_in_space
from gpu_core.compiler.frontend.objects.layers.statements import ObjectTranslator
from gpu_core.compiler.frontend.operators import Operator
from gpu_core.compiler.frontend.values import Opaque, Unsupported, Value, is_constant
from gpu_core.compiler.library import stand_ins

INLINED_MODULES = (
    "dm_env._environment",
    "gym.core",
    "gym.envs.",
    "gym.spaces.utils",
    "gym.wrappers.",
    "gymnasium.spaces.utils",
    "gymnasium.vector.utils.",
    "gymnasium.wrappers.",
)


def translation_of(function: Value) -> Translation | None:
    """Return how a call of this function is translated, or None where the compiler's own way will do."""
    if not isinstance(function, FunctionType):
        return None
    module = function.__module__ or ""
    if function.__name__ == "contains" and module.startswith("gym.spaces."):
        return _contains
    if function.__qualname__ == "MultiDiscrete.contains" and module.startswith("gymnasium.spaces."):
        return _contains
    if not module.startswith(INLINED_MODULES):
        return None
    if hasattr(function, "dispatch"):  # as `flatten` is, it is another function for each kind of space
        return partial(_for_space, function)
    if function.__name__ == "_concatenate_base":
        return _stack_into
    if function.__name__ == "_flatten_multidiscrete":
        return _one_hot_parts
    return partial(_inline, function)


def _inline(function: FunctionType, translator: ObjectTranslator, /, *arguments: Value, **keywords: Value) -> Value:
    return translator.inline(function, *arguments, **keywords)


def _for_space(function: Any, translator: ObjectTranslator, space: Value, /, *rest: Value, **keywords: Value) -> Value:
    if not is_constant(space):
        raise Unsupported(f"{function.__name__}() needs a space that is the same on every step.")
    chosen = function.dispatch(type(space))
    translator.builder.note_read("dispatch", space, chosen)
    return translator.call(chosen, space, *rest, **keywords)


def _stack_into(translator: ObjectTranslator, space: Value, items: Value, out: Value) -> Value:
    """Translate Gymnasium's `np.stack(items, out=out)`, with which it stacks frames."""
    if isinstance(items, Opaque):
        raise items.refusal()
    for position, item in enumerate(translator.unpack(items)):
        translator.item_reference(translator.current(out), position).write(item)
    return translator.current(out)


def _one_hot_parts(translator: ObjectTranslator, space: Any, value: Value) -> Value:
    """Translate `flatten` for a MultiDiscrete. Gymnasium's own finds the size in an array that it writes to."""
    counts = space.nvec.ravel()
    firsts = np.cumsum(counts) - counts
    offsets = firsts.reshape(space.nvec.shape) - getattr(space, "start", 0)
    translator.builder.note_read("space", space, counts, offsets, space.dtype)
    flags = translator.call(np.zeros, int(counts.sum()), dtype=space.dtype)
    positions = translator.call(np.ravel, translator.binary(Operator.ADD, value, offsets))
    translator.item_reference(flags, positions).write(1)
    return flags


def _contains(translator: ObjectTranslator, space: Any, value: Value) -> Value:
    test = _is_in_multi_discrete if type(space).__name__ == "MultiDiscrete" else is_in_space
    return translator.each_option(partial(translator.unless_needed, partial(test, translator, space)), value)


def _is_in_multi_discrete(translator: ObjectTranslator, space: Any, value: Value) -> Value:
    has_spaces_shape = arrays.is_array(value) and is_constant(value.shape) and value.shape == space.shape
    if not has_spaces_shape or not np.can_cast(python_types.only_type(value), space.dtype):
        raise Unsupported("contains() is compiled only for an array of the space's own shape and type.")
    low = np.zeros_like(space.nvec) + getattr(space, "start", 0)
    high = low + space.nvec - 1
    translator.builder.note_read("space", space, low, high)
    return translator.inline(stand_ins.is_between, value, low, high)
