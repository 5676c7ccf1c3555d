"""The numbers behind the report's picture of a simulator's policy. Opening a folder runs no simulator."""

from collections.abc import Sequence

import numpy as np

from gpu_core.engine import Episode, GreedyPolicy
from gpu_core.validation import Array
from sweeps.environments.representations import Representation


def picture_of(representation: Representation, policy: GreedyPolicy, episodes: Sequence[Episode]) -> dict[str, Array]:
    """Return a map of the policy where the observation has two dimensions, and otherwise its first episode."""
    simulator = representation.simulator
    if len(simulator.observations.dimensions) != 2:
        return {name: getattr(episodes[0], name) for name in ("observations", "actions", "rewards")}
    x, y = representation.map_axes(episodes)
    chosen, values = np.full((2, len(y), len(x)), np.nan)
    if simulator.has_masks:  # which are known only where the policy has been
        for episode in episodes:
            for observation, action in zip(episode.observations, episode.actions, strict=True):
                cell = abs(y - observation[1]).argmin(), abs(x - observation[0]).argmin()
                chosen[cell] = action
                values[cell] = policy.values(observation.tolist())[action]
    else:
        for row, column in np.ndindex(chosen.shape):
            observation = [float(x[column]), float(y[row])]
            if policy.has_learned(observation):
                here = policy.values(observation)
                chosen[row, column] = here.argmax()
                values[row, column] = here.max()
    return {"x": x, "y": y, "chosen": chosen, "values": values}
