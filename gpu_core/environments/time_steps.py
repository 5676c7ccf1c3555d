"""DeepMind's `dm_env`, in which `reset` and `step` return a `TimeStep`, and specs take the place of spaces.

Both are known by their attributes, so the package need not be installed.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

FIELDS = ("step_type", "reward", "discount", "observation")
LAST = 2  # the `step_type` that ends an episode
OTHER_DISCOUNT = "a TimeStep's discount must be 1, or 0 on the last step. Agents discount by their own gamma"


def is_time_step(kind: type) -> bool:
    return getattr(kind, "_fields", None) == FIELDS


def endings_of(time_step: Any) -> tuple[bool, bool]:
    """Return terminated and truncated. A last step that is not discounted to nothing is a cut."""
    is_last = bool(time_step.step_type == LAST)
    terminated = is_last and bool(time_step.discount == 0)
    if not terminated and time_step.discount != 1:
        raise ValueError(OTHER_DISCOUNT)
    return terminated, is_last and not terminated


def space_of_spec(spec: Any) -> Any:
    """Return the Gymnasium space that says what a spec does, or None where none does."""
    from gymnasium import spaces  # which a sweep of tables starts sooner without

    if isinstance(spec, Mapping):
        named = [(key, space_of_spec(part)) for key, part in spec.items()]
        return None if any(part is None for _, part in named) else spaces.Dict(named)
    if isinstance(spec, tuple | list):
        parts = [space_of_spec(part) for part in spec]
        return None if any(part is None for part in parts) else spaces.Tuple(parts)
    if hasattr(spec, "num_values"):
        return spaces.Discrete(int(spec.num_values))
    if not (hasattr(spec, "shape") and hasattr(spec, "dtype")) or np.dtype(spec.dtype).kind not in "biuf":
        return None
    dtype = np.dtype(spec.dtype)
    lowest, highest = _range_of(dtype)
    low = np.full(spec.shape, getattr(spec, "minimum", lowest), dtype)
    high = np.full(spec.shape, getattr(spec, "maximum", highest), dtype)
    return spaces.Box(low, high, dtype=dtype.type)


def space_of_action_spec(spec: Any) -> Any:
    """Return the space of an action's spec. One whole number between bounds is a choice."""
    from gymnasium import spaces

    space = space_of_spec(spec)
    is_one_integer = isinstance(space, spaces.Box) and space.shape == () and space.low.dtype.kind in "iu"
    if is_one_integer and hasattr(spec, "minimum"):
        return spaces.Discrete(int(space.high) - int(space.low) + 1, start=int(space.low))
    return space


def _range_of(dtype: np.dtype) -> tuple[float, float]:
    if dtype.kind == "b":
        return 0, 1
    if dtype.kind == "f":
        return -np.inf, np.inf
    return np.iinfo(dtype).min, np.iinfo(dtype).max
