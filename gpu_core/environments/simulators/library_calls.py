"""How a simulator's calls into Gymnasium, old gym and dm_env are translated.

The compiler follows no call into another package by itself. Most of these functions are plain Python, and are inlined
as they are installed.
"""

from collections.abc import Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arrays
from gpu_core.compiler.frontend.builder import Translation
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.objects.special_calls import is_in_space
from gpu_core.compiler.frontend.objects.statements import ObjectTranslator
from gpu_core.compiler.frontend.values import Unsupported, Value, is_constant
from gpu_core.compiler.library import stand_ins

PACKAGES = ("gymnasium", "gym")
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
CHECKERS = ("OrderEnforcing", "PassiveEnvChecker")  # which only warn, or refuse a step before the first reset
RECORDER = "RecordEpisodeStatistics"
RECORDER_KEEPS = ("env", "_stats_key")  # its attributes that stay as they were built


def _is_librarys(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in PACKAGES


def dropped_wrappers(layers: Sequence[Any]) -> list[Any]:
    """Return those of an environment's wrappers that only check or record. `layers` are from `layers_of`."""
    dropped = []
    is_info_read = False  # as a wrapper of the user's may read what a recorder within it has put there
    for layer in layers[:-1]:
        kind = type(layer)
        if not _is_librarys(kind):
            is_info_read = True
        elif kind.__name__ in CHECKERS or (kind.__name__ == RECORDER and not is_info_read):
            dropped.append(layer)
    return dropped


def pass_through(translator: ObjectTranslator, wrapper: Any, name: str, *arguments: Value, **keywords: Value) -> Value:
    """Translate a dropped wrapper's `reset` or `step` as that of what it wraps."""
    if type(wrapper).__name__ == RECORDER:
        # Nothing may go on to read figures that are no longer kept.
        unknown = translator.builder.opaque(f"{RECORDER} is dropped, so its figures are not kept. Count them yourself.")
        for attribute, value in vars(wrapper).items():
            if attribute not in RECORDER_KEEPS and not attribute.startswith("_") and not callable(value):
                translator.set_attribute(wrapper, attribute, unknown)
    method = translator.attribute(translator.attribute(wrapper, "env"), name)
    return translator.call(method, *arguments, **keywords)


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
    for position, item in enumerate(translator.unpack(items)):
        translator.item_reference(translator.current(out), position).write(item)
    return translator.current(out)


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
