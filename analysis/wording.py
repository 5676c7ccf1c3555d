"""Numbers and names as people read them."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

TYPED_DIGITS = 5  # a value with more was computed or drawn
MOST_OF_A_KIND = 2  # warnings that are shown of a sweep with conditions


def number(value: Any, digits: int = 4) -> str:
    if isinstance(value, str):
        return value
    if value is None or math.isnan(value):
        return "-"
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(items: Sequence[Any], most: int) -> str:
    """List up to so many, and count the rest."""
    listed = ", ".join(map(str, items[:most]))
    return listed if len(items) <= most else f"{listed} and {len(items) - most:,} more"


def parameter_value(value: Any, digits: int = 3) -> str:
    """Write a value as typed, if it has few digits. Near 1, as for gamma, the digits count from the last 9."""
    if isinstance(value, str) or value is None or math.isnan(value):
        return number(value)
    nines = int(-math.log10(1 - value)) if 0 < value < 1 else 0
    is_as_typed = float(f"{value:.{nines + TYPED_DIGITS}g}") == value
    return number(value, nines + (TYPED_DIGITS if is_as_typed else digits))


def tuned_to(parameters: Mapping[str, Any] | None) -> str:
    """Return the words that follow a baseline's score, which are none unless it has parameters."""
    if not parameters:
        return ""
    values = {name: list(value) if isinstance(value, tuple) else value for name, value in parameters.items()}
    return ", with " + ", ".join(f"{name} {value}" for name, value in values.items())


def interval(low: float | None, high: float | None) -> str:
    """Write an interval with as many digits as tell its ends apart."""
    if low is None or high is None or math.isnan(low):
        return "-"
    if has_no_width(low, high):
        return "all seeds alike"
    digits = next(digits for digits in range(4, 18) if number(low, digits) != number(high, digits))
    return f"{number(low, digits)} to {number(high, digits)}"


def has_no_width(low: float, high: float) -> bool:
    """Say whether its ends are equal. Then the seeds agreed, which says nothing of how rarely one would not."""
    return math.isclose(low, high, rel_tol=1e-12, abs_tol=1e-300)


def in_sentences(name: str) -> str:
    """Return an environment's name for a sentence. One that was given none is called after how it was made."""
    if name in ("game", "payoffs"):
        return "your game"
    return "your table" if name in ("function", "arrays", "P") else name


def printable(text: str, lines: bool = False) -> str:
    """Return the text without the control characters by which a name could drive a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]" + ("" if lines else r"|\n"), "?", text)


def warning(code: str, message: str) -> dict[str, str]:
    return {"code": code, "message": message}


def shown_warnings(warnings: Sequence[dict[str, str]], has_conditions: bool) -> list[dict[str, str]]:
    """Return the warnings to show. Conditions may repeat one hundreds of times, so the repeats are only counted."""
    if not has_conditions:
        return list(warnings)
    shown = []
    counts: Counter[str] = Counter()
    for caveat in warnings:
        counts[caveat["code"]] += 1
        if counts[caveat["code"]] <= MOST_OF_A_KIND:
            shown.append(caveat)
    for code, count in counts.items():
        if count > MOST_OF_A_KIND:
            shown.append(warning(code, f"there are more of this kind, {count:,} in all. summary.json lists them."))
    return shown


def why_incomplete(folder: Path, summary: Mapping[str, Any]) -> str:
    """Say why a folder has no results to read."""
    if failure := summary.get("audit_failure"):
        return f"in {folder}, {failure}"
    return f"the sweep in {folder} is not complete. Run it again to finish it."


def score_with_interval(scores: Mapping[str, Any]) -> str:
    """Write a mean, with the interval that lies beside it as `low` and `high`."""
    if scores["low"] is None:
        return number(scores["mean"])
    if has_no_width(scores["low"], scores["high"]):
        return f"{number(scores['mean'])} (all seeds scored alike)"
    return f"{number(scores['mean'])} (95% interval {interval(scores['low'], scores['high'])})"
