"""Pickling an environment, to copy it within this process or to send it to a worker."""

import io
import pickle
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from gpu_core.environments.seeding import GLOBAL_GENERATORS
from gpu_core.environments.simulators.copies.holders import CellHolder
from gpu_core.environments.simulators.copies.ownership import is_users_function
from gpu_core.environments.simulators.copies.reach import without_closure

FUNCTION_ATTRIBUTES = ("__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__", "__dict__")
# An array is copied for the sake of a view of it if it is within so many bytes, or so many times the view's size.
LARGEST_BASE = 2**20
LARGEST_BASE_RATIO = 16

SharingTest = Callable[[object], bool]  # whether a copy has the very object that the original has


def _new_cell() -> CellType:
    return CellType()


def _fill_cell(cell: CellType, content: dict[str, Any]) -> None:
    CellHolder(cell).write(content)


def _new_function(home: ModuleType | FunctionType, code: CodeType, cells: tuple[CellType, ...] | None) -> FunctionType:
    """Return a function whose globals are those of its home."""
    scope = vars(home) if isinstance(home, ModuleType) else home.__globals__
    return FunctionType(code, scope, closure=cells)


def _fill_function(function: FunctionType, state: tuple[FunctionType, dict[str, Any]]) -> None:
    template, attributes = state
    if template.__globals__ is not function.__globals__:
        function.__globals__.update(template.__globals__)
    for name, value in attributes.items():
        setattr(function, name, value)


def _is_view(value: object) -> bool:
    """Say whether this is a writable view that can be made again from its base's bytes."""
    if type(value) is not np.ndarray or type(value.base) is not np.ndarray:
        return False
    return value.base.flags.forc and value.flags.writeable and value.size > 0 and not value.dtype.hasobject


class _Pickler(cloudpickle.Pickler):
    """Unlike a deep copy, this copies a lambda along with the `self` that it holds.

    Left to itself, cloudpickle gives a function its own globals and closure. A counter would then no longer be the one
    that the function's module has, or that another closure has. So it pickles only a template of each function, for the
    sake of the globals that the template names and the libraries that it needs.
    """

    def __init__(self, file: io.BytesIO, shares: SharingTest, modules: Collection[ModuleType] = ()) -> None:
        """What `shares` accepts is not pickled, and is listed in `shared`. `modules` are pickled empty."""
        super().__init__(file)
        self.shares = shares
        self.shared: list[Any] = []
        self.places: dict[int, int] = {}  # by id: where it is in `shared`
        self.modules = {id(vars(module)): module for module in modules}  # by the id of their globals
        self.templates: dict[FunctionType, FunctionType] = {}
        self.template_ids: set[int] = set()

    def share(self, value: object) -> int:
        """List an object in `shared`, if it is not there yet, and return its place."""
        if id(value) not in self.places:
            self.places[id(value)] = len(self.shared)
            self.shared.append(value)
        return self.places[id(value)]

    def persistent_id(self, value: object) -> int | None:
        if id(value) in self.places or self.shares(value):
            return self.share(value)
        return None

    def _template_of(self, function: FunctionType) -> FunctionType:
        if function not in self.templates:
            self.templates[function] = without_closure(function)
            self.template_ids.add(id(self.templates[function]))
        return self.templates[function]

    def _is_rebuilt(self, function: FunctionType) -> bool:
        """Say whether we pickle this function, and do not leave it to cloudpickle."""
        if id(function) in self.template_ids:
            return False
        is_users_closure = bool(function.__closure__) and is_users_function(function, package="")
        return is_users_closure or id(function.__globals__) in self.modules

    def _keeps_view(self, view: np.ndarray, base: np.ndarray) -> bool:
        """Say whether a view is pickled as a view, which takes its whole base along."""
        return True

    def reducer_override(self, value: Any) -> Any:
        # A result of six parts is: what makes the object, its arguments, its state, two that are only for lists and
        # dicts, and what gives the object its state. That comes second so that the state may hold the object itself.

        # NumPy would pickle a view as an array apart, and a write to one would no longer show in the other.
        if _is_view(value) and self._keeps_view(value, value.base):
            offset = value.ctypes.data - value.base.ctypes.data
            return np.ndarray, (value.shape, value.dtype, value.base, offset, value.strides)
        if isinstance(value, ModuleType) and id(vars(value)) in self.modules:
            return ModuleType, (value.__name__,)
        if isinstance(value, CellType):
            return _new_cell, (), CellHolder(value).first, None, None, _fill_cell
        if isinstance(value, FunctionType) and self._is_rebuilt(value):
            template = self._template_of(value)
            home = self.modules.get(id(value.__globals__), template)
            state = template, {name: getattr(value, name) for name in FUNCTION_ATTRIBUTES}
            return _new_function, (home, value.__code__, value.__closure__), state, None, None, _fill_function
        return super().reducer_override(value)


class _Copier(_Pickler):
    """A pickler for copies within one process, in which a function keeps the very code and globals of the original."""

    def _template_of(self, function: FunctionType) -> FunctionType:
        template = super()._template_of(function)
        self.share(template)
        return template

    def persistent_id(self, value: object) -> int | None:
        # cloudpickle would drop the name of a code's file, by which the compiler and tracebacks find its source.
        return self.share(value) if isinstance(value, CodeType) else super().persistent_id(value)

    def _keeps_view(self, view: np.ndarray, base: np.ndarray) -> bool:
        return self.shares(base) or base.nbytes <= max(LARGEST_BASE, LARGEST_BASE_RATIO * view.nbytes)


def loads(data: bytes, shared: Sequence[Any]) -> Any:
    """Return a copy of what was pickled, which holds the very objects in `shared`."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return shared[place]

    return Unpickler(io.BytesIO(data)).load()


def dumps_to_copy(value: Any, shares: SharingTest) -> tuple[bytes, list[Any]]:
    """Return the arguments of `loads`: the pickle, and the objects that `shares` accepted, which are not copied."""
    file = io.BytesIO()
    pickler = _Copier(file, shares)
    pickler.dump(value)
    return file.getvalue(), pickler.shared


def dumps_to_send(value: Any, modules: Collection[ModuleType]) -> bytes:
    """Pickle a value for a worker. It may lack the user's files, so these of `sys.modules` travel whole."""
    file = io.BytesIO()
    pickler = _Pickler(file, lambda _: False, modules)
    for generator in GLOBAL_GENERATORS:  # a worker has its own
        pickler.share(generator)
    contents = []
    with ExitStack() as registered:
        for module in modules:
            content = {name: item for name, item in vars(module).items() if name != "__builtins__"}
            contents.append((module, content))
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
        pickler.dump((value, contents))
    return file.getvalue()


def loads_sent(data: bytes) -> Any:
    """Return the value that `dumps_to_send` pickled, and fill in the modules that came with it."""
    value, contents = loads(data, GLOBAL_GENERATORS)
    for module, content in contents:
        vars(module).update(content)
    return value
