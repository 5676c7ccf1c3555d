"""Telling the user's code from a library's.

`package` is always that of the environment's own class, which is the user's even if pip installed it.
"""

import inspect
import sys
from types import FunctionType
from typing import Any

from gpu_core.compiler.frontend.source import is_installed
from gpu_core.compiler.identity.description import module_of
from gpu_core.environments.adapter import layers_of


def own_package(kind: type) -> str:
    """Return the package of an environment's class, or "" where that is Gymnasium, old gym or Python itself."""
    package = kind.__module__.partition(".")[0]
    return "" if package in ("gymnasium", "gym", "builtins") else package


def is_users_module(name: str, file: str | None, package: str) -> bool:
    top = name.partition(".")[0]
    if top in ("__main__", package):
        return True
    return top != "gpu_core" and not is_installed(top, file or "")


def is_users_class(kind: type, package: str) -> bool:
    name = module_of(kind)
    file = getattr(sys.modules.get(name), "__file__", None)
    return is_users_module(name, file, package)


def is_users_function(function: FunctionType, package: str) -> bool:
    return is_users_module(function.__globals__.get("__name__", ""), function.__code__.co_filename, package)


def own_layers(env: Any) -> list[Any]:
    """Return the environment and its wrappers, leaving out Gymnasium's own."""
    return [layer for layer in layers_of(env) if own_package(type(layer))]


def own_classes(env: Any) -> list[type]:
    """Return the classes and base classes of the environment and its wrappers that are not installed."""
    found = []
    for layer in layers_of(env):
        for kind in type(layer).__mro__:
            file = getattr(inspect.getmodule(kind), "__file__", None) or ""
            if kind not in found and not is_installed(kind.__module__.partition(".")[0], file):
                found.append(kind)
    return found
