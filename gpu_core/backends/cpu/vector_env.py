"""Many environments in NumPy. It mirrors cuda/vector_env.cuh."""

from typing import Any

import numpy as np

from gpu_core.agents.records import ENV_STATE
from gpu_core.agents.task import Task
from gpu_core.compiler.library.random import MULTIPLIER
from gpu_core.errors import InputError
from gpu_core.validation import Array


class CpuEnvironments:
    xp = np

    def __init__(self, task: Task, seen_as: Array) -> None:
        self.layout, self.time_limit, self.seen_as = task.layout, task.env.time_limit, seen_as

    def seed(self, streams: Array) -> None:
        self.env_states = np.zeros(len(streams), ENV_STATE)
        self.env_states["random"] = streams

    def step(self, actions: Array | None) -> tuple[Any, ...]:
        layout, env_states = self.layout, self.env_states
        starting = (env_states["cell"] > 0) | (actions is None)
        cells = np.full(len(env_states), len(layout.offsets) - 2)
        if actions is not None:
            known = (actions >= 0) & (actions < layout.actions)
            cells = np.where(starting | ~known, cells, env_states["state"] * layout.actions + actions.astype(np.int64))
            if (illegal := ~starting & (~known | (layout.offsets[cells] == layout.offsets[cells + 1]))).any():
                raise InputError(f"environment {illegal.argmax()} was given the illegal action {actions[illegal][0]}.")
        value, carry = env_states["random"] & 0xFFFFFFFF, env_states["random"] >> 32
        env_states["random"] = value * MULTIPLIER + carry
        low, high = layout.offsets[cells], layout.offsets[cells + 1] - 1
        while (open_ := low < high).any():
            middle = (low + high) // 2
            beyond = open_ & (value ^ carry > layout.thresholds[middle])
            low, high = np.where(beyond, middle + 1, low), np.where(beyond, high, middle)
        outcomes = layout.outcomes[low]
        env_states["state"], env_states["age"] = outcomes["next_state"], np.where(starting, 0, env_states["age"] + 1)
        terminated, truncated = env_states["state"] == layout.states, env_states["age"] == (self.time_limit or -1)
        env_states["cell"] = terminated | truncated
        return self.seen_as[low], outcomes["reward"].copy(), terminated, truncated, {}
