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
LAMBDA = "<lambda>"  # the name of each one's code
_lambdas: WeakKeyDictionary[FunctionType, ast.FunctionDef] = WeakKeyDictionary()
_trees: WeakKeyDictionary[FunctionType, ast.FunctionDef] = WeakKeyDictionary()


def package_of(function: Callable[..., object]) -> str:
    return function.__globals__.get("__name__", "").partition(".")[0]


def is_users(function: Callable[..., object]) -> bool:
    return package_of(function) != "gpu_core"


def is_installed(package: str, file: str) -> bool:
    """Tell whether a package was installed by pip, or with Python."""
    is_standard = package in sys.stdlib_module_names and (not file or file.startswith((sys.base_prefix, "<frozen")))
    return is_standard or package in ("numpy", "scipy") or is_from_pip(package, file)


@lru_cache(2**14)
def is_from_pip(package: str, file: str) -> bool:
    """Tell whether a file is in Python's folder for packages, or in any other beside pip's record of its package."""
    if "site-packages" in file or "dist-packages" in file:
        return True
    roots = (folder.parent for folder in Path(file).parents if folder.name == package)
    return any(next(root.glob(f"{package}-*.dist-info"), None) for root in roots)


@lru_cache(64)
def _parse(text: str, file: str) -> tuple[ast.Module, CodeType]:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # as a notebook's cell may have
    return ast.parse(text), compile(text, file, "exec", flags=flags, dont_inherit=True)


def nested(code: CodeType) -> list[CodeType]:
    """Return the code, and that of every function, class and comprehension within it."""
    found = [code]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found += nested(constant)
    return found


def operands_of(code: CodeType) -> list[str]:
    """Return each instruction with its operand, in a form that does not depend on what else was in the cell."""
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
    """Return a function's syntax tree. It is refused if its file no longer says what Python runs."""
    if function not in _trees:
        _trees[function] = _find_tree(function)
    return _trees[function]


def definition_of(function: FunctionType) -> ast.FunctionDef:
    """Return the syntax tree of a function, or of a lambda as if it were written with def."""
    if function.__code__.co_name != LAMBDA:
        return tree_of(function)
    if function not in _lambdas:
        _lambdas[function] = as_definition(_find_lambda(function))
    return _lambdas[function]


def as_definition(node: ast.Lambda) -> ast.FunctionDef:
    """Write a lambda with def."""
    definition = function_with([ast.copy_location(ast.Return(node.body), node.body)], LAMBDA, node)
    definition.args = node.args
    return definition


def function_with(body: list[ast.stmt], name: str, place: ast.expr) -> ast.FunctionDef:
    """Make the tree of a function with no parameters. Its new nodes take the line of `place`."""
    definition = ast.parse("def function(): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.name = name
    definition.body = body
    return ast.fix_missing_locations(ast.copy_location(definition, place))


def _parsed_file(function: FunctionType) -> tuple[ast.Module, CodeType]:
    """Return the tree and the code of the function's file, as it is now."""
    code = function.__code__
    name = function.__qualname__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    if not text:
        raise Unsupported(f"the source of {name} cannot be found. Define it in a file or in a notebook's cell.")
    try:
        return _parse(text, code.co_filename)
    except SyntaxError:
        raise _edited(function) from None


def _edited(function: FunctionType) -> Unsupported:
    file = function.__code__.co_filename
    return Unsupported(f"{file} has been edited since {function.__qualname__} was imported. Import it again.")


def _find_lambda(function: FunctionType) -> ast.Lambda:
    """Find a lambda by its instructions, since a line may have several. The one that loads it says where it stands."""
    code = function.__code__
    module, compiled = _parsed_file(function)
    lambdas: dict[object, ast.Lambda] = {
        (node.lineno, node.end_lineno, node.col_offset, node.end_col_offset): node
        for node in ast.walk(module)
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
    }
    for outer in nested(compiled):
        twins = [twin for twin in outer.co_consts if isinstance(twin, CodeType) and _is_same_lambda(twin, code)]
        if not twins:
            continue
        for step in dis.get_instructions(outer):
            if step.argval is twins[0] and step.positions in lambdas:
                return lambdas[step.positions]
    raise _edited(function)


def _is_same_lambda(twin: CodeType, code: CodeType) -> bool:
    headings = [(inner.co_name, inner.co_firstlineno, inner.co_varnames) for inner in (twin, code)]
    return headings[0] == headings[1] and operands_of(twin) == operands_of(code)


def _find_tree(function: FunctionType) -> ast.FunctionDef:
    code = function.__code__
    name = function.__qualname__
    if code.co_name == LAMBDA:
        raise Unsupported(f"{name} is a lambda. Write it with def.")
    module, compiled = _parsed_file(function)
    if not _is_unchanged(code, compiled):
        raise _edited(function)
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef) and (node.name, _first_line(node)) == (code.co_name, code.co_firstlineno):
            return node
    raise Unsupported(f"{name} is not a plain function. Write it with def.")


def _first_line(node: ast.FunctionDef) -> int:
    """Return the line at which Python says that a function begins, which is that of its first decorator."""
    return min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])


def _is_unchanged(code: CodeType, compiled_file: CodeType) -> bool:
    """Tell whether the file, as it is now, compiles to this code."""
    is_rewritten = any(name.startswith("@py") for name in code.co_varnames + code.co_names)  # by pytest, for asserts
    for twin in nested(compiled_file):
        if (twin.co_name, twin.co_firstlineno) == (code.co_name, code.co_firstlineno):
            return is_rewritten or operands_of(twin) == operands_of(code)
    return False


def outer_value(function: FunctionType, name: str) -> Any:
    """Look a name up in the function's closure, its module or the builtins. Raise KeyError where there is none."""
    free_names = function.__code__.co_freevars
    if function.__closure__ and name in free_names:
        try:
            return function.__closure__[free_names.index(name)].cell_contents
        except ValueError:  # it has not been assigned yet
            raise KeyError(name) from None
    return function.__globals__[name] if name in function.__globals__ else vars(builtins)[name]
