"""Translating a simulator's use of the objects within it: those that it was built with, and those that it makes."""

import ast
import dataclasses
import inspect
import sys
from collections.abc import Callable
from functools import partial
from types import FunctionType, MemberDescriptorType, SimpleNamespace
from typing import Any, cast

from gpu_core.compiler.frontend import arithmetic, purity, source
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.objects.functions import containers
from gpu_core.compiler.frontend.objects.layers.data_frames import FrameTranslator
from gpu_core.compiler.frontend.objects.memory import heap
from gpu_core.compiler.frontend.objects.memory.heap import MISSING
from gpu_core.compiler.frontend.objects.memory.instances import Inherited, Made
from gpu_core.compiler.frontend.objects.memory.owners import is_plain_class
from gpu_core.compiler.frontend.operators import BINARY, Operator
from gpu_core.compiler.frontend.translator import Reference
from gpu_core.compiler.frontend.values import (
    Entries,
    Instance,
    Iteration,
    Method,
    OneOf,
    Opaque,
    Undroppable,
    Unsupported,
    Value,
    describe,
    usable,
)
from gpu_core.compiler.identity.description import attributes_of
from gpu_core.compiler.library import stand_ins

ORDERINGS: dict[type, str] = {ast.Lt: "__lt__", ast.LtE: "__le__", ast.Gt: "__gt__", ast.GtE: "__ge__"}


def class_of(owner: Value) -> type:
    return owner.kind if isinstance(owner, Instance) else type(owner)


def in_class(kind: type, name: str, after: type | None = None) -> Any:
    """Return what a class or its bases have by that name, or MISSING. A slot is no more than an attribute."""
    bases = kind.__mro__
    if after:
        bases = bases[bases.index(after) + 1 :]
    for base in bases:
        if name in vars(base):
            found = vars(base)[name]
            return MISSING if isinstance(found, MemberDescriptorType) and name != "__dict__" else found
    return MISSING


def _is_dataclass_method(function: Value) -> bool:
    """Tell whether Python has written this method for a dataclass, so that it has no source."""
    return isinstance(function, FunctionType) and function.__code__.co_filename == "<string>"


def _fields_of(kind: type, method: str) -> tuple[dataclasses.Field[Any], ...]:
    """Return the fields of the dataclass for which Python has written this method."""
    writer = next(base for base in kind.__mro__ if method in vars(base))
    if not dataclasses.is_dataclass(writer):
        raise Undroppable(f"{method} of {kind.__name__} has no source. Write it with def.")
    return dataclasses.fields(writer)


