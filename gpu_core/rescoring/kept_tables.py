"""Scoring Q-tables that have been kept, by playing them in a simulator."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from gpu_core.agents.streams import generator_states, stream_starts
from gpu_core.backends.devices import open_device
from gpu_core.environments.kinds import Environment, traits_of
from gpu_core.environments.room import with_enough_room
from gpu_core.environments.tasks import make_task
from gpu_core.errors import InputError
from gpu_core.learners.algorithms import Algorithm
from gpu_core.metrics import SCORE_CUT
from gpu_core.parameters import Columns, Declarations, complete
from gpu_core.protocol import Protocol
from gpu_core.validation import Array

MOST_SCORED_VALUES = 2**24  # of Q, at once


def score_tables(env: Environment, protocol: Protocol, shape: dict[str, Any], q: Array, trials: Sequence[int]) -> Array:
    """Return each agent's return, when it takes the first of any actions that tie.

    Args:
        env, protocol: Where and how the agents are scored.
        shape: Their `bins` and `tilings`, or for a network, what `kept_networks.keeping` gives.
        q: Their tables, shaped [agent, row, action].
        trials: A number for each. Agents with the same number meet the same episodes, which training never met.
    """
    metrics, _ = measure_tables(env, protocol, shape, q, trials)
    return metrics["greedy_return"]


def measure_tables(
    env: Environment, protocol: Protocol, shape: dict[str, Any], q: Array, trials: Sequence[int]
) -> tuple[dict[str, Array], Array]:
    """Score as `score_tables` does, but with any `tie_break` in `shape`.

    Returns:
        Each metric of the scored episodes, and flags that say whose were cut by the horizon.
    """
    scored = scored_episodes(env, protocol, {"tie_break": "first"} | shape, q, trials)
    names = [metric.name for metric in traits_of(env).part.metrics(env)]
    measured = {"greedy_return": scored["total"]} | {name: scored[name] for name in names}
    metrics = {name: values.astype(np.float64) for name, values in measured.items()}
    return metrics, np.where(scored["cut"], SCORE_CUT, 0)


def scored_episodes(
    env: Environment, protocol: Protocol, shape: dict[str, Any], q: Array, trials: Sequence[int]
) -> Array:
    """Score as `score_tables` does, but with the `tie_break` in `shape`.

    Returns:
        A record for each agent, with `total`, `cut`, `longest_episode`, and the environment's own metrics.
    """
    columns = _columns_of(shape)
    # With their bits inverted, the streams of the final phase give others that no agent has trained on.
    fresh_streams = generator_states(~stream_starts(protocol.random_seed, "final", range(max(trials) + 1)))
    streams = fresh_streams[list(trials)]
    learning = traits_of(env).learning
    at_once = 1 if env.is_stepped else max(1, MOST_SCORED_VALUES // q[0].size)
    records = []
    for first in range(0, len(q), at_once):
        agents = slice(first, first + at_once)
        tables, statistics = learning.split_statistics(q[agents])
        score = partial(_score_on_cpu, protocol, columns, streams[agents], tables, statistics)
        records.append(with_enough_room(env, score))
    return np.concatenate(records)


def _columns_of(shape: dict[str, Any]) -> Columns:
    keeper = shape.get("algorithm")
    if not isinstance(keeper, Algorithm):
        return complete(shape, Declarations(has_tilings=True))
    return complete(shape | {"algorithm": keeper.name}, Declarations([keeper]))


def _score_on_cpu(
    protocol: Protocol, columns: Columns, streams: Array, tables: Array, statistics: Array, env: Environment
) -> Array:
    """Start agents, put these tables in place of their own, and return the records of one scoring."""
    task = make_task(env, protocol, columns, streams)
    with traits_of(task.environment.env).learning.running() if env.is_stepped else nullcontext():
        population: Any = open_device("cpu").start(task)
        state = population.save()
        task.put_q_tables(state["memory"], tables, statistics)
        population.restore(state | {"statistics": statistics})
        population.score(0)
    if population.fault:
        raise InputError(f"{population.failed_check}.")
    measured = {name: population.scored[name] for name in ("total", "cut", "longest_episode")}
    measured |= task.environment.results(population.written, task.program, np.zeros(task.agent_count, bool))
    return np.rec.fromarrays(measured.values(), dtype=[(name, values.dtype) for name, values in measured.items()])
