"""Translating the methods of a simulator: an object whose attributes, lists and dicts change as it runs."""

import ast
import inspect
import sys
import warnings
from dataclasses import dataclass
from enum import Enum, EnumMeta
from functools import partial
from types import FunctionType
from typing import cast

import numpy as np

from gpu_core.compiler.frontend import arrays, calls, purity
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.functions import array_attributes
from gpu_core.compiler.frontend.objects import containers, in_place, pure_calls, special_calls
from gpu_core.compiler.frontend.objects.attributes import AttributeTranslator
from gpu_core.compiler.frontend.objects.drawing import DrawTranslator
from gpu_core.compiler.frontend.objects.draws import Draws
from gpu_core.compiler.frontend.objects.owners import Owners
from gpu_core.compiler.frontend.operators import Operator
from gpu_core.compiler.frontend.translator import WRITES_THROUGH_MASK, Reference
from gpu_core.compiler.frontend.values import (
    Array,
    Entries,
    Instance,
    Items,
    Method,
    OneOf,
    Opaque,
    Scalar,
    Unsupported,
    Value,
    describe,
    is_constant,
)

METHOD_NAMES = {*array_attributes.METHODS, *containers.METHODS, *purity.ARRAY_METHOD_NAMES}
LOGGERS = ("logging", "gymnasium.logger", "gym.logger")
LOGGING = ("debug", "info", "warn", "warning", "error", "critical", "log", "deprecation")


@dataclass(frozen=True)
class Operation:
    """A method of a list, a dict or a set; of an array, if it is not compiled; or of a value that is not known."""

    owner: Value
    name: str


def _only_reports(function: Value) -> bool:
    if getattr(function, "__module__", None) in LOGGERS:
        return getattr(function, "__name__", "") in LOGGING
    return function in (print, warnings.warn)


def _is_gymnasiums(function: FunctionType) -> bool:
    """Tell whether the user's class may have inherited this function, or one that calls it."""
    return function.__module__ == "gymnasium.core" or function.__module__.startswith("gymnasium.envs.")


def _space_asked(function: Value) -> Value:
    """Return the space whose `contains` this is, or None."""
    space = getattr(function, "__self__", None)
    is_contains = getattr(function, "__name__", "") == "contains"
    return space if is_contains and type(space).__module__.startswith("gymnasium.") else None


