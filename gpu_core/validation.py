"""What values an input may take, and the words for one that is wrong."""

import difflib
import os
import re
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.errors import InputError

Array = NDArray[Any]

MOST_LAYERS = 3
WIDEST_OF_SEVERAL_LAYERS = 512
LONGEST_SHOWN_TEXT = 120
MOST_LISTED_NAMES = 40


@dataclass(frozen=True)
class Number:
    """The numbers from `low` to `high`, both included."""

    low: float
    high: float
    integer: bool = False

    def __str__(self) -> str:
        if self.integer:
            return f"a whole number from {int(self.low):,} to {int(self.high):,}"
        return f"a number from {self.low:g} to {self.high:g}"

    def column(self, key: str, values: Any) -> Array:
        """Return `values` as a checked one-dimensional array. `key` is what a refusal calls them."""
        is_numeric = isinstance(values, np.ndarray) and values.dtype.kind in "iuf"
        if not is_numeric:
            for value in values:
                if not self._is_in_range(value):
                    raise refusal(key, value, self)
        array = np.asarray(values, np.float64)
        is_allowed = (array >= self.low) & (array <= self.high)
        if self.integer:
            is_allowed &= array == np.floor(array)
        if not is_allowed.all():
            raise refusal(key, np.asarray(values)[~is_allowed][0], self)
        # Adding zero turns -0.0 into 0.0, which would otherwise hash and compare as another value.
        return array.astype(np.int64) if self.integer else array + 0.0

    def _is_in_range(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, Real):
            return False
        return self.low <= float_of(value) <= self.high

    def check(self, key: str, value: object) -> Any:
        """Return one checked value, as Python's own int or float."""
        return self.column(key, [value])[0].item()


@dataclass(frozen=True)
class Choice:
    """One of some words."""

    names: tuple[str, ...]

    def __str__(self) -> str:
        return "one of " + ", ".join(self.names)

    def column(self, key: str, values: Any) -> Array:
        """Return `values` as a checked array of text. `key` is what a refusal calls them."""
        if isinstance(values, np.ndarray) and values.dtype.kind == "U" and np.isin(values, self.names).all():
            return values
        for value in values:
            if not isinstance(value, str) or value not in self.names:
                raise refusal(key, value, self)
        return np.asarray(values, str)

    def check(self, key: str, value: object) -> Any:
        """Return one checked value, as Python's own str."""
        return self.column(key, [value])[0].item()

    def as_given(self, column: Array) -> Array:
        """Return a checked column as results show it."""
        return column


@dataclass(frozen=True)
class Truth(Choice):
    """True or false. Its column holds those words, and results show truth values."""

    names: tuple[str, ...] = ("false", "true")

    def __str__(self) -> str:
        return "true or false"

    def column(self, key: str, values: Any) -> Array:
        if isinstance(values, np.ndarray) and values.dtype.kind == "U":
            return super().column(key, values)
        return super().column(key, [self.names[int(value)] if _is_truth(value) else value for value in values])

    def as_given(self, column: Array) -> Array:
        return column == "true"


def _is_truth(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


@dataclass(frozen=True)
class Shape(Choice):
    """One count, or several written as 6x6x12. Its column holds text; `names` are the words that it may be too."""

    count: Number = Number(1, 2**22, integer=True)

    def __str__(self) -> str:
        return f"{self.count}, or one for each dimension, as in 6x6x12x12"

    def column(self, key: str, values: Any) -> Array:
        if isinstance(values, np.ndarray) and values.dtype.kind == "U":
            distinct, codes = np.unique(values, return_inverse=True)
            return self.column(key, distinct.tolist())[codes]
        return np.array([self._text(key, value) for value in values], str)

    def _text(self, key: str, value: Any) -> str:
        """Return one checked value, in the one spelling that columns hold."""
        if isinstance(value, str) and value in self.names:
            return value
        try:
            counts = [int(part) for part in re.split("[xX×]", value)] if isinstance(value, str) else [value]
            return "x".join(str(self.count.check(key, count)) for count in counts)
        except ValueError:
            raise refusal(key, value, self) from None

    def counts(self, text: str) -> tuple[int, ...]:
        """Return the counts in a checked value. A word has none."""
        return () if text in self.names else tuple(map(int, text.split("x")))

    def as_given(self, column: Array) -> Array:
        """Return the column as numbers, unless any value has several counts or is a word."""
        return column.astype(np.int64) if np.char.isdigit(column).all() else column


@dataclass(frozen=True)
class HiddenLayers(Shape):
    """The widths of a network's hidden layers."""

    count: Number = Number(1, 1024, integer=True)

    def __str__(self) -> str:
        return f"{self.count}, or two or three layers of up to {WIDEST_OF_SEVERAL_LAYERS}, as in 120x84"

    def _text(self, key: str, value: Any) -> str:
        text = super()._text(key, value)
        widths = self.counts(text)
        is_too_wide = len(widths) > 1 and max(widths) > WIDEST_OF_SEVERAL_LAYERS
        if len(widths) > MOST_LAYERS or is_too_wide:
            raise refusal(key, value, self)
        return text


def float_of(value: Real) -> float:
    """Return it as a float, which is infinite where it is too large for one."""
    try:
        return float(value)
    except OverflowError:
        return float("inf")


def show(value: object) -> str:
    """Return a value as a sweep file spells it, cut short where it is long."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None:
        return "empty"
    if isinstance(value, bool):
        return "true" if value else "false"
    shortener = reprlib.Repr()
    shortener.maxstring = LONGEST_SHOWN_TEXT
    return shortener.repr(value)


def unknown(kind: str, name: object, known: Iterable[str], aliases: Mapping[str, str] | None = None) -> str:
    """Word the refusal of a name that is not one of `known`, with the one that was likely meant."""
    names = list(known)
    likely = _likely_meant(name, names, aliases or {})
    hint = f" Did you mean {likely}?" if likely else ""
    listed = ", ".join(names[:MOST_LISTED_NAMES])
    if len(names) > MOST_LISTED_NAMES:
        listed += ", ..."
    return f"unknown {kind} {show(name)}.{hint} Allowed: {listed or 'none'}."


def _likely_meant(name: object, known: list[str], aliases: Mapping[str, str]) -> str | None:
    spelled = in_snake_case(name)
    if aliases.get(spelled):  # a caller that looked for one and found none leaves it empty
        return aliases[spelled]
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(spelled, by_lower_case, n=1)
    return by_lower_case[close[0]] if close else None


def in_snake_case(name: object) -> str:
    """Return a name in lower case, with underscores for its hyphens and spaces."""
    return str(name).lower().replace("-", "_").replace(" ", "_")


def refusal(key: str, value: object, allowed: object) -> InputError:
    """Return the error for a value that is not among those `allowed`."""
    return InputError(f"{key} is {show(value)}, but must be {allowed}.")


UNIT = Number(0, 1)
TRUTH = Truth()
HIDDEN = HiddenLayers(())
FLOAT32 = Number(-1e38, 1e38)


def typed_path(text: str | Path) -> Path:
    """Return the path with ~ as the home folder. `Path.expanduser` would raise on a name such as ~draft."""
    return Path(os.path.expanduser(text))  # noqa: PTH111
