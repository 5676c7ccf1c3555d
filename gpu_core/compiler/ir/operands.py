"""The types of numbers, and the variables and constants that instructions work on."""

from typing import Any, NamedTuple

import numpy as np

BOOL: np.dtype = np.dtype(np.bool_)
INT: np.dtype = np.dtype(np.int32)
INT64: np.dtype = np.dtype(np.int64)
UINT32: np.dtype = np.dtype(np.uint32)
UINT64: np.dtype = np.dtype(np.uint64)
FLOAT32: np.dtype = np.dtype(np.float32)
FLOAT64: np.dtype = np.dtype(np.float64)

INTEGERS = (INT, INT64, UINT32, UINT64)
FLOATS = (FLOAT32, FLOAT64)

# The least and the greatest value of each type that holds whole numbers.
LIMITS: dict[np.dtype, tuple[int, int]] = {BOOL: (0, 1)}
LIMITS |= {kind: (np.iinfo(kind).min, np.iinfo(kind).max) for kind in INTEGERS}


class Variable(NamedTuple):
    """A named number within one function. It may be assigned more than once."""

    name: str
    type: np.dtype


class Constant(NamedTuple):
    """A number that is known when the code is compiled."""

    value: Any  # a NumPy scalar of that type
    type: np.dtype


Operand = Variable | Constant

ZERO = Constant(np.int32(0), INT)


def constant(value: float | np.number | np.bool_, kind: np.dtype) -> Constant:
    """Return the number as a constant of that type. One that is too large for a float32 becomes infinite."""
    if kind != FLOAT32:
        return Constant(kind.type(value), kind)
    with np.errstate(over="ignore"):
        return Constant(kind.type(value), kind)
