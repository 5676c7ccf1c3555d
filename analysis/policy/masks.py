"""From a simulator's own masks to the actions that the policy may take."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .observations import leaves


def flag_positions(description: Mapping[str, Any]) -> np.ndarray:
    """Returns, for each action, the flags that must all be set for it to be legal."""
    count = len(description["actions"])
    return np.reshape(description["mask_positions"] or range(count), (count, -1))


def mask_size(description: Mapping[str, Any]) -> int:
    return description.get("mask_size") or int(flag_positions(description).max()) + 1


def flags_in(description: Mapping[str, Any], mask: Any) -> np.ndarray:
    size = mask_size(description)
    # A policy that was saved without the size knows only that the flags of its own actions must be there.
    may_be_longer = not description.get("mask_size") and bool(description["mask_positions"])
    with suppress(TypeError, ValueError):
        values = np.array(leaves(mask, None), float).ravel()
        fits = len(values) >= size if may_be_longer else len(values) == size
        if fits and not np.isnan(values).any():
            return values != 0
    raise ValueError(f"the mask {mask!r} must have {size} values, as those of {description['env']} do.")


def _observed_mask(description: Mapping[str, Any], observation: Any, numbers: Sequence[float]) -> Any:
    """Returns the mask that is part of the observation, or None. A long one is not among the agent's numbers."""
    if description.get("mask_dimensions"):
        return [numbers[at] for at in description["mask_dimensions"]]
    if description.get("mask_key") and isinstance(observation, Mapping):
        return observation.get(description["mask_key"])
    return None


def legal_actions(description: Mapping[str, Any], observation: Any, numbers: Sequence[float], mask: Any) -> np.ndarray:
    """Say of each action whether the mask that is given allows it, and so does any in the observation."""
    observed = _observed_mask(description, observation, numbers)
    if mask is None and description["has_masks"] and (observed is None or not description["mask_key_is_enough"]):
        raise ValueError(f"{description['env']} has action masks, so the policy needs the mask too.")
    legal = np.ones(len(description["actions"]), bool)
    for given in (observed, mask):
        if given is not None:
            legal &= flags_in(description, given)[flag_positions(description)].all(axis=1)
            if not legal.any():
                raise ValueError(f"the mask {given!r} must allow one of the actions.")
    return legal