class InnerTranslator(FrameTranslator):
    """Follows the attributes, methods and operators of plain objects other than the subject."""

    def is_followed(self, value: Value) -> bool:
        return isinstance(value, Made) or self.owners.is_inner(value)

    def _may_be_followed(self, value: Value) -> bool:
        return any(map(self.is_followed, heap.options_of(value)))

    def _is_out_of_pythons_hands(self, value: Value) -> bool:
        """Tell whether this is an object for which Python cannot work out an operator, or may not."""
        if isinstance(value, Made):
            return True
        return self.owners.is_inner(value) and (bool(self.owners.changing) or purity.has_own_code(type(value)))

    # Attributes

    def attributes_in(self, made: Made) -> Value:
        """Return an object's dict as it stands. The lists and dicts that it holds are not brought up to date."""
        return self.heap.outermost(made.attributes, self.frame.variables)

    def stored(self, owner: Value, name: str) -> Value:
        """Return what an object itself holds by that name. It may be MISSING, on some paths or on all."""
        if not isinstance(owner, Made):
            return self.inner_value(owner, name)
        attributes = self.attributes_in(owner)
        if isinstance(attributes, Opaque):
            return attributes.derived(is_view=True)
        return self.current(cast(Entries, attributes).get(name, MISSING))

    def store(self, owner: Value, name: str, value: Value) -> None:
        """Give an object itself an attribute, whatever its class would do about that."""
        if isinstance(owner, Made):
            containers.set_item(self, self.current(owner.attributes), name, value)
        else:
            self.assign_inner(owner, name, value)

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Inherited):
            return self._from_class(owner.owner, name, owner.after)
        if isinstance(owner, OneOf) and self._may_be_followed(owner):
            return self.each_option(lambda option: self.attribute(option, name), owner)
        if not self.is_followed(owner):
            return super().attribute(owner, name)
        if name == "__class__" and isinstance(owner, Made):
            return owner.kind
        if not isinstance(owner, Made) and self._is_left_to_python(owner, name):
            return super().attribute(owner, name)
        if hasattr(in_class(class_of(owner), name), "__set__"):  # such as a property, which comes before the object
            return self._from_class(owner, name)
        value = usable(name, self.stored(owner, name))
        if not any(option is MISSING for option in heap.options_of(value)):
            return value
        if value is not MISSING and not self._class_answers(owner, name):
            return self.present(value, f"{name} has not been assigned")

        def or_from_class(option: Value) -> Value:
            return self._from_class(owner, name) if option is MISSING else option

        return self.each_option(or_from_class, value, takes_none=True)

    def _class_answers(self, owner: Value, name: str) -> bool:
        kind = class_of(owner)
        return in_class(kind, name) is not MISSING or hasattr(kind, "__getattr__")

    def _is_left_to_python(self, owner: Value, name: str) -> bool:
        """Tell whether an inner object's attribute is read as any constant's is."""
        key = self.owners.key_of(owner, name)
        if key in self.owners.assigned:
            return False
        found = in_class(type(owner), name)
        built = attributes_of(owner)
        if name in built and not hasattr(found, "__set__"):
            return self.value_of(key) is built[name]  # unless it is a list or an array that changes
        code = getattr(type(owner), "__getattr__", None) if found is MISSING else getattr(found, "fget", None)
        if not isinstance(code, FunctionType):
            return True
        # Python would run a library's code on the objects as they were built.
        if purity.is_trusted(code):
            return not self.owners.changing
        return found is not MISSING

    def _from_class(self, owner: Value, name: str, after: type | None = None) -> Value:
        """Translate an attribute that the object's class gives, or else its `__getattr__`."""
        kind = class_of(owner)
        found = in_class(kind, name, after)
        if found is MISSING:
            forwarding = None if after else self._special(owner, "__getattr__")
            if forwarding is None:
                raise Unsupported(f"{kind.__name__} has no {name} here. Assign it in __init__ or reset.")
            return self.call(forwarding, name)
        self.builder.note_read("inner class attribute", kind, after, sys.intern(name), found)
        if isinstance(found, property) and isinstance(found.fget, FunctionType):
            return self.call(Method(found.fget, owner))
        if isinstance(found, FunctionType) or found is object.__init__:
            return Method(found, owner)
        if isinstance(found, staticmethod | classmethod):
            return found.__get__(None, kind)
        if hasattr(found, "__get__"):
            raise Undroppable(f"{name} is a {type(found).__name__}. Make it an attribute, a method or a property.")
        return found

    def _special(self, owner: Value, name: str) -> Method | None:
        """Return one of an object's special methods, if it is written in Python."""
        found = in_class(class_of(owner), name)
        if not isinstance(found, FunctionType):
            return None
        self.builder.note_read("special method", class_of(owner), name, found)
        return Method(found, owner)

    def set_attribute(self, owner: Value, name: str, value: Value) -> None:
        if isinstance(owner, OneOf):
            self.each_option(lambda option: self.set_attribute(option, name, value), owner)
            return
        owner = self.as_it_changes(owner)
        if not self.is_followed(owner):
            super().set_attribute(owner, name, value)
            return
        kind = class_of(owner)
        found = in_class(kind, name)
        if inspect.isfunction(kind.__setattr__):
            raise Unsupported(f"{kind.__name__} has __setattr__, so its attributes cannot be followed.")
        if isinstance(found, property) and found.fset:
            self.builder.note_read("inner setter", kind, sys.intern(name), found.fset)
            self.call(Method(found.fset, owner), value)
        elif hasattr(found, "__set__"):
            raise Unsupported(f"{name} is a {type(found).__name__}, which cannot be assigned. Make it an attribute.")
        elif not kind.__dictoffset__ and not hasattr(kind, name):
            raise Unsupported(f"{name} is not among the __slots__ of {kind.__name__}.")
        else:
            self.store(owner, name, value)

    def _has_attribute(self, owner: Value, name: str) -> Value:
        kind = class_of(owner)
        is_in_class = in_class(kind, name) is not MISSING
        self.builder.note_read("inner hasattr", kind, name, is_in_class)
        if is_in_class:
            return True
        has_it = self.condition(self.compare(ast.IsNot(), self.stored(owner, name), MISSING))
        if has_it is not True and hasattr(kind, "__getattr__"):
            raise Undroppable(f"hasattr() cannot be compiled here, since {kind.__name__} has __getattr__.")
        return has_it

    # Calls

    def _super(self) -> Instance:
        function = self.frame.function
        owner = self.as_it_changes(self.frame.variables[function.__code__.co_varnames[0]])
        if self.is_followed(owner) or self.is_itself(owner):
            return self._inherited(source.outer_value(function, "__class__"), owner)
        return super()._super()

    def _inherited(self, after: Value, owner: Value) -> Instance:
        """Translate super(after, owner)."""
        if not isinstance(after, type) or after not in class_of(owner).__mro__:
            raise Unsupported("super() takes a class, and an object of that class.")
        if self.is_itself(owner):
            return dataclasses.replace(owner, after=after)
        return Inherited(class_of(owner), after=after, owner=owner)

    def call(self, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
        if inspect.ismethod(function) and self.owners.is_inner(function.__self__):
            function = Method(function.__func__, function.__self__)
        elif self.is_followed(function):
            function = self._special(function, "__call__") or function
        plain = function.function if isinstance(function, Method) else function
        if self.builder.module.clients_calls(plain):
            return super().call(function, *arguments, **keywords)

        if isinstance(function, Method) and (self.is_followed(function.owner) or self.is_itself(function.owner)):
            return self._call_method(function, arguments, keywords)
        if isinstance(function, type) and is_plain_class(function) and not self.draws.takes(function):
            return self._construct(function, arguments, keywords)
        builtin = self._builtin_for(function, arguments) if arguments and not keywords else None
        if builtin:
            return self.each_option(lambda owner: builtin(owner, *arguments[1:]), arguments[0])
        return super().call(function, *arguments, **keywords)

    def _call_method(self, method: Method, arguments: Arguments, keywords: Keywords) -> Value:
        """Inline an object's method, whichever package its class is from."""
        function, owner = method
        if function is object.__init__ and not arguments and not keywords:
            return None
        if not isinstance(function, FunctionType):
            return super().call(method, *arguments, **keywords)
        if _is_dataclass_method(function) and function.__name__ == "__init__":
            self._fill_fields(owner, function, arguments, keywords)
            return None
        return self.inline(function, owner, *arguments, **keywords)

    def _builtin_for(self, function: Value, arguments: Arguments) -> Callable[..., Value] | None:
        """Return the translation of a builtin that is given an object, where Python cannot be left to it."""
        first, *others = arguments
        names_one = bool(others) and isinstance(others[0], str)
        if function is setattr and len(others) == 2 and names_one:
            return self.set_attribute
        options = heap.options_of(first)
        if function is super and len(others) == 1 and (self.is_itself(others[0]) or self.is_followed(others[0])):
            return self._inherited
        if not all(map(self._is_out_of_pythons_hands, options)):
            return None
        if function is hasattr and len(others) == 1 and names_one:
            return self._has_attribute
        if function is type and not others:
            return self._type_of
        if function is bool and not others:
            return self.condition
        if function is len and not others:
            return partial(self._call_special, "__len__")
        return None

    def _type_of(self, owner: Value) -> type:
        self.builder.note_read("type", owner, class_of(owner))
        return class_of(owner)

    def _call_special(self, name: str, owner: Value, *arguments: Value) -> Value:
        method = self._special(owner, name)
        if method is None or _is_dataclass_method(method.function):
            raise Undroppable(f"this needs {name}, which {class_of(owner).__name__} has not written out.")
        result = self.call(method, *arguments)
        if any(option is NotImplemented for option in heap.options_of(result)):
            raise Undroppable(f"{name} of {class_of(owner).__name__} may give NotImplemented. Call a plain method.")
        return result

    # Making an object

    def new_object(self, kind: type) -> Value:
        """Return an object of that class with no attributes yet."""
        return Made(kind, cast(dict[str, Value], self.heap.track(Entries())))

    def _construct(self, kind: type, arguments: Arguments, keywords: Keywords) -> Value:
        if hasattr(kind, "__del__") or inspect.isabstract(kind) or type(kind).__call__ is not type.__call__:
            raise Undroppable(f"a {kind.__name__} cannot be made while training. Make it in __init__.")
        made = self.new_object(kind)
        if kind is SimpleNamespace and not arguments:
            for name, value in keywords.items():
                self.store(made, name, value)
        else:
            self.call(self._from_class(made, "__init__"), *arguments, **keywords)
        return self.current(made)

    def _fill_fields(self, owner: Value, init: FunctionType, arguments: Arguments, keywords: Keywords) -> None:
        """Do what the `__init__` of a dataclass does."""
        kind = class_of(owner)
        writer = next(base for base in kind.__mro__ if vars(base).get("__init__") is init)
        fields = _fields_of(writer, "__init__")
        signature = inspect.signature(init)
        if len(signature.parameters) != 1 + sum(field.init for field in fields):
            raise Undroppable(f"{kind.__name__} has an InitVar. Write its __init__ out.")
        try:
            given = signature.bind(owner, *arguments, **keywords).arguments
        except TypeError as error:
            raise Unsupported(f"{kind.__name__}() cannot be called so: {error}.") from None
        is_frozen = _is_dataclass_method(kind.__setattr__)
        assign = self.store if is_frozen else self.set_attribute
        for field in fields:
            self.builder.note_read("field", kind, field.name, field.init, field.default, field.default_factory)
            if field.name in given:
                assign(owner, field.name, given[field.name])
            elif field.default_factory is not dataclasses.MISSING:
                assign(owner, field.name, self.current(self.call(field.default_factory)))
            elif field.default is not dataclasses.MISSING:
                assign(owner, field.name, field.default)
        if hasattr(writer, "__post_init__"):
            self.call(self.attribute(owner, "__post_init__"))

    # Operators

    def _condition(self, value: Value) -> Value:
        if not self._is_out_of_pythons_hands(value):
            return super()._condition(value)
        for name in ("__bool__", "__len__"):
            if hasattr(class_of(value), name):
                return self.condition(self._call_special(name, value))
        return True

    def iteration(self, value: Value) -> Iteration:
        if isinstance(value, Made):
            raise Undroppable(f"{describe(value)} cannot be gone through. Go through a list that it holds.")
        return super().iteration(value)

    def item(self, container: Value, key: Value) -> Value:
        if isinstance(container, Made):
            return self._call_special("__getitem__", container, key)
        if isinstance(container, OneOf) and self._may_be_followed(container):
            return self.each_option(lambda option: self.item(option, key), container)
        return super().item(container, key)

    def _references_within(self, container: Instance, key: Value) -> list[Reference]:
        if type(container) is Instance:
            return super()._references_within(container, key)
        return [self.item_reference(container, key)]

    def item_reference(self, container: Value, key: Value) -> Reference:
        if not self.is_followed(container):
            return super().item_reference(container, key)
        return Reference(partial(self.item, container, key), partial(self._call_special, "__setitem__", container, key))

    def binary(self, operator: Operator, left: Value, right: Value) -> Value:
        if not any(map(self._is_out_of_pythons_hands, heap.options_of(left))):
            return super().binary(operator, left, right)
        name = f"__{BINARY[operator].__name__.strip('_')}__"

        def apply(one: Value, other: Value) -> Value:
            # Python asks the right side first if its class is a subclass of the left's.
            is_subclass = class_of(other) is not class_of(one) and issubclass(class_of(other), class_of(one))
            if not self.is_followed(one) or is_subclass:
                return super(InnerTranslator, self).binary(operator, one, other)
            return self._call_special(name, one, other)

        return self.each_option(apply, left, right)

    def augment(self, operator: Operator, old: Value, change: Value, target: Reference) -> None:
        if not self.is_followed(old):
            super().augment(operator, old, change, target)
            return
        in_place = f"__i{BINARY[operator].__name__.strip('_')}__"
        if hasattr(class_of(old), in_place):
            target.write(self._call_special(in_place, old, change))
        else:
            target.write(self.binary(operator, old, change))

    def _compare(self, kind: ast.cmpop, left: Value, right: Value) -> Value:
        left = self.as_it_changes(left)
        right = self.as_it_changes(right)
        if isinstance(kind, ast.In | ast.NotIn):
            holds = self._holds_member(right, left)
        elif not (self._is_out_of_pythons_hands(left) or self._is_out_of_pythons_hands(right)):
            holds = None
        elif isinstance(kind, ast.Is | ast.IsNot):
            holds = self.is_same_object(left, right)
        elif isinstance(kind, ast.Eq | ast.NotEq):
            holds = self._are_equal(left, right, isinstance(kind, ast.NotEq))
        else:
            return self._in_order(kind, left, right)
        if holds is None:
            return super()._compare(kind, left, right)
        if isinstance(kind, ast.NotIn | ast.IsNot | ast.NotEq):
            return arithmetic.negation(self.builder, self.condition(holds))
        return holds

    def _holds_member(self, collection: Value, member: Value) -> Value:
        """Translate `member in collection` where that turns on an object, and otherwise return None."""
        if self._is_out_of_pythons_hands(collection):
            return self.condition(self._call_special("__contains__", collection, member))
        if self._is_out_of_pythons_hands(member) and isinstance(collection, tuple | list):
            return self.inline(stand_ins.contains, collection, member)
        return None

    def is_same_object(self, left: Value, right: Value) -> Value:
        """Translate `left is right`, where one of them is an object."""
        if not (isinstance(left, Made) and isinstance(right, Made)):
            return left is right
        if self.heap.cell_of(left.attributes) is self.heap.cell_of(right.attributes):
            return True
        if left.kind is not right.kind:
            return False
        raise Unsupported(f"this asks whether one {left.kind.__name__} is another. Compare their attributes.")

    def _are_equal(self, left: Value, right: Value, is_negated: bool) -> Value:
        if not self.is_followed(left):
            if not (left is None or self.is_itself(left) or type(left) in purity.PLAIN_TYPES):
                raise Unsupported(f"== cannot be compiled for {describe(left)} and an object. Compare their numbers.")
            left, right = right, left
        kind = class_of(left)
        other = class_of(right)
        is_subclass = other is not kind and issubclass(other, kind)
        if kind is SimpleNamespace or (is_negated and inspect.isfunction(kind.__ne__)):
            raise Undroppable(f"this comparison of a {kind.__name__} cannot be compiled. Compare its attributes.")
        equality = self._special(left, "__eq__")
        if equality and not _is_dataclass_method(equality.function) and not is_subclass:
            return self._call_special("__eq__", left, right)
        if other is not kind:
            is_plain = other.__eq__ is object.__eq__ or _is_dataclass_method(other.__eq__)
            is_written_out = equality is not None and not _is_dataclass_method(equality.function)
            if is_written_out or not ((self.is_followed(right) and is_plain) or type(right) in purity.PLAIN_TYPES):
                raise Undroppable(f"== cannot be compiled for a {kind.__name__} and {describe(right)}.")
            return False
        if equality is None:
            return self.is_same_object(left, right)
        names = tuple(field.name for field in _fields_of(kind, "__eq__") if field.compare)
        self.builder.note_read("compared", kind, names)
        fields = [tuple(self.attribute(owner, name) for name in names) for owner in (left, right)]
        return self.compare(ast.Eq(), *fields)

    def _in_order(self, kind: ast.cmpop, left: Value, right: Value) -> Value:
        if class_of(left) is not class_of(right):
            raise Undroppable(f"{describe(left)} and {describe(right)} cannot be put in order. Compare their numbers.")
        return self._call_special(ORDERINGS[type(kind)], left, right)
