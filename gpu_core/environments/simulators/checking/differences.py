"""How the values of one step differ between Python and compiled code, and whether rounding accounts for it."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.values import is_number
from gpu_core.validation import show

# By a float's bits: the share of its size within which it agrees with no further question, and the least that counts.
TOLERANCES = {32: 1e-5, 64: 1e-12}
SMALLEST = {32: float(np.finfo(np.float32).smallest_normal), 64: float(np.finfo(np.float64).smallest_normal)}
MARGIN = 4  # how far beyond the nudged runs Python may lie, in widths of their spread
FAILURE = ("a failure", 0)  # stands for a number, where only one side failed

Number = tuple[str, int]  # a value's name, and a place within it


class Differences:
    """What differs between the real class and one run of the compiled code.

    Attributes:
        gaps: For each number that is beyond the tolerance, the compiled one less Python's. NaN for what is no number.
        unequal: The arrays of floats in the compiled memory that are not exactly Python's, each with Python's numbers.
    """

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.gaps: dict[Number, float] = {}
        self.unequal: list[tuple[np.ndarray, list[float]]] = []
        self._values: dict[str, tuple[Any, Any]] = {}
        self._failure = ""

    def add_failure(self, problem: str) -> None:
        self.gaps[FAILURE] = math.nan
        self._failure = problem

    def compare(self, name: str, real: Any, ours: Any) -> None:
        """`ours` is an array in the compiled memory, or a constant."""
        if not isinstance(ours, np.ndarray) or ours.dtype.kind not in "biuf":
            is_comparable = is_number(ours) or isinstance(ours, str | None)
            if is_comparable and not _is_same_constant(real, ours):
                self._add_gap(name, 0, math.nan, real, ours)
            return
        found = ours.ravel().tolist()
        expected = _numbers_in(real)
        if found == expected:
            return
        if len(found) != len(expected) or not all(map(is_number, expected)):
            self._add_gap(name, 0, math.nan, real, ours)
            return
        bits = min(self.bits, 8 * ours.itemsize) if ours.dtype.kind == "f" else None
        if bits:
            self.unequal.append((ours, expected))
        for place, (theirs, mine) in enumerate(zip(expected, found, strict=True)):
            if not _agree(theirs, mine, bits):
                self._add_gap(name, place, mine - theirs, real, ours)

    def _add_gap(self, name: str, place: int, gap: float, real: Any, ours: Any) -> None:
        self.gaps[name, place] = gap
        if name not in self._values:
            if isinstance(ours, np.ndarray):
                ours = ours.flat[0] if ours.size == 1 else ours.copy()
            self._values[name] = real, ours

    def describe(self, number: Number) -> str:
        if number == FAILURE:
            return self._failure
        name, place = number
        real, ours = self._values[name]
        if isinstance(ours, np.ndarray) and len(_numbers_in(real)) == ours.size:
            index = ", ".join(map(str, np.unravel_index(place, np.shape(real))))
            return (
                f"{name}[{index}] was {show(_numbers_in(real)[place])} in Python, and {show(ours.flat[place])} compiled"
            )
        return f"{name} was {show(real)} in Python, and {show(ours)} compiled"


def _numbers_in(real: Any) -> list[Any]:
    if isinstance(real, np.ndarray | np.generic):
        return real.ravel().tolist()
    return np.array(real, object).ravel().tolist() if isinstance(real, list) else [real]


def _is_same_constant(real: Any, ours: Any) -> bool:
    if np.ndim(real):
        return False
    return bool(real == ours or (real != real and ours != ours))


def _agree(real: float, ours: float, bits: int | None) -> bool:
    if real == ours or (real != real and ours != ours):
        return True
    if bits is None or not math.isfinite(real):
        return False
    return abs(ours - real) <= TOLERANCES[bits] * abs(real) + SMALLEST[bits]


def within_spread(number: Number, runs: Sequence[Differences], margin: float = MARGIN) -> bool:
    """Whether Python's value is one of these runs', or lies as near to them as they do to each other.

    The spread of nudged runs grows with the largest operand that was rounded on the way to this number, and with no
    other. So cancellation widens it, and a sentinel such as 1e30 does not.
    """
    gaps = [run.gaps.get(number, 0.0) for run in runs]
    gaps = [gap for gap in gaps if math.isfinite(gap)]
    if not gaps:
        return False
    beyond = margin * (max(gaps) - min(gaps))
    return min(gaps) - beyond <= 0 <= max(gaps) + beyond


def unexplained(numbers: Iterable[Number], runs_by_path: Sequence[Sequence[Differences]]) -> list[Number]:
    """Those that no way of rounding gives as Python has them. Runs are grouped by the decisions that they took."""
    runs = [run for group in runs_by_path for run in group]
    # With many ties in one step, hardly two runs decide alike, and none need decide as Python did.
    has_many_ties = 2 * len(runs_by_path) > len(runs)
    left = []
    for number in numbers:
        is_on_a_path = any(within_spread(number, group) for group in runs_by_path)
        if not (is_on_a_path or (has_many_ties and within_spread(number, runs, margin=1))):
            left.append(number)
    return left
