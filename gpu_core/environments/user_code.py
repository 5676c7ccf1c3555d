"""`python: module:name`: an environment that the user's own code builds."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gpu_core.environments.adapter import can_be_stepped
from gpu_core.environments.other_methods import with_usual_methods
from gpu_core.environments.user_files import import_user_module
from gpu_core.errors import InputError
from gpu_core.validation import refusal, show, unknown


def check_arguments(function: Any, kwargs: Mapping[str, object]) -> None:
    """Refuse a keyword that the function does not take, and a flag that is neither true nor false."""
    parameters = inspect.signature(function).parameters.values()
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    named = {parameter.name: parameter for parameter in parameters if parameter.kind is not parameter.POSITIONAL_ONLY}
    for name, value in kwargs.items():
        if name not in named and not takes_any:
            raise InputError(f"env.kwargs: {unknown('argument', name, named, {'slippery': 'is_slippery'})}")
        # The text "false" would count as true.
        if name in named and isinstance(named[name].default, bool) and value not in (True, False):
            raise refusal(f"env.kwargs.{name}", value, "true or false")


@contextmanager
def reporting_errors(what: str, folder: Path) -> Iterator[None]:
    """Within, an exception in the user's code becomes bad input, with the line in their own file."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # the user's code may fail in any way at all
        root = str(folder.resolve())
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(root)]
        place = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
        raise InputError(f"{what}, which raised {type(error).__name__}{place}: {error}") from error


def find_in_module(key: str, reference: str, folder: Path, example: str) -> Any:
    """Return what module:name names. Call it within `fresh_imports`."""
    module_name, _, name = reference.rpartition(":")
    if not module_name or not name:
        raise refusal(key, reference, f"module:name, such as {example}")
    with reporting_errors(f"{key} is {reference!r}", folder):
        module = import_user_module(module_name, folder)
    if not hasattr(module, name):
        public = [defined for defined in vars(module) if not defined.startswith("_")]
        raise InputError(f"{key}: {module_name} has an {unknown('name', name, public)}")
    return getattr(module, name)


def _name_of(given: object) -> str:
    """Return the name of a function or a class. An instance gets its class's, since its __getattr__ may raise."""
    if inspect.isroutine(given) or isinstance(given, type):
        return given.__name__
    return type(given).__name__


def builder_from_python(given: object, kwargs: dict[str, Any], folder: Path) -> Callable[[], Any]:
    """Return what builds the environment.

    `given` is an object, or its module:name. That is the environment; or, where it can be called, it makes one.
    """
    if isinstance(given, str):
        found = find_in_module("env.python", given, folder, "inventory:Shop")
        name = repr(given)
    else:
        found = given
        name = _name_of(given)
    if not callable(found) or (can_be_stepped(found) and not isinstance(found, type)):
        if kwargs:
            raise InputError(f"env.kwargs is {show(kwargs)}, but env.python is already made, and takes none.")
        return Made(with_usual_methods(found))
    with reporting_errors(f"env.python is {name}", folder):
        check_arguments(found, kwargs)
    try:
        inspect.signature(found).bind(**kwargs)
    except TypeError as error:
        raise InputError(
            f"env.python is {name}, which is {error}. Give it under env.kwargs. For a transition function, "
            "name a table made with gpu_core.table_from_function(function, start=..., actions=...)."
        ) from None
    return partial(_build, found, kwargs, f"env.python is {name}", folder)


@dataclass(frozen=True)
class Made:
    """The builder of an environment that the user has built already."""

    env: Any

    def __call__(self) -> Any:
        return self.env


def _build(function: Callable[..., Any], kwargs: dict[str, Any], what: str, folder: Path) -> Any:
    with reporting_errors(what, folder):
        return with_usual_methods(function(**kwargs))
