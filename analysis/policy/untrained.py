"""Where a simulator's policy acts on a value that training never changed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .observations import active_rows, normalised

ROUNDING = 1e-6  # relatively, of float32, as where several tables are averaged


def is_unchanged(values: np.ndarray, first_value: float) -> np.ndarray:
    return np.isclose(values, first_value, rtol=ROUNDING, atol=0)


def has_trained(description: Mapping[str, Any], table: np.ndarray, numbers: list[float], action: int) -> bool:
    """Say whether training changed this action's value in the observation's bin, or in any of its tiles."""
    if "normalisation" in description:
        numbers = normalised(numbers, description["normalisation"])
    weights = table[active_rows(description, numbers), action]
    return not is_unchanged(weights, description["first_value"]).all()


def _middle(dimension: Mapping[str, Any], step: int) -> Any:
    if dimension["labels"]:
        return dimension["labels"][min(int(step / dimension["steps_per_unit"]), len(dimension["labels"]) - 1)]
    if dimension["steps_per_unit"] == 1:  # each value has a bin of its own
        value = float(dimension["low"] + step)
        return int(value) if value.is_integer() else value
    return dimension["low"] + (step + 0.5) / dimension["steps_per_unit"]


def untrained_bins(description: Mapping[str, Any], table: np.ndarray) -> list[tuple[Any, ...]]:
    """Return the middle of each bin whose action is untrained. With masks, that is sure only where all of them are."""
    if description["tilings"] > 1 or "normalisation" in description:
        raise ValueError("its states are tiles, or are normalised, and so cannot be listed. Ask is_trained of each.")
    unchanged = is_unchanged(table, description["first_value"])
    if description["has_masks"]:
        is_untrained = unchanged.all(axis=1)
    else:
        is_untrained = unchanged[np.arange(len(table)), table.argmax(axis=1)]
    dimensions = description["dimensions"]
    bins = np.argwhere(is_untrained.reshape([dimension["tiles"] for dimension in dimensions]))
    return [tuple(map(_middle, dimensions, steps)) for steps in bins.tolist()]
