"""How the values of one step differ between Python and compiled code, and whether rounding accounts for it."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.values import is_number
from gpu_core.validation import Array, show

# By a float's bits: the share of its size within which it agrees with no further question, and the least that counts.
TOLERANCES = {32: 1e-5, 64: 1e-12}
SMALLEST = {32: float(np.finfo(np.float32).smallest_normal), 64: float(np.finfo(np.float64).smallest_normal)}
MARGIN = 4  # how far beyond the nudged runs Python may lie, in widths of their spread
FAILURE = ("a failure", 0)  # stands in place of a position, where only one side failed

Position = tuple[str, int]  # of one number: the name of a value, and an index into it


class Differences:
    """What differs between the real class and one run of the compiled code.

    Attributes:
        bits: Those of the narrowest floats that the class computes with.
        gaps: For each number that is beyond the tolerance, the compiled one less Python's. NaN for what is no number.
        unequal: The arrays of floats in the compiled memory that are not exactly Python's, each with Python's numbers.
    """

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.gaps: dict[Position, float] = {}
        self.unequal: list[tuple[Array, list[float]]] = []
        self._values: dict[str, tuple[Any, Any]] = {}  # by name: Python's and the compiled one, for messages
        self._failure = ""

    def add_failure(self, problem: str) -> None:
        self.gaps[FAILURE] = math.nan
        self._failure = problem

    def compare(self, name: str, real: Any, compiled: Any) -> None:
        """Note how a value differs. `compiled` is an array in the compiled memory, or a constant."""
        if isinstance(compiled, np.ndarray) and compiled.dtype.kind in "biuf":
            self._compare_numbers(name, real, compiled)
            return
        is_comparable = is_number(compiled) or isinstance(compiled, str | None)
        if is_comparable and not _is_same_constant(real, compiled):
            self._add_gap(name, 0, math.nan, real, compiled)

    def _compare_numbers(self, name: str, real: Any, compiled: Array) -> None:
        real_numbers = _numbers_in(real)
        compiled_numbers = compiled.ravel().tolist()
        if compiled_numbers == real_numbers:
            return
        if len(compiled_numbers) != len(real_numbers) or not all(map(is_number, real_numbers)):
            self._add_gap(name, 0, math.nan, real, compiled)
            return
        float_bits = None
        if compiled.dtype.kind == "f":
            float_bits = min(self.bits, 8 * compiled.itemsize)
            self.unequal.append((compiled, real_numbers))
        for index, (expected, found) in enumerate(zip(real_numbers, compiled_numbers, strict=True)):
            if not _agree(expected, found, float_bits):
                self._add_gap(name, index, found - expected, real, compiled)

    def _add_gap(self, name: str, index: int, gap: float, real: Any, compiled: Any) -> None:
        self.gaps[name, index] = gap
        if name in self._values:
            return
        if isinstance(compiled, np.ndarray):  # which the next run will write over
            compiled = compiled.flat[0] if compiled.size == 1 else compiled.copy()
        self._values[name] = real, compiled

    def describe(self, position: Position) -> str:
        """Return the words for one of the gaps."""
        if position == FAILURE:
            return self._failure
        name, index = position
        real, compiled = self._values[name]
        real_numbers = _numbers_in(real)
        if isinstance(compiled, np.ndarray) and len(real_numbers) == compiled.size:
            indices = ", ".join(map(str, np.unravel_index(index, np.shape(real))))
            name = f"{name}[{indices}]"
            real = real_numbers[index]
            compiled = compiled.flat[index]
        return f"{name} was {show(real)} in Python, and {show(compiled)} compiled"


def _numbers_in(real: Any) -> list[Any]:
    if isinstance(real, np.ndarray | np.generic):
        return real.ravel().tolist()
    if isinstance(real, list):
        return np.array(real, object).ravel().tolist()
    return [real]


def _are_equal(real: Any, compiled: Any) -> bool:
    both_are_nan = real != real and compiled != compiled
    return bool(real == compiled or both_are_nan)


def _is_same_constant(real: Any, compiled: Any) -> bool:
    return np.ndim(real) == 0 and _are_equal(real, compiled)


def _agree(real: float, compiled: float, float_bits: int | None) -> bool:
    """Say whether two numbers are within the tolerance. Where `float_bits` is None they are whole, and have none."""
    if _are_equal(real, compiled):
        return True
    if float_bits is None or not math.isfinite(real):
        return False
    return abs(compiled - real) <= TOLERANCES[float_bits] * abs(real) + SMALLEST[float_bits]


def within_spread(position: Position, runs: Sequence[Differences], margin: float = MARGIN) -> bool:
    """Say whether Python's number is one of these runs', or lies as near to them as they do to each other.

    The spread of nudged runs grows with the largest operand that was rounded on the way to this number, and with no
    other. So cancellation widens it, and a sentinel such as 1e30 does not.
    """
    gaps = [run.gaps.get(position, 0.0) for run in runs]
    gaps = [gap for gap in gaps if math.isfinite(gap)]
    if not gaps:
        return False
    beyond = margin * (max(gaps) - min(gaps))
    return min(gaps) - beyond <= 0 <= max(gaps) + beyond


def unexplained(positions: Iterable[Position], runs_by_path: Sequence[Sequence[Differences]]) -> list[Position]:
    """Return the positions at which no way of rounding gives Python's number.

    The runs are grouped by their path, which is the decisions that they took.
    """
    all_runs = [run for runs in runs_by_path for run in runs]
    # With many ties in one step, hardly two runs decide alike, and none need decide as Python did.
    has_many_ties = 2 * len(runs_by_path) > len(all_runs)
    left = []
    for position in positions:
        if any(within_spread(position, runs) for runs in runs_by_path):
            continue
        if has_many_ties and within_spread(position, all_runs, margin=1):
            continue
        left.append(position)
    return left
