"""Finding all that an environment's code can reach outside the instance: its classes, globals and closures."""

import array
import logging
import sys
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from functools import cached_property, partial
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from gpu_core.compiler.frontend.source import names_in
from gpu_core.compiler.identity.description import SCALARS, order_in_set
from gpu_core.environments.seeding import GLOBAL_GENERATORS, is_generator
from gpu_core.environments.simulators.copies import holders
from gpu_core.environments.simulators.copies.ownership import is_users_class, is_users_function, is_users_module

CONTAINERS = (list, tuple, dict, set, frozenset)
# These hold a class's annotations, which lead into Python's own modules.
ANNOTATIONS = ("__annotations__", "__dataclass_fields__")


def _is_frame(value: object) -> bool:
    """Say whether this is a data frame or a series, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def _can_be_pickled(value: object) -> bool:
    try:
        cloudpickle.dumps(value)
    except Exception:  # pickling fails in many ways
        return False
    return True


class Reach:
    """A search from an environment, or from what builds one, through the user's code and the names that it uses.

    Attributes:
        holders: One for each object outside the instance that can change, the nearest first.
        generators: The random generators and the spaces outside the instance.
        code: The classes and functions from which the search left the instance. Another can begin from these.
        functions, modules: All of the user's that it met.
    """

    def __init__(self, package: str, instance: Collection[Any] = (), code: Iterable[Any] = ()) -> None:
        """`instance` is the environment and its wrappers."""
        self.package = package
        self.holders: list[holders.Holder] = []
        self.generators: list[Any] = []
        self.functions: list[FunctionType] = []
        self.modules: list[ModuleType] = []
        self._outside: dict[int, Any] = {}  # by id
        self._owners: dict[int, list[Any]] = defaultdict(list)  # by id: the data that holds it
        self._unrestored: list[Any] = list(instance)  # what no holder can put back
        self._globals: dict[int, tuple[dict[str, Any], set[str]]] = {}  # by id: a module's, and the names in use
        self._attribute_names: set[str] = set()  # that any of the code uses, and so may be a module's globals
        self.code = [*code, *self._code_within(instance)]
        self._search(instance)
        of_globals = [holders.GlobalsHolder(scope, names) for scope, names in self._globals.values()]
        self.holders = of_globals + self.holders

    def restorable(self) -> dict[int, Any]:
        """Returns, by id, the objects outside the instance that the holders put back whole."""
        found = dict(self._outside)
        pending = list(self._unrestored)
        while pending:
            value = pending.pop()
            found.pop(id(value), None)
            pending += [owner for owner in self._owners[id(value)] if id(owner) in found]
        return found

    def _code_within(self, instance: Collection[Any]) -> list[Any]:
        """Return the classes, functions and modules that the instance's data leads to."""
        code: list[Any] = []
        seen = {id(layer): layer for layer in instance}
        pending = deque(instance)
        while pending:
            value = pending.popleft()
            if isinstance(value, FunctionType) and value.__closure__:
                # Each copy has its own closure, which may hold `self`, so only the globals lie outside.
                code.append(without_closure(value))
                parts = [*value.__closure__, value.__defaults__]
            elif isinstance(value, type | FunctionType | ModuleType):
                code.append(value)
                continue
            else:
                parts = _parts_of_data(value, self._has_plain_attributes(value))
            for part in parts:
                if type(part) not in SCALARS and id(part) not in seen:
                    seen[id(part)] = part
                    pending.append(part)
        return code

    def _search(self, instance: Collection[Any]) -> None:
        """Visit all that `code` leads to, the nearest first, without going back into the instance."""
        layers = {id(layer) for layer in instance}
        pending = deque(self.code)
        while pending:
            value = pending.popleft()
            if type(value) not in SCALARS and id(value) not in self._outside and id(value) not in layers:
                self._outside[id(value)] = value
                pending += self._visit(value)
            if not pending:  # more names may have come into use since a module was met
                for module in self.modules:
                    pending += self._globals_named(vars(module), self._attribute_names)

    def _globals_named(self, scope: dict[str, Any], names: Collection[str]) -> list[Any]:
        """Note that these of a module's globals are in use, and return the values of those that were not before."""
        _, known = self._globals.setdefault(id(scope), (scope, set()))
        new = sorted(name for name in names if name not in known and not name.startswith("__"))
        known.update(new)
        return [scope[name] for name in new if name in scope]

    def _visit(self, value: Any) -> list[Any]:
        """Give the value its holders, and return what lies beyond it."""
        if type(value) in CONTAINERS:  # first, since there may be very many
            return self._visit_data(value)
        if isinstance(value, ModuleType):
            if is_users_module(value.__name__, vars(value).get("__file__"), self.package):
                self.modules.append(value)
            return []
        if isinstance(value, type):
            return self._visit_class(value)
        if isinstance(value, FunctionType):
            return self._visit_function(value)
        if is_generator(value):
            if not any(value is generator for generator in GLOBAL_GENERATORS):
                self.generators.append(value)
                self.holders.append(holders.GeneratorHolder(value))
            return []
        return self._visit_data(value)

    def _visit_class(self, kind: type) -> list[Any]:
        if not is_users_class(kind, self.package):
            return []
        holder = holders.ClassHolder(kind)
        self.holders.append(holder)
        values = [value for name, value in holder.first.items() if name not in ANNOTATIONS]
        return [*kind.__bases__, type(kind), *values]

    def _visit_function(self, function: FunctionType) -> list[Any]:
        if not is_users_function(function, self.package):
            return [vars(function).get("__wrapped__")]  # a library's decorator may hold a function of the user's
        self.functions.append(function)
        names = names_in(function.__code__)
        self._attribute_names |= names.attributes
        imported = [sys.modules.get(name) for name in imports_of(function)]
        own = [vars(function), function.__defaults__, function.__kwdefaults__, *(function.__closure__ or ())]
        return [*self._globals_named(function.__globals__, names.globals), *imported, *own]

    def _has_plain_attributes(self, value: Any) -> bool:
        """Say whether the search goes into an object's attributes.

        A library's object that has its own way to be pickled, as a logger has, is left to the library.
        """
        kind = type(value)
        if kind in CONTAINERS:
            return False
        if is_users_class(kind, self.package) or isinstance(value, np.ma.MaskedArray):
            return True
        is_pickled_plainly = kind.__reduce__ is object.__reduce__ and kind.__reduce_ex__ is object.__reduce_ex__
        is_namespace = kind is SimpleNamespace
        return hasattr(value, "__dict__") and (is_pickled_plainly or is_namespace) and not _is_frame(value)

    def _visit_data(self, value: Any) -> list[Any]:
        has_attributes = self._has_plain_attributes(value)
        if has_attributes and not is_users_class(type(value), self.package):
            has_attributes = _can_be_pickled(value)  # or else it has a lock, a file or a connection
        holder = _holder_of(value)
        if holder:
            self.holders.append(holder)
        elif not has_attributes and _may_change_unseen(value):
            self._unrestored.append(value)
        if has_attributes and hasattr(value, "__slots__"):
            self.holders.append(holders.SlotsHolder(value))
        parts = [part for part in _parts_of_data(value, has_attributes) if type(part) not in SCALARS]
        for part in parts:
            self._owners[id(part)].append(value)
        return parts


