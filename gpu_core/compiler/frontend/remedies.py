"""Saying why a call cannot be compiled, with a remedy that fits the kind of thing that is called."""

import inspect

from gpu_core.compiler.frontend.values import Value, describe

WITH_NUMBERS = "Write it out with arithmetic, loops and the functions that the manual lists."
BEFOREHAND = "Work it out in __init__, and keep the result in an array or a dict."
NOT_IN_TRAINING = "Do it outside the methods that are called while training."
# By the package that a function comes from.
FOR_PACKAGES = {
    "numpy": WITH_NUMBERS,
    "math": WITH_NUMBERS,
    "pandas": "Work it out in __init__ as a column, and read that column's cells while training.",
    "scipy": "Write its formula out with NumPy. An environment may also tabulate it in __init__.",
    "itertools": "Use for loops, or make its list in __init__.",
    "collections": "Use a list, a deque or an array.",
    "functools": "Use a for loop, or a plain function.",
    "bisect": "Use np.searchsorted.",
    "operator": "Use the operator itself, in a lambda if need be.",
    **dict.fromkeys(("io", "os", "posix", "pathlib", "shutil", "csv", "pickle", "sys", "time"), NOT_IN_TRAINING),
    **dict.fromkeys(("matplotlib", "pygame", "cv2", "PIL"), "Draw only in render(), and leave render_mode as None."),
    **dict.fromkeys(("torch", "jax", "tensorflow", "sklearn"), "Write the model out with NumPy, or tabulate it."),
}
FOR_BUILTINS = {
    "open": NOT_IN_TRAINING,
    "input": NOT_IN_TRAINING,
    "iter": "Use a for loop, or keep a position in a list.",
    "next": "Give it a generator that is written in the call, or keep a position in a list.",
    "filter": "Use a comprehension with an if.",
    "setattr": "Assign the attribute by its name.",
    "eval": "Write the expression out.",
    "str": "Keep numbers, or texts from a fixed set.",
    "type": "Use isinstance().",
    "id": "Compare the objects with `is`.",
    "hash": "Number the values with arithmetic, or with a constant dict.",
}


def _package_of(function: Value) -> str:
    owner = getattr(function, "__self__", None)
    module = getattr(function, "__module__", None)
    if not module:
        module = type(function if owner is None else owner).__module__
    return str(module).partition(".")[0].lstrip("_")


def _name_of(function: Value) -> str:
    """Name a function as the user would, and a method with its class."""
    name = getattr(function, "__name__", None)
    if name is None:
        return f"a call of {describe(function)}"
    owner = getattr(function, "__self__", None)
    if owner is None or inspect.ismodule(owner) or type(owner).__name__.startswith("_"):
        return f"{name}()"
    return f"{(owner if isinstance(owner, type) else type(owner)).__name__}.{name}()"


def for_call(function: Value) -> str:
    """Return the refusal of a call that has no translation."""
    name = _name_of(function)
    package = _package_of(function)
    builtin = getattr(function, "__name__", "") if package in ("builtins", "io") else ""
    if builtin in FOR_BUILTINS:
        return f"{name} cannot be compiled. {FOR_BUILTINS[builtin]}"
    if package in FOR_PACKAGES:
        return f"{name} cannot be compiled. {FOR_PACKAGES[package]}"
    if package == "builtins":
        return f"{name} cannot be compiled. {WITH_NUMBERS}"
    if isinstance(function, type):
        return f"{name} cannot be compiled, since such an object cannot be made while training. Make it in __init__."
    if inspect.isfunction(getattr(function, "__func__", function)):
        return (
            f"{name} cannot be compiled, since it belongs to the package {package}, whose code is not followed. "
            "Copy what it does into your own code."
        )
    if inspect.isfunction(getattr(function, "__wrapped__", None)):
        return f"{name} cannot be compiled through its decorator. Remove that: compiled code needs no cache."
    return f"{name} cannot be compiled, since it has no Python source. {BEFOREHAND}"
