"""Reading `env.start`: one state, a list of equally likely states, or a mapping from states to probabilities."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import UNIT, Array, show, unknown

MOST_COMPARED_NAMES = 1000  # in looking for the one that was meant


def read_start(table: Table, start: Any) -> Array:
    """Return each state's probability of beginning an episode."""
    if isinstance(start, Mapping):
        shares = [(state, UNIT.check(f"env.start.{state}", share)) for state, share in start.items()]
    else:
        states = start if isinstance(start, list) else [start]
        shares = [(state, 1 / len(states)) for state in states]
    names = table.state_names or map(str, range(table.states))
    numbers = {name: number for number, name in enumerate(names)}
    distribution = np.zeros(len(table.start))
    for given, share in shares:
        state = _as_written(given, numbers)
        if str(state) not in numbers:
            known = list(numbers)[:MOST_COMPARED_NAMES]
            raise InputError(f"env.start is {show(start)}: {unknown('state', state, known)}")
        distribution[numbers[str(state)]] += share
    return distribution


def _as_written(state: Any, names: Collection[str]) -> Any:
    """Return the name that YAML may have read as this value, or else the value itself."""
    if isinstance(state, bool):  # YAML reads a state named on, off, yes or no as true or false
        words = ("true", "yes", "on") if state else ("false", "no", "off")
        state = next((name for name in names if name.lower() in words), state)
    if isinstance(state, int | float) and str(state) not in names:  # and 0.50 as 0.5, or 07 as 7
        state = next((name for name in names if _is_number(name, state)), state)
    return state


def _is_number(name: str, value: float) -> bool:
    try:
        return float(name) == value
    except ValueError:
        return False
