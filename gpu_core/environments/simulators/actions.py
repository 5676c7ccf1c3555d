"""The values that a simulator's `step` is given, one for each of the agent's actions.

An action space may be Gymnasium's, old gym's, a count or a list, so it is known by its attributes and not by its type.
"""

import math
from numbers import Integral
from typing import Any

import numpy as np

from gpu_core.errors import InputError
from gpu_core.validation import Array, Number, refusal, show

COUNT = Number(1, 256, integer=True)

# For each action: a number, an array, a text, or whatever else the user's `step` takes.
ActionValues = tuple[Any, ...]


def actions_of(space: Any, given: object) -> ActionValues:
    """Return the agent's actions, from the action space and from `env.actions`: a count, a list of values, or None."""
    if given is None:
        return _all_actions(space)
    if not isinstance(given, list | tuple | range | np.ndarray):
        return _counted_actions(space, given)
    COUNT.check("the length of env.actions", len(given))
    values = tuple(_as_in_space(space, value) for value in given)
    for value in values:
        if hasattr(space, "contains") and not space.contains(value):
            raise refusal("an action in env.actions", value, f"one of {space}")
    if len(set(action_names(values))) < len(values):
        raise refusal("env.actions", given, "a list with each action once")
    return values


def _all_actions(space: Any) -> ActionValues:
    declared = _declared(space)
    if declared is not None:
        return declared
    if space is None:
        raise InputError("it has no action_space. Give env.actions: a count, or a list of what step may be given.")
    hint = ""
    if hasattr(space, "low"):
        example = np.linspace(space.low, space.high, 3).squeeze()
        if np.isfinite(example).all():
            hint = f", such as {show(example)}"
    raise InputError(f"its actions, {space}, are not discrete. Give env.actions, a list of some to choose from{hint}.")


def _counted_actions(space: Any, given: object) -> ActionValues:
    count = COUNT.check("env.actions", given)
    if space is None:
        return tuple(range(count))
    declared = _declared(space)
    if declared is None or len(declared) != count:
        raise refusal("env.actions", given, f"a list of values, since the environment declares {space}")
    return declared


def _declared(space: Any) -> ActionValues | None:
    """Return every action of a space, or None where it is not discrete."""
    if isinstance(space, list | tuple | range):
        COUNT.check("the length of action_space", len(space))
        return tuple(space)
    counts = option_counts(space)
    if counts:
        COUNT.check(f"the count of actions in {space}", math.prod(counts))
        values = []
        for options in np.ndindex(*counts):
            value = np.reshape(options, space.shape) + getattr(space, "start", 0)
            values.append(value.astype(space.dtype))
        return tuple(values)
    count = getattr(space, "n", space)
    if isinstance(count, Integral):
        start = int(getattr(space, "start", 0))
        return tuple(range(start, start + COUNT.check("the count of actions in action_space", count)))
    return None


def _as_in_space(space: Any, value: Any) -> Any:
    """Return a value of `env.actions` in the form that `step` expects. A number for a Box of one becomes an array."""
    if getattr(space, "shape", None):
        try:
            return np.array(value, space.dtype).reshape(space.shape)
        except (TypeError, ValueError):
            raise refusal("an action in env.actions", value, f"one that fits {space}") from None
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list):
        return tuple(value)
    return value


def _name_of(value: object) -> str:
    if isinstance(value, np.ndarray):
        return " ".join(str(number) for number in value.ravel())
    return str(value)


def action_names(values: ActionValues) -> tuple[str, ...]:
    return tuple(_name_of(value) for value in values)


def option_counts(space: Any) -> tuple[int, ...]:
    """Return the count of options of each part of a MultiDiscrete or MultiBinary action. Other spaces have no parts."""
    if hasattr(space, "nvec"):
        return tuple(np.ravel(space.nvec).tolist())
    if type(space).__name__ == "MultiBinary":
        return (2,) * math.prod(space.shape)
    return ()


def options_in(space: Any, value: Any) -> Array:
    """Return the option, counted from 0, that each part of such an action takes."""
    return np.ravel(np.asarray(value, np.int64) - getattr(space, "start", 0))


def own_positions(space: Any, values: ActionValues) -> tuple[int, list[int]] | None:
    """Return the count of a discrete space's own actions, and where each of these values stands among them.

    The result is None where the space does not list them all, as a Box does not.
    """
    if isinstance(space, list | tuple | range):
        declared_names = action_names(tuple(space))
        names = action_names(values)
        if not set(names) <= set(declared_names):
            return None
        return len(declared_names), [declared_names.index(name) for name in names]
    count = getattr(space, "n", space)
    if not isinstance(count, Integral) or not all(isinstance(value, Integral) for value in values):
        return None
    start = int(getattr(space, "start", 0))
    positions = [int(value) - start for value in values]
    if min(positions) < 0 or max(positions) >= int(count):
        return None
    return int(count), positions
