"""Finding a user's own state among those of a table."""

from collections import Counter
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """Returns it without NumPy's types, and with tuples for the lists that JSON makes of them."""
    value = value.tolist() if hasattr(value, "tolist") else value  # as NumPy's and PyTorch's have
    return tuple(map(plain, value)) if isinstance(value, list) or type(value) is tuple else value


def from_stored(value: Any) -> Any:
    """Returns a stored action, state or key. Of one that JSON cannot hold, only the name was kept."""
    if isinstance(value, dict):
        return np.array(value["array"], value["dtype"]) if "array" in value else value["name"]
    return plain(value)


def is_missing(value: Any) -> bool:
    """Say whether it is None or NaN, which is what a data frame has where it was given None, or nothing."""
    return value is None or (isinstance(value, float | np.floating) and bool(np.isnan(value)))


class States:
    """The states of a table. Where it has no list of them, they are the numbers from 0."""

    def __init__(self, description: dict[str, Any], count: int) -> None:
        self.env = description["env"]
        self.count = count
        states = [from_stored(state) for state in description.get("states") or ()]
        self.listed = states or range(count)
        self.numbers = {state: number for number, state in enumerate(states)}
        self.names = {str(state): number for number, state in enumerate(states)} | self.numbers
        self.shared_names = {state for state, times in Counter(states).items() if times > 1}

    def number_of(self, state: Any) -> int:
        if str(state) in self.shared_names:
            raise ValueError(f"several states of {self.env} are called {state}, so its action is not known.")
        value = None if is_missing(state) else plain(state)
        if not self.numbers:
            if isinstance(value, int | float) and value in range(self.count):
                return int(value)
        elif not isinstance(value, dict) and value in self.numbers:
            return self.numbers[value]
        # Objects that print alike were named by their repr, and any other by its str.
        for name in (repr(state), str(state)):
            if name in self.names:
                return self.names[name]
        example = next(iter(self.numbers), 0)
        raise ValueError(f"{self.env} has no state {state!r}. Its first is {example!r}.")
