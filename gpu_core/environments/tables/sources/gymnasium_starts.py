"""Where the episodes of an environment with `P` begin: as it declares, or else as its `reset` shows."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gpu_core.environments.adapter import Adapter, attribute_of, why_unreadable
from gpu_core.environments.tables.building import start_at_first
from gpu_core.environments.tables.sources.listed_tables import NumberedListing
from gpu_core.errors import InputError
from gpu_core.validation import Array, show

START_NAMES = ("initial_state_distrib", "isd")
RESETS = 500  # to see whether it always starts in one state


def start_of(name: str, listing: NumberedListing, holder: object, resetter: Adapter | None, is_replaced: bool) -> Array:
    """Return each state's probability of being the first.

    Args:
        name: The environment's, for messages.
        listing: Its `P`.
        holder: The layer that has `P`.
        resetter: The environment, if it may be reset.
        is_replaced: Whether `env.start` will replace this start, which then need not be right.
    """
    states = len(listing.states)
    declared = _declared_start(holder)
    if isinstance(declared, Mapping):
        return _weights_by_state(name, listing, declared.items())
    if declared is not None:
        if len(declared) != states:
            raise InputError(
                f"env {name} has {states:,} states, but initial_state_distrib has {len(declared):,} values."
            )
        return np.asarray(declared, float)

    failure = _why_undeclared(holder)
    if resetter is None:
        if failure and not is_replaced:
            raise InputError(f"env {name} has no reset(), and {failure}. Give env.start.")
        return start_at_first(listing.outcomes, states)
    counts = _weights_by_state(name, listing, [(resetter.reset(seed), 1) for seed in range(RESETS)])
    if counts.max() < RESETS and not is_replaced:
        cause = failure or "has no initial_state_distrib"
        raise InputError(
            f"env {name} starts in several states, and {cause}. Give env.start, or give env.compile: false to train "
            "on its reset() and step()."
        )
    return counts / RESETS


def _declared_start(holder: object) -> Any:
    """Return the environment's own list or mapping of probabilities, or None."""
    for attribute in START_NAMES:
        declared = attribute_of(holder, attribute)
        if declared is not None:
            return declared
    return None


def _why_undeclared(holder: object) -> str | None:
    """Say what reading the start raises, if it is a property that does."""
    for attribute in START_NAMES:
        if failure := why_unreadable(holder, attribute):
            return failure
    return None


def _weights_by_state(name: str, listing: NumberedListing, weights: Iterable[tuple[object, float]]) -> Array:
    """Add up the weights of first observations, by their states."""
    totals = np.zeros(len(listing.states))
    for observation, weight in weights:
        state = listing.state_of(observation)
        if not 0 <= state < len(totals):
            raise InputError(f"env {name} starts with the observation {show(observation)}, which is no state of P.")
        totals[state] += weight
    return totals
