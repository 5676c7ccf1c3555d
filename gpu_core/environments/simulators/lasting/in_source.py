"""What the user's functions do with each attribute and global, to judge by its name.

This only decides how closely a simulator is looked at. A name that is wrongly suspected costs some time.
"""

import ast
import inspect
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from types import FunctionType

from gpu_core.compiler.frontend.source import names_in

NOT_IN_PLAY = ("__init__", "__post_init__", "__repr__", "__str__", "render", "close")
ADDING_METHODS = ("append", "appendleft", "extend", "add", "update")
REPORTING_CALLS = ("print", "debug", "info", "warning")


def _parsed(function: FunctionType) -> ast.FunctionDef | None:
    try:
        node = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
    except (OSError, SyntaxError, IndexError):  # it has no file, or it is a lambda within a longer statement
        return None
    return node if isinstance(node, ast.FunctionDef) and node.name == function.__code__.co_name else None


def _name_of(node: ast.AST) -> str:
    """Returns `level` for `level`, `self.level` and `self.level[0]`."""
    while isinstance(node, ast.Subscript):
        node = node.value
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _read_in(node: ast.AST) -> Iterator[str]:
    """Yields the names that it reads, but for those that it only adds to, stores in or prints."""
    parts = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        if _name_of(call.func) in REPORTING_CALLS:
            return
        if isinstance(call.func, ast.Attribute) and call.func.attr in ADDING_METHODS:
            parts = [*ast.iter_child_nodes(call.func.value), *call.args, *call.keywords]
    elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        parts = [*ast.iter_child_nodes(node.value), node.slice]
    elif isinstance(node, ast.Attribute | ast.Name) and isinstance(node.ctx, ast.Load):
        yield _name_of(node)
    elif isinstance(node, ast.Call) and _name_of(node.func) == "getattr":
        yield from (str(argument.value) for argument in node.args if isinstance(argument, ast.Constant))
    for part in parts:
        yield from _read_in(part)


def _stored_in(node: ast.AST) -> set[str]:
    """Returns the attributes and the globals that it assigns."""
    names = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Global | ast.Nonlocal):
            names.update(part.names)
        elif isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store):
            names.add(part.attr)
    return names


def _mentions_seed(node: ast.AST) -> bool:
    return "seed" in ast.dump(node).lower()


class Uses:
    """The functions of one simulator."""

    def __init__(self, functions: Sequence[FunctionType]) -> None:
        self.functions = functions

    @cached_property
    def _trees(self) -> dict[FunctionType, ast.FunctionDef | None]:
        return {function: _parsed(function) for function in self.functions}

    @cached_property
    def _in_play(self) -> list[ast.FunctionDef]:
        return [tree for tree in self._trees.values() if tree and tree.name not in NOT_IN_PLAY]

    @cached_property
    def _by_name(self) -> dict[str, list[ast.FunctionDef]]:
        """A constructor goes by the name of its class."""
        trees = defaultdict(list)
        for function, tree in self._trees.items():
            if tree:
                trees[function.__qualname__.removesuffix(".__init__").rpartition(".")[2]].append(tree)
        return trees

    @cached_property
    def read(self) -> set[str]:
        """The names whose values may bear on what the agent is told."""
        names = {name for tree in self._in_play for name in _read_in(tree)}
        for function, tree in self._trees.items():
            if tree is None and function.__name__ not in NOT_IN_PLAY:
                used = names_in(function.__code__)
                names |= used.attributes | used.globals
        return names

    def _always_assigned(self, body: Sequence[ast.stmt], callers: tuple[str, ...]) -> set[str]:
        """Returns the attributes that these statements give a new value on every path, whatever they held before."""
        names: set[str] = set()
        for statement in body:
            if isinstance(statement, ast.If):
                if_true = self._always_assigned(statement.body, callers)
                names |= if_true & self._always_assigned(statement.orelse, callers)
            elif isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return):
                names |= _stored_in(statement) - set(_read_in(statement))
                for call in ast.walk(statement):
                    if isinstance(call, ast.Call):
                        names |= self._always_assigned_by(_name_of(call.func), callers)
        return names

    def _always_assigned_by(self, name: str, callers: tuple[str, ...] = ()) -> set[str]:
        trees = [] if name in callers else self._by_name.get(name, [])
        return {assigned for tree in trees for assigned in self._always_assigned(tree.body, (*callers, name))}

    @cached_property
    def kept(self) -> set[str]:
        """The names that play reads and may change, and that neither `reset` nor `step` always replaces."""
        stored = {name for tree in self._in_play for name in _stored_in(tree)}
        return (stored & self.read) - self._always_assigned_by("reset") - self._always_assigned_by("step")

    @cached_property
    def accumulated(self) -> set[str]:
        """Those of `kept` that play changes from their last values, as `self.level += 1` does."""
        names = set()
        for node in (node for tree in self._in_play for node in ast.walk(tree)):
            if isinstance(node, ast.AugAssign):
                names.add(_name_of(node.target))
            elif isinstance(node, ast.Assign):
                names |= _stored_in(node) & set(_read_in(node.value))
        return names & self.kept

    @cached_property
    def moduli(self) -> list[ast.expr]:
        """The parts of what stands to the right of each `%`."""
        found = []
        for node in (node for tree in self._in_play for node in ast.walk(tree)):
            if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Mod):
                found += list(ast.walk(node.right if isinstance(node, ast.BinOp) else node.value))
        return [node for node in found if isinstance(node, ast.expr)]

    @cached_property
    def seed_branches(self) -> list[ast.AST]:
        """The code that runs or not according to whether `reset` is given a seed."""
        branches: list[ast.AST] = []
        for function in self.functions:
            code = function.__code__
            words = [code.co_name, *code.co_varnames, *(text for text in code.co_consts if isinstance(text, str))]
            if function.__name__ in NOT_IN_PLAY or not any("seed" in word.lower() for word in words):
                continue
            tree = _parsed(function)
            if tree is None or tree.name == "seed":  # old gym's way
                branches.append(tree or ast.Pass())
                continue
            branches += [
                node for node in ast.walk(tree) if isinstance(node, ast.If | ast.IfExp) and _mentions_seed(node.test)
            ]
        return branches

    def restarted_by_seed(self) -> set[str]:
        """Returns the accumulated names that a branch on the seed assigns."""
        return {name for branch in self.seed_branches for name in _stored_in(branch)} & self.accumulated

    def numbers_after_modulo(self) -> tuple[list[int], set[str]]:
        """Returns the literal moduli, and the names of the others."""
        literals = [node.value for node in self.moduli if isinstance(node, ast.Constant) and type(node.value) is int]
        return literals, {_name_of(node) for node in self.moduli}
