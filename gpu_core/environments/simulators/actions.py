"""The values that a simulator's `step` is given, one for each of the agent's actions."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from gpu_core.errors import InputError
from gpu_core.validation import Number, refusal, show

COUNT = Number(1, 256, integer=True)


def option_counts(space: Any) -> tuple[int, ...]:
    """Return the count of options of each part of a MultiDiscrete or MultiBinary action. Other spaces have no parts."""
    if hasattr(space, "nvec"):
        return tuple(np.ravel(space.nvec).tolist())
    if type(space).__name__ == "MultiBinary":
        return (2,) * math.prod(space.shape)
    return ()


def options_in(space: Any, value: Any) -> np.ndarray:
    """Return the option, counted from 0, that each part of such an action takes."""
    return np.ravel(np.asarray(value, np.int64) - getattr(space, "start", 0))


def _declared(space: Any) -> list[Any] | None:
    if isinstance(space, list | tuple | range):
        COUNT.check("the length of action_space", len(space))
        return list(space)
    if option_counts(space):
        counts = np.reshape(option_counts(space), space.shape)
        COUNT.check(f"the count of actions in {space}", math.prod(counts.ravel().tolist()))
        every = (np.reshape(each, counts.shape) + getattr(space, "start", 0) for each in np.ndindex(*counts.ravel()))
        return [each.astype(space.dtype) for each in every]
    if isinstance(count := getattr(space, "n", space), Integral):
        start = int(getattr(space, "start", 0))
        return list(range(start, start + COUNT.check("the count of actions in action_space", count)))
    return None


def _as_in_space(space: Any, value: Any) -> Any:
    """A number for a Box of one becomes its array, as `step` expects."""
    if not getattr(space, "shape", None):
        value = value.item() if isinstance(value, np.generic) else value
        return tuple(value) if isinstance(value, list) else value
    try:
        return np.array(value, space.dtype).reshape(space.shape)
    except (TypeError, ValueError):
        raise refusal("an action in env.actions", value, f"one that fits {space}") from None


def actions_of(space: Any, given: Any) -> tuple[Any, ...]:
    """`given` is `env.actions`: a count, a list of values, or None."""
    if given is None:
        if (declared := _declared(space)) is not None:
            return tuple(declared)
        if space is None:
            raise InputError("it has no action_space. Give env.actions: a count, or a list of what step may be given.")
        example = np.linspace(space.low, space.high, 3).squeeze() if hasattr(space, "low") else None
        hint = f", such as {show(example)}" if example is not None and np.isfinite(example).all() else ""
        raise InputError(
            f"its actions, {space}, are not discrete. Give env.actions, a list of some to choose from{hint}."
        )
    if not isinstance(given, list | tuple | range | np.ndarray):
        count = COUNT.check("env.actions", given)
        if space is None:
            return tuple(range(count))
        if len(declared := _declared(space) or []) != count:
            raise refusal("env.actions", given, f"a list of values, since the environment declares {space}")
        return tuple(declared)
    COUNT.check("the length of env.actions", len(given))
    values = tuple(_as_in_space(space, each) for each in given)
    for value in values:
        if hasattr(space, "contains") and not space.contains(value):
            raise refusal("an action in env.actions", value, f"one of {space}")
    if len(set(action_names(values))) < len(values):
        raise refusal("env.actions", given, "a list with each action once")
    return values


def action_names(values: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple(" ".join(map(str, each.ravel())) if isinstance(each, np.ndarray) else str(each) for each in values)


def own_positions(space: Any, values: tuple[Any, ...]) -> tuple[int, list[int]] | None:
    """Return the count of a discrete space's own actions, and where each of these values stands among them.

    The result is None where the space does not list them all, as a Box does not.
    """
    if isinstance(space, list | tuple | range):
        declared, names = action_names(tuple(space)), action_names(values)
        return (len(declared), [declared.index(name) for name in names]) if set(names) <= set(declared) else None
    count = getattr(space, "n", space)
    if not isinstance(count, Integral) or not all(isinstance(value, Integral) for value in values):
        return None
    positions = [int(value) - int(getattr(space, "start", 0)) for value in values]
    return (int(count), positions) if min(positions) >= 0 and max(positions) < int(count) else None
