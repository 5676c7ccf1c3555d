"""Translating the methods of a simulator: an object whose attributes, lists and dicts change as it runs."""

import ast
import inspect
import sys
import warnings
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import EnumMeta
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arrays, calls, purity
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.expressions import usable
from gpu_core.compiler.frontend.objects import containers, in_place, pure_calls, special_calls
from gpu_core.compiler.frontend.objects.draws import Draws
from gpu_core.compiler.frontend.objects.heap import MISSING
from gpu_core.compiler.frontend.objects.unions import UnionTranslator
from gpu_core.compiler.frontend.translator import Reference
from gpu_core.compiler.frontend.values import (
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


@dataclass(frozen=True)
class Operation:
    """A method of a list, a dict or a set; of an array, if it is not compiled; or of a value that is not known."""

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
        self.heap.subject = simulator
        self.replacements: dict[str, Cell] = {}
        self.cells = {name: Cell(value) for name, value in vars(simulator).items()}

    def cell(self, name: str) -> Cell:
        if name not in self.cells:
            found = inspect.getattr_static(type(self.simulator), name, MISSING)
            self.cells[name] = Cell(MISSING if hasattr(found, "__get__") else found)
        return self.cells[name]

    def value_of(self, name: str) -> Any:
        """An attribute as it stands, which may be MISSING."""
        return self.current(self.frame.variables.get(self.cell(name), self.cell(name).first))

    def note_attribute(self, name: str) -> None:
        """Keep the value that an attribute was built with, unless every path to here has replaced it."""
        if self.frame.variables.get(self.replaced(name)) is not True:
            self.builder.note_read("attribute", sys.intern(name), self.cell(name).first)

    def replaced(self, name: str) -> Cell:
        """Give the key, among the variables, that says whether this call has assigned the attribute."""
        return self.replacements.setdefault(name, Cell(False))

    def evaluate(self, node: ast.expr) -> Any:
        return self._as_it_changes(super().evaluate(node))

    def _as_it_changes(self, value: Any) -> Any:
        """A constant may lead back to the simulator, which is no constant."""
        if value is vars(self.simulator) or type(value) in weakref.ProxyTypes:
            return replace(self.builder.opaque("this is another way to the attributes. Use self."), is_view=True)
        return self.itself if value is self.simulator else value

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Subscript):
                raise Unsupported("del is compiled only for an item of a list or a dict.")
            self.call(self.attribute(self.evaluate(target.value), "pop"), self.evaluate(target.slice))

    def _is_itself(self, value: Any) -> bool:
        return isinstance(value, Instance) and value.attributes is self.itself.attributes

    def attribute(self, owner: Any, name: str) -> Any:
        owner = self._as_it_changes(owner)
        is_method = name in (*calls.METHODS, *containers.METHODS, *purity.ARRAY_METHOD_NAMES)
        if isinstance(owner, OneOf):
            # A method is called on each option later, so that the options need not be joined as methods.
            if is_method:
                return Operation(owner, name)
            return self.each_option(lambda each: self.attribute(each, name), owner)
        if self._is_itself(owner):
            return self._own_attribute(owner, name)
        if isinstance(owner, Instance):
            return super().attribute(owner, name)
        found = inspect.getattr_static(type(owner), name, None)
        if isinstance(found, property) and not purity.is_trusted(found.fget):
            self.builder.note_read("property", owner, sys.intern(name), found)
            return self.inline(found.fget, owner)  # type: ignore[arg-type]
        if isinstance(owner, containers.COLLECTIONS) and callable(found) and purity.is_trusted(found):
            return Operation(owner, name)
        if isinstance(owner, Items | Entries) or (isinstance(owner, Opaque) and is_method):
            return Operation(owner, name)
        if isinstance(owner, Array | Scalar) and is_method and name not in calls.METHODS:
            return Operation(owner, name)
        if drawn := self.draws.method(owner, name):
            return drawn
        if is_constant(owner) and not (isinstance(owner, np.ndarray) and name in calls.METHODS):
            purity.refuse_computed_attribute(owner, name)
            return self.unless_needed(lambda: calls.fold(self.builder, getattr, owner, name, keep_array=True))
        return self.unless_needed(lambda each: UnionTranslator.attribute(self, each, name), owner, makes_new=False)

    def _own_attribute(self, owner: Instance, name: str) -> Any:
        if name == "__class__":
            return owner.kind
        found = inspect.getattr_static(owner.kind, name, None)
        if owner.after or isinstance(found, property) or (self.value_of(name) is MISSING and hasattr(found, "__get__")):
            if owner.after is None and not isinstance(found, property | FunctionType | staticmethod | classmethod):
                raise Unsupported(f"{name} is a {type(found).__name__}. Make it a method or a property.")
            return super().attribute(owner, name)
        self.note_attribute(name)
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
            self.builder.note_read("setter", sys.intern(name), found.fset)
            self.inline(found.fset, owner, value)
        elif hasattr(found, "__set__"):
            raise Unsupported(f"{name} is a {type(found).__name__}, which cannot be assigned. Make it an attribute.")
        else:
            self.frame.variables[self.cell(name)] = value
            self.frame.variables[self.replaced(name)] = True

    def item_reference(self, container: Any, key: Any) -> Reference:
        def write(value: Any) -> None:
            def write_to(whole: Any, at: Any) -> None:
                if isinstance(whole, containers.COLLECTIONS) or (isinstance(whole, Opaque) and whole.cell):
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
        in_place.augment(self, operator, old, change, write)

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
        if special := next((each for known, each in special_calls.SPECIAL if known is function), None):
            return special(self, *arguments, **keywords)
        if (
            getattr(function, "__name__", "") == "contains"
            and (space := getattr(function, "__self__", None)) is not None
            and type(space).__module__.startswith("gymnasium.")
        ):
            return self.each_option(
                partial(self.unless_needed, partial(special_calls.is_in_space, self, space)), *arguments
            )
        if isinstance(function, EnumMeta) and not is_constant(arguments):
            members = {member.value: member for member in function}  # type: ignore[var-annotated]
            self.builder.note_read("members", function, tuple(members.values()))
            return self.item(members, *arguments)
        if any(function is clock for clock in purity.CLOCKS):
            return self.builder.opaque("the time of day would not repeat. Count steps instead.")
        arguments = tuple(map(self.current, arguments))  # which working out a later one may have changed
        if purity.is_pure(function, arguments, keywords):
            return pure_calls.call(self, function, arguments, keywords)
        if purity.is_pure(function, (), {}):
            raise Unsupported(purity.why_not_pure(function, keywords))
        return calls.call(self, function, arguments, keywords)

    def _operate(self, owner: Any, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if isinstance(owner, containers.COLLECTIONS) or (isinstance(owner, Opaque) and owner.cell):
            return containers.call(self, self.current(owner), name, *arguments, **keywords)
        if not isinstance(owner, Opaque | Array | Scalar):
            return self.call(self.attribute(owner, name), *arguments, **keywords)
        if name in calls.METHODS and not isinstance(owner, Opaque):
            return self.call(calls.attribute_of_array(self.builder, owner, name), *arguments, **keywords)
        if purity.is_pure(getattr(np.ndarray, name, None), (owner, *arguments), keywords):
            # It is not compiled, so its result is opaque.
            return self.unless_needed(lambda each: UnionTranslator.attribute(self, each, name), owner, makes_new=False)
        raise Unsupported(f"{name}() cannot be compiled on {describe(owner)}.")


def _is_gymnasiums(function: FunctionType) -> bool:
    """What the user's class inherits, and what that calls."""
    return function.__module__ == "gymnasium.core" or function.__module__.startswith("gymnasium.envs.")
