"""States and actions as the user wrote them: in JSON, and from text."""

import ast
from collections import Counter
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from gpu_core.errors import InputError

if TYPE_CHECKING:
    from gpu_core.environments.tables.table import Table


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


def _exact_name(value: Any) -> str:
    """A text gets double quotes, since a spreadsheet hides a single one at the start of a cell."""
    return f'"{value}"' if isinstance(value, str) else repr(value)


def names_of(values: Collection[Any]) -> tuple[str, ...]:
    """Returns each one's `str`, or its `repr` where several print alike. A repr that holds an address is no name."""
    names = tuple(map(str, values))
    if len(set(names)) == len(names):
        return names
    counts = Counter(names)
    named = list(zip(values, names, strict=True))
    shared = {name for name in names if counts[name] > 1}
    shared -= {name for value, name in named if name in shared and " at 0x" in repr(value)}
    return tuple(_exact_name(value) if name in shared else name for value, name in named)


def check_names_differ(table: "Table") -> None:
    """A saved policy knows an object only by its name, so two objects must not share one."""
    for kind, values, names in (
        ("states", table.state_values, table.state_names),
        ("actions", table.action_values, table.action_names),
    ):
        if not values or not names or len(set(names)) == len(names):
            continue
        counts = Counter(names)
        for value, name in zip(values, names, strict=True):
            if counts[name] > 1 and not _round_trips(plain(value)):
                raise InputError(
                    f"env {table.name}: several {kind} print as {name}, so a saved policy could not tell them apart. "
                    "Give them a __str__ or a __repr__ that differs, or make them tuples."
                )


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
