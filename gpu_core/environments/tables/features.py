"""What a network sees of each state."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.environments.adapter import attribute_of
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import Array, refusal

MOST_FEATURES = 4096


def with_own_features(table: Table, env: Any, folder: Path) -> Table:
    """With the environment's `features` attribute. It may mean something else, which matters only to a network."""
    try:
        given = getattr(attribute_of(env, "unwrapped"), "features", None)
        return table if given is None else replace(table, features=read_features(table, given, folder))
    except Exception:  # the attribute may be anything, or a property that raises
        return replace(
            table,
            features_problem=f"a network reads the attribute `features` of {table.name}, which is not a matrix with a "
            "row of numbers for each state. Give env.features: one_hot, or a matrix.",
        )


def read_features(table: Table, given: Any, folder: Path) -> Array | None:
    """`one_hot`, a grid's `coordinates`, a .npy file, or a matrix with a row for each state."""
    allowed = f"one_hot, coordinates, a .npy file, or {table.states:,} rows of 1 to {MOST_FEATURES:,} finite numbers"
    if isinstance(given, str) and given == "one_hot":
        return None
    if isinstance(given, str) and given == "coordinates":
        if table.grid is None:
            raise InputError(f"env.features is 'coordinates', but {table.name} is not a grid world.")
        rows, columns = (np.linspace(-1, 1, size) for size in (len(table.grid), len(table.grid[0])))
        return np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1).reshape(-1, 2).astype(np.float32)
    try:
        matrix = np.asarray(np.load(folder / given) if isinstance(given, str | Path) else given, np.float32)
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise refusal("env.features", given, allowed) from error
    if matrix.ndim != 2 or len(matrix) != table.states or not 0 < matrix.shape[1] <= MOST_FEATURES:
        raise InputError(f"env.features has shape {matrix.shape}, but must be {allowed}.")
    if not np.isfinite(matrix).all():
        raise refusal("env.features", given, allowed)
    return matrix
