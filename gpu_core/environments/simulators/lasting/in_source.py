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
    if isinstance(node, ast.FunctionDef) and node.name == function.__code__.co_name:
        return node
    return None


def _name_of(node: ast.AST) -> str:
    """Return `level` for `level`, `self.level` and `self.level[0]`."""
    while isinstance(node, ast.Subscript):
        node = node.value
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _read_in(node: ast.AST) -> Iterator[str]:
    """Yield the names that a node reads, leaving out those that it only adds to, stores in or prints."""
    parts = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        call = node.value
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
    """Return the attributes and the globals that a node assigns."""
    names = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Global | ast.Nonlocal):
            names.update(part.names)
        elif isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store):
            names.add(part.attr)
    return names


def _mentions_seed(node: ast.AST) -> bool:
    return "seed" in ast.dump(node).lower()


def _has_seed_in_a_name(function: FunctionType) -> bool:
    """Say whether a function's name, variables or texts mention a seed. This is far quicker than to parse it."""
    code = function.__code__
    texts = [constant for constant in code.co_consts if isinstance(constant, str)]
    return any("seed" in word.lower() for word in [code.co_name, *code.co_varnames, *texts])


class Uses:
    """What the functions of one simulator read, keep and branch on. Each answer is worked out when first asked for."""

    def __init__(self, functions: Sequence[FunctionType]) -> None:
        self.functions = functions
        self._parsed: dict[FunctionType, ast.FunctionDef | None] = {}

    def _tree_of(self, function: FunctionType) -> ast.FunctionDef | None:
        if function not in self._parsed:
            self._parsed[function] = _parsed(function)
        return self._parsed[function]

    @cached_property
    def _trees(self) -> dict[FunctionType, ast.FunctionDef | None]:
        return {function: self._tree_of(function) for function in self.functions}

    @cached_property
    def _in_play(self) -> list[ast.FunctionDef]:
        """The trees of the functions that an episode may run."""
        return [tree for tree in self._trees.values() if tree and tree.name not in NOT_IN_PLAY]

    def _nodes_in_play(self) -> Iterator[ast.AST]:
        for tree in self._in_play:
            yield from ast.walk(tree)

    @cached_property
    def _by_name(self) -> dict[str, list[ast.FunctionDef]]:
        """The trees, by the name that a call would use. A constructor goes by the name of its class."""
        trees = defaultdict(list)
        for function, tree in self._trees.items():
            if tree:
                name = function.__qualname__.removesuffix(".__init__").rpartition(".")[2]
                trees[name].append(tree)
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
        """Return the attributes that these statements give a new value on every path, whatever they held before."""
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
        """Return the attributes that the functions of this name always assign."""
        names: set[str] = set()
        if name not in callers:  # or else it calls itself
            for tree in self._by_name.get(name, []):
                names |= self._always_assigned(tree.body, (*callers, name))
        return names

    @cached_property
    def kept(self) -> set[str]:
        """The names that play reads and may change, and that neither `reset` nor `step` always replaces."""
        stored = {name for tree in self._in_play for name in _stored_in(tree)}
        return (stored & self.read) - self._always_assigned_by("reset") - self._always_assigned_by("step")

    @cached_property
    def accumulated(self) -> set[str]:
        """Those of `kept` that play changes from their last values, as `self.level += 1` does."""
        names = set()
        for node in self._nodes_in_play():
            if isinstance(node, ast.AugAssign):
                names.add(_name_of(node.target))
            elif isinstance(node, ast.Assign):
                names |= _stored_in(node) & set(_read_in(node.value))
        return names & self.kept

    @cached_property
    def moduli(self) -> list[ast.expr]:
        """The parts of what stands to the right of each `%`."""
        found = []
        for node in self._nodes_in_play():
            if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.Mod):
                modulus = node.right if isinstance(node, ast.BinOp) else node.value
                found += list(ast.walk(modulus))
        return [node for node in found if isinstance(node, ast.expr)]

    @cached_property
    def seed_branches(self) -> list[ast.AST]:
        """The code that runs or not according to whether `reset` is given a seed."""
        branches: list[ast.AST] = []
        for function in self.functions:
            if function.__name__ in NOT_IN_PLAY or not _has_seed_in_a_name(function):
                continue
            tree = self._tree_of(function)
            if tree is None:  # it may branch on the seed, but nothing can be read from it
                branches.append(ast.Pass())
            elif tree.name == "seed":  # old gym's way, which is called only where there is a seed
                branches.append(tree)
            else:
                for node in ast.walk(tree):
                    if isinstance(node, ast.If | ast.IfExp) and _mentions_seed(node.test):
                        branches.append(node)
        return branches

    def restarted_by_seed(self) -> set[str]:
        """Return the accumulated names that a branch on the seed assigns."""
        return {name for branch in self.seed_branches for name in _stored_in(branch)} & self.accumulated

    def numbers_after_modulo(self) -> tuple[list[int], set[str]]:
        """Return the literal moduli, and the names of the others."""
        literals = [node.value for node in self.moduli if isinstance(node, ast.Constant) and type(node.value) is int]
        return literals, {_name_of(node) for node in self.moduli}
