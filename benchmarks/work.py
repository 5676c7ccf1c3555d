"""The work that every contender does, and how it is timed."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpu_core import Table, load_environment
from gpu_core.validation import Array

ENVIRONMENTS: dict[str, dict[str, Any]] = {
    "FrozenLake 4×4": {"id": "FrozenLake-v1"},
    "FrozenLake 8×8": {"id": "FrozenLake8x8-v1"},
    "CliffWalking": {"id": "CliffWalking-v1", "time_limit": 200},
    "Taxi": {"id": "Taxi-v4"},
}


class Dense(NamedTuple):
    """A table whose actions each have equally likely outcomes, as arrays shaped [state, action, outcome]."""

    next_state: Array
    reward: Array
    terminated: Array
    starts: Array
    time_limit: int

    @classmethod
    def of(cls, table: Table) -> "Dense":
        counts = np.diff(table.offsets)
        at = (table.offsets[:-1, None] + np.arange(counts.max()) % counts[:, None]).reshape(
            table.states, table.actions, -1
        )
        starts = np.flatnonzero(table.start).astype(np.int32)
        return cls(
            table.next_state[at], table.reward[at].astype("f4"), table.terminated[at], starts, table.time_limit or 0
        )


def table_of(name: str) -> Table:
    return load_environment(ENVIRONMENTS[name])


def random_settings(count: int) -> dict[str, Array]:
    """More settings extend the same sequence."""
    values = np.random.default_rng(0).uniform([0.01, 0.8, 0.01], [0.9, 0.999, 0.5], (count, 3)).astype(np.float32)
    return dict(zip(("alpha", "gamma", "epsilon"), np.ascontiguousarray(values.T), strict=True))


def timed(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), result


def print_table(header: list[str], rows: list[list[Any]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
