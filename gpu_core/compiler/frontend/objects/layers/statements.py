"""Translating the methods of a simulator: an object whose attributes, lists and dicts change as it runs."""

import ast
import inspect
import pprint
import sys
import warnings
from dataclasses import dataclass
from enum import Enum, EnumMeta
from functools import partial
from importlib.util import resolve_name
from types import FunctionType, ModuleType
from typing import cast

import numpy as np

from gpu_core.compiler.frontend import arrays, calls, purity, source
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.functions import array_attributes
from gpu_core.compiler.frontend.joins import UNSET
from gpu_core.compiler.frontend.objects.functions import (
    builtin_calls,
    containers,
    in_place,
    named_tuples,
    numpy_functions,
    pure_calls,
    scipy_draws,
    selections,
    special_calls,
)
from gpu_core.compiler.frontend.objects.functions.drawing import DrawTranslator
from gpu_core.compiler.frontend.objects.functions.draws import Draws
from gpu_core.compiler.frontend.objects.layers.closures import Closure
from gpu_core.compiler.frontend.objects.layers.going_on import GoingOnTranslator
from gpu_core.compiler.frontend.objects.layers.unions import as_plain_tuple
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.objects.memory.owners import Owners
from gpu_core.compiler.frontend.operators import Operator
from gpu_core.compiler.frontend.translator import REFUSALS, Reference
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
    is_named_tuple,
    is_named_tuple_class,
)
from gpu_core.compiler.library.faults import Problem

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
    if getattr(function, "__name__", "") in ("write", "flush"):
        return any(getattr(function, "__self__", None) is stream for stream in (sys.stdout, sys.stderr))
    return function in (print, pprint.pprint, warnings.warn)


def _is_gymnasiums(function: FunctionType) -> bool:
    """Tell whether the user's class may have inherited this function, or one that calls it."""
    return function.__module__ == "gymnasium.core" or function.__module__.startswith("gymnasium.envs.")


def _space_asked(function: Value) -> Value:
    """Return the space whose `contains` this is, or None."""
    space = getattr(function, "__self__", None)
    is_contains = getattr(function, "__name__", "") == "contains"
    return space if is_contains and type(space).__module__.startswith("gymnasium.") else None


