"""What an expression can stand for while a function is translated. Anything else is a Python constant."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpu_core.compiler.ir import BOOL, Buffer, Operand


class Unsupported(Exception):
    """Code outside the subset: the cause, and what to write instead."""


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number known only at run time. An integer's bounds spare the checks that it cannot fail."""

    operand: Operand
    low: float = -math.inf
    high: float = math.inf
    is_state: bool = False  # a row of the tables, whose number the learner has not looked at

    @property
    def type(self) -> np.dtype:
        return self.operand.type


class Axis(NamedTuple):
    length: Any  # an int or a Scalar
    rows: int  # how far the next element lies, in its buffer's rows
    columns: int  # and in its columns
    by_state: bool = False


@dataclass(frozen=True, eq=False)
class Array:
    """A view of a buffer, as in NumPy."""

    buffer: Buffer
    axes: tuple[Axis, ...]
    row: Any = 0
    column: Any = 0

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(axis.length for axis in self.axes)


class Items(tuple[Any, ...]):
    """A list that the code has made. It cannot change."""


class Iteration(NamedTuple):
    """What a `for` goes through: a range, an array, or `enumerate` or `zip` of those."""

    length: Any
    item: Callable[[Any], Any]
    is_mixed: bool = False  # of any kinds of item, so that it must be unrolled


@dataclass(frozen=True)
class Field:
    """An attribute that holds one number from call to call."""

    buffer: Buffer
    low: float = -math.inf
    high: float = math.inf
    read_only: str = ""  # to the user's code, and if so what to write instead


@dataclass(eq=False)
class Instance:
    """An object. Its methods are inlined, and it cannot gain attributes."""

    kind: type
    attributes: dict[str, Any] = field(default_factory=dict)
    after: type | None = None  # for what super() gives: look only in the classes after this one


class Method(NamedTuple):
    function: Any
    owner: Any


class Unusable(NamedTuple):
    """A variable that cannot be read, and why."""

    reason: str


def is_constant(value: Any) -> bool:
    if isinstance(value, Scalar | Array | Iteration | Instance | Method):
        return False
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ()
    if isinstance(value, slice):
        parts = (value.start, value.stop, value.step)
    return all(map(is_constant, parts))


def is_number(value: Any) -> bool:
    return isinstance(value, Scalar | int | float | np.integer | np.floating | np.bool_)


def is_boolean(value: Any) -> bool:
    return value.type == BOOL if isinstance(value, Scalar) else isinstance(value, bool | np.bool_)


def is_float(value: Any) -> bool:
    return value.type.kind == "f" if isinstance(value, Scalar) else isinstance(value, float | np.floating)


def bounds_of(value: Any) -> tuple[float, float]:
    """Of a whole number or a truth value."""
    if not isinstance(value, Scalar):
        return int(value), int(value)
    limits = (0, 1) if value.type == BOOL else (np.iinfo(value.type).min, np.iinfo(value.type).max)
    return max(value.low, limits[0]), min(value.high, limits[1])


def describe(value: Any) -> str:
    """For a message."""
    if is_number(value):
        return "a truth value" if is_boolean(value) else "a float" if is_float(value) else "an integer"
    if isinstance(value, Instance):
        return f"a {value.kind.__name__}"
    names = {Array: "an array", np.ndarray: "an array", Items: "a list", Iteration: "a range", type(None): "None"}
    return names.get(type(value), f"a {type(value).__name__}")
