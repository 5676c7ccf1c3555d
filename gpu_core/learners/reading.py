"""Finding which of its attributes a learner's code can read, by following `self` from the methods that qsweep calls."""

import ast
from types import FunctionType

from gpu_core.compiler.frontend.source import nested, outer_value, tree_of
from gpu_core.compiler.frontend.values import Unsupported
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Declared
from gpu_core.learners.hooks import METHODS, overrides


class _Lost(Exception):
    """The learner goes where it cannot be followed, so any attribute may be read."""


def attributes_read(learner: type[Learner]) -> set[str] | None:
    """Return every attribute of `self` that training can read, or None if that cannot be proved.

    `Learner`'s own methods are named in the answer, and are not followed. Its `act` counts as `explore`.
    """
    reader = _Reader(learner)
    # qsweep's own code may use whatever takes the place of one of `Learner`'s attributes.
    replaced = [name for name in vars(Learner) if not name.startswith("_") and overrides(learner, name)]
    try:
        for name in (*METHODS, *replaced):
            reader.read(name, learner.__mro__)
    except (_Lost, Unsupported):
        return None
    return reader.names


def _is_super_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and _is_name(node.func, "super") and not node.args


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _positional_names(function: FunctionType) -> list[str]:
    arguments = tree_of(function).args
    return [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]


class _Reader:
    def __init__(self, learner: type[Learner]) -> None:
        self.learner = learner
        self.names: set[str] = set()
        self.followed: set[tuple[FunctionType, int]] = set()

    def read(self, name: str, classes: tuple[type, ...]) -> None:
        """Note an attribute, and follow the code that the first of these classes to have it would run."""
        self.names.add(name)
        holder = next((kind for kind in classes if name in vars(kind)), None)
        if holder in (None, object):
            if name.startswith("_"):  # one of qsweep's own parts, a mangled name, or a way round the attributes
                raise _Lost
            return
        found = vars(holder)[name]
        if holder is Learner:
            if name.startswith("_"):
                raise _Lost
            if name == "act":
                self.names.add("explore")
        elif isinstance(found, property):
            self._follow(found.fget, 0)
        elif hasattr(found, "__get__") and not isinstance(found, Declared | staticmethod | classmethod):
            self._follow(found, 0)

    def _follow(self, function: object, position: int) -> None:
        """Go through a function that is given the learner as the argument at this position."""
        if not isinstance(function, FunctionType) or position >= function.__code__.co_argcount:
            raise _Lost
        if (function, position) in self.followed:
            return
        self.followed.add((function, position))
        name = function.__name__
        if function is vars(Learner).get(name):
            self.read(name, (Learner,))
            return
        itself = _positional_names(function)[position]
        nodes = [node for statement in tree_of(function).body for node in ast.walk(statement)]
        explained = set()
        for node in nodes:
            if isinstance(node, ast.Attribute) and _is_name(node.value, itself):
                self.read(node.attr, self.learner.__mro__)
                explained.add(node.value)
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Call) and _is_super_call(node.value):
                self.read(node.attr, self._classes_after(function))
                explained.add(node.value.func)
            elif isinstance(node, ast.Call):
                explained |= self._follow_arguments(function, node, itself)
        for node in nodes:
            if node not in explained and (_is_name(node, itself) or _is_name(node, "super")):
                raise _Lost

    def _follow_arguments(self, caller: FunctionType, call: ast.Call, itself: str) -> set[ast.expr]:
        """Follow the learner into a call that passes it on. Return the arguments that did so."""
        passed: set[ast.expr] = set()
        for position, argument in enumerate(call.args):
            if isinstance(argument, ast.Starred):  # after which positions are not known
                break
            if _is_name(argument, itself):
                self._follow(_called(caller, call.func), position)
                passed.add(argument)
        return passed

    def _classes_after(self, method: FunctionType) -> tuple[type, ...]:
        """Return the classes in which `super()` looks, in this method."""
        classes = self.learner.__mro__
        owner = outer_value(method, "__class__") if "__class__" in method.__code__.co_freevars else None
        if owner not in classes:
            raise _Lost
        return classes[classes.index(owner) + 1 :]


def _called(caller: FunctionType, node: ast.expr) -> object:
    """Return what a name such as `helper` or `Base.update` stands for, unless it may be a local variable."""
    if isinstance(node, ast.Attribute):
        return getattr(_called(caller, node.value), node.attr, None)
    if not isinstance(node, ast.Name):
        raise _Lost
    for inner in nested(caller.__code__):
        if node.id in (*inner.co_varnames, *inner.co_cellvars):
            raise _Lost
    try:
        return outer_value(caller, node.id)
    except KeyError:
        raise _Lost from None
