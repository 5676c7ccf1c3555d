"""`python: module:name`: an environment that the user's own code builds."""

import importlib
import importlib.util
import inspect
import sys
import traceback
from pathlib import Path
from typing import Any

from gpu_core.errors import InputError, unknown
from gpu_core.validation import refusal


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


def build_from_python(reference: str, kwargs: dict[str, Any], folder: Path) -> Any:
    """The named object; or, where it can be called, what it returns."""
    module_name, _, name = reference.rpartition(":")
    if not module_name or not name:
        raise refusal("env.python", reference, "module:name, such as inventory:make_table")
    searched = [str(folder.resolve()), str(Path.cwd())]
    sys.path[:0] = searched
    try:
        module = _import(module_name, folder)
        if not hasattr(module, name):
            public = [each for each in vars(module) if not each.startswith("_")]
            raise InputError(f"env.python: {module_name} has an {unknown('name', name, public)}")
        found = getattr(module, name)
        if not callable(found):
            check_arguments(lambda: None, kwargs)
            return found
        check_arguments(found, kwargs)
        try:
            inspect.signature(found).bind(**kwargs)
        except TypeError as error:
            raise InputError(
                f"env.python is {reference!r}, which is {error}. Give it under env.kwargs. For a transition function, "
                "name a table made with gpu_core.table_from_function(function, start=..., actions=...)."
            ) from None
        return found(**kwargs)
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # the user's code may fail in any way at all
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename.startswith(searched[0])]
        place = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
        raise InputError(f"env.python is {reference!r}, which raised {type(error).__name__}{place}: {error}") from error
    finally:
        for each in searched:
            if each in sys.path:
                sys.path.remove(each)


def _import(name: str, folder: Path) -> Any:
    path = (folder / (name if name.endswith(".py") else f"{name}.py")).resolve()
    # Run afresh and under a name of its own: the file may have been edited, or be called analysis.py.
    specification = importlib.util.spec_from_file_location(f"qsweep_user_{path.stem}", path)
    if not (path.is_file() and specification and specification.loader):
        return importlib.import_module(name)
    sys.modules[specification.name] = module = importlib.util.module_from_spec(specification)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
