"""What an expression can stand for while a function is translated. Anything else is a Python constant."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpu_core.compiler.ir import BOOL, LIMITS, Buffer, Operand


class Unsupported(Exception):
    """Code outside the subset: the cause, and what to write instead."""

    where: str = ""  # the file and the line, if they are not those that translation has reached


class Undroppable(Unsupported):
    """Code outside the subset that may change something, and so matters even where nothing needs its result."""


class Ambiguous(Undroppable):
    """The meaning depends on which of these types a number has. Translation starts again, and keeps them apart."""

    def __init__(self, types: frozenset[type]) -> None:
        names = " or ".join(sorted(kind.__name__ for kind in types))
        super().__init__(f"this means one thing or another as a number is {names}. Convert it with int() or float().")
        self.types = types


class WritesConstant(Undroppable):
    """In a simulator, `array` is then taken for state, and translation starts again."""

    def __init__(self, array: Any) -> None:
        super().__init__("an array outside the class is shared by every agent, and cannot be written. Declare a table.")
        self.array = array


class Visit(NamedTuple):
    """What is known of a simulator's state while the agent is at it."""

    tiles: tuple[Any, ...]  # its row in each tiling; none where there is one tiling, and its number is its row
    legal: tuple[Any, ...] | None  # a bit for each action, in words of 32; None where that is not known


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number known only at run time. An integer's bounds spare the checks that it cannot fail."""

    operand: Operand
    low: float = -math.inf
    high: float = math.inf
    is_state: bool = False  # a row of the tables, whose number the learner has not looked at
    visit: Visit | None = None
    python_types: frozenset[Any] = frozenset()  # as in Buffer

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
    visit: Visit | None = None  # once a table with tiles or masks has been indexed by a state

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(axis.length for axis in self.axes)


@dataclass(eq=False)
class Cell:
    """Something that a simulator can change: an attribute, or what a list or a dict holds.

    It is a key among the variables, so that paths which change it differently are joined as they are for a variable.
    """

    first: Any  # its value until it is changed
    born: int = 0  # when it was made, in the builder's count of names
    origins: frozenset["Cell"] = frozenset()  # where paths met with different lists: those that it may be


class Items(tuple[Any, ...]):
    """A list that the code has made, as it stands at one moment."""

    cell: Cell | None = None

    def __add__(self, other: Any) -> Any:
        return Items((*self, *other)) if isinstance(other, Items | list) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return Items((*other, *self)) if isinstance(other, list) else NotImplemented


class Entries(dict[Any, Any]):
    """The same for a dict."""

    cell: Cell | None = None


@dataclass(frozen=True, eq=False)
class OneOf:
    """A value whose kind is known only at run time, such as None or a number, or one of several texts."""

    position: Scalar
    options: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Opaque:
    """A value that cannot be worked out. That matters only if a simulator's observation, reward or ending needs it."""

    reason: str
    where: str
    cell: Cell | None = None  # for a collection that is the code's own, which may be added to unseen
    is_view: bool = False  # writing to it may change an array or a list that matters

    def refusal(self) -> Unsupported:
        error = Unsupported(self.reason)
        error.where = self.where
        return error


class Iteration(NamedTuple):
    """What a `for` goes through. As a value, it is a range."""

    length: Any
    item: Callable[[Any], Any]
    is_mixed: bool = False  # of any kinds of item, so that it must be unrolled
    at_end: Callable[[], None] = lambda: None  # refuses a list that has grown meanwhile


@dataclass(eq=False)
class OneShot:
    """An iterator, such as zip() gives. It is compiled only where it is gone through once."""

    items: Iteration
    loop: object  # the run-time loop in which it was made. Any other would go through it again and again
    calls_code: bool = False  # for each item, as map() does
    is_used: bool = False


@dataclass(frozen=True, eq=False)
class View:
    """The keys, values or items of a simulator's dict, which show it as it is when they are read."""

    owner: Any
    name: str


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


NUMBERS = (Scalar, int, float, np.integer, np.floating, np.bool_)
RUN_TIME_VALUES = (Scalar, Array, Iteration, OneShot, View, Instance, Method, OneOf, Opaque)


def is_constant(value: Any) -> bool:
    if isinstance(value, RUN_TIME_VALUES):
        return False
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ()
    if isinstance(value, slice):
        parts = (value.start, value.stop, value.step)
    return all(map(is_constant, parts))


def is_number(value: Any) -> bool:
    return isinstance(value, NUMBERS)


def is_boolean(value: Any) -> bool:
    return value.type == BOOL if isinstance(value, Scalar) else isinstance(value, bool | np.bool_)


def is_float(value: Any) -> bool:
    return value.type.kind == "f" if isinstance(value, Scalar) else isinstance(value, float | np.floating)


def bounds_of(value: Any) -> tuple[float, float]:
    """Of a whole number or a truth value."""
    if not isinstance(value, Scalar):
        return int(value), int(value)
    least, greatest = LIMITS[value.type]
    return max(value.low, least), min(value.high, greatest)


def describe(value: Any) -> str:
    """For a refusal. An opaque value raises its own, which names the cause."""
    if isinstance(value, Opaque):
        raise value.refusal()
    if isinstance(value, OneOf):
        return " or ".join(dict.fromkeys(map(describe, value.options)))
    if is_number(value):
        return "a truth value" if is_boolean(value) else "a float" if is_float(value) else "an integer"
    if isinstance(value, Instance):
        return f"a {value.kind.__name__}"
    names = {Array: "an array", np.ndarray: "an array", Items: "a list", Iteration: "a range", type(None): "None"}
    names |= {Entries: "a dict", OneShot: "an iterator", View: "a view of a dict"}
    return names.get(type(value), f"a {type(value).__name__}")
