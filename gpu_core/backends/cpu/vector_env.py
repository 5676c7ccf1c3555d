"""Many environments in NumPy. It mirrors cuda/vector_env.cuh."""

from typing import Any

import numpy as np

from gpu_core.agents.packed_table import PackedTable
from gpu_core.agents.records import ENV_STATE
from gpu_core.compiler.library.random import MULTIPLIER
from gpu_core.errors import InputError
from gpu_core.validation import Array


class CpuEnvironments:
    xp = np

    def __init__(self, table: PackedTable, time_limit: int | None, seen_as: Array) -> None:
        self.table = table
        self.time_limit = time_limit
        self.seen_as = seen_as

    def seed(self, streams: Array) -> None:
        self.env_states = np.zeros(len(streams), ENV_STATE)
        self.env_states["random"] = streams

    def step(self, actions: Array | None) -> tuple[Any, ...]:
        table = self.table
        env_states = self.env_states
        starting = (env_states["cell"] > 0) | (actions is None)
        cells = np.full(len(env_states), len(table.offsets) - 2)
        if actions is not None:
            known = (actions >= 0) & (actions < table.actions)
            cells = np.where(starting | ~known, cells, env_states["state"] * table.actions + actions.astype(np.int64))
            illegal = ~starting & (~known | (table.offsets[cells] == table.offsets[cells + 1]))
            if illegal.any():
                raise InputError(f"environment {illegal.argmax()} was given the illegal action {actions[illegal][0]}.")
        value = env_states["random"] & 0xFFFFFFFF
        carry = env_states["random"] >> 32
        env_states["random"] = value * MULTIPLIER + carry
        low = table.offsets[cells]
        high = table.offsets[cells + 1] - 1
        while (low < high).any():
            middle = (low + high) // 2
            beyond = (low < high) & (value ^ carry > table.thresholds[middle])
            low = np.where(beyond, middle + 1, low)
            high = np.where(beyond, high, middle)
        outcomes = table.outcomes[low]
        env_states["state"] = outcomes["next_state"]
        env_states["age"] = np.where(starting, 0, env_states["age"] + 1)
        terminated = env_states["state"] == table.states
        truncated = env_states["age"] == (self.time_limit or -1)
        env_states["cell"] = terminated | truncated
        return self.seen_as[low], outcomes["reward"].copy(), terminated, truncated, {}
