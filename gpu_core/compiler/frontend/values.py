"""What an expression can stand for while a function is translated, and how one is refused.

A simulator's digest holds the names of `Items` and `Entries`, so renaming either would rename simulators.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np

from gpu_core.compiler.ir import BOOL, LIMITS, Buffer, Operand

Value: TypeAlias = object  # an instance of one of the classes below, or else any Python constant
Types: TypeAlias = frozenset[type]  # that a number may have in Python: see `objects.python_types`


class Unsupported(Exception):
    """The code is outside the subset. The message gives the cause, and what to write instead."""

    where: str = ""  # the file and the line, if they are not those that translation has reached
    others: tuple["Opaque", ...] = ()  # further causes, each of which would be refused here too
    starts_again = False  # whether translation meets it by starting again, knowing more


class Undroppable(Unsupported):
    """The code is outside the subset and may change something, so it matters even where nothing needs its result."""


class Raised(Unsupported):
    """Python has raised as it worked out a call on constants."""

    def __init__(self, error: Exception) -> None:
        super().__init__(f"{type(error).__name__}: {error}.")
        self.kind = type(error)


class NeedsLoop(Unsupported):
    """A comprehension cannot be written out item by item, since its length or its filter is not constant."""


class UnknownCourse(Unsupported):
    """A branch or a loop depends on a value that cannot be worked out. That may not matter: see `objects.unseen`."""

    def __init__(self, opaque: "Opaque") -> None:
        super().__init__(opaque.reason)
        self.where = opaque.where
        self.others = opaque.others
        self.opaque = opaque


class Ambiguous(Undroppable):
    """The meaning depends on which of these types a number has. Translation starts again, and keeps them apart."""

    starts_again = True

    def __init__(self, types: Types) -> None:
        names = " or ".join(sorted(kind.__name__ for kind in types))
        super().__init__(f"this means one thing or another as a number is {names}. Convert it with int() or float().")
        self.types = types


class WritesConstant(Undroppable):
    """The code writes to a constant array. If an object holds that, it is taken for state, and translated again."""

    starts_again = True

    def __init__(self, array: Value, advice: str) -> None:
        super().__init__(f"an array outside the class is shared by every agent, and cannot be written. {advice}")
        self.array = array


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number known only at run time. An integer's bounds spare the checks that it cannot fail.

    A label is an integer that only names something. It stays one while it is passed on, chosen or compared for equality
    with another label. Any other use sets `Module.computes_with_labels`; without one, the things may be renumbered.
    """

    operand: Operand
    low: float = -math.inf
    high: float = math.inf
    is_label: bool = False
    note: object = None  # what a client knows of this very number. Nothing that is made from it has the note
    python_types: Types = frozenset()

    @property
    def type(self) -> np.dtype:
        return self.operand.type


Number: TypeAlias = Scalar | int | float | np.integer | np.floating | np.bool_
Integer: TypeAlias = Scalar | int
Truth: TypeAlias = Scalar | bool
Shape: TypeAlias = tuple[Integer, ...]


class Axis(NamedTuple):
    length: Integer
    rows: int  # how far the next element lies, in its buffer's rows
    columns: int  # and in its columns


@dataclass(frozen=True, eq=False)
class Array:
    """A view of a buffer, as in NumPy. One with no axes is an element."""

    buffer: Buffer
    axes: tuple[Axis, ...]
    row: Integer = 0  # of its first element
    column: Integer = 0

    @property
    def shape(self) -> Shape:
        return tuple(axis.length for axis in self.axes)

    def moved(self, axes: tuple[Axis, ...], row: Integer, column: Integer) -> "Array":
        """Return another view of the same array."""
        return Array(self.buffer, axes, row, column)

    def has_same_access(self, other: "Array") -> bool:
        """Tell whether an element is read and written in the same way through either view."""
        return type(other) is Array


@dataclass(eq=False)
class Cell:
    """Something that an object can change: an attribute, or what a list or a dict holds.

    It is a key among the variables, so that paths which change it differently are joined as they are for a variable.
    """

    first: Value  # its value until it is changed
    born: int = 0  # when it was made, in the builder's count of names
    origins: frozenset["Cell"] = frozenset()  # where paths met with different lists: those that it may be


class Items(tuple[Value, ...]):
    """A list that the code has made, as it stands at one moment."""

    cell: Cell | None = None

    def __add__(self, other: object) -> "Items":
        if not isinstance(other, Items | list):
            return NotImplemented
        return Items((*self, *other))

    def __radd__(self, other: object) -> "Items":
        if not isinstance(other, list):
            return NotImplemented
        return Items((*other, *self))


class Entries(dict[Value, Value]):
    """A dict that the code has made, as it stands at one moment."""

    cell: Cell | None = None


@dataclass(frozen=True, eq=False)
class OneOf:
    """A value whose kind is known only at run time, such as None or a number, or one of several texts."""

    position: Scalar  # among the options
    options: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Opaque:
    """A value that cannot be worked out. That matters only if a result needs it."""

    reason: str
    where: str
    cell: Cell | None = None  # for a collection that is the code's own, which may be added to unseen
    is_view: bool = False  # writing to it may change an array or a list that matters
    has_plain_items: bool = False  # it is a dict that holds no array or list, so `+=` on an item changes only the dict
    others: tuple["Opaque", ...] = ()  # that it was made from too. Only a list of every refusal names them
    ambiguous_types: Types = frozenset()  # with which kept apart it could be worked out

    def derived(self, is_view: bool) -> "Opaque":
        """Return another value, which cannot be worked out for the same reason."""
        return replace(self, cell=None, is_view=is_view, has_plain_items=False)

    def refusal(self) -> Unsupported:
        error = Ambiguous(self.ambiguous_types) if self.ambiguous_types else Unsupported(self.reason)
        error.where = self.where
        error.others = self.others
        return error


