"""`python: module:name`: an environment that the user's own code builds."""

import ast
import importlib
import importlib.util
import inspect
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gpu_core.environments.adapter import can_be_stepped
from gpu_core.errors import InputError
from gpu_core.validation import refusal, show, unknown


def check_arguments(function: Any, kwargs: dict[str, Any]) -> None:
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    named = {name: each for name, each in parameters.items() if each.kind is not each.POSITIONAL_ONLY}
    for name, value in kwargs.items():
        if name not in named and not takes_any:
            raise InputError(f"env.kwargs: {unknown('argument', name, named, {'slippery': 'is_slippery'})}")
        # The text "false" would count as true.
        if name in named and isinstance(named[name].default, bool) and value not in (True, False):
            raise refusal(f"env.kwargs.{name}", value, "true or false")


@contextmanager
def reporting_errors(what: str, folder: Path) -> Iterator[None]:
    """An exception in the user's code becomes bad input, with the line in their own file."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # the user's code may fail in any way at all
        root = str(folder.resolve())
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename.startswith(root)]
        place = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
        raise InputError(f"{what}, which raised {type(error).__name__}{place}: {error}") from error


def find_in_module(key: str, reference: str, folder: Path, example: str) -> Any:
    """What module:name names. Call it within `fresh_imports`."""
    module_name, _, name = reference.rpartition(":")
    if not module_name or not name:
        raise refusal(key, reference, f"module:name, such as {example}")
    with reporting_errors(f"{key} is {reference!r}", folder):
        module = import_user_module(module_name, folder)
    if not hasattr(module, name):
        public = [each for each in vars(module) if not each.startswith("_")]
        raise InputError(f"{key}: {module_name} has an {unknown('name', name, public)}")
    return getattr(module, name)


def _name_of(given: Any) -> str:
    """An instance is not asked, since its own __getattr__ may raise anything."""
    return given.__name__ if inspect.isroutine(given) or isinstance(given, type) else type(given).__name__


def builder_from_python(given: Any, kwargs: dict[str, Any], folder: Path) -> Callable[[], Any]:
    """`given` is module:name, or an object. It is the environment; or, where it can be called, it makes one."""
    found = find_in_module("env.python", given, folder, "inventory:Shop") if isinstance(given, str) else given
    name = repr(given) if isinstance(given, str) else _name_of(given)
    if not callable(found) or (can_be_stepped(found) and not isinstance(found, type)):
        if kwargs:
            raise InputError(f"env.kwargs is {show(kwargs)}, but env.python is already made, and takes none.")
        return Made(found)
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
    """In place of a builder, for an environment that the user has built."""

    env: Any

    def __call__(self) -> Any:
        return self.env


def _build(function: Callable[..., Any], kwargs: dict[str, Any], what: str, folder: Path) -> Any:
    with reporting_errors(what, folder):
        return function(**kwargs)


def import_user_module(name: str, folder: Path) -> Any:
    # A module runs afresh each time, and so registers its Gymnasium ids again.
    warnings.filterwarnings("ignore", ".*Overriding environment", module="gymnasium")
    path = (folder / (name if name.endswith(".py") else f"{name}.py")).resolve()
    # Under a name of its own, since the file may be called analysis.py.
    specification = importlib.util.spec_from_file_location(f"qsweep_user_{path.stem}", path)
    if not (path.is_file() and specification):
        return importlib.import_module(name)
    sys.path.insert(0, str(path.parent))  # for its helpers, until `fresh_imports` ends
    if levels := _levels_imported(path):
        return _import_within_package(path, levels)
    sys.modules[specification.name] = module = importlib.util.module_from_spec(specification)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _levels_imported(path: Path) -> int:
    """Returns how many dots its farthest relative import has, which is 0 if it has none."""
    nodes = ast.walk(ast.parse(path.read_bytes(), path))
    return max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)


def _import_within_package(path: Path, levels: int) -> Any:
    """A relative import works only in a module that is imported by its full name."""
    root = path.parents[levels]
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    sys.path.insert(0, str(root))
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    module = importlib.import_module(name)
    if Path(str(module.__file__)).resolve() != path:
        raise ImportError(f"{name} has already been imported from {module.__file__}, and not from {path}")
    return module
