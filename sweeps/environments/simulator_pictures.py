"""The numbers behind the report's picture of a simulator's policy. Opening a folder runs no simulator."""

from collections.abc import Sequence

import numpy as np

from gpu_core import Simulator
from gpu_core.engine import Episode, GreedyPolicy
from gpu_core.validation import Array

MOST_CELLS = 48  # along each side of a map


def picture_of(simulator: Simulator, policy: GreedyPolicy, episodes: Sequence[Episode]) -> dict[str, Array]:
    """A map of the policy where the observation has two dimensions, and otherwise its first episode."""
    if len(policy.encoding.scales) != 2:
        return {name: getattr(episodes[0], name) for name in ("observations", "actions", "rewards")}
    x, y = (
        _centres(scale.low, scale.high, scale.bins * scale.steps_per_bin, scale.keeps_values)
        for scale in policy.encoding.scales
    )
    chosen, values = np.full((2, len(y), len(x)), np.nan)
    if simulator.has_masks:  # which are known only where the policy has been
        for episode in episodes:
            for observation, action in zip(episode.observations, episode.actions, strict=True):
                cell = abs(y - observation[1]).argmin(), abs(x - observation[0]).argmin()
                chosen[cell], values[cell] = action, policy.values(observation.tolist())[action]
    else:
        for row, column in np.ndindex(chosen.shape):
            if policy.has_learned(observation := [float(x[column]), float(y[row])]):
                here = policy.values(observation)
                chosen[row, column], values[row, column] = here.argmax(), here.max()
    return {"x": x, "y": y, "chosen": chosen, "values": values}


def _centres(low: float, high: float, steps: int, keeps_values: bool) -> Array:
    count = min(steps, MOST_CELLS)
    return (
        np.linspace(low, high, count).round() if keeps_values else low + (np.arange(count) + 0.5) * (high - low) / count
    )
