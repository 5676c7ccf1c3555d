"""The objects that the compiler is given, made into real Python objects over an agent's memory."""

from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import Any, cast

import numpy as np

from gpu_core.agents.allocator import Allocator
from gpu_core.backends.python.memory import AgentMemory
from gpu_core.backends.python.tables import Keeper, guarded
from gpu_core.compiler.frontend import values
from gpu_core.compiler.ir import INT, Buffer, Space
from gpu_core.learners.base import Learner
from gpu_core.validation import Array


@dataclass(frozen=True)
class Named:
    """A table or a number, and the attribute by which it is known."""

    name: str
    value: values.Array | values.Field


class PythonObjects:
    """Each `Instance` becomes an object of its class, each table a NumPy view, and each number a property."""

    def __init__(
        self, allocator: Allocator, memory: AgentMemory, inputs: list[Array], note_overflow: Callable[[], None]
    ) -> None:
        self.guards = allocator.module.guards
        self.keepers: dict[Buffer, Keeper] = {}  # of the learner's own tables and numbers
        self.memory = memory
        self.inputs = inputs
        self.note_overflow = note_overflow
        self.made: dict[values.Instance, Any] = {}  # put an object here first to have it stand for an instance
        self.classes: dict[type, type] = {}  # those to use in place of the compiled code's
        self.named: dict[Buffer, Named] = {}  # all that Python keeps in the memory

    def of(self, value: Any, name: str = "") -> Any:
        if isinstance(value, values.Instance):
            return self._object(value, name)
        if isinstance(value, values.Array):
            return self._table(value, name)
        if isinstance(value, values.Method):
            return MethodType(value.function, self.of(value.owner))
        if type(value) is tuple:
            return tuple(self.of(part, name) for part in value)
        return value

    def _object(self, instance: values.Instance, path: str) -> Any:
        if instance in self.made:
            return self.made[instance]
        base = self.classes.get(instance.kind, instance.kind)
        # A class of its own, since a property belongs to a class and these belong to one memory.
        kind = type(base.__name__, (base,), {"__module__": base.__module__})
        made: Any = object.__new__(kind)
        self.made[instance] = made
        for name, value in instance.attributes.items():
            full_name = f"{path}.{name}"
            if issubclass(base, Learner) and isinstance(value, values.Array | values.Field):
                self._add_keeper(value.buffer)
            if isinstance(value, values.Field):
                setattr(kind, name, self._number(value, full_name))
            elif isinstance(value, values.Unusable):
                setattr(kind, name, _unusable(name, value))
            else:
                vars(made)[name] = self.of(value, full_name)
        return made

    def _add_keeper(self, buffer: Buffer) -> None:
        if buffer.space != Space.LOCAL:
            self.keepers[buffer] = Keeper(self.memory.numbers(buffer), self.guards.get(buffer), self.note_overflow)

    def _numbers(self, value: values.Array | values.Field, name: str) -> Array:
        buffer = value.buffer
        if buffer.space == Space.LOCAL:
            return np.zeros(buffer.size, buffer.type)
        self.named.setdefault(buffer, Named(name, value))
        numbers = self.memory.numbers(buffer)
        return guarded(numbers, self.keepers[buffer]) if buffer in self.keepers else numbers

    def _number(self, field: values.Field, name: str) -> property:
        cell = self._numbers(field, name)
        read = int if field.buffer.type == INT else field.buffer.type.type

        def write(owner: Any, value: Any) -> None:
            cell[0] = value

        return property(lambda owner: read(cell[0]), write)

    def _table(self, array: values.Array, name: str) -> Array:
        buffer = array.buffer
        if buffer.space == Space.INPUTS:
            return self.inputs[buffer.place].view(buffer.type)
        numbers = self._numbers(array, name)
        strides = [(axis.rows * buffer.width + axis.columns) * buffer.type.itemsize for axis in array.axes]
        return np.lib.stride_tricks.as_strided(numbers, cast(tuple[int, ...], array.shape), strides, subok=True)


def _unusable(name: str, value: values.Unusable) -> property:
    def read(owner: Any) -> None:
        raise AttributeError(f"self.{name} {value.reason}.")

    return property(read)
