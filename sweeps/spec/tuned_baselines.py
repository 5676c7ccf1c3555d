"""Reading a baseline that is written as {python, parameters}: a function, and the grid on which it is tuned."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gpu_core import InputError
from gpu_core.parameters import Declaration
from gpu_core.validation import FLOAT32, refusal, unknown
from sweeps.search.space import Range, Steps
from sweeps.spec.parameter_values import read_axis
from sweeps.spec.tune_spaces import from_tune

KEYS = ("python", "parameters")
MOST_CANDIDATES = 10_000
MOST_PARAMETERS = 20


def is_tuned(given: Any) -> bool:
    """Tell a tuned baseline from a table's mapping of states to actions."""
    if not isinstance(given, Mapping):
        return False
    function = given.get("python")
    return callable(function) or ":" in str(function) or isinstance(given.get("parameters"), Mapping)


def check_tuned(key: str, given: Mapping[Any, Any]) -> None:
    for name in given:
        if name not in KEYS:
            raise InputError(f"{key}: {unknown('key', name, KEYS, {'kwargs': 'parameters', 'function': 'python'})}")
    function = given.get("python")
    if not (callable(function) or (isinstance(function, str) and ":" in function)):
        raise refusal(f"{key}.python", function, "module:function")
    parameters = given.get("parameters", {})
    is_named = isinstance(parameters, Mapping) and all(isinstance(name, str) for name in parameters)
    if not is_named or len(parameters) > MOST_PARAMETERS:
        raise refusal(f"{key}.parameters", parameters, f"a mapping from up to {MOST_PARAMETERS} names to their values")


def with_lists(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return it with Python's ranges and Tune's spaces as a sweep file would have them."""
    parameters = {}
    for name, values in given.get("parameters", {}).items():
        parameters[name] = list(values[: MOST_CANDIDATES + 1]) if isinstance(values, range) else from_tune(name, values)
    return {"python": given["python"], "parameters": parameters}


def read_grid(key: str, parameters: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    """Return each parameter's values. A list keeps its order, and its values their types."""
    grid = {name: _read_values(key, name, given) for name, given in parameters.items()}
    _check_count(f"{key}.parameters", math.prod(map(len, grid.values())))
    return grid


def check_keywords(key: str, function: Callable[..., Any], names: list[str]) -> None:
    """Refuse parameters that the function does not take after the state, and any that it needs and is not given."""
    if "mask" in names:
        raise InputError(f"{key}.parameters has mask, which is the name under which a policy is given the mask.")
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # it has none, and will say what is wrong when it is called
        return
    arguments = signature.parameters
    if not any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values()):
        for name in names:
            if name not in arguments:
                raise InputError(f"{key}.parameters: {unknown('argument', name, list(arguments)[1:])}")
    keywords = [*names, "mask"] if "mask" in arguments else names
    try:
        signature.bind(None, **dict.fromkeys(keywords))
    except TypeError as error:
        raise InputError(f"{key}.python cannot be called with a state and its parameters: {error}.") from None


def _check_count(key: str, count: int) -> None:
    if count > MOST_CANDIDATES:
        raise InputError(f"{key} makes a grid of {count:,}, but the limit is {MOST_CANDIDATES:,}. Give fewer values.")


def _read_values(baseline_key: str, name: str, given: Any) -> tuple[Any, ...]:
    key = f"{baseline_key}.parameters.{name}"
    given = from_tune(key, given)
    if isinstance(given, Mapping):
        if list(given) == ["value"]:
            given = [given["value"]]
        elif list(given) in (["values"], ["grid_search"]):
            [given] = given.values()
        else:
            return _read_range(baseline_key, name, given)
    if not isinstance(given, list | tuple | range) and np.ndim(given) == 0:
        given = [given]
    if not len(given):
        raise refusal(key, given, "at least one value")
    _check_count(key, len(given))
    values = [_plain_value(key, value) for value in given]
    return tuple({repr(value): value for value in values}.values())  # which tells 1 from 1.0 and from True


def _plain_value(key: str, value: Any) -> Any:
    """Return a value that the summary can hold. A list becomes a tuple, so that no call can change it for the next."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(_plain_value(key, part) for part in value)
    if isinstance(value, int | str | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise refusal(key, value, "a finite number, a text, true, false, null or a list of those")


def _read_range(baseline_key: str, name: str, given: Mapping[str, Any]) -> tuple[Any, ...]:
    """Read a range as a learner's is read. Its values are integers if they are all whole, and so are its ends."""
    key = f"{baseline_key}.parameters.{name}"
    if not given.keys() & {"count", "step", "q"}:
        raise refusal(key, given, "a value, a list of values, or a range with min, max and either count or step")
    declared = Declaration(name, FLOAT32, None, "a baseline's parameter")
    axis = read_axis(declared, given, on_grid=True, section=f"{baseline_key}.parameters")
    assert isinstance(axis, Range | Steps)
    _check_count(key, axis.count)
    values = axis.grid().tolist()
    has_whole_ends = isinstance(given["min"], int) and isinstance(given["max"], int)
    if has_whole_ends and all(value.is_integer() for value in values):
        return tuple(map(int, values))
    return tuple(values)
