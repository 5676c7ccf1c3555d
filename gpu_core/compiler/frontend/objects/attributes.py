"""Translating a simulator's use of its own attributes. Each is a cell among the variables."""

import ast
import inspect
import sys
import weakref
from dataclasses import replace
from types import FunctionType
from typing import TypeGuard

from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.objects.heap import MISSING
from gpu_core.compiler.frontend.objects.lookups import LookupTranslator
from gpu_core.compiler.frontend.values import Cell, Instance, Unsupported, Value, describe, usable


class AttributeTranslator(LookupTranslator):
    """Follows the attributes of one object, the subject, for which `itself` stands in the code."""

    def __init__(self, module: Module, subject: object) -> None:
        super().__init__(module)
        self.subject = subject
        self.heap.subject = subject
        self.itself = Instance(type(subject))
        self.cells = {name: Cell(value) for name, value in vars(subject).items()}
        self.replacements: dict[str, Cell] = {}

    def cell(self, name: str) -> Cell:
        if name not in self.cells:
            found = inspect.getattr_static(type(self.subject), name, MISSING)
            self.cells[name] = Cell(MISSING if hasattr(found, "__get__") else found)
        return self.cells[name]

    def value_of(self, name: str) -> Value:
        """Return an attribute as it stands, which may be MISSING."""
        cell = self.cell(name)
        return self.current(self.frame.variables.get(cell, cell.first))

    def note_attribute(self, name: str) -> None:
        """Keep the value that an attribute was built with, unless every path to here has replaced it."""
        if self.frame.variables.get(self._replaced(name)) is not True:
            self.builder.note_read("attribute", sys.intern(name), self.cell(name).first)

    def _replaced(self, name: str) -> Cell:
        """Give the key, among the variables, that says whether this call has assigned the attribute."""
        if name not in self.replacements:
            self.replacements[name] = Cell(False)
        return self.replacements[name]

    def evaluate(self, node: ast.expr) -> Value:
        return self.as_it_changes(super().evaluate(node))

    def as_it_changes(self, value: Value) -> Value:
        """Catch a constant that leads back to the subject, which is no constant."""
        if value is self.subject:
            return self.itself
        if value is vars(self.subject) or type(value) in weakref.ProxyTypes:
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
                f"this changes {name} in {describe(owner)}. Only the environment's own attributes may change."
            )

    def _set_own_attribute(self, owner: Instance, name: str, value: Value) -> None:
        found = inspect.getattr_static(owner.kind, name, None)
        if isinstance(found, property) and found.fset:
            self.builder.note_read("setter", sys.intern(name), found.fset)
            self.inline(found.fset, owner, value)
        elif hasattr(found, "__set__"):
            raise Unsupported(f"{name} is a {type(found).__name__}, which cannot be assigned. Make it an attribute.")
        else:
            self.frame.variables[self.cell(name)] = value
            self.frame.variables[self._replaced(name)] = True
