"""Comparing the data in two imports of one module, to tell the user when the file and the program differ."""

from collections.abc import Iterator
from types import ModuleType

import numpy as np

from gpu_core.validation import show

DEEPEST = 5  # of containers within containers, which may hold themselves


def differing_values(name: str, in_program: ModuleType, from_file: ModuleType) -> Iterator[str]:
    """Describe each public global that holds other data in the two."""
    for key, new in vars(from_file).items():
        old = vars(in_program).get(key, new)
        if not key.startswith("_") and old is not new and _data_in(old) != _data_in(new):
            yield f"{name}.{key} is {show(new)} in its file, and {show(old)} as this program imported it"


def _data_in(value: object, depth: int = DEEPEST) -> object:
    """Return the numbers and texts that the value holds, in a form that can be compared."""
    if value is None or isinstance(value, int | float | str | np.generic):
        return repr(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.shape, value.tobytes()
    if depth == 0 or callable(value) or isinstance(value, ModuleType):
        return None
    if isinstance(value, set | frozenset):
        return sorted(repr(_data_in(member, depth - 1)) for member in value)
    if isinstance(value, dict):
        return [_data_in(item, depth - 1) for item in value.items()]
    if isinstance(value, list | tuple):
        return [_data_in(item, depth - 1) for item in value]
    return _data_in(getattr(value, "__dict__", {}), depth - 1)
