"""What a learner declares on its class: its hyperparameters, and the tables that each agent keeps."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from gpu_core.errors import InputError
from gpu_core.validation import FLOAT32, HIDDEN, TRUTH, Choice, Number, refusal

INT32 = Number(-(2**31), 2**31 - 1, integer=True)
SIZE = Number(1, 2**24, integer=True)


class Declared:
    """On the class it is a declaration. In compiled code, `self.name` is the number or the table itself."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self


class Parameter(Declared):
    """A hyperparameter of a learner, which is validated, swept and stored as the built-in ones are.

    Args:
        default: A float for a real parameter, an int for a whole number, or one of `choices`.
        min, max: The least and the greatest value allowed.
        choices: The texts that it may be. Each is compiled apart, so a test of it costs nothing.
        meaning: A few words, which the results keep.

    Example:
        >>> class Cautious(Learner):
        ...     penalty = Parameter(0.5, min=0)
        ...     style = Parameter("soft", choices=["soft", "hard"])
        >>> print(Cautious.penalty.allowed)
        a number from 0 to 1e+38
    """

    selects_code = False  # as one with `choices` always does

    def __init__(
        self,
        default: float | str,
        *,
        min: float | None = None,
        max: float | None = None,
        choices: Sequence[str] = (),
        meaning: str = "",
    ) -> None:
        self.allowed: Number | Choice
        if isinstance(default, str):
            self.allowed = _allowed_texts(default, choices, has_limits=(min, max) != (None, None))
        elif isinstance(default, bool | np.bool_) or not isinstance(default, Real) or choices:
            raise refusal(
                "a Parameter's default",
                default,
                'a number; or a text, with choices. For a switch, use choices=["on", "off"]',
            )
        else:
            self.allowed = _allowed_numbers(default, min, max)
        self.default = self.allowed.check("a Parameter's default", default)
        self.meaning = meaning


def _allowed_texts(default: str, choices: Sequence[str], has_limits: bool) -> Choice:
    is_list_of_texts = not isinstance(choices, str) and bool(choices) and all(isinstance(text, str) for text in choices)
    if has_limits or not is_list_of_texts:
        raise InputError(
            f"Parameter({default!r}) needs choices, a list of the texts that it may be, and no min or max."
        )
    return Choice(tuple(choices))


def _allowed_numbers(default: float, least: float | None, greatest: float | None) -> Number:
    widest = INT32 if isinstance(default, Integral) else FLOAT32
    low = widest.low if least is None else widest.check("a Parameter's min", least)
    high = widest.high if greatest is None else widest.check("a Parameter's max", greatest)
    return Number(low, high, widest.integer)


class Layers(Parameter):
    """The widths of a network's hidden layers."""

    def __init__(self, default: int, meaning: str) -> None:
        self.allowed = HIDDEN
        self.default = HIDDEN.check("the default layers", default)
        self.meaning = meaning


class Size(Parameter):
    """A whole number that sets a shape, and so selects a kernel."""

    selects_code = True


class Switch(Parameter):
    """A parameter that is true or false."""

    def __init__(self, default: bool, meaning: str) -> None:
        self.allowed = TRUTH
        self.default = TRUTH.check("a switch's default", default)
        self.meaning = meaning


class Stored(Declared):
    """Something that each agent keeps in its memory. The type of its first value is the type of all its values."""

    def __init__(self, first: float | np.floating = 0.0) -> None:
        if isinstance(first, bool | np.bool_ | Integral):
            self.first: Any = np.int32(INT32.check("a table's first value", int(first)))
        elif isinstance(first, Real) and (abs(float(first)) <= FLOAT32.high or np.isinf(float(first))):
            # A running total in float32 stops growing after some millions of terms, so it must be asked for.
            kind = np.float32 if isinstance(first, np.float32 | np.float16) else np.float64
            self.first = kind(float(first))
        else:
            raise refusal("a table's first value", first, "a number")

    def __getitem__(self, key: Any) -> Any:
        raise TypeError("a learner's tables exist only while it trains. Give the class to gpu_core.train")

    def __setitem__(self, key: Any, value: Any) -> None:
        self[key]


class PerAction(Stored):
    """A table that each agent keeps, with a number for each state and action.

    Args:
        first: The value that every cell starts at. An int makes a table of integers, a float one of float64, and a
            `np.float32` one of float32.

    Example:
        >>> class Counting(Learner):
        ...     visits = PerAction(0)  # in a method, self.visits[state, action] += 1
    """


class PerState(Stored):
    """A table that each agent keeps, with a number for each state.

    Args:
        first: The value that every cell starts at. An int makes a table of integers, a float one of float64, and a
            `np.float32` one of float32.

    Example:
        >>> class Critic(Learner):
        ...     values = PerState(0.0)  # in a method, self.values[state]
    """


class PerAgent(Stored):
    """One number, or one array, that each agent keeps from step to step.

    Args:
        first: The value that it starts at. An int makes it hold integers, a float float64, and a `np.float32` float32.
        size: The length of the array. Without it, there is one number.

    Example:
        >>> class Averaging(Learner):
        ...     mean_reward = PerAgent(0.0)  # in a method, self.mean_reward += 0.01 * error
        ...     latest = PerAgent(0.0, size=10)
    """

    def __init__(self, first: float | np.floating = 0.0, *, size: int | None = None) -> None:
        super().__init__(first)
        self.size = None if size is None else SIZE.check("a PerAgent's size", size)


class PerTile(PerAction):
    """A table that, with several tilings, is indexed by one tile's row, and is not summed over a state's tiles."""


class PerPair(Stored):
    """A list with room for every pair of a state and an action."""


class Register(Declared):
    """A number of any type, for the parts that run a learner. It starts at `first`, or at a column of the setting."""

    def __init__(self, kind: type, first: float = 0, column: str | None = None) -> None:
        self.first = kind(first)
        self.column = column


class Component(Declared):
    """An object with declarations and methods of its own, which a learner may hold."""

    # Every component is given these.
    n_actions: int
    np_random: Any
    _rows: int
    _tilings: int
    _environment: Any


def declarations_of(kind: type) -> dict[str, Declared]:
    """Return what a class declares, with whatever it inherits and has not replaced."""
    attributes = {name: value for base in reversed(kind.__mro__) for name, value in vars(base).items()}
    return {name: value for name, value in attributes.items() if isinstance(value, Declared)}
