"""A function's syntax tree, and the names that it can see."""

import ast
import builtins
import dis
import linecache
import sys
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from gpu_core.compiler.frontend.values import Unsupported

PADDING = ("NOP", "NOT_TAKEN", "EXTENDED_ARG", "PUSH_NULL", "RESUME")  # instructions that say nothing of the source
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
    """Returns each instruction with its operand, in a form that does not depend on what else was in the cell."""
    return [operation for inner in nested(code) for operation in _operations_of(inner)]


def _operations_of(code: CodeType) -> list[str]:
    instructions = [step for step in dis.get_instructions(code) if step.opname not in PADDING]
    offsets = [step.offset for step in instructions]
    operations = []
    for step in instructions:
        operand = step.argval
        if step.opcode in dis.hasjrel:
            operand = bisect_left(offsets, operand)
        elif isinstance(operand, CodeType):
            operand = None
        elif isinstance(operand, frozenset):
            operand = sorted(map(repr, operand))
        # Python loads `np.sum` in another way where it has seen `np` imported, and has several ways to load a local.
        name = step.opname.replace("LOAD_METHOD", "LOAD_ATTR").replace("_BORROW", "")
        operations.append(f"{name} {operand!r}")
    return operations


class Names(NamedTuple):
    """The names that a function uses. Private ones are mangled, as Python looks them up."""

    globals: frozenset[str]
    attributes: frozenset[str]  # with any text that it could pass to `getattr`
    imports: frozenset[str]  # the modules that it imports as it runs


@lru_cache(2**12)
def names_in(code: CodeType) -> Names:
    global_names: set[str] = set()
    attributes: set[str] = set()
    imports: set[str] = set()
    for step in (step for inner in nested(code) for step in dis.get_instructions(inner)):
        if step.opname == "IMPORT_NAME":
            imports.add(step.argval)
        elif step.opname.endswith(("_GLOBAL", "_NAME")):
            global_names.add(step.argval)
        elif step.opname.endswith(("_ATTR", "_METHOD", "_FROM", "_CONST")) and isinstance(step.argval, str):
            attributes.add(step.argval)
    if "globals" in global_names:
        global_names |= attributes
    # This leaves out other texts, and what pytest adds to an assert.
    return Names(
        frozenset(filter(str.isidentifier, global_names)),
        frozenset(filter(str.isidentifier, attributes)),
        frozenset(imports),
    )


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
