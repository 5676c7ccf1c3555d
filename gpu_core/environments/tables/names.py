"""States and actions as the user wrote them: in JSON, and from text."""

import ast
from collections.abc import Iterable
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """Hashable, and without NumPy's types."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return tuple(map(plain, value)) if isinstance(value, list) or type(value) is tuple else value


def _round_trips(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(_round_trips(plain(each)) for each in value)
    return value is None or isinstance(value, int | float | str)


def to_json(value: Any) -> Any:
    """Numbers, text, None and tuples of them are kept. Of anything else, only its name is."""
    if not _round_trips(plain(value)):
        return {"name": str(value)}
    return list(map(to_json, value)) if isinstance(value := plain(value), tuple) else value


def from_json(value: Any) -> Any:
    return value["name"] if isinstance(value, dict) else plain(value)


def values_named(names: Iterable[str]) -> tuple[Any, ...] | None:
    """The numbers, or tuples of them, that these cells of a file spell. None if any is other text."""
    values = []
    for name in names:
        try:
            values.append(int(name) if name.isdecimal() else ast.literal_eval(name))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
        if isinstance(values[-1], str) or not _round_trips(values[-1]):
            return None
    return tuple(map(plain, values)) if len(set(map(plain, values))) == len(values) else None
