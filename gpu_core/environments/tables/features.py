"""What a network sees of each state."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gpu_core.environments.adapter import attribute_of
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import Array, refusal

MOST_FEATURES = 4096


def with_own_features(table: Table, env: object, folder: Path) -> Table:
    """Give the table the environment's `features`. That may mean something else, which matters only to a network."""
    try:
        given = getattr(attribute_of(env, "unwrapped"), "features", None)
        if given is None:
            return table
        return replace(table, features=read_features(table, given, folder))
    except Exception:  # the attribute may be anything, or a property that raises
        return replace(
            table,
            features_problem=f"a network reads the attribute `features` of {table.name}, which is not a matrix with a "
            "row of numbers for each state. Give env.features: one_hot, or a matrix.",
        )


def read_features(table: Table, given: object, folder: Path) -> Array | None:
    """Return [state, input] from a grid's `coordinates`, a .npy file or a matrix; or None for `one_hot`."""
    allowed = f"one_hot, coordinates, a .npy file, or {table.states:,} rows of 1 to {MOST_FEATURES:,} finite numbers"
    if isinstance(given, str) and given == "one_hot":
        return None
    if isinstance(given, str) and given == "coordinates":
        return _coordinates(table)
    try:
        numbers = np.load(folder / given) if isinstance(given, str | Path) else given
        matrix = np.asarray(numbers, np.float32)
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise refusal("env.features", given, allowed) from error
    if matrix.ndim != 2 or len(matrix) != table.states or not 0 < matrix.shape[1] <= MOST_FEATURES:
        raise InputError(f"env.features has shape {matrix.shape}, but must be {allowed}.")
    if not np.isfinite(matrix).all():
        raise refusal("env.features", given, allowed)
    return matrix


def _coordinates(table: Table) -> Array:
    """Return each state's row and column in the grid, scaled to run from -1 to 1."""
    if table.grid is None:
        raise InputError(f"env.features is 'coordinates', but {table.name} is not a grid world.")
    rows = np.linspace(-1, 1, len(table.grid))
    columns = np.linspace(-1, 1, len(table.grid[0]))
    return np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1).reshape(-1, 2).astype(np.float32)
