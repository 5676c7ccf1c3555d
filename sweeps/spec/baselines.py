"""Reading `baselines`: the policies that the winner is to be measured against."""

import os
import zipfile
from collections.abc import Callable, Mapping
from enum import Enum, EnumMeta
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from analysis.policy import Policy
from analysis.wording import warning
from gpu_core import InputError
from gpu_core.engine import Rule, find_in_module, fresh_imports
from gpu_core.validation import refusal, typed_path
from sweeps.environments import Environment
from sweeps.spec.tuned_baselines import check_keywords, check_tuned, is_tuned, read_grid
from sweeps.spec.variables import holds_secret_or_variable

MOST_BASELINES = 20
FILES = (".csv", ".npy", ".npz")


def check_baselines(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping) or len(given) > MOST_BASELINES:
        raise refusal("baselines", given, f"a mapping from up to {MOST_BASELINES} names to module:function or a file")
    for name, policy in given.items():
        if not isinstance(name, str | int | float) or not 0 < len(str(name).strip()) <= 60:
            raise refusal("a baseline's name", name, "text of 1 to 60 characters")
        if is_tuned(policy):
            if holds_secret_or_variable(policy.get("parameters")):
                raise InputError(
                    f"baselines.{name}.parameters has a secret or a variable, but its values are shown in every "
                    "output. Let the function read that one from os.environ."
                )
            check_tuned(f"baselines.{name}", policy)
    return {str(name): policy for name, policy in given.items()}


def load_baseline(name: str, given: Any, folder: Path) -> Any:
    """Return something that `gpu_core.evaluate` takes, or a `Rule` to tune."""
    key = f"baselines.{name}"
    if is_tuned(given):
        return _load_rule(key, given, folder)
    if not isinstance(given, str | os.PathLike):
        return given
    text = os.fspath(given)
    if text.lower().endswith(FILES):
        path = folder / typed_path(text.replace("\\", "/"))
        return _read_policy(path) if path.suffix.lower() == ".npz" else path
    if ":" not in text:
        raise refusal(key, given, f"module:function, or a file that ends in {', '.join(FILES)}")
    return _find(key, text, folder)


def function_or_file(given: Any) -> Any:
    """Return the policy of a baseline as it was written, without any parameters."""
    return given["python"] if is_tuned(given) else given


def _find(key: str, reference: str, folder: Path) -> Any:
    with fresh_imports(folder):
        found = find_in_module(key, reference, folder, "shop:rule_of_thumb")
    return _with_own_enums(found) if callable(found) else found


def _load_rule(key: str, given: Mapping[str, Any], folder: Path) -> Rule:
    check_tuned(key, given)  # again, since a variable may now have its value
    grid = read_grid(key, given.get("parameters", {}))
    function = given["python"]
    if isinstance(function, str):
        function = _find(f"{key}.python", function, folder)
    if not callable(function):
        raise refusal(f"{key}.python", given["python"], "a function")
    check_keywords(key, function, list(grid))
    return Rule(function, grid)


def origin_warnings(name: str, policy: Any, environment: Environment) -> list[dict[str, str]]:
    """Warn of a saved policy from another environment. It would give actions in many that it was never meant for."""
    if not isinstance(policy, Policy):
        return []
    origin = policy.description["env"]
    if not environment.shares_states_with(policy):
        raise InputError(f"baseline {name} is a policy for {origin}, whose states are not those of {environment.name}.")
    if origin == environment.name:
        return []
    message = f"baseline {name} was learned on {origin}, and is scored on {environment.name}."
    return [warning("baseline_from_elsewhere", message)]


def _read_policy(path: Path) -> Policy:
    try:
        return Policy.read(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError, TypeError) as error:
        raise InputError(f"{path} is not a policy, as a sweep's winner/best_policy.npz is.") from error


def _with_own_enums(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function, made to see a state's Enum members as those of its own module.

    That module was read apart from the environment's, so they would not be equal.
    """
    scope = list(getattr(function, "__globals__", {}).values())
    for module in [value for value in scope if isinstance(value, ModuleType)]:
        scope += vars(module).values()
    enums = {value.__qualname__: value for value in scope if isinstance(value, EnumMeta)}

    def own(state: Any) -> Any:
        if isinstance(state, Enum):
            return getattr(enums.get(type(state).__qualname__), state.name, state)
        if isinstance(state, tuple):
            return getattr(type(state), "_make", tuple)(map(own, state))
        return state

    @wraps(function)
    def policy(state: Any, **keywords: Any) -> Any:
        return function(own(state), **keywords)

    vars(policy)["compiles_as"] = function  # compiled code is never given an Enum
    return policy if enums else function