class ObjectTranslator(GoingOnTranslator):
    """Translates one method of a simulator."""

    def __init__(self, module: Module, owners: Owners, draws: Draws) -> None:
        super().__init__(module, owners)
        self.draws = draws
        self.called: ast.expr | None = None  # the function of the latest call

    def _Call(self, node: ast.Call) -> Value:
        self.called = node.func
        return super()._Call(node)

    def _Attribute(self, node: ast.Attribute) -> Value:
        is_called = node is self.called
        found = super()._Attribute(node)
        # `values` is a dict's method, and a DataFrame's array.
        if isinstance(found, Operation) and isinstance(found.owner, Opaque) and node.attr == "values" and not is_called:
            return self._plain_attribute(found.owner, node.attr)
        return found

    def attribute(self, owner: Value, name: str) -> Value:
        owner = self.as_it_changes(owner)
        if isinstance(owner, Opaque):
            self.refuse_hidden_code(owner, name)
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
        if is_named_tuple(owner) and (not is_constant(owner) or name in named_tuples.MADE_BY_PYTHON):
            return self.unless_needed(partial(named_tuples.attribute, self, name=name), owner, makes_new=False)
        sampler = scipy_draws.sampler_of(self.builder, owner) if name == "rvs" else None
        if sampler:
            return sampler
        if name == "T" and isinstance(owner, Array) and not arrays.stands_for_list(owner):
            return self.call(np.transpose, owner)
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

    def _item(self, container: Value, key: Value) -> Value:
        return super()._item(container, as_plain_tuple(key) if arrays.is_array(container) else key)

    def item_of_array(self, array: Array, key: Value) -> Value:
        if not self.builder.follows_python or not selections.picks_out(key):
            return super().item_of_array(array, key)
        if arrays.stands_for_list(array):
            raise Unsupported(arrays.ONLY_READ)
        return selections.Selection(self, array, key).read()

    def item_reference(self, container: Value, key: Value) -> Reference:
        plain_reference = super().item_reference

        def write_to(option: Value, value: Value, position: Value) -> None:
            if containers.is_container(option):
                containers.set_item(self, self.current(option), position, value)
            elif arrays.is_array(option) and selections.picks_out(position):
                array = arrays.as_array(self.builder, option)
                self.each_option(partial(selections.write, self, array, as_plain_tuple(position)), value, within=True)
            else:
                self.each_option(plain_reference(option, as_plain_tuple(position)).write, value, within=True)

        def write(value: Value) -> None:
            self.each_option(
                lambda option: self.each_option(partial(write_to, option, value), key, within=True), container
            )

        def read_copy() -> Value:
            picked = self.item(container, key)
            return arrays.copy(self.builder, picked) if isinstance(picked, np.ndarray) else picked

        if any(map(arrays.is_array, heap.options_of(container))) and selections.picks_out(key):
            return Reference(read_copy, write, gives_copy=True)
        return Reference(partial(self.item, container, key), write)

    def augment(self, operator: Operator, old: Value, change: Value, target: Reference) -> None:
        in_place.augment(self, operator, old, change, target)
        if target.gives_copy:
            target.write(old)

    def _Import(self, node: ast.Import) -> None:
        for alias in node.names:
            _imported(alias.name)
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            self.frame.variables[alias.asname or name] = _imported(name)

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        package = self.frame.function.__globals__.get("__package__")
        module = _imported(resolve_name("." * node.level + (node.module or ""), package))
        for alias in node.names:
            self.frame.variables[alias.asname or alias.name] = self.attribute(module, alias.name)

    def _With(self, node: ast.With) -> None:
        """Translate the body of a `with` that only silences NumPy's warnings, as compiled code does anyway."""
        for item in node.items:
            made = item.context_expr
            if not isinstance(made, ast.Call) or item.optional_vars or self.evaluate(made.func) is not np.errstate:
                raise Unsupported(REFUSALS[ast.With])
            if made.args or any(self.evaluate(given.value) not in ("ignore", "warn") for given in made.keywords):
                raise Unsupported('np.errstate() is compiled for "ignore" and "warn". Test the numbers with if.')
        self.run(node.body)

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Name):
                self.evaluate(ast.Name(target.id, ast.Load()))  # since Python raises if it has no value
                self.frame.variables[target.id] = UNSET
            elif isinstance(target, ast.Subscript):
                self.call(self.attribute(self.evaluate(target.value), "pop"), self.evaluate(target.slice))
            else:
                raise Unsupported("del is compiled for a variable, or an item of a list or a dict. Assign None.")

    def call(self, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
        if isinstance(function, OneOf):
            return self.each_option(lambda option: self.call(option, *arguments, **keywords), function)
        if isinstance(function, Operation):
            return self.each_option(partial(self._operate, function.name, arguments, keywords), function.owner)
        if isinstance(function, Closure):
            return self.call_closure(function, arguments, keywords)
        if isinstance(function, scipy_draws.Sampler):
            return scipy_draws.draw(DrawTranslator(self, self.draws), function, arguments, keywords)
        if scipy_draws.is_distribution(function):
            return scipy_draws.Frozen(function, arguments, keywords)
        if type(function) is partial:
            self.builder.note_read("partial", function, function.func, function.args, function.keywords)
            return self.call(function.func, *function.args, *arguments, **(function.keywords | keywords))
        if inspect.ismethod(function) and is_named_tuple(function.__self__):
            function = Method(function.__func__, function.__self__)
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
            arguments = tuple(map(self.current, arguments))  # which working out a later one may have changed
            return self.each_option(
                lambda *options: drawing.call(function, options, keywords), *arguments, takes_none=True
            )
        if _only_reports(function):
            return None
        if isinstance(function, FunctionType) and _is_gymnasiums(function):
            return self.inline(function, *arguments, **keywords)
        if is_named_tuple_class(function):
            return named_tuples.make(self, function, arguments, keywords)
        if isinstance(function, FunctionType) and arguments and _is_method_of(arguments[0], function):
            return self._inline_method(function, arguments, keywords)
        for translation_of in (special_calls.translation_of, builtin_calls.translation_of):
            special = translation_of(function, arguments, keywords)
            if special:
                return special(self, *arguments, **keywords)
        space = _space_asked(function)
        if space is not None:
            work = partial(self.unless_needed, partial(special_calls.is_in_space, self, space))
            return self.each_option(work, *arguments)
        if isinstance(function, EnumMeta) and not is_constant(arguments):
            members = {member.value: member for member in cast(type[Enum], function)}
            self.builder.note_read("members", function, tuple(members.values()))
            if self.catchers:  # for which a missing value is no KeyError
                is_member = self.condition(self.compare(ast.In(), arguments[0], members))
                self.builder.check(is_member, Problem(f"{function.__name__} has no such value", ValueError))
            return self.item(members, *arguments)
        if purity.is_clock(function):
            return self.builder.opaque("the time of day would not repeat. Count steps instead.")
        arguments = tuple(map(self.current, arguments))  # which working out a later one may have changed
        if callable(function) and purity.is_pure(function, arguments, keywords):
            return pure_calls.call(self, function, arguments, keywords)
        if callable(function) and purity.is_pure(function, (), {}):
            raise Unsupported(purity.why_not_pure(function, keywords))
        return calls.call(self, function, arguments, keywords)

    def _inline_method(self, function: FunctionType, arguments: Arguments, keywords: Keywords) -> Value:
        """Inline a method of an object that is followed, even one that it has inherited from another package."""
        owner = arguments[0]
        if is_named_tuple(owner) and named_tuples.is_made_by_python(function, owner):
            return named_tuples.call_made_by_python(function, arguments, keywords)
        return self.inline(function, *arguments, **keywords)

    def _sort(self, owner: Value, keywords: Keywords) -> None:
        """Translate a list's sort(), as its being given the items of sorted()."""
        ordered = builtin_calls.sorted_(self, self.current(owner), **keywords)
        containers.set_item(self, self.current(owner), slice(None), ordered)

    def _operate(self, name: str, arguments: Arguments, keywords: Keywords, owner: Value) -> Value:
        """Translate owner.name(...), for an owner of one kind."""
        is_list = isinstance(owner, Items | list | Opaque) and containers.is_container(owner)
        if is_list and name == "sort" and not arguments and keywords.keys() <= {"key", "reverse"}:
            self._sort(owner, keywords)
            return None
        if containers.is_container(owner):
            return containers.call(self, self.current(owner), name, *arguments, **keywords)
        if not isinstance(owner, Opaque | Array | Scalar):
            return self.call(self.attribute(owner, name), *arguments, **keywords)
        if name in array_attributes.METHODS and not isinstance(owner, Opaque):
            return self.call(array_attributes.attribute(self, owner, name), *arguments, **keywords)
        if name in purity.DESCRIBING_METHODS:
            return self.unless_needed(lambda *_: None, owner, *arguments, *keywords.values(), makes_new=False)
        method = getattr(np.ndarray, name, None)
        is_array = isinstance(owner, Array) and not arrays.stands_for_list(owner)
        if is_array and name == "sort" and not arguments and not keywords:
            arrays.assign(self.builder, cast(Array, owner), self.call(np.sort, owner))
            return None
        if purity.is_pure(method, (owner, *arguments), keywords):
            if is_array and method in numpy_functions.FUNCTIONS:
                return self.call(method, owner, *arguments, **keywords)
            if name in ("round", "take") and not isinstance(owner, Opaque) and not arrays.stands_for_list(owner):
                return self.call(getattr(np, name), owner, *arguments, **keywords)
            return self._plain_attribute(owner, name)  # it is not compiled, so its result is opaque
        raise Unsupported(f"{name}() cannot be compiled on {describe(owner)}.")


def _imported(name: str) -> ModuleType:
    """Return a module that has been imported already, so that to import it again does nothing more."""
    if name not in sys.modules:
        raise Unsupported(f"{name} would be imported while training. Import it at the top of the file.")
    return sys.modules[name]


def _is_method_of(owner: Value, function: FunctionType) -> bool:
    """Tell whether the user's object, or a named tuple, has this function from one of its classes."""
    if not (isinstance(owner, Instance) or is_named_tuple(owner)) or not source.is_users(function):
        return False
    kind = owner.kind if isinstance(owner, Instance) else type(owner)
    return any(vars(base).get(function.__name__) is function for base in kind.__mro__)


def _is_operation(owner: Value, name: str, found: Value) -> bool:
    """Tell whether owner.name is a method that is left to `_operate`. `found` is what the owner's class has."""
    if isinstance(owner, Items | Entries):
        return True
    if isinstance(owner, containers.COLLECTIONS):
        return callable(found) and purity.is_trusted(found)
    if isinstance(owner, Array | Scalar):
        return name in METHOD_NAMES and name not in array_attributes.METHODS
    return isinstance(owner, Opaque) and name in (METHOD_NAMES | purity.DESCRIBING_METHODS)