def _parts_of_data(value: Any, has_attributes: bool) -> list[Any]:
    parts = _contents_of(value)
    if has_attributes:
        in_slots = holders.SlotsHolder(value).first.values()
        parts += [type(value), getattr(value, "__dict__", None), *in_slots]
    return parts


def _contents_of(value: Any) -> list[Any]:
    """Return what an object holds other than as attributes."""
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | deque):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted((member for member in value if type(member) not in SCALARS), key=order_in_set)
    if isinstance(value, np.ndarray):
        return list(value.flat) if value.dtype == object else []
    if isinstance(value, CellType):
        return list(holders.CellHolder(value).first.values())
    if isinstance(value, MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, BuiltinMethodType):
        return [value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget, value.fset, value.fdel]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if callable(value) and hasattr(value, "__dict__"):
        return [vars(value).get("__wrapped__")]
    return []


def _holder_of(value: Any) -> holders.Holder | None:
    if isinstance(value, dict):
        return holders.DictHolder(value)
    if isinstance(value, list | deque):
        return holders.SequenceHolder(value)
    if isinstance(value, set):
        return holders.SetHolder(value)
    if isinstance(value, bytearray | array.array):
        return holders.BufferHolder(value)
    if isinstance(value, np.ndarray) and value.flags.writeable and not isinstance(value, np.memmap):
        return holders.ArrayHolder(np.asarray(value))
    if isinstance(value, CellType):
        return holders.CellHolder(value)
    if _is_frame(value):
        return holders.FrameHolder(value)
    return None


def _may_change_unseen(value: Any) -> bool:
    """Say whether an object with no holder may change. One that is hashed by its value, as a path is, does not."""
    is_hashed_by_value = type(value).__hash__ not in (None, object.__hash__)
    return not (is_hashed_by_value or callable(value) or isinstance(value, np.ndarray | logging.Logger))


def without_closure(function: FunctionType) -> FunctionType:
    """Return a function of the same code and globals, whose closure is empty."""
    cells = tuple(CellType() for _ in function.__code__.co_freevars)
    return FunctionType(function.__code__, function.__globals__, closure=cells)


def imports_of(function: FunctionType) -> list[str]:
    """Return the names by which Python may know the modules that the function imports as it runs."""
    names = sorted(names_in(function.__code__).imports)
    package = function.__globals__.get("__package__")
    if package:  # any of them may be relative
        names += [f"{package}.{name}".rstrip(".") for name in names]
    known = []
    for name in names:
        if name:  # `from . import x` has none
            known += [name.partition(".")[0], name]
    return known
