"""Translating a simulator's use of its attributes and its inner objects'. Each is a cell among the variables."""

import ast
import inspect
import sys
import weakref
from dataclasses import replace
from types import FunctionType
from typing import TypeGuard

from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.objects.layers.lookups import LookupTranslator
from gpu_core.compiler.frontend.objects.memory.heap import MISSING
from gpu_core.compiler.frontend.objects.memory.owners import Owners
from gpu_core.compiler.frontend.values import Cell, Instance, Method, Unsupported, Value, describe, usable
from gpu_core.compiler.identity.description import attributes_of


class AttributeTranslator(LookupTranslator):
    """Follows the attributes of the subject, for which `itself` stands in the code. `Owners` gives each a key."""

    def __init__(self, module: Module, owners: Owners) -> None:
        super().__init__(module)
        self.owners = owners
        self.subject = owners.subject
        self.itself = owners.itself
        self.heap.subject = owners.subject
        self.heap.changing_objects = owners.changing
        self.cells = {name: Cell(value) for name, value in vars(self.subject).items()}
        self.replacements: dict[str, Cell] = {}

    def cell(self, key: str) -> Cell:
        if key not in self.cells:
            owner, name = self.owners.attribute_at(key)
            if owner is self.subject:
                found = inspect.getattr_static(type(owner), name, MISSING)
                self.cells[key] = Cell(MISSING if hasattr(found, "__get__") else found)
            else:
                self.cells[key] = Cell(attributes_of(owner).get(name, MISSING))
        return self.cells[key]

    def value_of(self, key: str) -> Value:
        """Return an attribute as it stands, which may be MISSING."""
        cell = self.cell(key)
        return self.current(self.frame.variables.get(cell, cell.first))

    def in_full(self, value: Value) -> Value:
        """Return a value as it stands, with all that its objects hold."""
        return self.heap.current(self.heap.track(value), self.frame.variables, is_deep=True)

    def note_attribute(self, key: str) -> None:
        """Keep the value that an attribute was built with, unless every path to here has replaced it."""
        if self.frame.variables.get(self._replaced(key)) is True:
            return
        owner, name = self.owners.attribute_at(key)
        if owner is self.subject or key in self.owners.assigned:
            self.builder.note_read("attribute", sys.intern(key), self.cell(key).first)
        else:
            self.builder.note_read("answer", getattr, owner, name, attributes_of(owner).get(name, MISSING))

    def _replaced(self, key: str) -> Cell:
        """Give the key, among the variables, that says whether this call has assigned the attribute."""
        if key not in self.replacements:
            self.replacements[key] = Cell(False)
        return self.replacements[key]

    def inner_value(self, owner: Value, name: str) -> Value:
        """Read what an inner object itself holds, which may be MISSING."""
        key = self.owners.key_of(owner, name)
        self.builder.note_read("owner", owner, sys.intern(key))
        self.note_attribute(key)
        return self.value_of(key)

    def assign_inner(self, owner: Value, name: str, value: Value) -> None:
        key = self.owners.key_of(owner, name)
        self.builder.note_read("owner", owner, sys.intern(key))
        self.owners.assigned.add(key)
        self.owners.changing[id(owner)] = owner
        self._assign(key, value)

    def _assign(self, key: str, value: Value) -> None:
        self.frame.variables[self.cell(key)] = value
        self.frame.variables[self._replaced(key)] = True

    def evaluate(self, node: ast.expr) -> Value:
        return self.as_it_changes(super().evaluate(node))

    def as_it_changes(self, value: Value) -> Value:
        """Catch a constant that leads back to the subject, which is no constant."""
        if value is self.subject:
            return self.itself
        if self.heap.holds_changing_attributes(value) or type(value) in weakref.ProxyTypes:
            return replace(self.builder.opaque("this is another way to the attributes. Use self."), is_view=True)
        return value

    def is_itself(self, value: Value) -> TypeGuard[Instance]:
        """Tell whether this is the subject, or what super() gives for it."""
        return isinstance(value, Instance) and value.attributes is self.itself.attributes

    def own_attribute(self, owner: Instance, name: str) -> Value:
        if name == "__class__":
            return owner.kind
        found = inspect.getattr_static(owner.kind, name, None)
        if owner.after or isinstance(found, property):
            return super().attribute(owner, name)
        if self.value_of(name) is MISSING and hasattr(found, "__get__"):
            if not isinstance(found, FunctionType | staticmethod | classmethod):
                raise Unsupported(f"{name} is a {type(found).__name__}. Make it a method or a property.")
            return super().attribute(owner, name)
        self.note_attribute(name)
        value = self.value_of(name)
        forwarding = getattr(owner.kind, "__getattr__", None)
        if value is MISSING and isinstance(forwarding, FunctionType):
            self.builder.note_read("forwarding", forwarding)
            return self.call(Method(forwarding, owner), name)
        if value is MISSING:
            raise Unsupported(f"{owner.kind.__name__} has no {name} here. Assign it in __init__ or reset.")
        return usable(f"self.{name}", self.present(value, f"{name} has not been assigned"))

    def set_attribute(self, owner: Value, name: str, value: Value) -> None:
        if self.is_itself(owner):
            self._set_own_attribute(owner, name, value)
        elif isinstance(owner, Instance):
            super().set_attribute(owner, name, value)
        else:
            raise Unsupported(
                f"this changes {name} in {describe(owner)}. Only the environment and the plain objects that it "
                "holds may change."
            )

    def _set_own_attribute(self, owner: Instance, name: str, value: Value) -> None:
        found = inspect.getattr_static(owner.kind, name, None)
        if isinstance(found, property) and found.fset:
            self.builder.note_read("setter", sys.intern(name), found.fset)
            self.inline(found.fset, owner, value)
        elif hasattr(found, "__set__"):
            raise Unsupported(f"{name} is a {type(found).__name__}, which cannot be assigned. Make it an attribute.")
        else:
            self._assign(name, value)
