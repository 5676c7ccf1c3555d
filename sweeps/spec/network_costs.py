"""The memory and the likely time of a sweep's networks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpu_core.engine import H100_AGENTS, cpu_seconds, h100_seconds
from gpu_core.parameters import Columns, count_settings, select, variant_groups
from sweeps.environments import Environment


class NetworkCosts(NamedTuple):
    agents: int
    bytes_per_agent: int  # of the largest
    bytes: int  # of them all
    core_seconds: float  # on one CPU core
    h100_seconds: float | None  # None where an environment is stepped in Python


def episode_growth(environment: Environment) -> float:
    """Return how many times more steps a budget in episodes takes, if they grow from random to their longest."""
    if environment.protocol.unit == "steps":
        return 1
    if environment.is_stepped:  # its two estimates rest on those same two lengths
        least, most = environment.agent_seconds
        return most / least
    return max(1, (environment.loaded.time_limit or 0) / environment.random_length)


def network_costs(
    environments: Sequence[Environment], columns: Columns, agents: int, episodes_grow: bool = False
) -> NetworkCosts:
    """Estimate the costs of a sweep's networks, if its `agents` are spread evenly over its settings.

    Each scored episode is taken as whole.

    A training episode is taken to be as long as the random policy's, or with `episodes_grow` as long as it can be.
    """
    variants = [rows for rows in variant_groups(columns) if columns.is_network[rows[0]]]
    counts = []
    sizes = []
    on_cpu = on_gpu = 0.0
    for environment in environments:
        protocol = environment.protocol
        steps = environment.span("step")
        if episodes_grow:
            steps *= episode_growth(environment)
        scored = protocol.eval_points * (protocol.eval_episodes or 0) * protocol.eval_horizon
        for rows in variants:
            own = select(columns, rows)
            task: Any = environment.task(own, 1)
            learning = np.maximum(1 - own["learning_starts"] / steps, 0)
            updates = float(np.mean(learning * task.experience.batches_per_step(own)))
            count = agents * len(rows) / (count_settings(columns) * len(environments))
            counts.append(count)
            sizes.append(task.bytes_per_agent)
            on_cpu += count * (
                steps * cpu_seconds(task.values.network, updates) + scored * cpu_seconds(task.values.network, 0)
            )
            one_agent = steps * h100_seconds(task.values.network, updates) + scored * h100_seconds(
                task.values.network, 0
            )
            on_gpu += max(count, H100_AGENTS) * one_agent
    is_stepped = any(environment.is_stepped for environment in environments)
    return NetworkCosts(
        round(sum(counts)), max(sizes), int(np.dot(counts, sizes)), on_cpu, None if is_stepped else on_gpu
    )
