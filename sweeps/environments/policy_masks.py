"""What a saved policy is told of its simulator's action masks."""

from typing import Any

from gpu_core import Simulator


def mask_description(simulator: Simulator) -> dict[str, Any]:
    """Return the masks' part of a `Policy`'s description.

    `mask_dimensions` lists the numbers of the observation that are the mask. It is empty where the mask is no part of
    the observation, or is too long for the agent to observe.
    """
    form = simulator.mask_form
    return {
        "has_masks": simulator.has_masks,
        "mask_size": form.size,
        "mask_positions": [list(positions) for positions in form.positions],
        "mask_key": form.key,
        "mask_key_is_enough": form.key_is_enough,
        "mask_dimensions": simulator.observations.dimensions_under(form.key) if form.key else [],
    }
