"""States and actions as the user wrote them: in JSON, and from text."""

import ast
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """Return the value in a hashable form, with tuples for lists and without NumPy's types."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list) or type(value) is tuple:
        return tuple(map(plain, value))
    return value


def survives_json(value: object) -> bool:
    """Return whether a plain value is a number, a text, None, or a tuple of those."""
    if isinstance(value, tuple):
        return all(survives_json(plain(part)) for part in value)
    return value is None or isinstance(value, int | float | str)


def to_json(value: object) -> Any:
    """Return the value as JSON holds it. Of one that would not survive, only the name is kept."""
    plain_value = plain(value)
    if not survives_json(plain_value):
        return {"name": str(value)}
    if isinstance(plain_value, tuple):
        return list(map(to_json, plain_value))
    return plain_value


def from_json(stored: object) -> Any:
    """Return the value that `to_json` was given, or its name where only that was kept."""
    if isinstance(stored, dict):
        return stored["name"]
    return plain(stored)


def _exact_name(value: object) -> str:
    """Return the value's `repr`. A text gets double quotes, since a spreadsheet hides a single one before a cell."""
    return f'"{value}"' if isinstance(value, str) else repr(value)


def names_of(values: Collection[object]) -> tuple[str, ...]:
    """Return each one's `str`, or its `repr` where several print alike. A repr that holds an address is no name."""
    names = tuple(map(str, values))
    if len(set(names)) == len(names):
        return names
    shared = {name for name, count in Counter(names).items() if count > 1}
    named = list(zip(values, names, strict=True))
    for value, name in named:
        if name in shared and " at 0x" in repr(value):
            shared.remove(name)
    return tuple(_exact_name(value) if name in shared else name for value, name in named)


def values_named(names: Iterable[str]) -> tuple[Any, ...] | None:
    """Return the numbers, or tuples of them, that these cells spell. None if any is other text, or two are equal."""
    values = []
    for name in names:
        try:
            value = int(name) if name.isdecimal() else ast.literal_eval(name)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
        if isinstance(value, str) or not survives_json(value):
            return None
        values.append(plain(value))
    if len(set(values)) < len(values):
        return None
    return tuple(values)
