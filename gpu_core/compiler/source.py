"""A function's syntax tree, and the names that it can see."""

import ast
import builtins
import dis
import linecache
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from gpu_core.compiler.values import Unsupported

_trees: WeakKeyDictionary[FunctionType, ast.FunctionDef] = WeakKeyDictionary()


def is_users(function: Callable[..., Any]) -> bool:
    return function.__globals__.get("__name__", "").partition(".")[0] != "gpu_core"


def is_installed(package: str, file: str) -> bool:
    """By pip, or with Python."""
    is_standard = package in sys.stdlib_module_names and (not file or file.startswith((sys.base_prefix, "<frozen")))
    return is_standard or package in ("numpy", "scipy") or is_from_pip(package, file)


@lru_cache(2**14)
def is_from_pip(package: str, file: str) -> bool:
    """In Python's own folder for packages, or in any other beside the record that pip keeps of it."""
    if "site-packages" in file or "dist-packages" in file:
        return True
    roots = (folder.parent for folder in Path(file).parents if folder.name == package)
    return any(next(root.glob(f"{package}-*.dist-info"), None) for root in roots)


@lru_cache(64)
def _parse(text: str, file: str) -> tuple[ast.Module, CodeType]:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # as a notebook's cell may have
    return ast.parse(text), compile(text, file, "exec", flags=flags, dont_inherit=True)


def nested(code: CodeType) -> list[CodeType]:
    return [code, *(inner for each in code.co_consts if isinstance(each, CodeType) for inner in nested(each))]


def operands_of(code: CodeType) -> list[str]:
    """The names, constants and operators in order. The opcodes themselves depend on what else was in the cell."""
    kinds = {*dis.hasconst, *dis.hasname, *dis.haslocal, *dis.hascompare, dis.opmap["BINARY_OP"]}
    steps = (step for each in nested(code) for step in dis.get_instructions(each) if step.opcode in kinds)
    values = (step.argval for step in steps if not isinstance(step.argval, CodeType))
    return [repr(sorted(map(repr, each)) if isinstance(each, frozenset) else each) for each in values]


def tree_of(function: FunctionType) -> ast.FunctionDef:
    if function in _trees:
        return _trees[function]
    code, name = function.__code__, function.__qualname__
    if code.co_name == "<lambda>":
        raise Unsupported(f"{name} is a lambda. Write it with def.")
    linecache.checkcache(code.co_filename)
    if not (text := "".join(linecache.getlines(code.co_filename, function.__globals__))):
        raise Unsupported(f"the source of {name} cannot be found. Define it in a file or in a notebook's cell.")
    edited = Unsupported(f"{code.co_filename} has been edited since {name} was imported. Import it again.")
    try:
        module, compiled = _parse(text, code.co_filename)
    except SyntaxError:
        raise edited from None
    twins = [
        each for each in nested(compiled) if (each.co_name, each.co_firstlineno) == (code.co_name, code.co_firstlineno)
    ]
    is_rewritten = any(
        each.startswith("@py") for each in code.co_varnames + code.co_names
    )  # by pytest, for its asserts
    if not twins or not (is_rewritten or operands_of(twins[0]) == operands_of(code)):
        raise edited
    for node in ast.walk(module):
        if (
            isinstance(node, ast.FunctionDef)
            and node.name == code.co_name
            and min([node.lineno, *(each.lineno for each in node.decorator_list)]) == code.co_firstlineno
        ):
            return _trees.setdefault(function, node)
    raise Unsupported(f"{name} is not a plain function. Write it with def.")


def outer_value(function: FunctionType, name: str) -> Any:
    """From the function's closure, its module or the builtins. Raises KeyError where there is none."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if name in cells:
        try:
            return cells[name].cell_contents
        except ValueError:
            raise KeyError(name) from None
    return function.__globals__[name] if name in function.__globals__ else vars(builtins)[name]
