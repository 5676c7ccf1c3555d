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

from gpu_core.compiler.frontend.source import is_installed, names_in
from gpu_core.compiler.identity.description import SCALARS, module_of, order_in_set
from gpu_core.environments.adapter import layers_of
from gpu_core.environments.seeding import GLOBAL_GENERATORS, is_generator
from gpu_core.environments.simulators.copies import holders

CONTAINERS = (list, tuple, dict, set, frozenset)


def own_package(kind: type) -> str:
    """Returns the package of an environment's class, which is the user's even if pip installed it."""
    package = kind.__module__.partition(".")[0]
    return "" if package in ("gymnasium", "gym", "builtins") else package


def is_users(module: str, file: str | None, package: str) -> bool:
    top = module.partition(".")[0]
    return top in ("__main__", package) or (top != "gpu_core" and not is_installed(top, file or ""))


def is_users_object(value: Any, package: str) -> bool:
    module = module_of(type(value))
    return is_users(module, getattr(sys.modules.get(module), "__file__", None), package)


def own_layers(env: Any) -> list[Any]:
    """Returns the environment and its wrappers, but for Gymnasium's own."""
    return [layer for layer in layers_of(env) if own_package(type(layer))]


def _is_frame(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def _can_be_pickled(value: Any) -> bool:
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
        self._attribute_names: set[str] = set()
        self.code = [*code, *self._code_within(instance)]
        self._search(instance)
        self.holders[:0] = [holders.GlobalsHolder(*scope) for scope in self._globals.values()]

    def restorable(self) -> dict[int, Any]:
        """Returns, by id, the objects outside the instance that the holders put back whole."""
        found = dict(self._outside)
        pending = list(self._unrestored)
        while pending:
            value = pending.pop()
            found.pop(id(value), None)
            pending += [owner for owner in self._owners[id(value)] if id(owner) in found]
        return found

    def _is_users_class(self, kind: type) -> bool:
        file = getattr(sys.modules.get(module_of(kind)), "__file__", None)
        return is_users(module_of(kind), file, self.package)

    def _is_users_function(self, function: FunctionType) -> bool:
        return is_users(function.__globals__.get("__name__", ""), function.__code__.co_filename, self.package)

    def _code_within(self, instance: Collection[Any]) -> list[Any]:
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
                parts = self._parts_of_data(value, type(value) not in CONTAINERS and self._has_plain_attributes(value))
            for part in parts:
                if type(part) not in SCALARS and id(part) not in seen:
                    seen[id(part)] = part
                    pending.append(part)
        return code

    def _search(self, instance: Collection[Any]) -> None:
        layers = {id(layer) for layer in instance}
        pending = deque(self.code)
        while pending:
            value = pending.popleft()
            if type(value) not in SCALARS and id(value) not in self._outside and id(value) not in layers:
                self._outside[id(value)] = value
                pending += self._visit(value)
            if not pending:
                for module in self.modules:
                    pending += self._globals_named(vars(module), self._attribute_names)

    def _globals_named(self, scope: dict[str, Any], names: Collection[str]) -> list[Any]:
        _, known = self._globals.setdefault(id(scope), (scope, set()))
        new = sorted(name for name in names if name not in known and not name.startswith("__"))
        known.update(new)
        return [scope[name] for name in new if name in scope]

    def _visit(self, value: Any) -> list[Any]:
        """Gives the value its holders, and returns what lies beyond it."""
        if type(value) in CONTAINERS:  # first, since there may be very many
            return self._visit_data(value)
        if isinstance(value, ModuleType):
            if is_users(value.__name__, vars(value).get("__file__"), self.package):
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
        if not self._is_users_class(kind):
            return []
        holder = holders.ClassHolder(kind)
        self.holders.append(holder)
        # These two hold the fields' annotations, which lead into Python's own modules.
        values = [
            value for name, value in holder.first.items() if name not in ("__annotations__", "__dataclass_fields__")
        ]
        return [*kind.__bases__, type(kind), *values]

    def _visit_function(self, function: FunctionType) -> list[Any]:
        if not self._is_users_function(function):
            return [vars(function).get("__wrapped__")]
        self.functions.append(function)
        names = names_in(function.__code__)
        self._attribute_names |= names.attributes
        imported = [sys.modules.get(name) for name in imports_of(function)]
        own = [vars(function), function.__defaults__, function.__kwdefaults__, *(function.__closure__ or ())]
        return [*self._globals_named(function.__globals__, names.globals), *imported, *own]

    def _has_plain_attributes(self, value: Any) -> bool:
        """A library's object that has its own way to be pickled, as a logger has, is left to the library."""
        kind = type(value)
        if self._is_users_class(kind) or isinstance(value, np.ma.MaskedArray):
            return True
        is_pickled_plainly = kind.__reduce__ is object.__reduce__ and kind.__reduce_ex__ is object.__reduce_ex__
        is_namespace = kind is SimpleNamespace
        return hasattr(value, "__dict__") and (is_pickled_plainly or is_namespace) and not _is_frame(value)

    def _visit_data(self, value: Any) -> list[Any]:
        has_attributes = type(value) not in CONTAINERS and self._has_plain_attributes(value)
        if has_attributes and not self._is_users_class(type(value)):
            has_attributes = _can_be_pickled(value)  # or else it has a lock, a file or a connection
        holder = _holder_of(value)
        if holder:
            self.holders.append(holder)
        elif not has_attributes and _may_change_unseen(value):
            self._unrestored.append(value)
        if has_attributes and hasattr(value, "__slots__"):
            self.holders.append(holders.SlotsHolder(value))
        parts = [part for part in self._parts_of_data(value, has_attributes) if type(part) not in SCALARS]
        for part in parts:
            self._owners[id(part)].append(value)
        return parts

    def _parts_of_data(self, value: Any, has_attributes: bool) -> list[Any]:
        parts = _contents_of(value)
        if has_attributes:
            parts += [type(value), getattr(value, "__dict__", None), *holders.SlotsHolder(value).first.values()]
        return parts


def _contents_of(value: Any) -> list[Any]:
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
    return [vars(value).get("__wrapped__")] if callable(value) and hasattr(value, "__dict__") else []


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
    return holders.FrameHolder(value) if _is_frame(value) else None


def _may_change_unseen(value: Any) -> bool:
    """An object that is hashed by its value, as a path or a tuple is, does not change."""
    is_hashed_by_value = type(value).__hash__ not in (None, object.__hash__)
    return not (is_hashed_by_value or callable(value) or isinstance(value, np.ndarray | logging.Logger))


def without_closure(function: FunctionType) -> FunctionType:
    """Returns a function of the same code and globals, whose closure is empty."""
    cells = tuple(CellType() for _ in function.__code__.co_freevars)
    return FunctionType(function.__code__, function.__globals__, closure=cells)


def imports_of(function: FunctionType) -> list[str]:
    """Returns the names by which Python may know the modules that the function imports as it runs."""
    names = sorted(names_in(function.__code__).imports)
    if package := function.__globals__.get("__package__"):
        names += [f"{package}.{name}".rstrip(".") for name in names]
    return [known for name in names if name for known in (name.partition(".")[0], name)]
