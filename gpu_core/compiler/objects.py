"""Translating the methods of a simulator: an object whose attributes, lists and dicts change as it runs."""

import ast
import copy
import inspect
import math
import sys
import warnings
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import EnumMeta
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from gpu_core.compiler import arrays, calls, containers, heap, numpy_calls, purity, python_types
from gpu_core.compiler.builder import Module
from gpu_core.compiler.draws import Draws
from gpu_core.compiler.expressions import usable
from gpu_core.compiler.heap import MISSING
from gpu_core.compiler.library import primitives, stand_ins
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
    OneShot,
    Opaque,
    Scalar,
    Unsupported,
    View,
    describe,
    is_constant,
    is_number,
)

COLLECTIONS = (Items, list, dict, set, deque)
TAKE_NONE = (bool, any, all, str, repr, type)
# These take a list as it is. Any other function makes an array of it, for which its numbers' types must be known.
TAKE_LISTS = (len, tuple, list, zip, enumerate, reversed, sum, min, max, any, all, str, repr)
GO_THROUGH = (tuple, list, sum, min, max, sorted, frozenset, math.fsum, math.prod)  # all of their first argument
TAKE_ITERATORS = (zip, enumerate, any, all)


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
        if isinstance(owner, COLLECTIONS) and callable(found) and purity.is_trusted(found):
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
        def augment_one(held: Any, by: Any) -> None:
            is_number_without_axes = isinstance(held, Scalar) and python_types.NO_AXES in held.python_types
            if isinstance(held, COLLECTIONS) or (isinstance(held, Opaque) and held.cell):
                self._augment_collection(operator, held, by)
            elif is_number_without_axes and self._count_without_axes() == 1:  # so no other name can share it
                self.each_option(partial(self._augment_number, operator, held, write), by)
            elif is_number_without_axes or (isinstance(held, np.ndarray) and held.ndim == 0):
                raise Unsupported("an array with no dimensions cannot be changed in place. Hold it as a float.")
            elif isinstance(held, Opaque) and held.is_view:
                raise held.refusal()
            elif arrays.is_array(held):
                self.each_option(partial(self._augment_array, operator, held), by, within=True)
            else:
                purity.refuse_own_code([held], looks_within=False)
                write(self.binary(operator, held, by))

        self.each_option(lambda held: augment_one(held, change), self.current(old))

    def _count_without_axes(self) -> int:
        """Count the variables and attributes that may hold an array with no dimensions."""
        values = [self.value_of(name) for name in self.cells]
        for frame in self.frames:
            values += [self.current(value) for name, value in frame.variables.items() if isinstance(name, str)]
        numbers = [number for value in values for number in heap.find_all(Scalar, value)]
        return sum(python_types.NO_AXES in number.python_types for number in numbers)

    def _augment_number(self, operator: type, held: Scalar, write: Callable[[Any], None], change: Any) -> None:
        """It may be an array or NumPy's number, which mean the same here so long as its type stays."""
        new = self.binary(operator, held, change)
        if not isinstance(new, Scalar) or python_types.types_of(new) != python_types.types_of(held):
            raise Unsupported("an array with no dimensions keeps its type as it changes. Hold it as a float.")
        write(replace(new, python_types=held.python_types))

    def _augment_collection(self, operator: type, held: Any, change: Any) -> None:
        # A list plus an array is a new array, and leaves the list as it was.
        is_numpys = any(map(arrays.is_array, heap.options_of(change))) or isinstance(change, Opaque)
        if operator is ast.Add and is_numpys and not isinstance(held, Opaque):
            raise Unsupported(f"+= cannot be compiled for a list and {describe(change)}. Use extend(), or an array.")
        if operator is not ast.Add and isinstance(held, Items | list):
            raise Unsupported("a list is compiled with no operator in place but +=. Assign a new one.")
        containers.call(self, held, "extend" if operator is ast.Add else "update", change)

    def _augment_array(self, operator: type, held: Any, change: Any) -> None:
        """The array changes in place, so that every view of it does, and keeps its type."""
        builder = self.builder
        target = arrays.as_array(builder, held)
        new = arrays.as_array(builder, self.binary(operator, held, change))
        if builder.follows_python:
            kind = python_types.only_type(target)
            if not all(np.can_cast(result, kind, "same_kind") for result in python_types.types_of(new)):
                raise Unsupported(f"NumPy cannot put this result into an array of {np.dtype(kind)}. Assign a new one.")
        arrays.assign(builder, target, new)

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
            members = {member.value: member for member in function}  # type: ignore[var-annotated]
            self.builder.note_read("members", function, tuple(members.values()))
            return self.item(members, *arguments)
        if any(function is clock for clock in purity.CLOCKS):
            return self.builder.opaque("the time of day would not repeat. Count steps instead.")
        arguments = tuple(map(self.current, arguments))  # which working out a later one may have changed
        if purity.is_pure(function, arguments, keywords):
            return self._call_pure(function, arguments, keywords)
        if purity.is_pure(function, (), {}):
            raise Unsupported(purity.why_not_pure(function, keywords))
        return calls.call(self, function, arguments, keywords)

    def _call_pure(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Translate a call that changes nothing, and so can be dropped if nothing needs its result."""
        if arguments and (function in GO_THROUGH or function.__name__ == "join"):
            arguments = (self._gone_through(arguments[0]), *arguments[1:])
        given = (*arguments, *keywords.values())
        if function in TAKE_ITERATORS and any(isinstance(argument, OneShot) for argument in given):
            return calls.call(self, function, arguments, keywords)
        if function in calls.NUMERIC or function in (np.array, np.asarray):
            given = tuple(map(self.as_arrays, given))
        elif function not in calls.FUNCTIONS and heap.find(Scalar | Array, given) is not None:
            # It is not compiled for any of the options, so they need not be told apart.
            return self.unless_needed(
                lambda *_: calls.call(self, function, arguments, keywords), *given, makes_new=False
            )

        def translate(*values: Any) -> Any:
            options = dict(zip(keywords, values[len(arguments) :], strict=True))
            return self._translate_pure(function, values[: len(arguments)], options)

        work = partial(self.unless_needed, translate, makes_new=function in calls.NUMERIC)
        return self.each_option(work, *given, takes_none=function in TAKE_NONE, within=function not in TAKE_LISTS)

    def _gone_through(self, value: Any) -> Any:
        if isinstance(value, View):
            return self.snapshot(value)
        return Items(self.unpack(value)) if isinstance(value, OneShot) else value

    def _translate_pure(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        is_typed = self.builder.follows_python and function in calls.NUMERIC
        if is_typed and not calls.can_be_folded(function, arguments, keywords):
            return numpy_calls.call(self, function, arguments, keywords)
        return calls.call(self, function, arguments, keywords)

    def _operate(self, owner: Any, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if isinstance(owner, COLLECTIONS) or (isinstance(owner, Opaque) and owner.cell):
            return containers.call(self, self.current(owner), name, *arguments, **keywords)
        if not isinstance(owner, Opaque | Array | Scalar):
            return self.call(self.attribute(owner, name), *arguments, **keywords)
        if name in calls.METHODS and not isinstance(owner, Opaque):
            return self.call(calls.attribute_of_array(self.builder, owner, name), *arguments, **keywords)
        if purity.is_pure(getattr(np.ndarray, name, None), (owner, *arguments), keywords):
            # It is not compiled, so its result is opaque.
            return self.unless_needed(lambda each: UnionTranslator.attribute(self, each, name), owner, makes_new=False)
        raise Unsupported(f"{name}() cannot be compiled on {describe(owner)}.")

    def _is_in_space(self, space: Any, value: Any) -> Any:
        kind = type(space).__name__
        if kind == "Discrete" and is_number(value):
            are_whole = {issubclass(each, int | np.integer) for each in python_types.types_of(value)}
            if len(are_whole) > 1:
                raise python_types.ambiguity(value)
            low, high = int(space.start), int(space.start + space.n - 1)
            self.builder.note_read("space", space, low, high)
            return are_whole.pop() and self.inline(stand_ins.is_between, value, low, high)
        if kind == "Box" and arrays.is_array(value) and is_constant(value.shape):
            self.builder.note_read("space", space, space.low, space.high)
            fits = value.shape == space.shape and bool(np.can_cast(python_types.only_type(value), space.dtype))
            return fits and self.inline(stand_ins.is_between, value, space.low, space.high)
        raise Unsupported(f"contains() cannot be compiled for a {kind}. Test the numbers themselves.")


def _is_gymnasiums(function: FunctionType) -> bool:
    """What the user's class inherits, and what that calls."""
    return function.__module__ == "gymnasium.core" or function.__module__.startswith("gymnasium.envs.")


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
        purity.refuse_computed_attribute(owner, name)
        found = owner is translator.itself or calls.fold(translator.builder, hasattr, heap.thawed(owner), name)
        translator.builder.note_read("hasattr", name, found)
        return found
    translator.note_attribute(name)
    return translator.condition(translator.compare(ast.IsNot(), translator.value_of(name), MISSING))


def _isinstance(translator: ObjectTranslator, value: Any, kinds: Any) -> Any:
    builder = translator.builder

    def test(option: Any) -> Any:
        if not (isinstance(option, Scalar) and builder.in_users_code):
            answer = calls.call(translator, isinstance, (option, kinds), {})
            builder.note_read("isinstance", option, kinds, answer)
            return answer
        if python_types.NO_AXES in option.python_types:
            raise Unsupported("isinstance() cannot tell a number from an array with no dimensions. Convert it first.")
        answers = {issubclass(kind, kinds) for kind in python_types.types_of(option)}
        if len(answers) > 1:
            raise python_types.ambiguity(option)
        return answers.pop()

    return translator.each_option(test, value, takes_none=True)


def _has_type(translator: ObjectTranslator, value: Any, types: tuple[type, ...]) -> Any:
    return translator.each_option(
        lambda option: calls.call(translator, primitives.has_type, (option, types), {}), value
    )


def _dict(translator: ObjectTranslator, pairs: Any = (), /, **more: Any) -> Any:
    containers.call(translator, made := translator.heap.track(Entries()), "update", pairs, **more)
    return made


def _set(translator: ObjectTranslator, members: Any = (), /) -> Opaque:
    if isinstance(members, OneShot):  # going through it may change something
        translator.unpack(members)
    else:
        purity.refuse_own_code([members], looks_within=False)
    return translator.new_set()


def _deque(translator: ObjectTranslator, *arguments: Any, **keywords: Any) -> Opaque:
    purity.refuse_own_code(arguments, looks_within=False)
    return translator.heap.own(
        translator.builder.opaque("a deque cannot be compiled. Use a list, with pop and append.")
    )


SPECIAL: list[tuple[Any, Callable[..., Any]]] = [
    (copy.copy, partial(_copy, is_deep=False)),
    (copy.deepcopy, partial(_copy, is_deep=True)),
    (getattr, _getattr),
    (hasattr, _hasattr),
    (isinstance, _isinstance),
    (primitives.has_type, _has_type),
    (dict, _dict),
    (set, _set),
    (deque, _deque),
]