class ObjectTranslator(AttributeTranslator):
    """Translates one method of a simulator."""

    def __init__(self, module: Module, owners: Owners, draws: Draws) -> None:
        super().__init__(module, owners)
        self.draws = draws

    def attribute(self, owner: Value, name: str) -> Value:
        owner = self.as_it_changes(owner)
        if isinstance(owner, OneOf):
            # A method is called on each option later, so that the options need not be joined as methods.
            if name in METHOD_NAMES:
                return Operation(owner, name)
            return self.each_option(lambda option: self.attribute(option, name), owner)
        if self.is_itself(owner):
            return self.own_attribute(owner, name)
        if isinstance(owner, Instance):
            return super().attribute(owner, name)
        found = inspect.getattr_static(type(owner), name, None)
        if isinstance(found, property) and not purity.is_trusted(found.fget):
            self.builder.note_read("property", owner, sys.intern(name), found)
            return self.inline(found.fget, owner)
        if _is_operation(owner, name, found):
            return Operation(owner, name)
        draw = self.draws.method(owner, name)
        if draw:
            return draw
        if is_constant(owner) and not (isinstance(owner, np.ndarray) and name in array_attributes.METHODS):
            purity.refuse_computed_attribute(owner, name)
            return self.unless_needed(lambda: self.work_out(getattr, (owner, name)))
        return self._plain_attribute(owner, name)

    def _plain_attribute(self, owner: Value, name: str) -> Value:
        """Translate an attribute as the plain translator does. One that it refuses is opaque."""
        return self.unless_needed(partial(super().attribute, name=name), owner, makes_new=False)

    def item_reference(self, container: Value, key: Value) -> Reference:
        plain_reference = super().item_reference

        def write_to(option: Value, value: Value, position: Value) -> None:
            if containers.is_container(option):
                containers.set_item(self, self.current(option), position, value)
            else:
                self.each_option(plain_reference(option, position).write, value, within=True)

        def write(value: Value) -> None:
            self.each_option(
                lambda option: self.each_option(partial(write_to, option, value), key, within=True), container
            )

        def read() -> Value:
            """Read for +=, which would change only the copy that a mask picks out."""
            parts = key if type(key) is tuple else (key,)
            picks_out = any(arrays.is_array(part) or isinstance(part, Items | list) for part in parts)
            if picks_out and not isinstance(container, dict):
                raise Unsupported(WRITES_THROUGH_MASK)
            return self.item(container, key)

        return Reference(read, write)

    def augment(self, operator: Operator, old: Value, change: Value, target: Reference) -> None:
        in_place.augment(self, operator, old, change, target)

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Subscript):
                raise Unsupported("del is compiled only for an item of a list or a dict.")
            self.call(self.attribute(self.evaluate(target.value), "pop"), self.evaluate(target.slice))

    def call(self, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
        if isinstance(function, OneOf):
            return self.each_option(lambda option: self.call(option, *arguments, **keywords), function)
        if isinstance(function, Operation):
            return self.each_option(partial(self._operate, function.name, arguments, keywords), function.owner)
        if isinstance(function, Method):
            arguments = (function.owner, *arguments)
            function = function.function
        if inspect.ismethod(function):
            clients = self.builder.module.clients_calls(function.__func__)
            if clients:
                return clients(self, self.as_it_changes(function.__self__), *arguments, **keywords)
        clients = self.builder.module.clients_calls(function)
        if clients:
            return clients(self, *arguments, **keywords)
        if inspect.ismethod(function) and function.__self__ is self.subject:
            return self._call_function(function.__func__, (self.itself, *arguments), keywords)
        if isinstance(function, Opaque):
            raise function.refusal()
        return self._call_function(function, arguments, keywords)

    def _call_function(self, function: Value, arguments: Arguments, keywords: Keywords) -> Value:
        if self.draws.takes(function):
            drawing = DrawTranslator(self, self.draws)
            return self.each_option(
                lambda *options: drawing.call(function, options, keywords), *arguments, takes_none=True
            )
        if _only_reports(function):
            return None
        if isinstance(function, FunctionType) and _is_gymnasiums(function):
            return self.inline(function, *arguments, **keywords)
        special = special_calls.translation_of(function)
        if special:
            return special(self, *arguments, **keywords)
        space = _space_asked(function)
        if space is not None:
            work = partial(self.unless_needed, partial(special_calls.is_in_space, self, space))
            return self.each_option(work, *arguments)
        if isinstance(function, EnumMeta) and not is_constant(arguments):
            members = {member.value: member for member in cast(type[Enum], function)}
            self.builder.note_read("members", function, tuple(members.values()))
            return self.item(members, *arguments)
        if any(function is clock for clock in purity.CLOCKS):
            return self.builder.opaque("the time of day would not repeat. Count steps instead.")
        arguments = tuple(map(self.current, arguments))  # which working out a later one may have changed
        if callable(function) and purity.is_pure(function, arguments, keywords):
            return pure_calls.call(self, function, arguments, keywords)
        if callable(function) and purity.is_pure(function, (), {}):
            raise Unsupported(purity.why_not_pure(function, keywords))
        return calls.call(self, function, arguments, keywords)

    def _operate(self, name: str, arguments: Arguments, keywords: Keywords, owner: Value) -> Value:
        """Translate owner.name(...), for an owner of one kind."""
        if containers.is_container(owner):
            return containers.call(self, self.current(owner), name, *arguments, **keywords)
        if not isinstance(owner, Opaque | Array | Scalar):
            return self.call(self.attribute(owner, name), *arguments, **keywords)
        if name in array_attributes.METHODS and not isinstance(owner, Opaque):
            return self.call(array_attributes.attribute(self, owner, name), *arguments, **keywords)
        if purity.is_pure(getattr(np.ndarray, name, None), (owner, *arguments), keywords):
            return self._plain_attribute(owner, name)  # it is not compiled, so its result is opaque
        raise Unsupported(f"{name}() cannot be compiled on {describe(owner)}.")


def _is_operation(owner: Value, name: str, found: Value) -> bool:
    """Tell whether owner.name is a method that is left to `_operate`. `found` is what the owner's class has."""
    if isinstance(owner, Items | Entries):
        return True
    if isinstance(owner, containers.COLLECTIONS):
        return callable(found) and purity.is_trusted(found)
    if isinstance(owner, Array | Scalar):
        return name in METHOD_NAMES and name not in array_attributes.METHODS
    return isinstance(owner, Opaque) and name in METHOD_NAMES
