"""What values an input may take."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.errors import InputError, show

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


def float_of(value: Real) -> float:
    try:
        return float(value)
    except OverflowError:
        return float("inf")


def refusal(key: str, value: object, allowed: object) -> InputError:
    return InputError(f"{key} is {show(value)}, but must be {allowed}.")


UNIT = Number(0, 1)
FLOAT32 = Number(-1e38, 1e38)
