"""What the compiler translates directly. Each is written here as Python would do it."""

import math
from fractions import Fraction
from typing import Any

import numpy as np


def fma(left: Any, right: Any, addend: Any) -> Any:
    """Multiply and add, rounding once. Compiled code never fuses `a * b + c`, so it has the same bits everywhere.

    Args:
        left, right: The factors.
        addend: What is added to their product.

    Returns:
        The result: in float32 if an argument is a NumPy float32 and none a NumPy float64; otherwise in float64.

    Example:
        >>> fma(0.1, 10.0, -1.0), 0.1 * 10.0 - 1.0
        (5.551115123125783e-17, 0.0)
    """
    kinds = {type(left), type(right), type(addend)}
    is_single = np.float32 in kinds and np.float64 not in kinds
    if is_single:
        left, right, addend = map(np.float32, (left, right, addend))
    left, right, addend = map(float, (left, right, addend))
    result = left * right + addend
    if math.isfinite(result):
        exact = Fraction(left) * Fraction(right) + Fraction(addend)
        if exact != 0:  # a Fraction would lose the sign of a zero
            result = float(exact)
            # Rounding to odd first makes the second rounding come out as a single one would.
            if is_single and result != exact and np.float64(result).view(np.int64) % 2 == 0:
                result = math.nextafter(result, math.inf if exact > result else -math.inf)
    return np.float32(result) if is_single else result


def larger(left: Any, right: Any) -> Any:
    """Return the larger of two floats that are not NaN, in one instruction. Of two zeros it may give either."""
    return max(left, right)


def below(bits: Any, count: Any) -> int:
    """Turn 32 random bits into an integer that is uniform on 0 to count − 1."""
    return int(bits) * int(count) >> 32


def pick_of_few(values: Any, floor: Any, bits: Any) -> int:
    """Do what `arrays.pick` does, for up to four values. Each device looks the answer up."""
    candidates = np.flatnonzero(values >= floor)
    return int(candidates[below(bits, len(candidates))])


def within(value: Any, count: int, is_label: bool = False) -> int:
    """Promise that an integer is from 0 to count − 1, so that it needs no check as an index.

    A label only names something, and the module notes any code that computes with one.
    """
    return int(value)


def require(holds: Any, problem: str, method: Any) -> None:
    """Check what the user's method has returned, and report a failure at that method. None refuses it at once."""
    if not holds:
        raise ValueError(f"{method.__name__}: {problem}")


def restart_loop_count() -> None:
    """Allow the user's loops as many rounds from here on as they have in one call."""


def has_no_nan(values: Any) -> bool:
    """Tell whether the array is one that cannot hold NaN."""
    return False


def summary_of(values: Any) -> Any:
    """Where a client keeps the largest of these values at hand, return an object and a key for its `best`."""
    return None


def at_run_time(value: Any, kind: type) -> Any:
    """Return the number as that type, which it then keeps. A constant would take the type of what it meets."""
    return kind(value)


def is_known(value: Any) -> bool:
    """Tell whether the value is a constant."""
    return True


def either(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose one of two values that have both been worked out, with no branch if they are numbers."""
    return if_true if condition else if_false


def has_type(value: Any, types: tuple[type, ...]) -> bool:
    """Tell whether a number has exactly one of these types. Only where Python's types are kept is a float Python's."""
    return type(value) in types


def is_match(item: Any, wanted: Any) -> bool:
    """Compare as a collection does, which takes the very same object for equal, even if that is NaN."""
    return item is wanted or bool(item == wanted)


def most_items(values: np.ndarray) -> int:
    """Return a constant bound on an array's size."""
    return values.size


def is_wide(value: Any) -> bool:
    """Tell whether this is an integer of 64 bits, whose arithmetic is checked even in our own code."""
    return False


def is_checked() -> bool:
    """Tell whether the user's code has called this."""
    return True


def call_python(request: int, numbers: np.ndarray) -> None:
    """Have Python read and write an array of float64, through the callback among the inputs. Only the CPU can."""


def fail_unless(holds: Any, problem: str) -> None:
    """Make a check even where no code of the user's has led to it."""
    if not holds:
        raise ValueError(problem)
