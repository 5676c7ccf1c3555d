"""The columns by which the three tables say which condition a row is of."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from analysis.conditions import condition_value

# The tables' own columns, and those that `Results` adds. A parameter's or a metric's name is taken too.
TAKEN = (
    *("env", "setting", "phase", "seed", "seeds", "steps", "episodes", "rank", "device", "curve", "x", "count"),
    *("mean", "std", "low", "high", "tie", "undefined", "diverged", "episode_cut", "stopped", "stable"),
    *("confirm_mean", "confirm_low", "confirm_high"),
)


def column_names(names: Sequence[str], taken: Collection[str]) -> dict[str, str]:
    """Name each condition's column: as the condition is named, or where that is taken, condition_NAME."""
    columns = {}
    for name in names:
        column = name
        while column in TAKEN or column in taken or (column != name and column in names):
            column = f"condition_{column}"
        columns[name] = column
    return columns


def _column(values: list[Any]) -> pa.Array:
    """Return numbers as numbers, and truth values as those. Anything else, and any mixture, becomes text."""
    given = [value for value in values if value is not None]
    are_numbers = all(type(value) in (int, float) and abs(value) < 2**53 for value in given)
    if given and (are_numbers or all(type(value) is bool for value in given)):
        return pa.array(values)
    return pa.array([None if value is None else condition_value(value) for value in values], pa.string())


class ConditionColumns:
    """Adds those columns to an environment's rows.

    Args:
        conditions: Each environment's values, by name. They are empty in a sweep without conditions.
        columns: Each name's column.
    """

    def __init__(self, conditions: Sequence[Mapping[str, Any]], columns: Mapping[str, str]) -> None:
        self.values = {column: _column([own[name] for own in conditions]) for name, column in columns.items()}

    def added(self, rows: pa.Table, environment: int) -> pa.Table:
        """Return the rows with the environment's values, just after `env`."""
        for place, (column, values) in enumerate(self.values.items(), 1):
            rows = rows.add_column(place, column, values.take(np.full(len(rows), environment)))
        return rows
