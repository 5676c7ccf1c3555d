"""The work that every contender does, and how it is timed."""

import statistics
import time
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpu_core import Table, load_environment, table_from_function
from gpu_core.environments.tables.parts.packing import packed
from gpu_core.validation import Array

ENVIRONMENTS: dict[str, dict[str, Any]] = {
    "FrozenLake 4×4": {"id": "FrozenLake-v1"},
    "FrozenLake 8×8": {"id": "FrozenLake8x8-v1"},
    "CliffWalking": {"id": "CliffWalking-v1", "time_limit": 200},
    "Taxi": {"id": "Taxi-v4"},
}


def random_lake(size: int) -> dict[str, Any]:
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    kwargs = {"desc": generate_random_map(size, 0.95, seed=1), "reward_schedule": (100, -10, -0.1)}
    return {"id": "FrozenLake-v1", "kwargs": kwargs, "time_limit": 1000}


def shop_day(stock: int, order: int) -> list[tuple[float, int, float, bool]]:
    """A sale earns 3, a unit ordered costs 1, and one held 0.1. The stock may not pass 100."""
    held = stock + order
    sales = [min(demand, held) for demand in range(30)] if held <= 100 else []
    return [(1 / 30, held - sold, 3 * sold - order - 0.1 * held, False) for sold in sales]


# What builds each, and the agents that are trained in it on a GPU.
LARGER_TABLES: dict[str, tuple[Callable[[], Any], int]] = {
    "Blackjack": (lambda: "Blackjack-v1", 2**18),
    "Shop": (lambda: table_from_function(shop_day, start=0, actions=41, time_limit=365), 2**16),
    "Lake 16×16": (lambda: random_lake(16), 2**18),
    "Lake 32×32": (lambda: random_lake(32), 2**16),
    "Lake 100×100": (lambda: random_lake(100), 2**12),
    "Taxi": (lambda: "Taxi-v4", 2**18),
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


class Listed(NamedTuple):
    """Any table. An action's outcomes are those from its offset to the next; the last such list holds the starts."""

    offsets: Array
    cumulative: Array  # probability, within each list
    next_state: Array  # one past the last state, where it terminates
    reward: Array
    row_of: Array  # each state's row of Q
    blank: Array  # [row, action]: 0, or -inf where the action is illegal
    time_limit: int

    @classmethod
    def of(cls, table: Table) -> "Listed":
        layout = packed(table)
        return cls(
            layout.offsets.astype(np.int64),
            (layout.thresholds + 1.0) / 2**32,
            layout.outcomes["next_state"].astype(np.int32),
            layout.outcomes["reward"].copy(),
            layout.row_of.astype(np.int32),
            layout.blank[:, : table.actions].copy(),
            table.time_limit or 2**62,
        )


@cache
def table_of(name: str) -> Table:
    return load_environment(ENVIRONMENTS.get(name) or LARGER_TABLES[name][0]())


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
