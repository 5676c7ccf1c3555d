"""Translating the methods of a simulator: an object whose attributes, lists and dicts change as it runs."""

import ast
import copy
import inspect
import math
import time
import warnings
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import EnumMeta
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from gpu_core.compiler import arrays, calls, containers, heap, source
from gpu_core.compiler.builder import Module
from gpu_core.compiler.draws import Draws
from gpu_core.compiler.expressions import usable
from gpu_core.compiler.heap import MISSING
from gpu_core.compiler.translator import Reference
from gpu_core.compiler.unions import UnionTranslator
from gpu_core.compiler.values import (
    Array,
    Cell,
    Entries,
    Instance,
    Items,
    Method,
    OneOf,
    Opaque,
    Scalar,
    Unsupported,
    describe,
    is_constant,
)

COLLECTIONS = (Items, list, dict, set, deque)
WRITING_FUNCTIONS = ("put", "put_along_axis", "putmask", "place", "copyto", "fill_diagonal", "at", "nan_to_num")
READING_METHODS = (
    "copy",
    "tolist",
    "item",
    "format",
    "round",
    "sum",
    "mean",
    "max",
    "min",
    "astype",
    "reshape",
    "ravel",
)
READING_BUILTINS = (
    str,
    repr,
    format,
    sorted,
    list,
    reversed,
    zip,
    enumerate,
    frozenset,
    type,
    time.time,
    time.perf_counter,
)
LAZY = ("zip", "enumerate", "reversed", "map", "keys", "values", "items")
TAKE_NONE = (bool, any, all, str, repr, type)


@dataclass(frozen=True)
class Operation:
    """A method of a list, a dict or a set; or of a value that is not known."""

    owner: Any
    name: str


def _only_reports(function: Any) -> bool:
    module = getattr(function, "__module__", None)
    if module in ("logging", "gymnasium.logger"):
        return function.__name__ in ("debug", "info", "warn", "warning", "error", "critical", "log", "deprecation")
    return function in (print, warnings.warn)


