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


@dataclass(frozen=True)
class Number:
    low: float
    high: float
    integer: bool = False

    def __str__(self) -> str:
        if self.integer:
            return f"a whole number from {int(self.low):,} to {int(self.high):,}"
        return f"a number from {self.low:g} to {self.high:g}"

    def column(self, key: str, values: Any) -> Array:
        """`values` as a checked one-dimensional array."""
        if not (isinstance(values, np.ndarray) and values.dtype.kind in "iuf"):
            for value in values:
                if (
                    isinstance(value, bool)
                    or not isinstance(value, Real)
                    or not self.low <= float_of(value) <= self.high
                ):
                    raise refusal(key, value, self)
        array = np.asarray(values, np.float64)
        bad = ~((array >= self.low) & (array <= self.high)) | (self.integer & (array != np.floor(array)))
        if bad.any():
            raise refusal(key, np.asarray(values)[bad][0], self)
        # Adding zero turns -0.0 into 0.0, which would otherwise hash and compare as another value.
        return array.astype(np.int64) if self.integer else array + 0.0

    def check(self, key: str, value: object) -> Any:
        return self.column(key, [value])[0].item()


@dataclass(frozen=True)
class Choice:
    names: tuple[str, ...]

    def __str__(self) -> str:
        return "one of " + ", ".join(self.names)

    def column(self, key: str, values: Any) -> Array:
        if isinstance(values, np.ndarray) and values.dtype.kind == "U" and np.isin(values, self.names).all():
            return values
        for value in values:
            if not isinstance(value, str) or value not in self.names:
                raise refusal(key, value, self)
        return np.asarray(values, str)

    def check(self, key: str, value: object) -> Any:
        return self.column(key, [value])[0].item()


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
        if isinstance(value, str) and value in self.names:
            return value
        try:
            counts = [int(each) for each in re.split("[xX×]", value)] if isinstance(value, str) else [value]
            return "x".join(str(self.count.check(key, each)) for each in counts)
        except ValueError:
            raise refusal(key, value, self) from None

    def counts(self, text: str) -> tuple[int, ...]:
        return () if text in self.names else tuple(map(int, text.split("x")))

    def as_given(self, column: Array) -> Array:
        """Numbers, unless any has several counts or is a word."""
        return column.astype(np.int64) if np.char.isdigit(column).all() else column


@dataclass(frozen=True)
class HiddenLayers(Shape):
    count: Number = Number(1, 1024, integer=True)

    def __str__(self) -> str:
        return f"{self.count}, or two or three layers of up to 512, as in 120x84"

    def _text(self, key: str, value: Any) -> str:
        counts = self.counts(text := super()._text(key, value))
        if len(counts) > 3 or (len(counts) > 1 and max(counts) > 512):
            raise refusal(key, value, self)
        return text


def float_of(value: Real) -> float:
    try:
        return float(value)
    except OverflowError:
        return float("inf")


def show(value: object) -> str:
    """A value as a sweep file spells it, cut short where it is long."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or isinstance(value, bool):
        return {None: "empty", True: "true", False: "false"}[value]
    shortener = reprlib.Repr()
    shortener.maxstring = 120
    return shortener.repr(value)


def unknown(kind: str, name: object, known: Iterable[str], aliases: Mapping[str, str] | None = None) -> str:
    """The message for a name that is not one of `known`, with the likely one."""
    names = list(known)
    spelled = str(name).lower().replace("-", "_").replace(" ", "_")
    by_lower_case = {each.lower(): each for each in names}
    close = [by_lower_case[each] for each in difflib.get_close_matches(spelled, by_lower_case, n=1)]
    likely = (aliases or {}).get(spelled) or (close[0] if close else None)
    hint = f" Did you mean {likely}?" if likely else ""
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    return f"unknown {kind} {show(name)}.{hint} Allowed: {listed or 'none'}."


def refusal(key: str, value: object, allowed: object) -> InputError:
    return InputError(f"{key} is {show(value)}, but must be {allowed}.")


UNIT = Number(0, 1)
HIDDEN = HiddenLayers(())
FLOAT32 = Number(-1e38, 1e38)


def typed_path(text: str | Path) -> Path:
    """With ~ as the home folder. `Path.expanduser` would raise on a name such as ~draft."""
    return Path(os.path.expanduser(text))  # noqa: PTH111
