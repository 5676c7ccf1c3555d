"""A hash of what a user's class does: its syntax trees, helpers and constants. Comments and paths play no part."""

import ast
import hashlib
import inspect
import random
from collections.abc import Collection
from contextlib import suppress
from enum import Enum
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from gpu_core.compiler.source import is_installed, nested, operands_of, outer_value, tree_of
from gpu_core.compiler.values import Unsupported

IGNORED_FIELDS = ("annotation", "returns", "type_comment", "type_params", "kind", "ctx", "decorator_list")
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)  # which each agent seeds afresh
# A parameter's description, and the entropy with which Gymnasium made a generator that has been seeded since.
IGNORED_ATTRIBUTES = ("meaning", "_np_random_seed")


def _is_comment(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def syntax(node: Any) -> Any:
    """As ast.dump, but the same in every version of Python, and without docstrings."""
    if isinstance(node, list):
        return [syntax(each) for each in node if not _is_comment(each)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [(name, each) for name, each in ast.iter_fields(node) if name not in IGNORED_FIELDS]
    return type(node).__name__, [(name, syntax(each)) for name, each in fields if each is not None and each != []]


class Description:
    """Of a value, and of all that compiled code could reach through it."""

    def __init__(self, package: str, ignored_methods: Collection[str] = ()) -> None:
        self.ignored_methods = {*ignored_methods, "__annotate__", "__annotate_func__"}
        self.package = package  # the user's own, which they may have installed
        self.seen: dict[int, tuple[int, Any]] = {}  # by id: its number, and itself so that the id stays its own
        self.attribute_names: set[str] = set()  # that any of the code reads
        self.modules: dict[ModuleType, set[str]] = {}  # the user's, each with the attributes described so far

    def _is_library(self, name: str, file: str) -> bool:
        top = name.partition(".")[0]
        return top == "gpu_core" or (top != self.package and is_installed(top, file))

    def of(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, Enum):
            return value.name, self.of(value.value), self.of(type(value))
        if value is None or isinstance(value, int | float | complex | str | bytes | range | slice):
            return repr(value)
        if isinstance(value, set | frozenset):
            return sorted(repr(self.of(each)) for each in value)
        if isinstance(value, tuple):
            return self.of(type(value)), [self.of(each) for each in value]
        if id(value) in self.seen:
            return self.seen[id(value)][0]
        self.seen[id(value)] = len(self.seen), value
        return self._of_object(value)

    def _of_object(self, value: Any) -> Any:
        if type(value) is list or isinstance(value, np.ndarray):
            return [self.of(each) for each in value]
        if type(value) in (dict, MappingProxyType):
            return [(self.of(key), self.of(each)) for key, each in value.items()]
        if isinstance(value, staticmethod | classmethod | property):
            return type(value).__name__, self.of(
                (value.fget, value.fset) if isinstance(value, property) else value.__func__
            )
        if inspect.ismethod(value):
            return self.of(value.__self__), self.of(value.__func__)
        if isinstance(value, ModuleType):
            if self._is_library(value.__name__, getattr(value, "__file__", None) or ""):
                return value.__name__
            self.modules[value] = set()
            return "module"
        if isinstance(value, FunctionType):
            is_library = self._is_library(value.__globals__.get("__name__", ""), value.__code__.co_filename)
            return value.__qualname__ if is_library else self._of_function(value)
        if isinstance(value, type):
            return self._of_class(value)
        # To `inspect`, anything with a __get__ is a routine, and so a declaration too.
        if (inspect.isroutine(value) and callable(value)) or isinstance(value, np.ufunc):
            owner = getattr(value, "__self__", None)
            return value.__name__, None if isinstance(owner, ModuleType) else self.of(owner)
        return self.of(type(value)), None if isinstance(value, GENERATORS) else self._of_content(value)

    def _of_content(self, value: Any) -> Any:
        """What pickling would save, since a library's object may keep its data anywhere."""
        attributes = dict(getattr(value, "__dict__", {}))
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:  # as for a lock or an open file
            reduced = None, (), attributes
        if isinstance(reduced, str):
            return reduced
        _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        if isinstance(state, dict):  # with any attributes that it leaves out of its pickle
            is_library = self._is_library(
                type(value).__module__, getattr(inspect.getmodule(type(value)), "__file__", None) or ""
            )
            state = state if is_library and not hasattr(value, "_ezpickle_args") else attributes | state
            state = {name: state[name] for name in sorted(state, key=str) if name not in IGNORED_ATTRIBUTES}
        return self.of((arguments, state, list(items or ()), list(pairs or ())))

    def _of_class(self, kind: type) -> Any:
        if self._is_library(kind.__module__, getattr(inspect.getmodule(kind), "__file__", None) or ""):
            return kind.__name__
        # Sorted, so that the order of its methods is free. Python adds dunders of its own, by version.
        own = [
            (name, each)
            for name, each in sorted(vars(kind).items())
            if not (name.startswith(("__", "_abc_")) or name[0] == name[-1] == "_")
            or (inspect.isfunction(each) and name not in self.ignored_methods)
        ]
        return [self.of(base) for base in kind.__bases__], [(name, self.of(each)) for name, each in own]

    def _of_function(self, function: FunctionType) -> Any:
        try:
            tree = tree_of(function)
        except Unsupported:  # a lambda, or a function with no source, which a stepped simulator may still call
            names = {name for code in nested(function.__code__) for name in code.co_names}
            self.attribute_names |= names
            return operands_of(function.__code__), self._outer(function, names | set(function.__code__.co_freevars))
        nodes = [node for statement in tree.body for node in ast.walk(statement)]
        self.attribute_names |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        names = {node.id for node in nodes if isinstance(node, ast.Name)} - set(function.__code__.co_varnames)
        return syntax(tree), self._outer(function, names)

    def _outer(self, function: FunctionType, names: set[str]) -> Any:
        outer = []
        for name in sorted(names):
            with suppress(KeyError):
                outer.append((name, self.of(outer_value(function, name))))
        return outer, self.of(function.__defaults__), self.of(function.__kwdefaults__)

    def of_modules(self) -> list[Any]:
        """Of a module, only the attributes that the code names. Each may lead to more code, and more modules."""
        described = []
        while pending := [
            (module, name)
            for module, done in self.modules.items()
            for name in sorted(self.attribute_names & vars(module).keys() - done)
        ]:
            for module, name in pending:
                self.modules[module].add(name)
                described.append((name, self.of(vars(module)[name])))
        return described


def digest_of(kind: type) -> tuple[str, set[str]]:
    """The hash, and the names of the attributes that the class's own code reads."""
    description = Description(kind.__module__.partition(".")[0])
    described = description.of(kind), description.of_modules()
    return hashlib.sha256(repr(described).encode()).hexdigest()[:16], description.attribute_names