class ObjectTranslator(UnionTranslator):
    def __init__(self, module: Module, simulator: Any, draws: Draws) -> None:
        super().__init__(module)
        self.simulator, self.draws, self.itself = simulator, draws, Instance(type(simulator))
        self.last_result: Any = None  # of a library's function
        self.python_integers: list[Any] = []  # known to be Python's own, and not NumPy's
        self.cells = {name: Cell(value) for name, value in vars(simulator).items()}

    def cell(self, name: str) -> Cell:
        if name not in self.cells:
            found = inspect.getattr_static(type(self.simulator), name, MISSING)
            self.cells[name] = Cell(MISSING if hasattr(found, "__get__") else found)
        return self.cells[name]

    def value_of(self, name: str) -> Any:
        """An attribute as it stands, which may be MISSING."""
        return self.current(self.frame.variables.get(self.cell(name), self.cell(name).first))

    def evaluate(self, node: ast.expr) -> Any:
        value = super().evaluate(node)
        return self.itself if value is self.simulator else value

    def _Expr(self, node: ast.Expr) -> None:
        """A call whose result is thrown away is made for its effect, so it cannot be dropped."""
        if isinstance(value := self.evaluate(node.value), Opaque) and value is self.last_result:
            raise value.refusal()

    def _Assign(self, node: ast.Assign) -> None:
        called = ast.unparse(node.value.func).rpartition(".")[2] if isinstance(node.value, ast.Call) else ""
        if isinstance(node.targets[0], ast.Name | ast.Attribute) and (
            isinstance(node.value, ast.GeneratorExp) or called in LAZY
        ):
            raise Unsupported("a generator or a view is worked out as it is used, and so cannot be kept. Use list().")
        super()._Assign(node)

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Subscript):
                raise Unsupported("del is compiled only for an item of a list or a dict.")
            self.call(self.attribute(self.evaluate(target.value), "pop"), self.evaluate(target.slice))

    def _is_itself(self, value: Any) -> bool:
        return isinstance(value, Instance) and value.attributes is self.itself.attributes

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, OneOf):
            # A method is called on each option later, so that the options need not be joined as methods.
            if name in (*calls.METHODS, *containers.METHODS):
                return Operation(owner, name)
            return self.each_option(lambda each: self.attribute(each, name), owner)
        if self._is_itself(owner):
            return self._own_attribute(owner, name)
        if isinstance(owner, Instance):
            return super().attribute(owner, name)
        if isinstance(owner, COLLECTIONS) or (
            isinstance(owner, Opaque) and name in (*READING_METHODS, *containers.METHODS)
        ):
            return Operation(owner, name)
        if isinstance(owner, Array | Scalar) and name == "dtype":
            return owner.type if isinstance(owner, Scalar) else owner.buffer.type
        if isinstance(owner, Array | Scalar) and name in READING_METHODS and name not in calls.METHODS:
            return Operation(owner, name)
        if drawn := self.draws.method(owner, name):
            return drawn
        found = inspect.getattr_static(type(owner), name, None)
        if isinstance(found, property) and isinstance(found.fget, FunctionType) and _is_own(found.fget):
            return self.inline(found.fget, owner)
        return self.unless_needed(lambda each: UnionTranslator.attribute(self, each, name), owner, makes_new=False)

    def _own_attribute(self, owner: Instance, name: str) -> Any:
        if name == "__class__":
            return owner.kind
        found = inspect.getattr_static(owner.kind, name, None)
        if owner.after or isinstance(found, property) or (self.value_of(name) is MISSING and hasattr(found, "__get__")):
            if owner.after is None and not isinstance(found, property | FunctionType | staticmethod | classmethod):
                raise Unsupported(f"{name} is a {type(found).__name__}. Make it a method or a property.")
            return super().attribute(owner, name)
        value = self.value_of(name)
        if value is MISSING:
            raise Unsupported(f"{owner.kind.__name__} has no {name} here. Assign it in __init__ or reset.")
        return usable(f"self.{name}", self.present(value, f"{name} has not been assigned"))

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        if isinstance(owner, Instance) and not self._is_itself(owner):
            super().set_attribute(owner, name, value)
        elif not self._is_itself(owner):
            raise Unsupported(
                f"this changes {name} in {describe(owner)}. Only the environment's own attributes may change."
            )
        elif isinstance(found := inspect.getattr_static(owner.kind, name, None), property) and found.fset:
            self.inline(found.fset, owner, value)
        else:
            self.frame.variables[self.cell(name)] = value

    def item_reference(self, container: Any, key: Any) -> Reference:
        def write(value: Any) -> None:
            def write_to(whole: Any, at: Any) -> None:
                if isinstance(whole, COLLECTIONS) or (isinstance(whole, Opaque) and whole.cell):
                    containers.set_item(self, self.current(whole), at, value)
                else:
                    store = UnionTranslator.item_reference(self, whole, at)[1]
                    self.each_option(store, value, within=True)

            self.each_option(lambda whole: self.each_option(partial(write_to, whole), key, within=True), container)

        def read() -> Any:
            """For +=, which would change the copy that a mask picks out."""
            parts = key if type(key) is tuple else (key,)
            if not isinstance(container, dict) and any(
                arrays.is_array(each) or isinstance(each, Items | list) for each in parts
            ):
                raise Unsupported(
                    "an array cannot be written through a mask or a list of indices. Use np.where, or a loop."
                )
            return self.item(container, key)

        return read, write

    def augment(self, operator: type, old: Any, change: Any, write: Callable[[Any], None]) -> None:
        def augment_one(each: Any) -> None:
            if isinstance(each, COLLECTIONS) or (isinstance(each, Opaque) and each.cell):
                containers.call(self, each, "extend" if operator is ast.Add else "update", change)
            elif isinstance(each, np.ndarray) and each.ndim == 0:
                raise Unsupported("an array with no dimensions cannot be changed in place. Hold it as a float.")
            elif isinstance(each, Opaque) and each.is_view:
                raise each.refusal()
            else:
                UnionTranslator.augment(self, operator, each, change, write)

        self.each_option(augment_one, old)

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(function, OneOf):
            return self.each_option(lambda each: self.call(each, *arguments, **keywords), function)
        if isinstance(function, Operation):
            return self.each_option(
                lambda each: self._operate(each, function.name, arguments, keywords), function.owner
            )
        if isinstance(function, Method):
            function, arguments = function.function, (function.owner, *arguments)
        if inspect.ismethod(function) and function.__self__ is self.simulator:
            function, arguments = function.__func__, (self.itself, *arguments)
        if isinstance(function, Opaque):
            raise function.refusal()
        if self.draws.takes(function):
            return self.each_option(
                lambda *each: self.draws.call(self, function, each, keywords), *arguments, takes_none=True
            )
        if _only_reports(function):
            return None
        if isinstance(function, FunctionType) and _is_gymnasiums(function):
            return self.inline(function, *arguments, **keywords)
        if special := next((each for known, each in SPECIAL if known is function), None):
            return special(self, *arguments, **keywords)
        if (
            getattr(function, "__name__", "") == "contains"
            and (space := getattr(function, "__self__", None)) is not None
            and type(space).__module__.startswith("gymnasium.")
        ):
            return self.each_option(partial(self.unless_needed, partial(self._is_in_space, space)), *arguments)
        if isinstance(function, EnumMeta) and not is_constant(arguments):
            return self.item({each.value: each for each in function}, *arguments)  # type: ignore[var-annotated]
        plain = partial(calls.call, self, function)
        is_pure = calls.is_pure(function) or function in READING_BUILTINS or function in calls.METHODS.values()
        if not is_pure or function is calls.METHODS["fill"]:
            return plain(arguments, keywords)
        if (
            "out" in keywords
            or function.__name__ in WRITING_FUNCTIONS
            or (isinstance(function, np.ufunc) and len(arguments) > function.nin)
        ):
            raise Unsupported(
                f"{function.__name__}() writes into an array that it is given. Assign its result instead."
            )
        if "key" in keywords:
            raise Unsupported(f"{function.__name__}() cannot be compiled with a key. Use np.argmax, or a loop.")
        work = partial(self.unless_needed, lambda *each: plain(each, keywords), makes_new=False)
        is_numeric = function.__name__ not in ("len", "tuple", "list", "zip", "enumerate", "reversed")
        self.last_result = self.each_option(work, *arguments, takes_none=function in TAKE_NONE, within=is_numeric)
        return self.last_result

    def _operate(self, owner: Any, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if isinstance(owner, COLLECTIONS) or (isinstance(owner, Opaque) and owner.cell):
            return containers.call(self, self.current(owner), name, *arguments, **keywords)
        if name in calls.METHODS and not isinstance(owner, Opaque):
            return self.call(super().attribute(owner, name), *arguments, **keywords)
        if name in READING_METHODS:  # which fails, and so is opaque
            return self.unless_needed(lambda each: UnionTranslator.attribute(self, each, name), owner, makes_new=False)
        raise Unsupported(f"{name}() cannot be compiled on {describe(owner)}.")

    def _is_in_space(self, space: Any, value: Any) -> Any:
        kind = type(space).__name__
        if kind == "Discrete" and isinstance(value, Scalar | int) and not isinstance(value, float):
            return self.inline(_is_between, value, int(space.start), int(space.start + space.n - 1))
        if kind == "Box" and arrays.is_array(value):
            return self.inline(_is_between, value, space.low, space.high)
        raise Unsupported(f"contains() cannot be compiled for a {kind}. Test the numbers themselves.")


def _is_between(value: Any, low: Any, high: Any) -> Any:
    is_inside = (low <= value) & (value <= high)
    return is_inside if isinstance(is_inside, bool) else np.all(is_inside)


def _is_gymnasiums(function: FunctionType) -> bool:
    """What the user's class inherits, and what that calls."""
    return function.__module__ == "gymnasium.core" or function.__module__.startswith("gymnasium.envs.")


def _is_own(function: FunctionType) -> bool:
    return source.is_users(function) and not source.is_installed(
        function.__module__.partition(".")[0], function.__code__.co_filename
    )


def _copy(translator: ObjectTranslator, value: Any, is_deep: bool) -> Any:
    if is_deep and heap.has_repeats(translator.heap, value, set()):
        return translator.builder.opaque("deepcopy() is not compiled for a value that holds one list or array twice.")

    def copied(each: Any) -> Any:
        if arrays.is_array(each):
            return arrays.copy(translator.builder, arrays.as_array(translator.builder, each))
        if type(each) in (tuple, list, dict, Items, Entries):
            parts = (_copy(translator, part, True) if is_deep else part for part in heap.parts_of(each))
            return translator.heap.track(heap.collection(each, each, parts))
        if isinstance(each, Scalar | int | float | str | np.generic | None):
            return each
        raise Unsupported(f"{describe(each)} cannot be copied while training. Keep its numbers in the class.")

    return translator.each_option(partial(translator.unless_needed, copied), value, takes_none=True)


def _getattr(translator: ObjectTranslator, owner: Any, name: Any, *default: Any) -> Any:
    if not isinstance(name, str):
        raise Unsupported(f"an attribute's name must be a constant, and this is {describe(name)}.")
    has_it = _hasattr(translator, owner, name) if default else True
    return translator.choose(has_it, lambda: translator.attribute(owner, name), lambda: default[0])


def _hasattr(translator: ObjectTranslator, owner: Any, name: Any) -> Any:
    if not isinstance(name, str) or not (owner is translator.itself or is_constant(owner)):
        raise Unsupported("hasattr() is compiled for self, and for constants.")
    if owner is not translator.itself or hasattr(owner.kind, name):
        return owner is translator.itself or hasattr(heap.thawed(owner), name)
    return translator.condition(translator.compare(ast.IsNot(), translator.value_of(name), MISSING))


def _isinstance(translator: ObjectTranslator, value: Any, kinds: Any) -> Any:
    """Compiled code does not know whether a number is Python's or NumPy's, nor whether a float is whole."""

    def test(each: Any) -> Any:
        if not (isinstance(each, Scalar) and translator.builder.in_users_code):
            return calls.call(translator, isinstance, (each, kinds), {})
        may_be = {"b": (bool, np.bool_), "f": (float, each.type.type, int)}.get(each.type.kind, (int, bool, np.int64))
        answers = {issubclass(kind, kinds) for kind in ((int,) if each in translator.python_integers else may_be)}
        if len(answers) > 1:
            raise Unsupported("isinstance() cannot tell one type of number from another here. Convert it instead.")
        return answers.pop()

    return translator.each_option(test, value, takes_none=True)


def _map(translator: ObjectTranslator, function: Any, *iterables: Any) -> Items:
    return Items(translator.call(function, *each) for each in zip(*map(translator.unpack, iterables), strict=False))


def _dict(translator: ObjectTranslator, pairs: Any = (), /, **more: Any) -> Any:
    containers.call(translator, made := translator.heap.track(Entries()), "update", pairs, **more)
    return made


def _set(translator: ObjectTranslator, members: Any = (), /) -> Opaque:
    return translator.new_set()


def _deque(translator: ObjectTranslator, *arguments: Any, **keywords: Any) -> Opaque:
    return translator.heap.own(
        translator.builder.opaque("a deque cannot be compiled. Use a list, with pop and append.")
    )


def _close(translator: ObjectTranslator, a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    return translator.inline(_is_close, a, b, rel_tol, abs_tol)


def _is_close(a: Any, b: Any, relative: Any, absolute: Any) -> Any:
    return (a == b) | (np.isfinite(a - b) & (abs(a - b) <= max(relative * max(abs(a), abs(b)), absolute)))


SPECIAL: list[tuple[Any, Callable[..., Any]]] = [
    (copy.copy, partial(_copy, is_deep=False)),
    (copy.deepcopy, partial(_copy, is_deep=True)),
    (getattr, _getattr),
    (hasattr, _hasattr),
    (isinstance, _isinstance),
    (map, _map),
    (dict, _dict),
    (set, _set),
    (deque, _deque),
    (math.isclose, _close),
]
