"""A description of what a user's code does: its syntax trees, helpers and data. Comments play no part."""

import ast
import hashlib
import inspect
import os
import random
import sys
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.source import is_installed, names_in, operands_of, outer_value, tree_of
from gpu_core.compiler.frontend.values import Unsupported

IGNORED_FIELDS = ("annotation", "returns", "type_comment", "type_params", "kind", "ctx")
GENERATORS = (
    np.random.Generator,
    np.random.RandomState,
    random.Random,
)  # whose states do not count, being seeded afresh
NUMBERS = frozenset({int, float, bool, complex, type(None)})
SCALARS = NUMBERS | {str, bytes, range, slice}
LONG = 64  # a list of more numbers than this is hashed at once
DEEPEST = 40  # of objects within objects. Deeper ones wait their turn, so that a long chain does not fill the stack

# Nested lists and tuples of texts and numbers. Its repr is what is hashed, so its form must never change.
Described = object


def _is_comment(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def syntax(node: object) -> Described:
    """Describes a syntax tree as ast.dump does, but alike in every version of Python, and without docstrings."""
    if isinstance(node, list):
        return [syntax(child) for child in node if not _is_comment(child)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = []
    for name, child in ast.iter_fields(node):
        is_empty = child is None or child == []
        if name not in IGNORED_FIELDS and not is_empty:
            fields.append((name, syntax(child)))
    return type(node).__name__, fields


def module_of(kind: type) -> str:
    """Returns the name of a class's module. The type of Cython's functions has none, and counts as built in."""
    return kind.__module__ if isinstance(kind.__module__, str) else "builtins"


def attributes_of(value: object) -> dict[str, Any]:
    """Returns what an object keeps in its `__dict__` and its slots, whatever it says of itself to pickle."""
    try:
        state: Any = object.__getstate__(value)
    except TypeError:
        state = getattr(value, "__dict__", None)
    if not isinstance(state, tuple):
        return {**(state or {})}
    in_dict, in_slots = state
    return {**(in_dict or {}), **(in_slots or {})}


def order_in_set(member: object, depth: int = 3) -> str:
    """Returns a key that sorts a set alike in every process, which hashes and addresses do not."""
    if type(member) in SCALARS or isinstance(member, np.generic):
        return repr(member)
    if isinstance(member, type | FunctionType):
        return member.__qualname__
    if depth == 0:
        return ""
    if isinstance(member, set | frozenset):
        return repr(sorted(order_in_set(part, depth - 1) for part in member))
    parts = member if isinstance(member, tuple | list) else attributes_of(member).values()
    return repr([type(member).__name__, *(order_in_set(part, depth - 1) for part in parts)])


def _is_method(name: str, value: object) -> bool:
    """Says whether an attribute of a class is a method. The function that holds its annotations, from 3.14, is not."""
    is_code = callable(value) or isinstance(value, classmethod | property)
    return is_code and not name.startswith("__annotate")


def _is_plain_data(value: object) -> bool:
    if isinstance(value, tuple | list | set | frozenset):
        return all(map(_is_plain_data, value))
    if isinstance(value, dict):
        return all(map(_is_plain_data, value.items()))
    return type(value) in SCALARS or isinstance(value, np.ndarray | np.generic | Enum)


class Description:
    """Describes values, and all that code could reach through them, as nested lists and tuples of texts."""

    def __init__(self, package: str) -> None:
        self.packages = {package}  # the user's own, which they may have installed
        self.seen: dict[int, tuple[int, Any]] = {}  # by id: its number, and itself so that the id stays its own
        self.attribute_names: set[str] = set()  # that any of the code reads
        self.functions: list[FunctionType] = []  # the user's, as they were met
        # By their owner's id: attributes that count only if the code names them, and that it has not named yet.
        self._unnamed: dict[int, dict[str, Any]] = {}
        self._waiting: deque[Any] = deque()
        self._depth = 0

    def _is_library(self, name: str, file: str) -> bool:
        top = name.partition(".")[0]
        return top == "gpu_core" or (top not in self.packages and is_installed(top, file))

    def _is_library_class(self, kind: type) -> bool:
        return self._is_library(module_of(kind), getattr(sys.modules.get(module_of(kind)), "__file__", None) or "")

    def of(self, value: Any) -> Described:
        """Describes a value. One that has been described before is given by its number."""
        if type(value) in SCALARS:
            return repr(value)
        if (type(value) is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if type(value) is tuple:
            return "tuple", self._of_items(value)
        if type(value) is frozenset:
            return "frozenset", self._of_items(sorted(value, key=order_in_set))
        if id(value) in self.seen:
            return self.seen[id(value)][0]
        self.seen[id(value)] = len(self.seen), value
        if self._depth == DEEPEST:
            self._waiting.append(value)
            return "later"
        self._depth += 1
        described = self._of_object(value)
        if self._depth == 1 and self._waiting:
            described = [described, *self._of_waiting()]
        self._depth -= 1
        return described

    def _of_waiting(self) -> list[Described]:
        """Describes the objects that were too deep when they were met. Each may put more in the queue."""
        described = []
        while self._waiting:
            described.append(self._of_object(self._waiting.popleft()))
        return described

    def _of_items(self, items: Collection[object]) -> Described:
        if len(items) > LONG and NUMBERS.issuperset(map(type, items)):
            return "numbers", hashlib.sha256(repr(items).encode()).hexdigest()
        return [self.of(item) for item in items]

    def _of_named(self, attributes: Mapping[Any, object]) -> Described:
        """Describes attributes in the order of their names, so that the order in which they were set is free."""
        return [(str(name), self.of(attributes[name])) for name in sorted(attributes, key=str)]

    def _of_object(self, value: Any) -> Described:
        if type(value) is list:
            return self._of_items(value)
        if type(value) in (dict, MappingProxyType):
            return "dict", [(self.of(key), self.of(item)) for key, item in value.items()]
        if isinstance(value, ModuleType):
            return self._of_module(value)
        if isinstance(value, FunctionType):
            return self._of_function(value)
        if isinstance(value, type):
            return self._of_class(value)
        if isinstance(value, MethodType):
            return self.of(value.__self__), self.of(value.__func__)
        return self.of(type(value)), self._of_content(value)

    def _of_content(self, value: Any) -> Described:
        """Describes all of an object but its class."""
        # The two streams may have a filter on them, which holds the secrets that it hides.
        if isinstance(value, GENERATORS) or any(value is part for part in (os.environ, sys.stdout, sys.stderr)):
            return None
        if isinstance(value, Enum):
            return value.name, self.of(value.value), self._of_named(attributes_of(value))
        if isinstance(value, set | frozenset):
            return self._of_items(sorted(value, key=order_in_set)), self._of_named(attributes_of(value))
        if isinstance(value, np.ndarray):
            array = np.asarray(value)
            content = (array.shape, array.tolist()) if array.dtype.hasobject else array
            return self.of(content), self._of_named(attributes_of(value))
        if isinstance(value, property):
            return self.of((value.fget, value.fset, value.fdel))
        if isinstance(value, cached_property):
            return self.of(value.func)
        if isinstance(value, staticmethod | classmethod):
            return self.of(value.__func__)
        if not self._is_library_class(type(value)):
            return self._of_named(attributes_of(value)), self._of_pickled(value)
        if "__wrapped__" in attributes_of(value):  # as by functools.cache
            return self.of(value.__wrapped__)
        if (inspect.isroutine(value) and callable(value)) or isinstance(value, np.ufunc):
            owner = getattr(value, "__self__", None)
            return getattr(value, "__name__", ""), self.of(owner)
        # A library knows best which of its attributes are only caches. An EzPickle, though, saves only its arguments.
        pickled = self._of_pickled(value)
        if pickled is None or "_ezpickle_args" in attributes_of(value):
            return self._of_named(attributes_of(value))
        return pickled

    def _of_pickled(self, value: object) -> Described:
        """Describes what pickling would save, since a library's object may keep its data anywhere."""
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:  # as for a lock or an open file
            return None
        if isinstance(reduced, str):
            return reduced
        _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        if not self._is_library_class(type(value)) and type(value).__getstate__ is object.__getstate__:
            state = None  # it is the attributes again
        described = self._of_named(state) if isinstance(state, dict) else self.of(state)
        return self.of(arguments), described, self._of_items(list(items or ())), self._of_items(list(pairs or ()))

    def _of_module(self, module: ModuleType) -> Described:
        file = vars(module).get("__file__") or ""
        if not self._is_library(module.__name__, file):
            self._unnamed[id(module)] = dict(vars(module))
            return "module"
        # What Python and NumPy hold is either fixed, as math.pi is, or is about the process, as sys.argv is.
        package = module.__name__.partition(".")[0]
        if package not in ("gpu_core", "numpy", "scipy") and package not in sys.stdlib_module_names:
            self._unnamed[id(module)] = dict(vars(module))
        return module.__name__

    def _of_class(self, kind: type) -> Described:
        if self._is_library_class(kind):
            return module_of(kind).partition(".")[0], kind.__name__
        # Python and its libraries add attributes such as __module__ and _member_map_, which differ by version.
        # So one that is spelt in that way counts if it is a method, which Python may call, or if the code names it.
        counted = {}
        unnamed: dict[str, Any] = {"__name__": kind.__name__, "__qualname__": kind.__qualname__}
        for name, value in vars(kind).items():
            is_special = name.startswith("_") and name.endswith("_")
            if is_special and not _is_method(name, value):
                unnamed[name] = value
            else:
                counted[name] = value
        self._unnamed[id(kind)] = unnamed
        return self.of(type(kind)), self._of_items(kind.__bases__), self._of_named(counted)

    def _of_function(self, function: FunctionType) -> Described:
        code = function.__code__
        module = function.__globals__.get("__name__", "")
        if self._is_library(module, code.co_filename):
            # A library's decorator keeps the user's function, and its own arguments, in a closure.
            return module.partition(".")[0], function.__qualname__, self._of_outer(function, code.co_freevars)
        self.functions.append(function)
        names = names_in(code)
        self.attribute_names |= names.attributes
        try:
            body = syntax(tree_of(function))
        except Unsupported:  # a lambda, or a function with no source, which code that is not compiled may call
            body = operands_of(code)
        outer = self._of_outer(function, names.globals.union(code.co_freevars))
        defaults = self.of(function.__defaults__), self.of(function.__kwdefaults__)
        return body, outer, defaults, self._of_named(vars(function))

    def _of_outer(self, function: FunctionType, names: Collection[str]) -> Described:
        values = {}
        for name in names:
            with suppress(KeyError):
                values[name] = outer_value(function, name)
        return self._of_named(values)

    def of_modules(self) -> list[Described]:
        """Describes the attributes of modules, and the special ones of classes, that the code so far has named.

        Each may lead to more code, and so to more names.
        """
        described: list[Described] = []
        while named := self._newly_named():
            for owner, name in named:
                value = self._unnamed[owner].pop(name)
                if not self._is_library_module(self.seen[owner][1]) or _is_plain_data(value):
                    described.append((name, self.of(value)))
                elif isinstance(value, ModuleType):
                    self.of(value)  # only its constants count, since it may or may not have been imported yet
        return described

    def _newly_named(self) -> list[tuple[int, str]]:
        """Returns the attributes that the code names and that have not been described, each with its owner's id."""
        named = []
        for owner, attributes in self._unnamed.items():
            for name in sorted(self.attribute_names & attributes.keys()):
                named.append((owner, name))
        return named

    def _is_library_module(self, owner: object) -> bool:
        return isinstance(owner, ModuleType) and self._is_library(owner.__name__, vars(owner).get("__file__") or "")
