"""Many copies of a table, a step at a time, for a learner that lives elsewhere."""

from typing import Any

import gymnasium
import numpy as np

from gpu_core.environments.tables.table import Table
from gpu_core.environments.vector import VectorDevice
from gpu_core.validation import Array


class VectorTables:
    """A table's `VectorCopies`. The device draws the outcomes, and this adds the masks of legal actions."""

    def __init__(self, table: Table, device: VectorDevice) -> None:
        self.steps = device.sample_outcomes(table, _seen_as(table))
        self.xp = self.steps.xp
        self.observation_space: gymnasium.Space[Any] = gymnasium.spaces.Discrete(table.states)
        self.action_count = table.actions

        legal = table.legal[: table.states]
        self.attributes: dict[str, Any] = {"table": table, "legal": self.xp.asarray(legal)}
        # An episode's last state may have no action. Any is taken there, since the next step only starts again.
        allowed = legal | ~legal.any(axis=1, keepdims=True)
        self.masks = None if allowed.all() else self.xp.asarray(allowed.astype(np.int8))

    def seed(self, streams: Array) -> None:
        self.steps.seed(streams)

    def step(self, actions: Any) -> tuple[Any, ...]:
        stepped = self.steps.step(actions)
        if self.masks is not None:
            observations, *_, info = stepped
            info["action_mask"] = self.masks[observations]
        return stepped


def _seen_as(table: Table) -> Array:
    """Return the observation for each outcome of a reachable state, and then for each start.

    Unlike our own agents, a learner that lives elsewhere is shown terminal states too.
    """
    is_reachable = np.isin(np.arange(len(table.start)), table.reachable)
    outcomes_per_state = np.diff(table.offsets[:: table.actions])
    next_states = table.next_state[np.repeat(is_reachable, outcomes_per_state)]
    arrivals = np.append(next_states, np.flatnonzero(table.start))
    observation_of_state = np.append(np.arange(table.states), table.hidden)
    return observation_of_state[arrivals].astype(np.int64)