class Iteration(NamedTuple):
    """What a `for` goes through. As a value, it is a range."""

    length: Integer
    item: Callable[[Integer], Value]  # translates the item at a position
    is_mixed: bool = False  # its items may be of any kinds, so that it must be unrolled
    at_end: Callable[[], object] = lambda: None  # refuses a list that has grown meanwhile


@dataclass(eq=False)
class OneShot:
    """An iterator, such as zip() gives. It is compiled only where it is gone through once."""

    items: Iteration
    loop: object  # the run-time loop in which it was made. Any other would go through it again and again
    calls_code: bool = False  # for each item, as map() does
    is_used: bool = False


@dataclass(frozen=True, eq=False)
class View:
    """The keys, values or items of a dict that can change, which show it as it is when they are read."""

    owner: Value
    name: str  # of the dict's method


@dataclass(frozen=True)
class Field:
    """An attribute that holds one number from call to call."""

    buffer: Buffer
    low: float = -math.inf
    high: float = math.inf
    read_only: str = ""  # if the user's code may not assign it, what to write instead

    def element(self) -> Array:
        """Return the view through which it is written."""
        return Array(self.buffer, ())


@dataclass(eq=False)
class Instance:
    """An object. Its methods are inlined, and it cannot gain attributes."""

    kind: type
    attributes: dict[str, Any] = field(default_factory=dict)
    after: type | None = None  # for what super() gives: look only in the classes after this one


class Method(NamedTuple):
    function: Callable[..., Value]
    owner: Value


class RunTimeValue:
    """The base of any further kind of value that Python does not have now. Whatever does not know it refuses it."""

    description: str  # names its kind in a refusal, as in "a row of a DataFrame"
    is_function = False  # which whatever is given it might call


class Unusable(NamedTuple):
    """A variable that cannot be read, and why."""

    reason: str


NUMBERS = (Scalar, int, float, np.integer, np.floating, np.bool_)
RUN_TIME_VALUES = (Scalar, Array, Iteration, OneShot, View, Instance, Method, OneOf, Opaque, RunTimeValue)
DESCRIPTIONS: dict[type, str] = {
    np.ndarray: "an array",
    Items: "a list",
    Entries: "a dict",
    Iteration: "a range",
    OneShot: "an iterator",
    View: "a view of a dict",
    str: "a text",
    type(None): "None",
}


def is_constant(value: Value) -> bool:
    """Tell whether Python has the whole value now."""
    if isinstance(value, RUN_TIME_VALUES):
        return False
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    if isinstance(value, dict):
        return all(map(is_constant, value.values()))
    if isinstance(value, slice):
        return is_constant((value.start, value.stop, value.step))
    return True


def is_named_tuple_class(kind: Value) -> TypeGuard[type[tuple[Value, ...]]]:
    """Tell whether this is a class of named tuples, other than those in which the translator keeps its own values."""
    if not (isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return False
    return kind.__module__ != __name__


def is_named_tuple(value: Value) -> TypeGuard[tuple[Value, ...]]:
    """Tell whether this is a named tuple of the code's. One that it makes has its real class, and holds values."""
    return isinstance(value, tuple) and is_named_tuple_class(type(value))


def tuple_like(model: tuple[Value, ...], parts: Iterable[Value]) -> tuple[Value, ...]:
    """Make a tuple of the model's class, which may be a named tuple's, without running any code of that class."""
    return tuple.__new__(type(model), parts)


def is_number(value: Value) -> TypeGuard[Number]:
    return isinstance(value, NUMBERS)


def is_boolean(value: Value) -> bool:
    if isinstance(value, Scalar):
        return value.type == BOOL
    return isinstance(value, (bool, np.bool_))


def is_float(value: Value) -> bool:
    if isinstance(value, Scalar):
        return value.type.kind == "f"
    return isinstance(value, (float, np.floating))


def is_label(value: Value) -> bool:
    return isinstance(value, Scalar) and value.is_label


def as_number(value: Value) -> Number:
    """Return the value if it is a number, and otherwise refuse it."""
    if not isinstance(value, NUMBERS):
        raise Unsupported(f"a number is needed here, and this is {describe(value)}.")
    return value


def usable(name: str, value: Value) -> Value:
    """Return the value of a variable, unless it cannot be read."""
    if isinstance(value, Unusable):
        raise Unsupported(f"{name} {value.reason}.")
    return value


def bounds_of(number: Number) -> tuple[float, float]:
    """Return the least and the greatest that a whole number or a truth value may be."""
    if not isinstance(number, Scalar):
        return int(number), int(number)
    least, greatest = LIMITS[number.type]
    return max(number.low, least), min(number.high, greatest)


def describe(value: Value) -> str:
    """Name a value's kind, for a refusal. An opaque value raises its own, which names the cause."""
    if isinstance(value, Opaque):
        raise value.refusal()
    if isinstance(value, OneOf):
        return " or ".join(dict.fromkeys(map(describe, value.options)))
    if is_boolean(value):
        return "a truth value"
    if is_float(value):
        return "a float"
    if is_number(value):
        return "an integer"
    if isinstance(value, Array):
        return "an array"
    if isinstance(value, RunTimeValue):
        return value.description
    if isinstance(value, Instance):
        return f"a {value.kind.__name__}"
    if isinstance(value, Method):
        return "a method"
    # A library's private class means nothing to the user.
    name = type(value).__name__
    if name.startswith("_"):
        return f"an object of {str(type(value).__module__).partition('.')[0]}"
    return DESCRIPTIONS.get(type(value), f"a {name}")
