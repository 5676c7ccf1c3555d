"""From a simulator's observation to the value of each action."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .networks import arrays_of, network_values
from .states import from_stored, plain


def leaves(observation: Any, layout: Any) -> list[Any]:
    """Return an observation's numbers and texts, in order.

    `layout` is {"keys": [[key, layout], ...]} for a dict, a list for a tuple, or None for numbers and text.
    """
    if isinstance(layout, dict) and hasattr(observation, "_asdict"):
        observation = observation._asdict()
    if isinstance(layout, dict) and isinstance(observation, Mapping):
        return [leaf for key, part in layout["keys"] for leaf in leaves(observation[from_stored(key)], part)]
    if isinstance(layout, list) and len(observation) == len(layout):
        return [leaf for value, part in zip(observation, layout, strict=True) for leaf in leaves(value, part)]
    observation = plain(observation)
    if isinstance(observation, tuple):
        return [leaf for value in observation for leaf in leaves(value, None)]
    return [observation]


def _number_of(dimension: Mapping[str, Any], value: Any) -> float:
    if dimension["labels"]:
        return dimension["labels"].index(value)
    number = value + 0.0
    if np.isnan(number) or (dimension.get("is_choice") and number % 1):
        raise ValueError(value)
    return number


def numbers_in(description: Mapping[str, Any], observation: Any) -> list[float]:
    """Return an observation's numbers. Refuses NaN, a text that training never saw, and a fractional choice."""
    dimensions = description["dimensions"]
    with suppress(TypeError, ValueError, LookupError):
        values = leaves(observation, description["layout"])
        return [_number_of(dimension, value) for dimension, value in zip(dimensions, values, strict=True)]
    names = ", ".join(dimension["name"] for dimension in dimensions)
    raise ValueError(f"{observation!r} is no observation of {description['env']}: {names}.")


def normalised(numbers: Sequence[float], normalisation: Mapping[str, Any]) -> list[float]:
    """Returns what the agent's frozen `NormalizeObservation`, and any clipping after it, make of raw numbers."""
    deviation = np.sqrt(np.add(normalisation["variance"], normalisation["epsilon"]))
    scaled = (np.subtract(numbers, normalisation["mean"]) / deviation).astype(np.float32)
    return np.clip(scaled, normalisation["low"], normalisation["high"]).tolist()


def _network_values(description: Mapping[str, Any], table: np.ndarray, numbers: list[float]) -> np.ndarray:
    values = network_values(description, arrays_of(description, table), numbers)
    if not np.isfinite(values).all():
        raise ValueError(f"the network's values of {numbers} are not finite, so it has no action there.")
    return values


def active_rows(description: Mapping[str, Any], numbers: list[float]) -> list[int]:
    """Return each tiling's active row. In dimension d, tiling t is shifted by (2d + 1) t steps, modulo a bin.

    Values outside the bounds go to the end bins.
    """
    dimensions = description["dimensions"]
    steps = [
        int(min(max((number - dimension["low"]) * dimension["steps_per_unit"], 0), dimension["top"]))
        for dimension, number in zip(dimensions, numbers, strict=True)
    ]
    rows = []
    for tiling in range(description["tilings"]):
        row = tiling
        for at, (dimension, step) in enumerate(zip(dimensions, steps, strict=True)):
            shift = (2 * at + 1) * tiling % dimension["steps_per_bin"]
            row = row * dimension["tiles"] + (step + shift) // dimension["steps_per_bin"]
        rows.append(row)
    return rows


def action_values(description: Mapping[str, Any], table: np.ndarray, numbers: list[float]) -> np.ndarray:
    if "normalisation" in description:
        numbers = normalised(numbers, description["normalisation"])
    if "widths" in description:
        return _network_values(description, table, numbers)
    return table[active_rows(description, numbers)].sum(axis=0)
